"""Choosing thresholds on validation data. Sufficiency and polarity are separate questions, calibrated apart."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from sklearn.metrics import average_precision_score

from codefilter.filtering.filter import Filter
from codefilter.labeling.tables import Example, is_enough
from codefilter.params.schema import CalibrateParams, GivenThresholds, JudgeName, Thresholds
from codefilter.retrieval.chunks import Chunk, Polarity

BINS = 10
HALVINGS = 9
RESAMPLES = 200
SWEEP = [step / 20 for step in range(21)]


@dataclass
class Answers:
    """A judge's probabilities on one task, each beside the truth."""

    more: list[tuple[float, bool]] = field(default_factory=list)
    polarity: list[tuple[dict[Polarity, float], Polarity]] = field(default_factory=list)


def question(enough_gain: float, context_filter: Filter, example: Example) -> Answers:
    """Walk the candidates as a perfect filter would, so that the answers do not depend on any threshold.

    Polarity is asked of each chunk alone. A task's labels rise and fall together, so beside its true positives a judge
    would be told the answer, and its threshold would be one that the real loop, starting with none, never reaches.
    """
    labels, session, answers = example.labels or [], context_filter.judge.start(example.task.cursor), Answers()
    accepted: list[Chunk] = []
    needed = any(label.polarity == "pos" for label in labels)
    answers.more.append((session.needs_more(accepted), needed))
    for index, label in enumerate(labels):
        probabilities = session.polarity([], example.candidates, index)
        answers.polarity.append((probabilities, label.polarity))
        if label.polarity == "pos":
            accepted.append(example.candidates[index])
            if needed:
                needed = not is_enough(label, labels, enough_gain)
                answers.more.append((session.needs_more(accepted), needed))
    return answers


def calibrate(
    answers: Sequence[Answers], given: GivenThresholds, params: CalibrateParams
) -> tuple[Thresholds, dict[str, Any]]:
    """The thresholds to use, and each decision's curves."""
    chosen, curves = {}, {}
    for name in Thresholds.model_fields:
        scores, truths = _decisions(answers, name)
        tuned = getattr(given, name) is None and min(truths.sum(), (~truths).sum()) >= params.min_examples
        if not tuned:
            chosen[name] = getattr(Thresholds(**given.model_dump(exclude_none=True)), name)
        elif name == "more":
            # Missing a needed retrieval costs quality; a needless one costs only time.
            chosen[name] = _admitting(scores[truths], int(np.ceil(params.more_recall * truths.sum())), scores)
        else:
            # As many chunks are called pos as are pos: precision equals recall, and the tokens kept match the oracle's.
            chosen[name] = _admitting(scores, int(truths.sum()), scores)
        curves[name] = {"threshold": chosen[name], "tuned": bool(tuned), **_describe(scores, truths)}
    return Thresholds(**chosen), curves


def threshold_within(tokens: int, tokens_kept_at: Callable[[float], float]) -> float:
    """About the lowest threshold for pos that keeps no more than `tokens`."""
    low, high = 0.0, 1.0
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if tokens_kept_at(middle) <= tokens else (middle, high)
    return high


def choose_judge(answers: Mapping[JudgeName, Sequence[Answers]]) -> JudgeName:
    """The first, unless another ranks the positives better in 95% of resamplings of the tasks."""
    chosen, *others = answers
    tasks = len(answers[chosen])
    draws = np.random.default_rng(0).integers(tasks, size=(RESAMPLES, tasks))

    def precisions(judge: JudgeName) -> np.ndarray:
        scores, truths = _decisions(answers[judge], "pos")
        task_of = np.repeat(np.arange(tasks), [len(own.polarity) for own in answers[judge]])
        weights = (np.bincount(draw, minlength=tasks)[task_of] for draw in draws)
        return np.array(
            [average_precision_score(truths, scores, sample_weight=own) if own @ truths else 0 for own in weights]
        )

    for judge in others:
        if (precisions(judge) > precisions(chosen)).mean() >= 0.95:
            chosen = judge
    return chosen


def calibration_error(scores: np.ndarray, truths: np.ndarray, weights: np.ndarray) -> float:
    """The mean gap between predicted and observed, within tenths of probability."""
    gaps = np.bincount(_bins(scores), weights * (scores - truths))
    return float(np.abs(gaps).sum() / max(weights.sum(), 1))


def _bins(scores: np.ndarray) -> np.ndarray:
    return np.minimum((scores * BINS).astype(int), BINS - 1)


def _decisions(answers: Sequence[Answers], name: str) -> tuple[np.ndarray, np.ndarray]:
    if name == "more":
        pairs = [answer for own in answers for answer in own.more]
    else:
        pairs = [(given[cast(Polarity, name)], truth == name) for own in answers for given, truth in own.polarity]
    return np.array([score for score, _ in pairs], float), np.array([truth for _, truth in pairs], bool)


def _admitting(scores: np.ndarray, count: int, everything: np.ndarray) -> float:
    """A threshold that the `count` highest scores exceed, halfway to the next score below them."""
    lowest = np.sort(scores)[-count]
    return float((lowest + everything[everything < lowest].max(initial=0)) / 2)


def _describe(scores: np.ndarray, truths: np.ndarray) -> dict[str, Any]:
    bins = _bins(scores)
    reliability = [
        {"n": int((bins == own).sum()), "predicted": scores[bins == own].mean(), "observed": truths[bins == own].mean()}
        for own in np.unique(bins)
    ]
    return {
        "n": len(scores),
        "yes": int(truths.sum()),
        "average_precision": float(average_precision_score(truths, scores)) if truths.any() else None,
        "calibration_error": calibration_error(scores, truths, np.ones(len(scores))),
        "reliability": reliability,
        "sweep": [_at(threshold, scores > threshold, truths) for threshold in SWEEP],
    }


def _at(threshold: float, said: np.ndarray, truths: np.ndarray) -> dict[str, float | None]:
    return {
        "threshold": threshold,
        "share": said.mean() if len(said) else None,
        "precision": truths[said].mean() if said.any() else None,
        "recall": said[truths].mean() if truths.any() else None,
    }
