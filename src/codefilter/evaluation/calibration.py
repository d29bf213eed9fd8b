"""Choosing thresholds on validation data. Sufficiency and polarity are calibrated separately."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
from sklearn.metrics import average_precision_score

from codefilter.bundle.calibration import Curve, ReliabilityBin, SweepPoint
from codefilter.evaluation.intervals import resamples
from codefilter.filtering.filter import Filter
from codefilter.labeling.tables import Example, is_enough
from codefilter.params.schema import CalibrateParams, GivenThresholds, JudgeName, Thresholds
from codefilter.retrieval.chunks import Chunk, Polarity

BINS = 10
BISECTION_STEPS = 9
RESAMPLES = 200
SWEEP = [step / 20 for step in range(21)]


@dataclass
class JudgeOutputs:
    """A judge's probabilities on one task, each with its label."""

    more: list[tuple[float, bool]] = field(default_factory=list)
    polarity: list[tuple[dict[Polarity, float], Polarity]] = field(default_factory=list)


def collect_outputs(enough_gain: float, context_filter: Filter, example: Example) -> JudgeOutputs:
    """Walk the candidates as a perfect filter would, so that the outputs do not depend on any threshold.

    Each chunk's polarity is judged alone. A task's labels are correlated, so its true positives would give the answer
    away, and the threshold would be one that the real loop, which starts with none of them, never reaches.
    """
    labels, session, outputs = example.labels or [], context_filter.judge.start(example.task.cursor), JudgeOutputs()
    accepted: list[Chunk] = []
    needed = any(label.polarity == "pos" for label in labels)
    outputs.more.append((session.needs_more(accepted), needed))
    for index, label in enumerate(labels):
        outputs.polarity.append((session.polarity([], example.candidates, index), label.polarity))
        if label.polarity == "pos":
            accepted.append(example.candidates[index])
            if needed:
                needed = not is_enough(label, labels, enough_gain)
                outputs.more.append((session.needs_more(accepted), needed))
    return outputs


def calibrate(
    outputs: Sequence[JudgeOutputs], given: GivenThresholds, params: CalibrateParams
) -> tuple[Thresholds, dict[str, Curve]]:
    """The thresholds to use, and each decision's curves."""
    curves = {}
    for name, threshold in Thresholds(**given.model_dump(exclude_none=True)):
        scores, labels = _scores_and_labels(outputs, name)
        tuned = getattr(given, name) is None and bool(min(labels.sum(), (~labels).sum()) >= params.min_examples)
        if tuned and name == "more":
            # Missing a needed retrieval costs quality; a needless one costs only time.
            threshold = _threshold_below(scores[labels], math.ceil(params.more_recall * labels.sum()), scores)
        elif tuned:
            # As many chunks are called pos as are pos: precision equals recall, and the tokens kept match the oracle's.
            threshold = _threshold_below(scores, int(labels.sum()), scores)
        curves[name] = _curve(scores, labels, threshold, tuned)
    return Thresholds(**{name: curve.threshold for name, curve in curves.items()}), curves


def threshold_within(tokens: int, tokens_kept_at: Callable[[float], float]) -> float:
    """About the lowest threshold for pos that keeps no more than `tokens`."""
    low, high = 0.0, 1.0
    for _ in range(BISECTION_STEPS):
        middle = (low + high) / 2
        low, high = (low, middle) if tokens_kept_at(middle) <= tokens else (middle, high)
    return high


def choose_judge(outputs: Mapping[JudgeName, Sequence[JudgeOutputs]]) -> JudgeName:
    """The first judge, unless another ranks the positives better in 95% of resamples of the tasks."""
    chosen, *others = outputs
    tasks = len(outputs[chosen])

    def precisions(judge: JudgeName) -> np.ndarray:
        scores, labels = _scores_and_labels(outputs[judge], "pos")
        task_of_row = np.repeat(np.arange(tasks), [len(task.polarity) for task in outputs[judge]])
        counts = (np.bincount(sample, minlength=tasks) for sample in resamples(tasks, RESAMPLES))
        return np.array([average_precision(scores, labels, by_task[task_of_row]) for by_task in counts])

    for judge in others:
        if (precisions(judge) > precisions(chosen)).mean() >= 0.95:
            chosen = judge
    return chosen


def average_precision(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The average precision of weighted rows, or NaN if no positive has any weight."""
    return float(average_precision_score(labels, scores, sample_weight=weights)) if weights @ labels else math.nan


def calibration_error(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The expected calibration error: the mean gap between predicted and observed, within tenths of probability."""
    gaps = np.bincount(_bins(scores), weights * (scores - labels))
    return float(np.abs(gaps).sum() / max(weights.sum(), 1))


def _bins(scores: np.ndarray) -> np.ndarray:
    return np.minimum((scores * BINS).astype(int), BINS - 1)


def _scores_and_labels(outputs: Sequence[JudgeOutputs], name: str) -> tuple[np.ndarray, np.ndarray]:
    if name == "more":
        pairs = [pair for task in outputs for pair in task.more]
    else:
        pairs = [(scores[cast(Polarity, name)], label == name) for task in outputs for scores, label in task.polarity]
    return np.array([score for score, _ in pairs], float), np.array([label for _, label in pairs], bool)


def _threshold_below(scores: np.ndarray, count: int, all_scores: np.ndarray) -> float:
    """A threshold that the `count` highest of `scores` exceed, halfway to the next of `all_scores` below them."""
    lowest = np.sort(scores)[-count]
    return float((lowest + all_scores[all_scores < lowest].max(initial=0)) / 2)


def _curve(scores: np.ndarray, labels: np.ndarray, threshold: float, tuned: bool) -> Curve:
    bins, weights = _bins(scores), np.ones(len(scores))
    return Curve(
        threshold=threshold,
        tuned=tuned,
        n=len(scores),
        yes=int(labels.sum()),
        average_precision=average_precision(scores, labels, weights) if labels.any() else None,
        calibration_error=calibration_error(scores, labels, weights),
        reliability=[
            ReliabilityBin(n=int(rows.sum()), predicted=scores[rows].mean(), observed=labels[rows].mean())
            for rows in (bins == number for number in np.unique(bins))
        ],
        sweep=[_sweep_point(step, scores > step, labels) for step in SWEEP],
    )


def _sweep_point(threshold: float, predicted: np.ndarray, labels: np.ndarray) -> SweepPoint:
    share, precision, recall = (
        rows.mean() if len(rows) else None for rows in (predicted, labels[predicted], predicted[labels])
    )
    return SweepPoint(threshold=threshold, share=share, precision=precision, recall=recall)
