"""Features for whether lines of other files could be the line at the cursor.

Array names end in their dimensions: P positions, and B lines back from one.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from codefilter.languages import WORD
from codefilter.retrieval import line_query as prefix
from codefilter.retrieval.line_query import ENCLOSING_LINES, MAX_BLOCKS, RECENT_LINES, LineQuery
from codefilter.retrieval.lines import LineIndex
from codefilter.retrieval.terms import distinct_pairs, look_up, packed

NO_OPENER = np.iinfo(np.int16).max


def next_line_features(
    query: LineQuery, lines: LineIndex, positions_P: np.ndarray, texts: Sequence[str]
) -> dict[str, np.ndarray]:
    back_B, lines_above_P = np.arange(ENCLOSING_LINES + 1), lines.lines_above(positions_P)
    is_above_PB = (back_B > 0) & (back_B <= lines_above_P[:, None])
    places_PB = np.maximum(positions_P[:, None] - back_B, 0)
    # A line opens an enclosing block if it is indented less than all the later ones.
    indents_PB = np.where(is_above_PB & ~lines.starts_with_bracket[places_PB], lines.indents[places_PB], NO_OPENER)
    opens_PB = np.diff(np.minimum.accumulate(indents_PB, axis=1), axis=1, prepend=NO_OPENER) < 0
    own, around, openers = (
        _Names(query, lines, places_PB, chosen_PB)
        for chosen_PB in (
            np.broadcast_to(back_B[:1] == 0, (len(positions_P), 1)),
            is_above_PB[:, : RECENT_LINES + 1],
            opens_PB & (opens_PB.cumsum(1) <= MAX_BLOCKS),
        )
    )
    is_unknown = ~own.have(prefix.KNOWN)
    names, unknown, has_above, last = own.count(), own.count(is_unknown), lines_above_P > 0, places_PB[:, 1]
    return {
        "same_names_around": _jaccard(around.count(around.have(prefix.RECENT)), around.count(), query.recent_count),
        "same_blocks_around": _jaccard(
            openers.count(openers.have(prefix.OPENER)), openers.count(~openers.have(prefix.KEYWORD)), query.opener_count
        ),
        "same_indent_above": lines.indents[last] * has_above == query.last_indent,
        "same_ending_above": lines.endings[last] * has_above == query.last_ending,
        "same_gap_above": (has_above & (lines.rows[positions_P] - lines.rows[last] > 1)) == query.follows_blank,
        "known_share": 1 - (unknown + 1) / (names + 1),
        "recent_share": own.count(own.have(prefix.RECENT)) / (names + 1),
        "unknown_names": np.log1p(unknown),
        "foreign_locals": np.log1p(own.count(is_unknown & (look_up(around.keys, own.keys) < len(around.keys)))),
        "uses_import": own.count(own.have(prefix.IMPORTED)) > 0,
        "uses_unused_import": own.count(own.have(prefix.UNUSED)) > 0,
        **_text_features(query, texts),
    }


class _Names:
    """The distinct names in some lines near each position, with what the prefix says of each."""

    def __init__(self, query: LineQuery, lines: LineIndex, places_PB: np.ndarray, chosen_PB: np.ndarray) -> None:
        owners, back = chosen_PB.nonzero()
        hashes, counts = lines.names(places_PB[owners, back])
        self._owners, hashes = distinct_pairs(owners.repeat(counts), hashes)
        self._flags, self._size = query.flags[look_up(query.names, hashes)], len(places_PB)
        self.keys = packed(self._owners, hashes)

    def have(self, flag: int) -> np.ndarray:
        return self._flags & flag > 0

    def count(self, among: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self._owners, among, self._size)


def _text_features(query: LineQuery, texts: Sequence[str]) -> dict[str, np.ndarray]:
    language = query.language
    shapes = [_shape(text, language.line_comment, language.import_line) for text in texts]
    last_word, last_pair = (f" {' '.join(query.ending[-count:])} " for count in (1, 2))
    columns = np.array([values for _, values in shapes], float).reshape(-1, 6).T
    return {
        "starts_as_typed": np.array([text.startswith(query.typed or "\n") for text in texts]),
        "holds_last_word": np.array([last_word in words for words, _ in shapes]) * bool(query.ending),
        "holds_last_pair": np.array([last_pair in words for words, _ in shapes]) * (len(query.ending) == 2),
        "just_written": np.array([text in query.just_written for text in texts]),
        "length": np.log1p(columns[0]),
        **dict(zip(("one_word", "calls", "is_comment", "is_import", "prose_share"), columns[1:], strict=True)),
    }


@lru_cache(maxsize=16_384)  # The next keystroke finds most of the same lines.
def _shape(text: str, line_comment: str, import_line: str) -> tuple[str, tuple[float, ...]]:
    """The line's words with a space before each, and the features that do not depend on the cursor."""
    words = WORD.findall(text)
    prose = sum(map(all, pairwise(map(str.isalpha, words)))) / (len(words) + 1)
    is_comment, is_import = text.startswith((line_comment, '"""', "*", "/*")), bool(re.match(import_line, text))
    return " ".join(["", *words]), (len(text), len(words) < 2, "(" in text, is_comment, is_import, prose)


def _jaccard(shared: np.ndarray, sizes: np.ndarray, size: int) -> np.ndarray:
    return shared / (sizes + size - shared + 1)
