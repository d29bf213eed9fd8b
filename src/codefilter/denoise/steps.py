"""Splits a CI log into steps, by the service's own boundary lines."""

import re
from typing import NamedTuple

from codefilter.denoise.formats import CI_FORMATS
from codefilter.denoise.log import MAX_LINE_CHARS, Log, Mark, Value


class Step(NamedTuple):
    lines: range
    # "finished", "failed" or "undecided". A step that gives no result may be the one that was killed.
    result: str


def find_steps(log: Log, text: str) -> list[Step]:
    """The steps in order, covering every line; none if this is not a CI log."""
    for entry in CI_FORMATS:
        if entry.signatures[0] not in text:
            continue
        patterns = {result: re.compile(getattr(entry, result)) for result in ("failed", "finished", "undecided")}
        has_signature = re.compile("|".join(map(re.escape, entry.signatures))).search
        steps = []
        start = 0
        for index, view in enumerate(log.views):
            is_long = len(log.lines[index]) > MAX_LINE_CHARS
            if is_long:
                view = log.lines[index][-MAX_LINE_CHARS:].rstrip()
            if not has_signature(view):
                continue
            result = next((result for result, pattern in patterns.items() if pattern.search(view)), None)
            if result == "failed":
                log.marks[index] = Mark.FAILURE
            elif re.match(entry.bookkeeping, view) and not is_long:
                log.marks[index] = Mark.PROGRESS
            elif re.match(entry.title, view):
                log.raise_to(Value.EVIDENCE + 10, [index], "name of the job")
            if result:
                # A boundary that opens the next step, and names its command, belongs to that step.
                stop = index if view.startswith("##[group]") or result == "undecided" else index + 1
                steps.append(Step(range(start, stop), result))
                start = stop
        if steps:
            return [*steps, Step(range(start, len(log)), "undecided")]
    return []


class Run:
    """How a run went, and which of its lines can explain that."""

    def __init__(self, log: Log, steps: list[Step], exit_code: int | None, in_tests: bool) -> None:
        self.steps, self.in_tests = steps, in_tests
        self.failed = bool(exit_code) or any(step.result == "failed" for step in steps)
        if exit_code is None and not self.failed:
            self.failed = Mark.FAILURE in log.marks
        # A line's byte is 1 if the run failed, but not in that line's step.
        self.cleared = bytearray(len(log))
        for step in steps:
            if self.failed and step.result == "finished":
                self.cleared[step.lines.start : step.lines.stop] = b"\1" * len(step.lines)
