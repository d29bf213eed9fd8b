"""A log as numbered lines, each with the mark and the value that the rules gave it."""

import functools
import itertools
import re
from collections.abc import Iterable

from codefilter.denoise.bars import without_redraws
from codefilter.denoise.prefixes import without_prefixes


class Mark:
    """What the rules take a line for. These are plain strings, which are faster to look up than an enum's members."""

    BLANK = "blank"
    PROGRESS = "progress"
    PASS = "passes"
    REPEAT = "similar lines"
    OTHER = "other lines"
    SKIP = "skip or todo"
    SUMMARY = "summary or status"
    WARNING = "warning"
    # A word that means a problem if the line is rare, and nothing if it is frequent.
    SUSPECT = "possible problem"
    # A word for a failure in the middle of a line, which may as well be the name of a test.
    MENTION = "mention of a failure"
    FAILURE = "failure"


class Value:
    """The scale on which lines are ranked, from 0 to about 100."""

    # A line under this goes. From here up, lines stay while there is room.
    USEFUL = 20.0
    # From here up, a line goes only to meet `max_chars`.
    EVIDENCE = 50.0
    # This is how a run ended, and what the task asks about.
    ESSENTIAL = 95.0


# Patterns read no more of a line than this, which keeps time linear.
MAX_LINE_CHARS = 2_000

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Zero stays apart, since "0 errors" is no failure.
_DIGITS = bytes.maketrans(b"23456789", b"1" * 8)
_BATCH_LINES = 20_000


def strip_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


class Log:
    """`lines` are delivered, while the rules read `views`, the normalised lines. Only a line feed ends a line."""

    def __init__(self, text: str, *, keep_redraws: bool = False) -> None:
        self.ends_with_newline = text.endswith("\n")
        self.lines = text.removesuffix("\n").split("\n")
        self.without_redraws: dict[int, str] = {}
        self.views = [line[:MAX_LINE_CHARS].rstrip() for line in self.lines]
        if not keep_redraws and ("\r" in text or "\b" in text):
            self._collapse_progress_bars()
        self.views, self.has_prefixes = without_prefixes(self.views)
        self.marks = [Mark.OTHER if view else Mark.BLANK for view in self.views]
        self.values = [0.0] * len(self.lines)
        # Why a line is worth more than its mark says. A model judge reads these.
        self.reasons: dict[int, str] = {}
        # The lines of each failure that a test runner reported, and the part of them by which failures are compared.
        self.failures: list[tuple[range, range]] = []
        # These lines are part of a report that is of use only as a whole, so they stay although they repeat.
        self.whole: set[int] = set()
        # For a line under a file's heading, that heading.
        self.headings: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self.lines)

    @functools.cached_property
    def shapes(self) -> dict[str, list[int]]:
        """The lines of each view with its digits levelled. Most rules read each shape once, and not each line."""
        shapes: dict[bytes, list[int]] = {}
        for start in range(0, len(self), _BATCH_LINES):
            batch = "\n".join(self.views[start : start + _BATCH_LINES]).encode(errors="surrogatepass")
            for index, shape in enumerate(batch.translate(_DIGITS).split(b"\n"), start):
                shapes.setdefault(shape, []).append(index)
        return {shape.decode(errors="surrogatepass"): lines for shape, lines in shapes.items()}

    @functools.cached_property
    def offsets(self) -> list[int]:
        return [0, *itertools.accumulate(map(len, self.lines))]

    def shown(self, index: int) -> str:
        return self.without_redraws.get(index, self.lines[index])

    def size(self, lines: range) -> int:
        return self.offsets[lines.stop] - self.offsets[lines.start] + len(lines)

    def marked(self, *marks: str) -> list[int]:
        return list(itertools.compress(range(len(self)), map(set(marks).__contains__, self.marks)))

    def ranked(self, least: float) -> list[int]:
        """The lines of at least this value, the most valuable first, and the earlier first among equals."""
        lines = itertools.compress(range(len(self)), map(float(least).__le__, self.values))
        return sorted(lines, key=self.values.__getitem__, reverse=True)

    def raise_to(self, value: float, indices: Iterable[int], reason: str | None = None) -> None:
        for index in indices:
            if self.values[index] < value:
                self.values[index] = value
                if reason:
                    self.reasons[index] = reason

    def _collapse_progress_bars(self) -> None:
        for index, line in enumerate(self.lines):
            if line.count("\r") + line.count("\b") >= 5 and len(line) - len(rest := without_redraws(line)) > 200:
                self.without_redraws[index] = rest
                self.views[index] = rest[:MAX_LINE_CHARS].rstrip()
