"""The rules for any log: what repeats, or lies in a CI step that finished well, is nominated."""

import re
from collections import defaultdict

from codefilter.denoise import templates, wording
from codefilter.denoise.log import (
    EXAMPLE,
    FAILURE,
    FINISHED_STEP,
    OTHER,
    PROGRESS,
    QUIET,
    REPEAT,
    REPEATED_WARNING,
    SKIP,
    WARNING,
    Log,
    indentation,
)
from codefilter.denoise.steps import Step
from codefilter.denoise.wording import DOUBT

_MIN_REPEATS = 6
_ROUTINE_DOUBTS = 20
# Warnings that differ only in a name or a number all stay, up to this many.
_WARNING_VARIANTS = 10
_WARNING_LINES = 12
# A CI step longer than this is read around its failures and at its ends.
_LONG_STEP = 24_000
_STEP_HEAD = 5

_MEASUREMENT = r"(?i)\b(?:\w*loss|\w*acc|accuracy|score|f1|auc|ppl|perplexity|reward|ns/op|coverage)\b"
_TABLE_ROW = r"(?:(?:\s\s|\|)\s{0,40}+\d[\d.,]*+%?(?: \([^)]{0,20}\))?\s?){2}"
_MEASUREMENTS_KEPT = 50
_LOCATION = r"^\s*+[^\s:]++(?::\d++)+:"


class Findings:
    """What `nominate` learns of a log beyond its marks. Lists hold line indices."""

    def __init__(self, log: Log, steps: list[Step], in_tests: bool) -> None:
        self.steps, self.in_tests = steps, in_tests
        self.finished = bytearray(len(log))
        for step in steps:
            if step.result == "finished":
                self.finished[step.lines.start : step.lines.stop] = b"\1" * len(step.lines)
        # For a line that repeats, all the lines of its template.
        self.family: dict[int, list[int]] = {}
        self.alarms: list[int] = []
        self.warnings: list[int] = []
        self.doubts: list[int] = []


def nominate(log: Log, steps: list[Step], *, in_tests: bool, warning_detail: str) -> Findings:
    """Mark every line that the test branch left undecided."""
    found = Findings(log, steps, in_tests)
    plain, doubts = _classify(log, found)
    for lines in templates.group(log.views, plain):
        if len(lines) >= _MIN_REPEATS:
            _nominate_family(log, found, lines)
    for lines in templates.group(log.views, doubts):
        if len(lines) >= _ROUTINE_DOUBTS:
            _nominate_family(log, found, lines)
        else:
            found.doubts += lines
    _nominate_repeated_warnings(log, found, warning_detail)
    for step in steps:
        if log.size(step.lines) > _LONG_STEP:
            for index in step.lines[_STEP_HEAD:]:
                if log.marks[index] in (OTHER, EXAMPLE):
                    log.marks[index] = QUIET
    log.protect(found.doubts, OTHER)
    return found


def warning_body(log: Log, warning: int) -> range:
    """The lines under a warning that quote the source or explain it."""
    depth = indentation(log.views[warning])
    stop = warning + 1
    while stop < min(len(log), warning + 1 + _WARNING_LINES):
        view = log.views[stop]
        if view and indentation(view) <= depth and not view.lstrip("0123456789 ").startswith("|"):
            break
        stop += 1
    return range(warning + 1, stop)


def _classify(log: Log, found: Findings) -> tuple[list[int], list[int]]:
    plain, doubts = [], []
    for index, view in enumerate(log.views):
        if log.marks[index] != OTHER:
            continue
        is_long = log.is_long(index)
        mark = wording.classify_long(log.shown(index)) if is_long else wording.classify(view, found.in_tests)
        if mark in (None, DOUBT, SKIP) and found.finished[index]:
            log.marks[index] = FINISHED_STEP
        elif mark == DOUBT or (mark == SKIP and not found.in_tests):
            doubts.append(index)
        elif mark:
            log.marks[index] = mark
            if mark in (FAILURE, WARNING):
                (found.alarms if mark == FAILURE else found.warnings).append(index)
        elif not is_long:
            plain.append(index)
    return plain, doubts


def _nominate_family(log: Log, found: Findings, lines: list[int]) -> None:
    first = log.views[lines[0]]
    # Coverage and benchmark tables are results.
    if found.in_tests and re.search(_TABLE_ROW, first):
        return
    is_activity = wording.is_activity(first)
    for index in lines:
        log.marks[index] = PROGRESS if is_activity else REPEAT
        found.family[index] = lines
    measured = bool(re.search(_MEASUREMENT, first))
    odd = templates.outliers(log.views, lines, spikes=not is_activity, measured=measured)
    log.protect([lines[0], lines[-1], *odd], EXAMPLE)
    if measured:
        log.protect(lines[:: len(lines) // _MEASUREMENTS_KEPT + 1], EXAMPLE)


def _nominate_repeated_warnings(log: Log, found: Findings, detail: str) -> None:
    location = re.compile(_LOCATION)
    firsts: dict[str, dict[str, int]] = defaultdict(dict)
    for index in found.warnings:
        view = log.views[index]
        # rustc gives the place on the next line.
        below = "".join(log.views[index + 1 : index + 2])
        variant = view + below * ("-->" in below) if detail == "places" else location.sub("", view)
        firsts[templates.template(view)].setdefault(variant, index)
    kept = set()
    for variants in firsts.values():
        lines = list(variants.values())
        is_flood = detail == "wording" and len(lines) > _WARNING_VARIANTS
        kept.update([lines[0], *templates.outliers(log.views, lines, spikes=True)] if is_flood else lines)
    for index in found.warnings:
        if index not in kept:
            log.marks[index] = REPEATED_WARNING
            for below_it in warning_body(log, index):
                if found.family.get(below_it, [below_it])[0] != below_it:
                    log.marks[below_it] = REPEATED_WARNING
    found.warnings = sorted(kept)
