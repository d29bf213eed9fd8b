"""Reads test results from a runner's status marks, never from words in a test's name."""

import re

from codefilter.denoise.formats import NEVER, TEST_FORMATS, TestFormat
from codefilter.denoise.log import Log, Mark, indentation

_SUITE_TITLE = r"(?i)(?!.*(?:warn|error|fail))(?:\s*▶ |  +[^\s:][^:]{0,100}$)"


def mark_results(log: Log, text: str) -> list[TestFormat]:
    """Mark passes, skips and failures, and return the formats that had any. One log may hold several runners."""
    formats = [entry for entry in TEST_FORMATS if any(signature in text for signature in entry.signatures)]
    return [entry for entry in formats if _mark_format(log, entry)]


def _mark_format(log: Log, entry: TestFormat) -> bool:
    passed, skipped = re.compile(entry.passed).match, re.compile(entry.skipped).match
    starts, ends = re.compile(entry.failure_start).match, re.compile(entry.failure_end).match
    detail = re.compile(entry.detail).match
    marks = log.marks
    passed_names, failed_names = set(), set()
    failure_start = None
    found = False
    for index, view in enumerate(log.views):
        start = starts(view)
        if failure_start is not None and (start or ends(view)):
            _close_failure(log, entry, failure_start, index)
            failure_start = None
        if start:
            failure_start, found = index, True
            failed_names.add(start.groupdict().get("name"))
        if failure_start is not None or marks[index] not in (Mark.OTHER, Mark.PASS):
            continue
        if skipped(view):
            marks[index], found = Mark.SKIP, True
        elif match := passed(view):
            marks[index], found = Mark.PASS, True
            passed_names.add(match.groupdict().get("name"))
        elif index and marks[index - 1] == Mark.PASS and detail(view):
            marks[index] = Mark.PASS
    if failure_start is not None:
        _close_failure(log, entry, failure_start, len(log))
    if found and entry.announcement != NEVER:
        _mark_announcements(log, entry, passed_names - failed_names - {None})
    return found


def _close_failure(log: Log, entry: TestFormat, start: int, stop: int) -> None:
    lines = range(start, stop)
    log.marks[start:stop] = [Mark.FAILURE] * len(lines)
    # Here a carriage return is part of the message, however much it looks like a progress bar.
    for index in range(start, stop):
        log.without_redraws.pop(index, None)
    is_label = re.compile(entry.failure_label).match
    start += 1
    while start < stop and (not log.views[start] or is_label(log.views[start])):
        start += 1
    while start < stop and not log.views[stop - 1].strip("-="):
        stop -= 1
    log.failures.append((lines, range(start, stop)))


def _mark_announcements(log: Log, entry: TestFormat, passed_names: set[str | None]) -> None:
    announces = re.compile(entry.announcement).match
    in_failed_test = False
    for index, view in enumerate(log.views):
        if log.marks[index] != Mark.OTHER:
            continue
        if match := announces(view):
            name = match.groupdict().get("name")
            has_passed = name in passed_names if name else log.marks[index + 1 : index + 2] == [Mark.PASS]
            in_failed_test = bool(name) and not has_passed
            if has_passed:
                log.marks[index] = Mark.PASS
        elif in_failed_test and view[:1].isspace():
            # go prints what went wrong before it prints the result.
            log.marks[index] = Mark.FAILURE


def mark_suite_titles(log: Log) -> None:
    """Mark a bare title above a pass as a pass. It comes back as the heading of any test that stays."""
    for index in reversed(log.marked(Mark.OTHER)):
        if index and log.marks[index + 1 : index + 2] == [Mark.PASS]:
            view = log.views[index]
            if indentation(view) < indentation(log.views[index + 1]) and re.match(_SUITE_TITLE, view):
                log.marks[index] = Mark.PASS
