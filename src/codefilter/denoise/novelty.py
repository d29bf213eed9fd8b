"""Values lines by how little the rest of the log says the same: rare lines, examples, outliers and summaries."""

import itertools
import math
import re

from codefilter.denoise import templates
from codefilter.denoise.generic import Clusters
from codefilter.denoise.log import MAX_LINE_CHARS, Log, Mark, Value
from codefilter.denoise.steps import Run

_MEASUREMENT = r"(?i)\b(?:\w*loss|\w*acc|accuracy|score|f1|auc|ppl|perplexity|reward|ns/op|coverage|lr|norm)\b"
_TABLE_ROW = r"(?:(?:\s\s|\|)\s{0,40}+\d[\d.,]*+%?(?: \([^)]{0,20}\))?\s?){2}"
_MEASUREMENTS_KEPT = 30
_MAX_OUTLIERS = 400
_OUTLIER_CHARS = 3_000
# Up to this many skips all stay. More become the first few and a count.
_MAX_SKIPS = 20
_FIRST_LINES = 2
_SERIES_LINES = 10
_CLOSE_TO_FAILURE = 70
_EXAMPLE = "example or outlier among similar lines"


def value_novelty(log: Log, clusters: Clusters, run: Run, repeated: set[int]) -> None:
    def raise_by_place(value: float, index: int, reason: str | None = None) -> None:
        if index in repeated:
            return
        # Later lines are nearer the outcome, and a short line costs less.
        bonus = 5 * index / len(log) - min(len(log.views[index]), 800) / 200
        log.raise_to(max(Value.USEFUL, value + bonus - 8 * run.cleared[index]), [index], reason)

    for lines in clusters[Mark.OTHER]:
        for rank, index in enumerate(lines):
            raise_by_place(30 - 2 * rank, index)
    _value_interruptions(log, clusters, run)
    outliers = []
    for lines in clusters[Mark.REPEAT] + clusters[Mark.PROGRESS]:
        first = log.views[lines[0]]
        is_progress = log.marks[lines[0]] == Mark.PROGRESS
        raise_by_place(25 if is_progress else 28, lines[0], _EXAMPLE)
        if run.cleared[lines[-1]] or len(first) > MAX_LINE_CHARS / 2:
            continue
        raise_by_place(22 if is_progress else 27, lines[-1], _EXAMPLE)
        # Coverage and benchmark tables are results.
        if run.in_tests and re.search(_TABLE_ROW, first):
            log.raise_to(Value.EVIDENCE, lines[: 4 * _MEASUREMENTS_KEPT], "table of results")
        measured = bool(re.search(_MEASUREMENT, first))
        found = templates.outliers(log.views, lines, spikes=not is_progress, measured=measured)
        outliers.append((len(lines), list(itertools.islice(found, _MAX_OUTLIERS)), measured))
        if measured:
            log.raise_to(Value.EVIDENCE, [*lines[:: len(lines) // _MEASUREMENTS_KEPT + 1], lines[-1]], _EXAMPLE)
    # An odd value says more the longer the series is, and the fewer other odd values it has.
    outliers.sort(key=lambda entry: -entry[0] / (1 + len(entry[1])) ** (not entry[2]))
    spent = 0
    for index in (index for _, found, _ in outliers for index in found):
        spent += len(log.lines[index])
        log.raise_to(Value.EVIDENCE + 1 if spent < _OUTLIER_CHARS and not run.steps else 26, [index], _EXAMPLE)
    log.raise_to(40, range(min(_FIRST_LINES, len(log))), "start of the run")


def _value_interruptions(log: Log, clusters: Clusters, run: Run) -> None:
    """A line of its own kind in the midst of a long series is an event."""
    series = [Mark.REPEAT] * _SERIES_LINES
    lone = [lines[0] for lines in clusters[Mark.OTHER] if len(lines) == 1 and not run.cleared[lines[0]]]
    events = [
        i for i in lone if log.marks[max(0, i - len(series)) : i] == series == log.marks[i + 1 : i + 1 + len(series)]
    ]
    log.raise_to(Value.EVIDENCE + 1 if len(events) <= _SERIES_LINES else 36, events, _EXAMPLE)


def value_results(log: Log, clusters: Clusters, run: Run) -> None:
    """Value summaries and skips."""
    for lines in clusters[Mark.SUMMARY]:
        for rank, index in enumerate(reversed(lines)):
            log.raise_to(74 - 6 * math.log2(1 + rank) - 30 * run.cleared[index], [index])
    skips = [index for index in log.marked(Mark.SKIP) if not run.cleared[index]]
    if len(skips) > _MAX_SKIPS:
        skips = sorted(lines[0] for lines in clusters[Mark.SKIP] if not run.cleared[lines[0]])[: _MAX_SKIPS // 4]
    log.raise_to(Value.EVIDENCE + 2, skips)


def discount_copies(log: Log) -> None:
    """Of equal lines under the same heading, only the most valuable keeps its value. Long lines lose some too."""
    copies: dict[tuple[str, str], int] = {}
    long_lines = set()
    for index in log.ranked(Value.USEFUL):
        view, value = log.views[index], log.values[index]
        if value >= Value.ESSENTIAL:
            continue
        key = view, log.views[log.headings[index]] if index in log.headings else ""
        count = copies[key] = copies.get(key, -1) + 1
        value -= 14 * math.log2(1 + count)
        if len(view) > MAX_LINE_CHARS / 4:
            is_first = value >= _CLOSE_TO_FAILURE and templates.template(view) not in long_lines
            long_lines.add(templates.template(view))
            value -= (3 if is_first else 8) * math.log2(4 * len(log.shown(index)) / MAX_LINE_CHARS)
        log.values[index] = max(value, min(log.values[index], Value.EVIDENCE)) if index in log.whole else value
