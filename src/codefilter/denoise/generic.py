"""The rules for any log: failures stay with their context, and what repeats or finished well is nominated."""

import re

from codefilter.denoise import templates, wording
from codefilter.denoise.log import (
    CONTEXT,
    EXAMPLE,
    FAILURE,
    FINISHED_STEP,
    NOMINATED,
    OTHER,
    PASS,
    PROGRESS,
    REPEAT,
    REPEATED_WARNING,
    SKIP,
    SUMMARY,
    WARNING,
    Log,
    indentation,
)
from codefilter.denoise.steps import Step
from codefilter.denoise.wording import DOUBT

_MIN_REPEATS = 6
_ROUTINE_DOUBTS = 20
# Lines kept before and after a failure, in a step that may have failed and in one that finished well.
_CONTEXT = (4, 25)
_CONTEXT_WHEN_FINISHED = (1, 4)
_WARNING_CONTEXT = 12
# Tools explain a failure last, often in lines that look alike and hold no telling word.
_STEP_TAIL = 5_000
_LOG_TAIL = 1_000
_LAST_LINES = 3

_MEASUREMENT = r"(?i)\b(?:\w*loss|\w*acc|accuracy|score|f1|auc|ppl|perplexity|reward|ns/op|coverage)\b"
_TABLE_ROW = r"(?:(?:\s\s|\|)\s*+\d[\d.,]*+%?(?: \([^)]*\))?\s?){2}"
_MEASUREMENTS_KEPT = 50
_LOCATION = r"^\s*\S+?(?::\d+)+:"


class GenericRules:
    """Marks every line that the test branch left undecided."""

    def __init__(self, log: Log, steps: list[Step], *, in_tests: bool, warning_detail: str) -> None:
        self.log, self.steps, self.in_tests, self.warning_detail = log, steps, in_tests, warning_detail
        self.finished = bytearray(len(log))
        for step in steps:
            if step.result == "finished":
                self.finished[step.lines.start : step.lines.stop] = b"\1" * len(step.lines)
        self.family: dict[int, int] = {}
        self.alarms: list[int] = []
        self.warnings: list[int] = []

    def nominate(self) -> None:
        log = self.log
        plain, doubts = [], []
        for index, view in enumerate(log.views):
            if log.marks[index] != OTHER:
                continue
            if log.is_long(index):
                if self.finished[index] and not wording.mentions_failure(log.shown(index)):
                    log.marks[index] = FINISHED_STEP
                continue
            mark = wording.classify(view)
            if mark in (None, DOUBT, SKIP) and self.finished[index]:
                log.marks[index] = FINISHED_STEP
            elif mark is None:
                plain.append(index)
            elif mark == DOUBT or (mark == SKIP and not self.in_tests):
                doubts.append(index)
            else:
                log.marks[index] = mark
                if mark in (FAILURE, WARNING):
                    (self.alarms if mark == FAILURE else self.warnings).append(index)
        self._nominate_repeated_warnings()
        for lines in templates.group(log.views, plain):
            if len(lines) >= _MIN_REPEATS:
                self._nominate_family(lines)
        for lines in templates.group(log.views, doubts):
            if len(lines) >= _ROUTINE_DOUBTS:
                self._nominate_family(lines)
            else:
                self.warnings += lines

    def protect(self, failed: bool) -> None:
        log = self.log
        self._keep_failure_context()
        for index in self.warnings:
            if log.marks[index] not in NOMINATED and not self.finished[index]:
                self._keep_warning_context(index)
        for step in self.steps:
            if step.result == "failed" or (step.result == "undecided" and failed):
                self._keep_tail(step.lines, _STEP_TAIL)
        if failed and not self.steps and not self.in_tests:
            self._keep_tail(range(len(log)), _LOG_TAIL)
        # Where a killed run stopped is evidence, whatever these lines look like.
        last = [index for index in range(max(0, len(log) - 20), len(log)) if log.views[index]][-_LAST_LINES:]
        log.protect(range(last[0], len(log)) if last else (), SUMMARY)

    def _nominate_repeated_warnings(self) -> None:
        seen = set()
        for index in self.warnings:
            view = self.log.views[index]
            if self.warning_detail == "places":
                # rustc gives the place on the next line.
                below = "".join(self.log.views[index + 1 : index + 2])
                key = view + below * ("-->" in below)
            elif self.warning_detail == "messages":
                key = re.sub(_LOCATION, "", view)
            else:
                key = templates.template(view)
            if key in seen:
                self.log.marks[index] = REPEATED_WARNING
            seen.add(key)

    def _nominate_family(self, lines: list[int]) -> None:
        log, first = self.log, self.log.views[lines[0]]
        if self.in_tests and re.search(_TABLE_ROW, first):
            return
        is_activity = wording.is_activity(first)
        examples = [lines[0], lines[-1]]
        if re.search(_MEASUREMENT, first):
            examples += lines[:: len(lines) // _MEASUREMENTS_KEPT + 1]
        for index in lines:
            log.marks[index] = PROGRESS if is_activity else REPEAT
            self.family[index] = lines[0]
        log.protect(examples, EXAMPLE)
        log.protect(templates.outliers(log.views, lines), EXAMPLE)

    def _keep_failure_context(self) -> None:
        log, marks = self.log, self.log.marks
        reached = 0
        for alarm in self.alarms:
            before, after = _CONTEXT_WHEN_FINISHED if self.finished[alarm] else _CONTEXT
            above = range(max(0, alarm - before), alarm)
            # The explanation is over when the noise that the failure interrupted goes on.
            noise = {self.family[index] for index in above if index in self.family and marks[index] in NOMINATED}
            log.protect((index for index in above if marks[index] in (REPEAT, FINISHED_STEP)), CONTEXT)
            index = max(alarm + 1, reached)
            while index < len(log) and marks[index] not in (PASS, REPEATED_WARNING):
                view = log.views[index]
                continues = view[:1] in (" ", "\t", "+", "-") and not self.finished[index]
                if index > alarm + after and not continues:
                    break
                if index in self.family and (marks[index] == PROGRESS or self.family[index] in noise):
                    break
                log.protect([index], CONTEXT)
                index += 1
            reached = index

    def _keep_warning_context(self, warning: int) -> None:
        log = self.log
        if (
            warning
            and log.marks[warning - 1] == REPEAT
            and re.search(r"::|In \w+|^\s*console\.|^std", log.views[warning - 1])
        ):
            log.marks[warning - 1] = CONTEXT
        depth = indentation(log.views[warning])
        for index in range(warning + 1, min(len(log), warning + 1 + _WARNING_CONTEXT)):
            view = log.views[index]
            if log.marks[index] == PASS or (view and indentation(view) <= depth and not re.match(r"\s*\d+ \|", view)):
                break
            log.protect([index], CONTEXT)

    def _keep_tail(self, lines: range, budget: int) -> None:
        for index in reversed(lines):
            if self.log.marks[index] in (PASS, PROGRESS, REPEATED_WARNING):
                continue
            self.log.protect([index], CONTEXT)
            budget -= min(len(self.log.views[index]), 200) + 1
            if budget <= 0:
                return
