"""Applies the rules: what certainly stays, what repeats exactly, and which blocks a judge is asked about."""

import itertools
from typing import NamedTuple

from codefilter.denoise import answers, context, focus, generic, runners
from codefilter.denoise.log import NOMINATED, Log, Mark
from codefilter.denoise.references import Reference, find_references
from codefilter.denoise.settings import Settings
from codefilter.denoise.steps import find_steps
from codefilter.denoise.task import Task

# A span shorter than this saves nothing once its marker is written.
_MIN_SPAN_CHARS = 120


class Request(NamedTuple):
    """The task and the command that a log was made for."""

    task: str = ""
    intent: str = ""
    command: str = ""
    exit_code: int | None = None


class Block(NamedTuple):
    """A run of nominated lines. `kinds` are their marks, the one with most text first."""

    lines: range
    kinds: tuple[str, ...]


class Plan(NamedTuple):
    log: Log
    references: list[Reference]
    plain_progress: list[Block]
    candidates: list[Block]
    task_is_clear: bool
    task_needs_progress: bool


def make_plan(text: str, request: Request, settings: Settings) -> Plan | None:
    """The plan for a log without colour codes, or None if it is to pass unchanged."""
    if len(text) < min(settings.min_test_length, settings.min_generic_length) or text.count("\n") > settings.max_lines:
        return None
    if answers.command_shows_an_answer(request.command) or answers.is_document(text):
        return None
    log = Log(text)
    steps = find_steps(log, text)
    formats = runners.mark_results(log, text)
    in_tests = bool(formats) and not steps
    if len(text) < (settings.min_test_length if in_tests else settings.min_generic_length):
        return None

    task = Task(request.task, request.intent, text)
    if "verbatim" in task.cues:
        return None
    if formats:
        runners.mark_suite_titles(log)
    findings = generic.nominate(log, steps, in_tests=in_tests, warning_detail=task.warning_detail)
    if not (formats or steps or answers.looks_like_log(log)):
        return None
    runners.read_durations(log)
    context.keep_context(log, findings, failed=request.exit_code != 0)
    runners.keep_slow_tests(log, settings.slow_ms)
    depth = runners.depths(log, formats)
    has_timings = focus.keep_timings(log, task)
    is_clear = task.is_clear(focus.keep_named(log, task, depth)) and has_timings
    if formats:
        runners.keep_suite_titles(log, depth)
    if task.needs_progress:
        log.without_redraws.clear()

    blocks = _blocks(log, settings.block_size)
    needs_progress = task.needs_progress or not has_timings
    plain = [block for block in blocks if block.kinds == (Mark.PROGRESS,) and not needs_progress]
    candidates = [block for block in blocks if block.kinds != (Mark.PROGRESS,) or needs_progress]
    return Plan(log, find_references(log), plain, candidates, is_clear, needs_progress)


def _blocks(log: Log, block_size: int) -> list[Block]:
    blocks = []
    for nominated, run in itertools.groupby(range(len(log)), lambda index: log.marks[index] in NOMINATED):
        lines = list(run)
        if not nominated or log.size(lines) < _MIN_SPAN_CHARS:
            continue
        start = lines[0]
        sizes: dict[str, int] = {}
        for index in lines:
            sizes[log.marks[index]] = sizes.get(log.marks[index], 0) + len(log.lines[index]) + 1
            if sum(sizes.values()) >= block_size or index == lines[-1]:
                blocks.append(Block(range(start, index + 1), tuple(sorted(sizes, key=lambda kind: -sizes[kind]))))
                start, sizes = index + 1, {}
    return blocks
