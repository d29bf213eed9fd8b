"""Splits a CI log into steps, by the service's own boundary lines."""

import re
from typing import NamedTuple

from codefilter.denoise.formats import CI_FORMATS
from codefilter.denoise.log import MAX_LINE_CHARS, Log, Mark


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
            if log.is_long(index):
                view = log.lines[index][-MAX_LINE_CHARS:].rstrip()
            if not has_signature(view):
                continue
            result = next((result for result, pattern in patterns.items() if pattern.search(view)), None)
            if result == "failed":
                log.marks[index] = Mark.FAILURE
            elif re.match(entry.bookkeeping, view) and not log.is_long(index):
                log.marks[index] = Mark.PROGRESS
            if result:
                # A boundary that opens the next step, and names its command, belongs to that step.
                stop = index if view.startswith("##[group]") or result == "undecided" else index + 1
                steps.append(Step(range(start, stop), result))
                start = stop
        if steps:
            return [*steps, Step(range(start, len(log)), "undecided")]
    return []
