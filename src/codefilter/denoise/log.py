"""A log as numbered lines, each with the mark that the rules gave it."""

import re
from collections.abc import Iterable

from codefilter.denoise.bars import without_redraws


class Mark:
    """What the rules take a line for. These are plain strings, which are faster to look up than an enum's members."""

    # A judge may omit these lines. The words appear in markers.
    PROGRESS = "progress"
    PASS = "passes"
    REPEAT = "similar lines"
    REPEATED_WARNING = "repeated warnings"
    FINISHED_STEP = "finished steps"
    QUIET = "far from any failure"

    # These lines are kept. The words are the reasons that a model judge reads.
    OTHER = "not recognised as noise"
    FAILURE = "failure"
    CONTEXT = "context of a kept line"
    SUMMARY = "summary or status"
    WARNING = "first of a warning"
    SKIP = "skip or todo"
    SLOW = "slow test"
    NAMED = "named by the task"
    EXAMPLE = "example or outlier among similar lines"


NOMINATED = frozenset({Mark.PROGRESS, Mark.PASS, Mark.REPEAT, Mark.REPEATED_WARNING, Mark.FINISHED_STEP, Mark.QUIET})

# Patterns read no more of a line than this, which keeps time linear. A longer line is never taken for a repeat.
MAX_LINE_CHARS = 2_000

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# What GitHub Actions and Azure Pipelines put before each line; `gh run view --log` adds the job and the step.
_CI_PREFIX = r"(?:[^\t]{0,200}\t[^\t]{0,200}\t)?\ufeff?\d{4}-\d\d-\d\dT[\d:]{8}\.\d{7}Z ?"


def strip_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


class Log:
    """`lines` are delivered, while the rules read `views`, the normalised lines. Only a line feed ends a line."""

    def __init__(self, text: str) -> None:
        self.ends_with_newline = text.endswith("\n")
        self.lines = text.removesuffix("\n").split("\n")
        self.without_redraws: dict[int, str] = {}
        self.views = [line[:MAX_LINE_CHARS].rstrip() for line in self.lines]
        if "\r" in text or "\b" in text:
            self._collapse_progress_bars()
        if re.match(_CI_PREFIX, self.views[0]) or re.match(_CI_PREFIX, self.views[len(self.views) // 2]):
            prefix = re.compile(f"^{_CI_PREFIX}")
            self.views = [prefix.sub("", view) for view in self.views]
        self.marks = [
            Mark.OTHER if view or len(line) > MAX_LINE_CHARS else Mark.PROGRESS
            for line, view in zip(self.lines, self.views, strict=True)
        ]
        self.milliseconds: dict[int, float] = {}
        # Lines of one failure are shown or replaced together.
        self.failures: list[range] = []

    def __len__(self) -> int:
        return len(self.lines)

    def shown(self, index: int) -> str:
        return self.without_redraws.get(index, self.lines[index])

    def size(self, indices: Iterable[int]) -> int:
        return sum(len(self.lines[index]) + 1 for index in indices)

    def is_long(self, index: int) -> bool:
        return len(self.shown(index)) > MAX_LINE_CHARS

    def protect(self, indices: Iterable[int], reason: str) -> None:
        """Keep those of the lines that were nominated for omission."""
        for index in indices:
            if self.marks[index] in NOMINATED:
                self.marks[index] = reason

    def _collapse_progress_bars(self) -> None:
        for index, line in enumerate(self.lines):
            if line.count("\r") + line.count("\b") >= 5 and len(line) - len(rest := without_redraws(line)) > 200:
                self.without_redraws[index] = rest
                self.views[index] = rest[:MAX_LINE_CHARS].rstrip()
