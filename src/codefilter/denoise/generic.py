"""The rules for any log: what repeats, or lies in a CI step that finished well, is nominated."""

import re
from collections import defaultdict

from codefilter.denoise import templates, wording
from codefilter.denoise.log import Log, Mark, indentation
from codefilter.denoise.steps import Step

_MIN_REPEATS = 6
_MIN_SUSPECT_REPEATS = 20
# Warnings that differ only in a name or a number all stay, up to this many.
_MAX_WARNING_VARIANTS = 10
_MAX_WARNING_LINES = 12
# A CI step longer than this is read around its failures and at its ends.
_LONG_STEP_CHARS = 24_000
_STEP_HEAD_LINES = 5

_MEASUREMENT = r"(?i)\b(?:\w*loss|\w*acc|accuracy|score|f1|auc|ppl|perplexity|reward|ns/op|coverage)\b"
_TABLE_ROW = r"(?:(?:\s\s|\|)\s{0,40}+\d[\d.,]*+%?(?: \([^)]{0,20}\))?\s?){2}"
_MEASUREMENTS_KEPT = 50
_LOCATION = r"^\s*+[^\s:]++(?::\d++)+:"


class Findings:
    """What `nominate` learns of a log beyond its marks. Lists hold line indices."""

    def __init__(self, log: Log, steps: list[Step], in_tests: bool) -> None:
        self.steps, self.in_tests = steps, in_tests
        self.finished = bytearray(len(log))  # A line's byte is 1 if its step finished well.
        for step in steps:
            if step.result == "finished":
                self.finished[step.lines.start : step.lines.stop] = b"\1" * len(step.lines)
        # For a line that repeats, all the lines of its template.
        self.cluster: dict[int, list[int]] = {}
        self.errors: list[int] = []
        self.warnings: list[int] = []
        self.suspects: list[int] = []


def nominate(log: Log, steps: list[Step], *, in_tests: bool, warning_detail: str) -> Findings:
    """Mark every line that no test runner's format has marked."""
    findings = Findings(log, steps, in_tests)
    plain, suspects = _classify(log, findings)
    for lines in templates.group(log.views, plain):
        if len(lines) >= _MIN_REPEATS:
            _nominate_cluster(log, findings, lines)
    for lines in templates.group(log.views, suspects):
        if len(lines) >= _MIN_SUSPECT_REPEATS:
            _nominate_cluster(log, findings, lines)
        else:
            findings.suspects += lines
    _nominate_repeated_warnings(log, findings, warning_detail)
    for step in steps:
        if log.size(step.lines) > _LONG_STEP_CHARS:
            for index in step.lines[_STEP_HEAD_LINES:]:
                if log.marks[index] in (Mark.OTHER, Mark.EXAMPLE):
                    log.marks[index] = Mark.QUIET
    log.protect(findings.suspects, Mark.OTHER)
    return findings


def warning_body(log: Log, warning: int) -> range:
    """The lines under a warning that quote the source or explain it."""
    depth = indentation(log.views[warning])
    stop = warning + 1
    while stop < min(len(log), warning + 1 + _MAX_WARNING_LINES):
        view = log.views[stop]
        if view and indentation(view) <= depth and not view.lstrip("0123456789 ").startswith("|"):
            break
        stop += 1
    return range(warning + 1, stop)


def _classify(log: Log, findings: Findings) -> tuple[list[int], list[int]]:
    plain, suspects = [], []
    for index, view in enumerate(log.views):
        if log.marks[index] != Mark.OTHER:
            continue
        is_long = log.is_long(index)
        mark = wording.classify_long(log.shown(index)) if is_long else wording.classify(view, findings.in_tests)
        if mark in (None, wording.SUSPECT, Mark.SKIP) and findings.finished[index]:
            log.marks[index] = Mark.FINISHED_STEP
        elif mark == wording.SUSPECT or (mark == Mark.SKIP and not findings.in_tests):
            suspects.append(index)
        elif mark:
            log.marks[index] = mark
            if mark == Mark.FAILURE:
                findings.errors.append(index)
            elif mark == Mark.WARNING:
                findings.warnings.append(index)
        elif not is_long:
            plain.append(index)
    return plain, suspects


def _nominate_cluster(log: Log, findings: Findings, lines: list[int]) -> None:
    first = log.views[lines[0]]
    # Coverage and benchmark tables are results.
    if findings.in_tests and re.search(_TABLE_ROW, first):
        return
    is_activity = wording.is_activity(first)
    for index in lines:
        log.marks[index] = Mark.PROGRESS if is_activity else Mark.REPEAT
        findings.cluster[index] = lines
    measured = bool(re.search(_MEASUREMENT, first))
    outliers = templates.outliers(log.views, lines, spikes=not is_activity, measured=measured)
    log.protect([lines[0], lines[-1], *outliers], Mark.EXAMPLE)
    if measured:
        log.protect(lines[:: len(lines) // _MEASUREMENTS_KEPT + 1], Mark.EXAMPLE)


def _nominate_repeated_warnings(log: Log, findings: Findings, detail: str) -> None:
    location = re.compile(_LOCATION)
    first_lines: dict[str, dict[str, int]] = defaultdict(dict)
    for index in findings.warnings:
        view = log.views[index]
        variant = view if detail == "places" else location.sub("", view)
        below = "".join(log.views[index + 1 : index + 2])
        if detail == "places" and "-->" in below:  # rustc gives the place on the next line.
            variant += below
        first_lines[templates.template(view)].setdefault(variant, index)
    kept = set()
    for variants in first_lines.values():
        lines = list(variants.values())
        is_too_many = detail == "wording" and len(lines) > _MAX_WARNING_VARIANTS
        kept.update([lines[0], *templates.outliers(log.views, lines, spikes=True)] if is_too_many else lines)
    for index in findings.warnings:
        if index not in kept:
            log.marks[index] = Mark.REPEATED_WARNING
            for body_line in warning_body(log, index):
                if findings.cluster.get(body_line, [body_line])[0] != body_line:
                    log.marks[body_line] = Mark.REPEATED_WARNING
    findings.warnings = sorted(kept)
