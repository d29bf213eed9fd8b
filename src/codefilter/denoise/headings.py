"""Keeps each line with its place: the file's heading above it, and the suites or build step that enclose it."""

import re

from codefilter.denoise.log import Log, Mark, Value, indentation

_FILE = r"[^\s:()]*\w\.[A-Za-z]\w{0,9}"
# A line that is little more than a file's name: `src/a.js`, `FILE: a.php`, `2. WARNING in A.java (at line 8)`.
_FILE_HEADING = (
    rf"(?!\s*(?:at|from) )\W{{0,12}}(?:\d+\. )?(?:[A-Za-z]+:? +){{0,2}}(?:[A-Z]:)?{_FILE}"
    r"(?::? \(?(?:at )?line \d+\)?:?|: In .*|\W{0,8})$|\*+ Module \S+$"
)
_MAX_HEADING_CHARS = 400
_MAX_SECTION_LINES = 2_000
_MAX_PARENT_DISTANCE = 300
_DIAGNOSTICS = (Mark.FAILURE, Mark.WARNING, Mark.MENTION, Mark.SUSPECT)
# A heading outranks its lines by this much, so no cut falls between them.
_EDGE = 1e-6


def find_headings(log: Log) -> None:
    """A file's section ends at the next heading, at a pass, or at a line that starts with a file of its own."""
    is_heading, has_own_place = re.compile(_FILE_HEADING).match, re.compile(rf"(?:[A-Z]:)?{_FILE}[:(]\d").match
    short = (shape for shape in log.shapes if len(shape) < _MAX_HEADING_CHARS and ("." in shape or shape[:1] == "*"))
    starts = sorted(index for shape in filter(is_heading, short) for index in log.shapes[shape])
    for start, stop in zip(starts, [*starts[1:], len(log)], strict=False):
        # Unindented lines with no keyword may be a diagnostic's own text, but not many in a row.
        plain, is_indented = 0, log.views[start][0].isspace()
        for index in range(start + 1, min(stop, start + _MAX_SECTION_LINES)):
            view, mark = log.views[index], log.marks[index]
            if view[:1].isalpha():
                plain = 0 if mark in _DIAGNOSTICS else plain + 1
            is_outside = view and is_indented and not view[0].isspace() and mark not in _DIAGNOSTICS
            if plain > 3 or mark == Mark.PASS or is_outside or has_own_place(view):
                break
            log.headings[index] = start


def value_headings(log: Log, is_section: re.Pattern[str]) -> None:
    """Give each heading the value of the best line under it. `is_section` matches a title that is not indented less."""
    pending = log.ranked(Value.USEFUL)
    settled = set()
    steps = _build_steps(log)
    for line in pending:
        stack = [line]
        while stack:
            index = stack.pop()
            if index in settled:
                continue
            settled.add(index)
            step = steps.get(log.lines[index].partition(" ")[0]) if steps else None
            for outer in (log.headings.get(index), _parent(log, index, is_section), step):
                if outer is not None and outer != index:
                    log.raise_to(log.values[index] + _EDGE, [outer], "heading of a kept line")
                    stack.append(outer)


def _parent(log: Log, index: int, is_section: re.Pattern[str]) -> int | None:
    """The nearest line above that is indented less."""
    view = log.views[index]
    depth = indentation(view)
    if not view or (not depth and log.marks[index] != Mark.PASS) or log.values[index] < Value.EVIDENCE:
        return None
    for above in range(index - 1, max(-1, index - _MAX_PARENT_DISTANCE), -1):
        other = log.views[above]
        if other and (indentation(other) < depth or is_section.match(other)):
            is_noise = log.marks[above] == Mark.PROGRESS or len(other) > _MAX_HEADING_CHARS
            return None if is_noise else above
    return None


def _build_steps(log: Log) -> dict[str, int]:
    """BuildKit numbers each line by its step, and names the step once."""
    shapes = (lines for shape, lines in log.shapes.items() if shape[:1] == "#" and re.match(r"#\d+ \[", shape))
    titles = [index for lines in shapes for index in lines]
    return {log.views[index].partition(" ")[0]: index for index in sorted(titles, reverse=True)}
