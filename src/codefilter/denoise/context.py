"""Protects the nominated lines that explain a failure or a warning, or show how a run ended."""

import re

from codefilter.denoise.generic import Findings, warning_body
from codefilter.denoise.log import NOMINATED, Log, Mark, indentation
from codefilter.denoise.wording import starts_failure

# Lines kept before and after a failure. Less is needed in a step that finished well, and where a test runner has
# marked out its failures itself.
_WIDE_CONTEXT = (10, 40)
_NARROW_CONTEXT = (3, 12)
_SUSPECT_CONTEXT = (3, 5)
# Indented lines, diffs and stacks go on past that, unless very many lines share their template.
_MAX_EXPLANATION_LINES = 200
_MAX_CLUSTER_LINES = 300
# Tools explain a failure last, often in lines that look alike and hold no keyword.
_STEP_TAIL_CHARS = 16_000
_VERBATIM_TAIL_CHARS = 3_000
_LOG_TAIL_CHARS = 1_000
_LAST_LINES = 3
_NOISE = (Mark.PASS, Mark.PROGRESS, Mark.REPEATED_WARNING)
_WARNING_HEADING = r"::|\bIn \w+|^\s*console\.|^std"


def keep_context(log: Log, findings: Findings, failed: bool) -> None:
    _keep_explanations(log, findings)
    before, after = _SUSPECT_CONTEXT
    for index in findings.suspects:
        near = range(max(0, index - before), min(len(log), index + 1 + after))
        log.protect((line for line in near if log.marks[line] == Mark.QUIET), Mark.CONTEXT)
    for index in findings.warnings + findings.suspects:
        if not findings.finished[index]:
            log.protect((line for line in warning_body(log, index) if log.marks[line] != Mark.PASS), Mark.CONTEXT)
            if index and log.marks[index - 1] != Mark.PASS and re.search(_WARNING_HEADING, log.views[index - 1]):
                log.protect([index - 1], Mark.CONTEXT)
    for step in findings.steps:
        if step.result == "failed":
            _keep_tail(log, step.lines, _STEP_TAIL_CHARS, _VERBATIM_TAIL_CHARS)
        elif step.result == "undecided" and failed:
            _keep_tail(log, step.lines, _STEP_TAIL_CHARS, 0)
    if failed and findings.steps and all(step.result != "failed" for step in findings.steps):
        _keep_tail(log, range(len(log)), _STEP_TAIL_CHARS, _VERBATIM_TAIL_CHARS)
    if failed and not findings.steps and not findings.in_tests:
        _keep_tail(log, range(len(log)), _LOG_TAIL_CHARS, 0)
    # Where a killed run stopped is evidence, whatever these lines look like.
    last = [index for index in range(max(0, len(log) - 20), len(log)) if log.views[index]][-_LAST_LINES:]
    log.protect(range(last[0], len(log)) if last else (), Mark.SUMMARY)


def _keep_explanations(log: Log, findings: Findings) -> None:
    marks = log.marks
    reached = 0
    for error in findings.errors:
        before, after = _NARROW_CONTEXT if findings.finished[error] or findings.in_tests else _WIDE_CONTEXT
        above = range(max(0, error - before), error)
        nominated = [index for index in above if marks[index] in NOMINATED]
        # The explanation is over when the noise that the failure interrupted goes on.
        noise = {findings.cluster[index][0] for index in nominated if index in findings.cluster}
        log.protect((index for index in nominated if marks[index] not in _NOISE), Mark.CONTEXT)
        index = max(error + 1, reached)
        # An indented line that only mentions an error is an item of a list, and its neighbours explain nothing.
        depth = 0 if starts_failure(log.views[error]) else indentation(log.views[error])
        stop = min(len(log), error + _MAX_EXPLANATION_LINES)
        while index < stop and marks[index] not in (Mark.PASS, Mark.REPEATED_WARNING):
            view, cluster = log.views[index], findings.cluster.get(index, ())
            if not view.lstrip().startswith(("at ", 'File "', "from ", "# ")):
                is_below = view[:1] in " \t+-})]" and (not depth or not view or indentation(view) > depth)
                continues = is_below and len(cluster) < _MAX_CLUSTER_LINES
                is_noise = cluster and (marks[index] == Mark.PROGRESS or cluster[0] in noise)
                if is_noise or (index > error + after and not continues):
                    break
            log.protect([index], Mark.CONTEXT)
            index += 1
        reached = index


def _keep_tail(log: Log, lines: range, budget: int, verbatim: int) -> None:
    """Keep the last `budget` characters: the last `verbatim` of them as they are, the rest without plain noise."""
    spent = 0
    for index in reversed(lines):
        if spent < verbatim or log.marks[index] not in _NOISE:
            log.protect([index], Mark.CONTEXT)
            spent += min(len(log.views[index]), 200) + 1
        if spent >= budget:
            return
