"""Values warnings: the first of each, or every one where they are the failure or the task's subject."""

import math
import re

from codefilter.denoise import templates
from codefilter.denoise.generic import Clusters
from codefilter.denoise.log import Log, Mark, Value, indentation
from codefilter.denoise.steps import Run
from codefilter.denoise.vocabulary import LINTERS

# Warnings that differ only in a name or a number all stay, up to this many.
_MAX_VARIANTS = 10
_MAX_BODY_LINES = 12
_MANY_KINDS = 200
_REPORT_CHARS = 30_000
_LOCATION = r"^\s*+[^\s:]++(?::\d++)+:"
_INTRODUCTION = r"::|\bIn \w+|^\s*console\.|^std"
# A compiler's option, such as `-Xlint`, does not make it a linter.
_LINT_COMMAND = rf"(?<! -)\b(?:{LINTERS}|analy[sz]e|vet|warnings)\b"
_FATAL = (
    r"warnings? (?:\w+ ){0,2}(?:as errors?|fatal)|(?:fatal|too many|max(?:imum)?|deny)[- ]warnings|warnings? found"
    r"|(?:because|due to|with) (?:\w+ )?warnings"
)
# These say that a run failed, and not why.
_VERDICT = (
    r"exit(?:ed)? (?:with|code|status)|\*\*\*|elifecycle|npm err|\b(?:build|command|job|task|check)\b.* fail|^\W*fail"
)


def is_lint_report(run: Run, command: str, detail: str) -> bool:
    """Whether a linter failed. Its findings may hold no keyword, and each of them has to be fixed."""
    is_linter = detail == "places" or bool(command and re.search(_LINT_COMMAND, command))
    return is_linter and run.failed and not (run.steps or run.in_tests)


def value_lint_report(log: Log) -> None:
    """A linter that runs at the end of a build does not make the whole build its report."""
    plain = log.marked(Mark.MENTION, Mark.SUSPECT, Mark.OTHER, Mark.REPEAT)
    last = (index for index in plain if log.size(range(index, len(log))) < _REPORT_CHARS)
    log.raise_to(Value.EVIDENCE + 5, [*log.marked(Mark.FAILURE), *last])


def are_the_failure(log: Log, run: Run, errors: list[int]) -> bool:
    if not run.failed or Mark.WARNING not in log.marks:
        return False
    last = [index for index in log.marked(Mark.WARNING, Mark.FAILURE, Mark.MENTION) if not run.cleared[index]][-20:]
    # javac says so after its first warning.
    if any(re.search(_FATAL, log.views[index].lower()) for index in last + errors[:20]):
        return True
    return all(re.search(_VERDICT, log.views[index].lower()) for index in errors if log.marks[index] == Mark.FAILURE)


def value_warnings(log: Log, clusters: Clusters, run: Run, detail: str) -> list[int]:
    """`detail` is what makes two warnings differ: "wording", "messages" or "places". Return the first of each."""
    firsts = []
    groups = sorted(clusters[Mark.WARNING], key=lambda lines: (run.cleared[lines[-1]], -lines[-1]))
    for kind, lines in enumerate(groups):
        live = [index for index in lines if not run.cleared[index]]
        if live and detail == "places":
            top, variants = 78.0 - 10 * math.log2(max(1, kind / _MANY_KINDS)), live
        else:
            top = (58.0 if detail == "wording" else 78.0) - 2.5 * math.log2(1 + kind / 4) - 26 * (not live)
            variants = _variants(log, live or lines, detail)
        firsts.append(variants[0])
        for rank, index in enumerate(variants):
            value = top - (2.5 if detail == "wording" else 3) * math.log2(1 + rank)
            log.raise_to(value, [index])
            log.raise_to(value - 1, body_of(log, index), "context of a warning")
            if is_introduced(log, index):
                log.raise_to(value - 1, [index - 1], "context of a warning")
            if detail == "places" and value > Value.EVIDENCE and "-->" in "".join(log.views[index + 1 : index + 2]):
                # rustc gives the place on the next line, so equal messages are not copies.
                log.whole.add(index)
    return [index for index in firsts if log.values[index] >= Value.EVIDENCE]


def _variants(log: Log, lines: list[int], detail: str) -> list[int]:
    location = re.compile(_LOCATION)
    first_lines: dict[str, int] = {}
    for index in lines:
        first_lines.setdefault(location.sub("", log.views[index]), index)
    variants = list(first_lines.values())
    if detail == "wording" and len(variants) > _MAX_VARIANTS:
        return [variants[0], *templates.outliers(log.views, variants, spikes=True)]
    return variants


def is_introduced(log: Log, warning: int) -> bool:
    """Whether the line above a warning names its function or its test."""
    above = warning - 1
    return above >= 0 and log.marks[above] != Mark.PASS and bool(re.search(_INTRODUCTION, log.views[above]))


def body_of(log: Log, warning: int) -> range:
    """The lines under a warning that quote the source or explain it."""
    depth = indentation(log.views[warning])
    stop = warning + 1
    while stop < min(len(log), warning + 1 + _MAX_BODY_LINES) and log.marks[stop] not in (Mark.PASS, Mark.WARNING):
        view = log.views[stop]
        is_quoted = view.lstrip("0123456789 ").startswith("|") or log.views[stop - 1].lstrip().startswith("^")
        if view and indentation(view) <= depth and not is_quoted:
            break
        stop += 1
    return range(warning + 1, stop)
