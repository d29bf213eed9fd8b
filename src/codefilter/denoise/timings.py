"""Values slow tests, and the timings that a task asks about."""

import re

from codefilter.denoise.focus import NAMED
from codefilter.denoise.log import Log, Mark, Value
from codefilter.denoise.steps import Run
from codefilter.denoise.task import Task

_DURATION = (
    r"(?:^|duration_ms: |[\s(<\[])(\d++(?:\.\d+)?) ?(ms|s|sec|seconds|min|$)(?:[)>\]]|\.?$| (?:call|setup|teardown) )"
)
_MILLISECONDS = {"": 1, "ms": 1, "min": 60_000}
_SLOWEST_ALWAYS_KEPT = 10
_END_CHARS = 32


def value_timings(log: Log, task: Task, run: Run, slow_ms: float) -> None:
    about_time = [sentence for sentence in task.sentences if sentence.cues & {"timing", "fastest", "slowest"}]
    if not about_time and Mark.PASS not in log.marks:
        return
    times = _durations(log)
    ranked = sorted(times, key=times.__getitem__, reverse=True)
    tests = [index for index in ranked if log.marks[index] == Mark.PASS and not run.cleared[index]]
    # Where most tests are slow, as in a browser suite, only the slowest and those far above the median stay.
    for rank, index in enumerate(tests):
        is_typical = rank >= _SLOWEST_ALWAYS_KEPT and times[index] < 3 * times[tests[len(tests) // 2]]
        if times[index] < slow_ms or is_typical:
            break
        log.raise_to(Value.EVIDENCE if rank < 3 * _SLOWEST_ALWAYS_KEPT else 25, [index], "slow test")

    count = min(task.top_k, len(ranked))
    for sentence in about_time if ranked else ():
        if sentence.is_inquiry and "grouped" in sentence.cues:
            log.raise_to(Value.EVIDENCE + 5, ranked, NAMED)
        if "fastest" in sentence.cues:
            log.raise_to(Value.EVIDENCE + 20, (i for i in ranked if times[i] <= times[ranked[-count]]), NAMED)
            # Jest prints no time for a test that took under a millisecond.
            untimed = (i for i in log.marked(Mark.PASS) if i not in times and log.views[i].lstrip()[:1] in "✓√")
            log.raise_to(Value.EVIDENCE + 20, untimed, NAMED)
        elif "slowest" in sentence.cues or not sentence.phrases:
            least = times[ranked[count - 1]]
            log.raise_to(Value.EVIDENCE + 20, (i for i in ranked[: 3 * count] if times[i] >= least and times[i]), NAMED)


def _durations(log: Log) -> dict[int, float]:
    """The milliseconds that each line reports."""
    search = re.compile(_DURATION).search
    times: dict[int, float] = {}
    for shape, lines in log.shapes.items():
        # A time stands at the start of a line or near its end.
        start = 0 if shape[:1].isdigit() else max(0, len(shape) - _END_CHARS)
        if (match := search(shape, start)) and (match[2] or "duration_ms" in shape):
            # A shape's digits stand where its lines have theirs.
            start, stop = match.span(1)
            unit = _MILLISECONDS.get(match[2], 1_000)
            times.update((index, float(log.views[index][start:stop]) * unit) for index in lines)
    return times
