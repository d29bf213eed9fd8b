"""Values errors, the lines that explain them, and the lines with which a run or a failed step ended."""

import math
import re
from collections import Counter, defaultdict

from codefilter.denoise.generic import Clusters
from codefilter.denoise.log import Log, Mark, Value, indentation
from codefilter.denoise.steps import Run
from codefilter.denoise.warning_values import body_of, is_introduced

# The value of the first line of a template, and what each doubling of its repeats takes off.
_FIRST_AND_DECAY = {Mark.FAILURE: (88, 5), Mark.MENTION: (66, 7), Mark.SUSPECT: (58, 7)}
# An error is worth less if the step or the run went on to finish well.
_CLEARED_PENALTY = 30
_SUCCESS_PENALTY = 22
CONTEXT = "context of a failure"
_NOISE = (Mark.PASS, Mark.PROGRESS)
_PLAIN = (Mark.OTHER, Mark.REPEAT)
_FRAME_STARTS = ("at ", 'File "', "from ", "# ", "Caused by", "+", "-", "|", ">", "}", ")", "]")
# A test runner's failures stay whole, up to this many different ones and this many lines at each end of one.
_WHOLE_FAILURES = 25
_FAILURE_END_LINES = 100
# Tools explain a failure last, often in lines that look alike and hold no keyword.
_TAIL_EVIDENCE_CHARS = 2_500
_TAIL_CHARS = 24_000
_TAIL_REPEATS = 50
_MAX_TAIL_LINES = 5_000
_LAST_LINES = 3
_MANY_REPEATS = 20
_MAX_BODIES = 5_000
_MANY_ERRORS = 100
_FIRST_ERRORS = 3
_PLACE = r"[A-Za-z](?::\[?|\(| line )\d|^\s*\d+:\d+ "
_PLACED_ERROR = r"\S+[\d)]: [\w: ]+(?=[`'\"\u2018])"
_STEP_HEAD_LINES = 3
_QUOTED_FRAME = r"\] (?:\s{2,}\S|\s*at |Traceback)"
_KEY_LINE = r"\s*(?:E |>|\S+:\d+|\S*(?:Error|Exception)\b|(?i:expected|received|actual|left|right|got|want)\b)"


def value_failures(log: Log, clusters: Clusters, run: Run, repeated: set[int]) -> list[int]:
    """Return the errors that are evidence, the most valuable first."""
    passed_over = repeated.union(*(lines for lines, _ in log.failures))
    anchors: dict[int, float] = {}
    for mark, (first, decay) in _FIRST_AND_DECAY.items():
        # Where there are very many kinds of error, the first and the last kinds are the cause and the verdict.
        groups = [[index for index in lines if index not in passed_over] for lines in clusters[mark]]
        live = sorted((lines[-1] for lines in groups if lines and not run.cleared[lines[-1]]), reverse=True)
        crowding = {last: math.log2(1 + min(rank, 3 * (len(live) - rank)) / 8) for rank, last in enumerate(live)}
        for lines in filter(None, groups):
            top = first - (decay - 2) * crowding.get(lines[-1], 0) - _SUCCESS_PENALTY * (not run.failed)
            # Some loggers put the level before every line of a stack.
            top -= 10 * bool(re.search(_QUOTED_FRAME, log.views[lines[0]]))
            for cleared in (0, 1):
                members = [index for index in lines if run.cleared[index] == cleared]
                for rank, index in enumerate(members):
                    repeats = min(rank, 2 * (len(members) - rank))
                    anchors[index] = top - decay * math.log2(1 + repeats) - _CLEARED_PENALTY * cleared
    copies: Counter[str] = Counter()
    sources = {}
    # Where many kinds of line mention a failure, they are mostly the names of tests, and their neighbours are too.
    kinds = sum(not run.cleared[lines[-1]] for lines in clusters[Mark.MENTION] + clusters[Mark.SUSPECT])
    chatter = 8 * math.log2(max(1, kinds / _MANY_REPEATS))
    for index in sorted(anchors, key=lambda index: (-anchors[index], index)):
        view = log.views[index]
        log.raise_to(anchors[index], [index])
        # What stands around a copy of an error, or around one that did no harm, explains less.
        value = anchors[index] - 7 * math.log2(1 + copies[view]) - 12 * (not run.failed)
        value -= chatter * (log.marks[index] != Mark.FAILURE and not run.cleared[index])
        copies[view] += 1
        if value > Value.USEFUL + 8:
            sources[index] = value
    _spread(log, sources, repeated, {step.lines.start for step in run.steps})
    anchors.update(_value_reported(log, run))
    return sorted((index for index in anchors if anchors[index] >= Value.EVIDENCE), key=lambda index: -anchors[index])


def repeated_lines(log: Log, clusters: Clusters, run: Run) -> set[int]:
    """The warnings, skips and errors that have many like them. Standing near an error does not make one matter."""
    alike = [lines for lines in clusters[Mark.WARNING] + clusters[Mark.SKIP] if len(lines) > _MANY_REPEATS]
    # The source that a warning quotes goes with it, or it would stand under another.
    for warning in (i for lines in clusters[Mark.WARNING] if len(lines) > _MANY_REPEATS for i in lines[-_MAX_BODIES:]):
        around = range(warning - is_introduced(log, warning), body_of(log, warning).stop)
        alike.append([index for index in around if log.marks[index] in _PLAIN])
    # One error is the same words at the same place, whatever it quotes. Each other place has to be fixed.
    errors = defaultdict(list)
    placed, number = re.compile(_PLACED_ERROR).match, re.compile(r"\d+")
    reported = set().union(*(lines for lines, _ in log.failures))
    for shape, lines in log.shapes.items():
        if log.marks[lines[0]] == Mark.FAILURE:
            is_placed, words = re.search(_PLACE, shape), number.sub("0", shape)
            for index in lines:
                if index not in reported and not run.cleared[index]:
                    view = log.views[index]
                    key = (match[0] if (match := placed(view)) else view) if is_placed else words
                    errors[key, log.headings.get(index)].append(index)
    alike += [sorted(lines)[_FIRST_ERRORS:-1] for lines in errors.values() if len(lines) >= _MANY_ERRORS]
    return set().union(*alike)


