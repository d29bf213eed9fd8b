"""Takes back the nominated lines that explain a failure or a warning, or show how a run ended."""

import re

from codefilter.denoise.generic import Findings, warning_body
from codefilter.denoise.log import (
    CONTEXT,
    FINISHED_STEP,
    NOMINATED,
    PASS,
    PROGRESS,
    QUIET,
    REPEAT,
    REPEATED_WARNING,
    SUMMARY,
    Log,
    indentation,
)
from codefilter.denoise.wording import announces_failure

# Lines kept before and after a failure. Less is needed in a step that finished well, and where a test runner has
# marked out its failures itself.
_WIDE = (10, 40)
_NARROW = (3, 12)
_AROUND_DOUBT = (3, 5)
# Indented lines, diffs and stacks go on past that, unless they are a flood of one template.
_LONGEST_EXPLANATION = 200
_FLOOD = 300
# Tools explain a failure last, often in lines that look alike and hold no telling word.
_STEP_TAIL = 16_000
_WHOLE_TAIL = 3_000
_LOG_TAIL = 1_000
_LAST_LINES = 3
_WARNING_HEADING = r"::|\bIn \w+|^\s*console\.|^std"


def keep_context(log: Log, found: Findings, failed: bool) -> None:
    _keep_explanations(log, found)
    for index in found.doubts:
        near = range(max(0, index - _AROUND_DOUBT[0]), min(len(log), index + 1 + _AROUND_DOUBT[1]))
        log.protect((line for line in near if log.marks[line] == QUIET), CONTEXT)
    for index in found.warnings + found.doubts:
        if not found.finished[index]:
            log.protect((line for line in warning_body(log, index) if log.marks[line] != PASS), CONTEXT)
            if index and log.marks[index - 1] != PASS and re.search(_WARNING_HEADING, log.views[index - 1]):
                log.protect([index - 1], CONTEXT)
    for step in found.steps:
        if step.result == "failed" or (step.result == "undecided" and failed):
            _keep_tail(log, step.lines, _STEP_TAIL, _WHOLE_TAIL * (step.result == "failed"))
    if failed and found.steps and all(step.result != "failed" for step in found.steps):
        _keep_tail(log, range(len(log)), _STEP_TAIL, _WHOLE_TAIL)
    if failed and not found.steps and not found.in_tests:
        _keep_tail(log, range(len(log)), _LOG_TAIL, 0)
    # Where a killed run stopped is evidence, whatever these lines look like.
    last = [index for index in range(max(0, len(log) - 20), len(log)) if log.views[index]][-_LAST_LINES:]
    log.protect(range(last[0], len(log)) if last else (), SUMMARY)


def _keep_explanations(log: Log, found: Findings) -> None:
    marks = log.marks
    reached = 0
    for alarm in found.alarms:
        before, after = _NARROW if found.finished[alarm] or found.in_tests else _WIDE
        above = range(max(0, alarm - before), alarm)
        # The explanation is over when the noise that the failure interrupted goes on.
        noise = {found.family[index][0] for index in above if index in found.family and marks[index] in NOMINATED}
        log.protect((index for index in above if marks[index] in (REPEAT, FINISHED_STEP, QUIET)), CONTEXT)
        index = max(alarm + 1, reached)
        # An indented line that only mentions an error is an item of a list, and its neighbours explain nothing.
        depth = 0 if announces_failure(log.views[alarm]) else indentation(log.views[alarm])
        while index < min(len(log), alarm + _LONGEST_EXPLANATION) and marks[index] not in (PASS, REPEATED_WARNING):
            view, family = log.views[index], found.family.get(index, ())
            if not view.lstrip().startswith(("at ", 'File "', "from ", "# ")):
                is_below = view[:1] in " \t+-})]" and (not depth or not view or indentation(view) > depth)
                continues = is_below and len(family) < _FLOOD
                is_noise = family and (marks[index] == PROGRESS or family[0] in noise)
                if is_noise or (index > alarm + after and not continues):
                    break
            log.protect([index], CONTEXT)
            index += 1
        reached = index


def _keep_tail(log: Log, lines: range, budget: int, whole: int) -> None:
    """Keep the last `budget` characters: the last `whole` of them as they are, the rest without plain noise."""
    spent = 0
    for index in reversed(lines):
        if spent < whole or log.marks[index] not in (PASS, PROGRESS, REPEATED_WARNING):
            log.protect([index], CONTEXT)
            spent += min(len(log.views[index]), 200) + 1
        if spent >= budget:
            return
