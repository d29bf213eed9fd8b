"""The lines of a text and the hashes of their terms, found by array operations: a regular expression is far slower.

A line's terms are its words, the lower-case parts of its names, and its pairs of words, which tell `a.b` from `b.a`.
They are those that `languages.WORD` and `languages.NAME_PART` find.
"""

import re
from functools import cache, cached_property

import numpy as np

MAX_LINE_CHARACTERS = 400  # The rest of a longer line is probably data, and is not matched.

_SPACE, _SIGN, _DIGIT, _LETTER, _LOWER, _UPPER = range(6)
_KINDS = re.compile(r"(\s)|(\W)|(\d)|([^a-zA-Z])|([a-z])|([A-Z])")
_BASE = 0x9E3779B1
_ASCII_KINDS = np.array([_KINDS.match(chr(code)).lastindex - 1 for code in range(128)], np.uint8)  # type: ignore[union-attr, operator]


class ScannedText:
    """Lines are numbered among those that are not blank. A line's span leaves out the white space at both ends."""

    def __init__(self, text: str) -> None:
        # A line end on each side gives every line a start and an end, so an offset here is one too many.
        self._codes = np.frombuffer(f"\n{text}\n".encode("utf-32-le", "surrogatepass"), np.uint32)
        kinds = self._kinds = _ASCII_KINDS.take(self._codes, mode="clip")
        if not text.isascii():
            places = np.flatnonzero(self._codes > 127)
            codes, which = np.unique(self._codes[places], return_inverse=True)
            kinds[places] = np.array([_KINDS.match(chr(code)).lastindex - 1 for code in codes.tolist()])[which]  # type: ignore[union-attr, operator]
        breaks = np.flatnonzero(self._codes == ord("\n"))
        for row in np.flatnonzero(np.diff(breaks) > MAX_LINE_CHARACTERS + 1).tolist():
            kinds[breaks[row] + 1 + MAX_LINE_CHARACTERS : breaks[row + 1]] = _SPACE

        in_word, is_sign = kinds >= _DIGIT, kinds == _SIGN
        self._starts = np.flatnonzero(is_sign[1:] | (in_word[1:] > in_word[:-1])) + 1
        self._ends = np.flatnonzero(is_sign[:-1] | (in_word[1:] < in_word[:-1])) + 1
        words_before = self._starts.searchsorted(breaks)
        self.rows = np.flatnonzero(np.diff(words_before))  # Each line's row, counting the blank ones.
        self._first_words = words_before[self.rows]
        first, last = self._starts[self._first_words], self._ends[words_before[self.rows + 1] - 1]
        self.starts, self.lengths, self.indents = first - 1, last - first, first - breaks[self.rows] - 1
        self.first_characters, self.last_characters = self._codes[first], self._codes[last - 1]
        self.word_lines = np.arange(len(self.rows), dtype=np.uint32).repeat(np.diff(words_before)[self.rows])
        self.words = _hashes(self._codes, self._starts, self._ends)

    @cached_property
    def names(self) -> tuple[np.ndarray, np.ndarray]:
        """The line and the hash of each identifier, in order."""
        is_name = self._kinds[self._starts] >= _LETTER
        return self.word_lines[is_name], self.words[is_name]

    def terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The line and the hash of each line's distinct terms, by line."""
        previous = np.roll(self.words, 1)
        previous[self._first_words] = 0
        pairs = _mixed(previous * np.uint32(_BASE) + self.words + np.uint32(1))
        part_lines, parts = self._name_parts()
        lines = np.concatenate([self.word_lines, self.word_lines, part_lines])
        return distinct_pairs(lines, np.concatenate([self.words, pairs, parts]))

    def _name_parts(self) -> tuple[np.ndarray, np.ndarray]:
        is_upper = self._kinds == _UPPER
        (lower_starts, lower_ends), (upper_starts, upper_ends) = _runs(self._kinds == _LOWER), _runs(is_upper)
        upper_ends = upper_ends - (self._kinds[upper_ends] == _LOWER)  # The last capital belongs to the next part.
        is_lower_part, is_upper_part = lower_ends - lower_starts > 1, upper_ends - upper_starts > 1
        lower_starts = lower_starts - is_upper[lower_starts - 1]
        starts = np.concatenate([lower_starts[is_lower_part], upper_starts[is_upper_part]])
        ends = np.concatenate([lower_ends[is_lower_part], upper_ends[is_upper_part]])
        return self.starts.searchsorted(starts) - 1, _hashes(self._codes | np.uint32(0x20), starts, ends)


def packed(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Pairs of 32-bit values as single numbers, which sort by `high` first."""
    halves = np.empty((len(low), 2), "<u4")
    halves[:, 0], halves[:, 1] = low, high
    return halves.view("<u8").ravel()


def unpacked(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    halves = keys.view("<u4")
    return halves[1::2], halves[::2]


def distinct_pairs(high: np.ndarray, low: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keys = packed(high, low)
    keys.sort()
    return unpacked(keys[opens_run(keys)])


def opens_run(values: np.ndarray) -> np.ndarray:
    """For each value, whether it differs from the one before it."""
    is_first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_first[1:])
    return is_first


def look_up(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Each wanted value's place among the sorted `keys`, or their count if it is not there."""
    places = keys.searchsorted(wanted)
    return np.where(keys.take(places, mode="clip") == wanted, places, len(keys)) if len(keys) else places


def _runs(is_inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    edges = np.flatnonzero(is_inside[1:] != is_inside[:-1]) + 1
    return edges[::2], edges[1::2]


def _hashes(codes: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """A polynomial hash of each span, as the difference of two running sums."""
    powers, inverse_powers = _powers(max(len(codes).bit_length(), 16))
    sums = np.cumsum(codes * powers[: len(codes)], dtype=np.uint32)
    return _mixed((sums[ends - 1] - sums[starts - 1]) * inverse_powers[starts])


def _mixed(hashes: np.ndarray) -> np.ndarray:
    hashes ^= hashes >> np.uint32(15)
    hashes *= np.uint32(0x85EBCA6B)
    return hashes


@cache
def _powers(bits: int) -> list[np.ndarray]:
    return [np.full(2**bits, base, np.uint32).cumprod(dtype=np.uint32) for base in (_BASE, pow(_BASE, -1, 2**32))]
