"""Whether the filter behaves on live traffic as it did in its own evaluation."""

import math
from collections import deque
from dataclasses import dataclass
from statistics import fmean, pstdev

from codefilter.bundle.evaluation import JudgeMetrics
from codefilter.filtering.loop import Selection

MAX_CURSORS, MIN_CURSORS = 500, 30
# A measure has drifted when the gap is both beyond chance and large enough to matter.
STANDARD_ERRORS = 3
MIN_RATE_GAP, MIN_MEAN_GAP = 0.1, 0.25  # The first is absolute, and the second relative.
RATE_OUTCOMES = {
    "retrieval_rate": ("no_positive", "stopped_early", "exhausted"),
    "keep_rate": ("stopped_early", "exhausted"),
    "fallback_rate": ("fallback",),
}


@dataclass(frozen=True)
class Comparison:
    measure: str
    live: float
    evaluated: float
    has_drifted: bool


class DriftWindow:
    """The latest cursors. Keystrokes on one line are alike, so a line counts once."""

    def __init__(self) -> None:
        self._selections: deque[tuple[str, int, int]] = deque(maxlen=MAX_CURSORS)
        self._lines: deque[int] = deque(maxlen=MAX_CURSORS)

    def add(self, line: int, selection: Selection) -> None:
        if line not in self._lines:
            self._lines.append(line)
            self._selections.append((selection.outcome, selection.tokens, len(selection.decisions)))

    def compare(self, evaluated: JudgeMetrics) -> list[Comparison]:
        """`evaluated` is a judge's summary. Its tasks are a sample too, and often the smaller one."""
        if len(self._selections) < MIN_CURSORS:
            return []
        outcomes, tokens, ranks = zip(*self._selections, strict=True)
        comparisons, count = [], evaluated.n
        for measure, counted in RATE_OUTCOMES.items():
            live = sum(map(outcomes.count, counted))
            baseline = sum(evaluated.outcomes.get(name, 0) for name in counted)
            pooled = (live + baseline) / (len(outcomes) + count)
            error = math.sqrt(pooled * (1 - pooled) * (1 / len(outcomes) + 1 / count))
            comparisons.append(_compare(measure, live / len(outcomes), baseline / count, error, MIN_RATE_GAP))
        for measure, values in (("kept_tokens", tokens), ("stop_rank", tuple(filter(None, ranks)))):
            if (mean := getattr(evaluated, measure)) is not None and len(values) >= MIN_CURSORS:
                error = pstdev(values) * math.sqrt(1 / len(values) + 1 / count)
                comparisons.append(_compare(measure, fmean(values), mean, error, MIN_MEAN_GAP * mean))
        return comparisons


def _compare(measure: str, live: float, evaluated: float, error: float, gap: float) -> Comparison:
    return Comparison(measure, live, evaluated, abs(live - evaluated) > max(STANDARD_ERRORS * error, gap))
