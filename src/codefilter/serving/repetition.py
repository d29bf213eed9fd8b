"""Noticing that greedy decoding has fallen into a loop: of lines, of a block, or inside one line."""

import re
from collections import defaultdict

MAX_PERIOD = 600  # Characters in the longest unit whose repetition is noticed.
LITERAL = re.compile(r"\b(?:\d\w*|none|null|nullptr|nil|nan|true|false)\b", re.IGNORECASE)
LETTER = re.compile(r"[^\W\d_]")
REST_OF_WORD = re.compile(r"(?<=\w)\w*|")


class RepetitionDetector:
    """Finds a loop in a growing completion, reading each character once. `line_start` precedes the cursor."""

    def __init__(self, line_start: str) -> None:
        self._line_start = line_start[-MAX_PERIOD:]
        self._reset()

    def cut(self, completion: str, finished: bool, is_truncated: bool) -> tuple[str, bool]:
        """The completion up to the end of a loop's first copy, and whether it loops.

        Until it is `finished`, an end that may turn out to be a second copy is held back.
        """
        text, cursor = self._line_start + completion, len(self._line_start)
        if not text.startswith(self._text):
            self._reset()
        period = self._read(text)
        if period is None and is_truncated:
            period = self._looping_period(is_truncated=True)
        if period is not None:
            return text[cursor : self._end_of_first_copy(period)], True
        end = len(text) if finished else min(map(self._end_of_first_copy, self._runs), default=len(text))
        return text[cursor:end], False

    def _reset(self) -> None:
        self._text = ""
        self._period: int | None = None
        self._positions: defaultdict[str, list[int]] = defaultdict(list)
        # For each period, how many of the last characters equal the one that stands a period before them.
        self._runs: dict[int, int] = {}

    def _read(self, text: str) -> int | None:
        while self._period is None and (at := len(self._text)) < len(text):
            earlier = [position for position in self._positions[text[at]] if at - position <= MAX_PERIOD]
            self._runs = {at - position: self._runs.get(at - position, 0) + 1 for position in reversed(earlier)}
            self._positions[text[at]] = [*earlier, at]
            self._text += text[at]
            if at >= len(self._line_start):
                self._period = self._looping_period(is_truncated=False)
        return self._period

    def _looping_period(self, is_truncated: bool) -> int | None:
        """Only the shortest period counts: the others are its multiples, or belong to a repetition around it."""
        shorter: list[tuple[int, int]] = []
        for period, run in self._runs.items():
            if run < period or any(other + length >= period + run for other, length in shorter):
                continue
            shorter.append((period, run))
            start = len(self._text) - run - period
            if run // period + 1 >= _copies_in_a_loop(self._text[start : start + period], is_truncated):
                return period
        return None

    def _end_of_first_copy(self, period: int) -> int:
        """Copies begin wherever the likeness does, so the end moves on to that of its line or word."""
        text, end = self._text, len(self._text) - self._runs[period]
        unit = text[end - period : end]
        if "\n" in unit:
            return (text + "\n").index("\n", end - 1)
        if re.search(r"\W", unit) and (word := REST_OF_WORD.match(text, end)):
            return word.end()
        return end


def _copies_in_a_loop(unit: str, is_truncated: bool) -> int:
    """How many copies of `unit` in a row are more than code has. Fewer suffice if only the token limit ended them."""
    if "\n" not in unit:
        if len(unit) == 1 or _is_data(unit):  # It may be a ruler, padding, or a row of zeros.
            return max((64 if is_truncated else 200) // len(unit), 8)
        return max((24 if is_truncated else 48) // len(unit), 3 if is_truncated else 5)
    first, _, rest = unit.partition("\n")
    lines = [line.strip() for line in (rest + first).split("\n") if line.strip()]
    if all(_is_data(line) or line.endswith(",") or line.startswith("|") for line in lines):  # Closers, or a table.
        return 8 if is_truncated else 33
    if is_truncated:
        return 2
    return 3 if len(lines) > 1 or len(lines[0]) >= 20 else 4


def _is_data(text: str) -> bool:
    return not LETTER.search(LITERAL.sub("", text))
