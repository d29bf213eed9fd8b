"""Values the lines that a task names or asks about."""

import functools
import math
import re
from collections import defaultdict

from codefilter.denoise.log import Log, Mark, Value, indentation
from codefilter.denoise.task import Task, terms

NAMED = "named by the task"
# A word on more than this share of the lines does not point at any of them.
_MAX_LINE_SHARE = 0.3
_MIN_PREFIX_CHARS = 4
_MAX_READ_CHARS = 300
_MANY_SUBJECTS = 50
# How much text a task's words bring back. A question about the log gets more than a task that happens to share words.
_ASKED_CHARS = 8_000
_MENTIONED_CHARS = 2_500
_MAX_ASKED_TESTS = 300


def value_named(log: Log, task: Task) -> None:
    if task.wants_passes:
        log.raise_to(Value.EVIDENCE + 10, log.marked(Mark.PASS, Mark.SKIP, Mark.REPEAT, Mark.OTHER), NAMED)
    if task.wants_progress:
        log.raise_to(Value.EVIDENCE, log.marked(Mark.PROGRESS, Mark.REPEAT, Mark.OTHER, Mark.BLANK), NAMED)
    if any("skips" in sentence.cues and (sentence.asks or "listing" in sentence.cues) for sentence in task.sentences):
        log.raise_to(Value.EVIDENCE + 10, log.marked(Mark.SKIP), NAMED)
    asked = {name for s in task.sentences if s.is_inquiry for name in (*s.subjects, *s.phrases)}
    weights: dict[int, float] = defaultdict(float)
    answers: set[int] = set()
    for name, lines in sorted(_lines_by_name(log, task).items()):
        if name in asked:
            # A display that is drawn again and again counts in its last state.
            tests = {(log.views[i], log.headings.get(i)): i for i in sorted(lines) if log.marks[i] == Mark.PASS}
            _value_with_nested_tests(log, list(tests.values())[-_MAX_ASKED_TESTS:], Value.EVIDENCE + 20)
        if len(lines) <= _MAX_LINE_SHARE * len(log):
            for index in lines:
                weights[index] += math.log2(len(log) / len(lines))
            answers.update(lines if name in asked else ())

    # The best matches come first: the rarest names, then what the other rules value, then the latest.
    budgets = {True: _ASKED_CHARS, False: _MENTIONED_CHARS}
    seen = set()
    for index in sorted(weights, key=lambda index: (-weights[index] - log.values[index] / 10, -index)):
        is_answer, view = index in answers, log.views[index]
        if view not in seen and len(log.shown(index)) < budgets[is_answer] and log.values[index] < Value.EVIDENCE:
            seen.add(view)
            budgets[is_answer] -= len(log.shown(index))
            _value_with_nested_tests(log, [index], Value.EVIDENCE + (20 if is_answer else 4))


def _lines_by_name(log: Log, task: Task) -> dict[str, list[int]]:
    subjects = {subject for sentence in task.sentences for subject in sentence.subjects}
    phrases = {phrase for sentence in task.sentences for phrase in sentence.phrases}
    found: dict[str, list[int]] = defaultdict(list)

    @functools.cache
    def subjects_in(term: str) -> set[str]:
        # `mail` also names `mailer`.
        return subjects & {term, *(term[:length] for length in range(_MIN_PREFIX_CHARS, min(len(term), 20)))}

    # Splitting a line into terms is slow, so with few subjects the lines that hold none are passed over first.
    may_hold = re.compile("|".join(map(re.escape, subjects)) if len(subjects) < _MANY_SUBJECTS else "").search
    for shape, lines in log.shapes.items() if subjects else ():
        if not may_hold(shape[:_MAX_READ_CHARS].lower()):
            continue
        for subject in set().union(*map(subjects_in, terms(shape[:_MAX_READ_CHARS]))):
            found[subject] += lines
    for phrase in phrases:
        found[phrase] = [index for index, view in enumerate(log.views) if phrase in view]
    return {name: lines for name, lines in found.items() if lines}


def _value_with_nested_tests(log: Log, lines: list[int], value: float) -> None:
    for index in lines:
        stop, depth = index + 1, indentation(log.views[index])
        while stop < len(log) and log.marks[stop] == Mark.PASS and indentation(log.views[stop]) > depth:
            stop += 1
        log.raise_to(value, range(index, stop), NAMED)
