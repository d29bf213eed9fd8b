"""Gives every line of a log its value, and picks the lines that stay."""

import itertools
import math
import re
from typing import NamedTuple

from codefilter.denoise import answers, failures, focus, generic, headings, names, novelty, runners, warning_values
from codefilter.denoise.formats import NEVER
from codefilter.denoise.log import Log, Mark, Value
from codefilter.denoise.settings import Settings
from codefilter.denoise.steps import Run, find_steps
from codefilter.denoise.task import Task
from codefilter.denoise.timings import value_timings

# Evidence always stays. Lesser lines fill the output up to this share of the log, between these two lengths.
# The less is known of where a run failed, the more room there is.
_ROOM_IN_TESTS = (0.05, 1_000, 8_000)
_ROOM_AFTER_SUCCESS = (0.08, 1_000, 14_000)
_ROOM_IN_FAILED_STEP = (0.1, 9_000, 20_000)
_ROOM_AFTER_FAILURE = (0.15, 12_000, 26_000)
# A short log is cut too.
_MAX_ROOM_SHARE = 0.3
# Past this much evidence, the lines around errors must be worth more and more to stay.
_CROWDED_CHARS = 30_000
_ERROR_WORD = r"(?:[Ee]rror|ERROR|[Ff]atal|FATAL|panic|Exception|[Ff]ail(?:ed)?|FAIL(?:ED)?)\b"
_MAX_ERRORS_IN_DOCUMENT = 200


class Request(NamedTuple):
    """The task and the command that a log was made for."""

    task: str = ""
    intent: str = ""
    command: str = ""
    exit_code: int | None = None


class Ranking(NamedTuple):
    log: Log
    # The lines that stay, in order; None if the output is to stay whole.
    kept: list[int] | None
    # Whether the task asks about progress, which then is for a judge to decide on.
    wants_progress: bool = False


def rank(text: str, request: Request, settings: Settings) -> Ranking:
    """Rank the lines of a log without colour codes."""
    task = Task(f"{request.task}\n{request.intent}", text, settings.task_budget)
    log = Log(text, keep_redraws=task.wants_progress or task.wants_everything)
    steps = find_steps(log, text)
    formats = runners.mark_results(log, text)
    in_tests = bool(formats) and not steps
    if formats:
        runners.mark_suite_titles(log)
    clusters = generic.mark_lines(log, in_tests)
    if not (formats or steps or answers.looks_like_log(log, request.command, request.exit_code)):
        return rank_by_position(text)

    run = Run(log, steps, request.exit_code, in_tests)
    headings.find_headings(log)
    repeated = failures.repeated_lines(log, clusters, run)
    errors = failures.value_failures(log, clusters, run, repeated)
    is_lint_report = warning_values.is_lint_report(run, request.command, task.warning_detail)
    if is_lint_report:
        warning_values.value_lint_report(log)
    are_fatal = is_lint_report or warning_values.are_the_failure(log, run, errors)
    warnings = warning_values.value_warnings(log, clusters, run, "places" if are_fatal else task.warning_detail)
    failures.value_endings(log, clusters, run, repeated)
    novelty.value_results(log, clusters, run)
    novelty.value_novelty(log, clusters, run, repeated)
    names.value_shared_names(log, errors if run.failed and not are_fatal else warnings + errors)
    novelty.discount_copies(log)
    value_timings(log, task, run, settings.slow_ms)
    focus.value_named(log, task)
    headings.value_headings(log, re.compile("|".join({entry.heading for entry in formats} - {NEVER}) or NEVER))

    if task.wants_everything or len(text) < (settings.min_test_length if in_tests else settings.min_generic_length):
        return Ranking(log, None)
    return Ranking(log, _best_lines(log, _room(log, run)), task.wants_progress)


def rank_by_position(text: str, exit_code: int | None = None) -> Ranking:
    """Rank output that is no log, for when it must be cut to fit: its start is worth most, and then its end.

    If the command failed, the lines that speak of errors take turns with those.
    """
    log = Log(text, keep_redraws=True)
    log.values = [Value.ESSENTIAL + 1 / (1 + min(index, 4 * (len(log) - index))) for index in range(len(log))]
    if exit_code:
        errors = itertools.compress(range(len(log)), map(re.compile(_ERROR_WORD).search, log.views))
        for rank, index in enumerate(itertools.islice(errors, _MAX_ERRORS_IN_DOCUMENT)):
            log.raise_to(Value.ESSENTIAL + 1 / (2 + 2 * rank), [index])
    return Ranking(log, None)


def _room(log: Log, run: Run) -> float:
    if run.in_tests and (log.failures or not run.failed):
        share, least, most = _ROOM_IN_TESTS
    elif run.failed:
        share, least, most = _ROOM_IN_FAILED_STEP if run.steps else _ROOM_AFTER_FAILURE
    else:
        share, least, most = _ROOM_AFTER_SUCCESS
    size = log.size(range(len(log)))
    return min(max(share * size, min(least, _MAX_ROOM_SHARE * size)), most)


def _best_lines(log: Log, room: float) -> list[int]:
    kept = []
    spent = spent_on_lesser = 0
    for index in log.ranked(Value.USEFUL):
        value, size = log.values[index], len(log.shown(index)) + 1
        if value < Value.EVIDENCE:
            spent_on_lesser += size
            # Much evidence does not crowd out all else.
            if spent + size > room and spent_on_lesser > room / 4:
                break
        elif spent > _CROWDED_CHARS and value < Value.EVIDENCE + 15 * math.log2(spent / _CROWDED_CHARS):
            is_context = log.reasons.get(index) == failures.CONTEXT and log.marks[index] != Mark.FAILURE
            if is_context:
                continue
        spent += size
        kept.append(index)
    return sorted(kept)