def _spread(log: Log, anchors: dict[int, float], repeated: set[int], step_starts: set[int]) -> None:
    """Pass each error's value on to the lines around it, less with each line, and little past a pass or progress."""
    marks, views = log.marks, log.views
    # An explanation usually follows its error, so the value falls faster upwards.
    for direction, start_cost, line_cost in ((1, 4, 1.6), (-1, 12, 2.2)):
        order = sorted(anchors, reverse=direction < 0)
        carried = 0.0
        for anchor, stop in zip(order, [*order[1:], len(log) if direction > 0 else -1], strict=False):
            is_label = marks[anchor] == Mark.FAILURE
            carried = max(carried, anchors[anchor] - start_cost - 6 * (not is_label))
            # An indented line that only mentions an error is an item of a list, and its neighbours explain nothing.
            depth = 0 if is_label else indentation(views[anchor])
            for index in range(anchor + direction, stop, direction):
                view, mark = views[index], marks[index]
                is_noise = index in repeated or (mark in _NOISE and any(map(str.isalpha, view)))
                if is_noise:
                    carried -= 12
                elif direction > 0 and (indentation(view) > depth or _is_frame(view)):
                    carried -= 0.25
                elif view:
                    carried -= line_cost
                carried -= 30 * (index + (direction < 0) in step_starts)
                if carried < Value.USEFUL:
                    break
                if not is_noise:
                    log.raise_to(carried, [index], CONTEXT)


def _is_frame(view: str) -> bool:
    """Whether a line looks like part of a stack or a diff. CMake's and Rails' status lines do not."""
    return view.lstrip().startswith(_FRAME_STARTS) and not view.startswith("-- ")


def _value_reported(log: Log, run: Run) -> dict[int, float]:
    """Value the failures that a test runner marked out, and return their titles and assertions.

    A line is worth less the later its failure comes, and the further it is from either end of that failure.
    """
    key_lines = {}
    ranks: dict[tuple[str, ...], int] = {}
    for number, (lines, body) in enumerate(log.failures):
        rank = ranks.setdefault(tuple(log.views[body.start : body.stop]), len(ranks))
        penalty = _CLEARED_PENALTY * run.cleared[lines.start]
        is_whole = rank < _WHOLE_FAILURES and number < 4 * _WHOLE_FAILURES
        for index in lines:
            distance = min(index - lines.start, lines.stop - 1 - index)
            if index == lines.start or re.match(_KEY_LINE, log.views[index]):
                value = key_lines[index] = 90 - 4 * math.log2(1 + number) - math.log2(1 + distance) - penalty
                log.raise_to(value, [index])
            value = 76 - 3 * math.log2(1 + rank) - 3 * math.log2(1 + distance) - 12 * (not is_whole)
            if is_whole and distance < _FAILURE_END_LINES:
                value = max(value, Value.EVIDENCE)
                log.whole.add(index)
            log.raise_to(value - penalty, [index])
    return key_lines


def value_endings(log: Log, clusters: Clusters, run: Run, repeated: set[int]) -> None:
    # Of a long series, the last lines stand for all.
    repeated = repeated.union(*(lines[:-_TAIL_REPEATS] for lines in clusters[Mark.REPEAT]))
    failed_steps = [step.lines for step in run.steps if step.result == "failed"]
    for rank, lines in enumerate(reversed(failed_steps)):
        top = 80 - 3 * math.log2(1 + rank)
        _value_tail(log, repeated, lines, top)
        log.raise_to(top - 10, lines[:_STEP_HEAD_LINES], "start of a failed step")
    if run.failed and not failed_steps:
        _value_tail(log, repeated, range(len(log)), 45 if run.in_tests and log.failures else 80)
    elif not run.failed:
        _value_tail(log, repeated, range(len(log)), 40)
    # Where a killed run stopped is evidence, whatever these lines look like.
    last = [index for index in range(max(0, len(log) - 20), len(log)) if log.views[index]][-_LAST_LINES:]
    log.raise_to(Value.ESSENTIAL, range(last[0], len(log)) if last else (), Mark.SUMMARY)


def _value_tail(log: Log, repeated: set[int], lines: range, top: float) -> None:
    spent = 0
    for index in reversed(lines[-_MAX_TAIL_LINES:]):
        if log.marks[index] in _NOISE or index in repeated:
            continue
        # Such a line only announces the test that then passed.
        if log.marks[index : index + 2] == [Mark.REPEAT, Mark.PASS]:
            continue
        # The value falls by 30 over the lines that are evidence, and then slowly.
        near = min(spent, _TAIL_EVIDENCE_CHARS)
        value = top - 30 * near / _TAIL_EVIDENCE_CHARS - 24 * (spent - near) / _TAIL_CHARS
        if value < Value.USEFUL or spent > _TAIL_CHARS:
            return
        log.raise_to(value, [index], "end of the run or of a failed step")
        spent += min(len(log.views[index]), 200) + 1
