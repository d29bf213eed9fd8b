"""Marks the lines of any log by their keywords, and finds those that repeat."""

from collections import defaultdict

from codefilter.denoise import templates, wording
from codefilter.denoise.log import MAX_LINE_CHARS, Log, Mark

_MIN_REPEATS = 6
_MIN_SUSPECT_REPEATS = 20

# For each mark, the groups of lines that share a template.
Clusters = dict[str, list[list[int]]]


def mark_lines(log: Log, in_tests: bool) -> Clusters:
    """Mark every line that no test runner's format has marked."""
    marks = log.marks
    shapes = defaultdict(list)
    for shape, lines in log.shapes.items():
        if unmarked := [index for index in lines if marks[index] == Mark.OTHER]:
            mark = wording.classify(shape, in_tests)
            if mark == Mark.OTHER and len(shape) > MAX_LINE_CHARS / 2 and "error: " in log.shown(unmarked[0]).lower():
                mark = Mark.FAILURE
            for index in unmarked:
                marks[index] = mark
        for mark in set(map(marks.__getitem__, lines)) - {Mark.BLANK, Mark.PROGRESS, Mark.PASS}:
            shapes[mark].append((shape, [index for index in lines if marks[index] == mark]))

    clusters: Clusters = defaultdict(list)
    for mark, members_by_shape in sorted(shapes.items()):
        min_repeats = {Mark.OTHER: _MIN_REPEATS, Mark.SUSPECT: _MIN_SUSPECT_REPEATS}.get(mark, len(log) + 1)
        for lines in templates.group(members_by_shape, by_name=mark != Mark.WARNING):
            if len(lines) >= min_repeats:
                kind = Mark.PROGRESS if wording.is_activity(log.views[lines[0]]) else Mark.REPEAT
                for index in lines:
                    marks[index] = kind
            clusters[marks[lines[0]]].append(lines)
    return clusters
