"""From each task's results to the figures that are reported. They hold no source text."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.metrics import average_precision_score

from codefilter.bundle.diagnosis import filter_warnings
from codefilter.evaluation import intervals
from codefilter.evaluation.calibration import calibration_error
from codefilter.filtering.loop import OUTCOMES, Selection
from codefilter.labeling.tables import Example
from codefilter.retrieval.chunks import POLARITIES

BASELINES = {
    "none": "no retrieval",
    "all": "all candidates",
    "top_k": "truncation at equal tokens",
    "jaccard_all": "all of Jaccard's candidates",
    "jaccard_top_k": "Jaccard at equal tokens",
}


@dataclass(frozen=True)
class Prediction:
    arm: str
    task: str
    repository: str
    kind: str
    prediction: str
    exact_match: bool
    edit_similarity: float
    log_likelihood: float | None  # of the true code
    chunks: int
    tokens: int
    prefill_seconds: float
    decode_seconds: float
    # In the crosscodeeval profile only.
    identifier_match: bool | None = None
    identifier_f1: float | None = None
    passed: bool | None = None  # the repository's tests, where they were run


PREDICTIONS = pa.schema(
    [
        *((name, pa.string()) for name in ("arm", "task", "repository", "kind", "prediction")),
        ("exact_match", pa.bool_()),
        *((name, pa.float64()) for name in ("edit_similarity", "log_likelihood", "prefill_seconds", "decode_seconds")),
        *((name, pa.int32()) for name in ("chunks", "tokens")),
    ]
)


def summarize_predictions(examples: Sequence[Example], predictions: Sequence[Prediction]) -> dict[str, Any]:
    """The arms on all their tasks, and on subsets. A subset that would repeat the whole is left empty."""

    def among(some: Iterable[Example]) -> dict[str, Any]:
        return summarize_arms(predictions, {example.task.id for example in some})

    labelled = [example for example in examples if example.labels is not None]
    kinds = sorted({example.task.kind for example in examples})
    return {
        "arms": among(examples),
        "labelled_tasks": among(labelled) if len(labelled) < len(examples) else {},
        "tasks_with_a_negative": among(example for example in labelled if example.having("neg")),
        "by_kind": {kind: among(own for own in examples if own.task.kind == kind) for kind in kinds if len(kinds) > 1},
    }


def summarize_arms(predictions: Sequence[Prediction], tasks: Collection[str] | None = None) -> dict[str, Any]:
    """Each arm's figures, and its paired differences from the baselines and the filter, on all tasks or on `tasks`."""
    arms: dict[str, dict[str, Prediction]] = {}
    for prediction in predictions:
        if tasks is None or prediction.task in tasks:
            arms.setdefault(prediction.arm, {})[prediction.task] = prediction
    rivals = [name for name in (*BASELINES, "filter") if name in arms]
    return {
        name: _arm(list(own.values()))
        | {"versus": {other: difference(own, arms[other]) for other in rivals if other != name}}
        for name, own in arms.items()
    }


def difference(first: Mapping[str, Prediction], second: Mapping[str, Prediction]) -> dict[str, intervals.Estimate]:
    """First minus second, on the tasks that both have."""
    pairs = [(first[task], second[task]) for task in first if task in second]
    repositories = [one.repository for one, _ in pairs]
    gains = [
        (one.log_likelihood - other.log_likelihood, one.repository)
        for one, other in pairs
        if one.log_likelihood is not None and other.log_likelihood is not None
    ]
    gains = [gain for gain in gains if math.isfinite(gain[0])]
    figures = {
        "exact_match": intervals.percentage_difference(
            [one.exact_match for one, _ in pairs], [other.exact_match for _, other in pairs], repositories
        ),
        "edit_similarity": intervals.mean(
            [one.edit_similarity - other.edit_similarity for one, other in pairs], repositories
        ),
        "log_likelihood": intervals.mean([gain for gain, _ in gains], [repository for _, repository in gains]),
    }
    if tested := [(one, other) for one, other in pairs if one.passed is not None and other.passed is not None]:
        firsts, seconds = ([bool(pair[side].passed) for pair in tested] for side in range(2))
        figures["passed"] = intervals.percentage_difference(firsts, seconds, [one.repository for one, _ in tested])
    return figures


def summarize_judge(examples: Sequence[Example], selections: Mapping[str, Selection]) -> dict[str, Any]:
    """What the loop did, what it cost, and how its decisions compare with the labels of the chunks that it judged."""
    own = list(selections.values())
    outcomes = Counter(selection.outcome for selection in own)
    judged = [
        (decision.polarity, label.polarity, example.task.repository)
        for example in examples
        if example.labels and example.task.id in selections
        for decision, label in zip(selections[example.task.id].decisions, example.labels, strict=False)
    ]

    def agreement(rows: list[Any]) -> intervals.Estimate:
        return intervals.percentage([said == truth for said, truth, _ in rows], [repository for *_, repository in rows])

    positives = [
        (chunk in selections[example.task.id].kept, example.task.repository)
        for example in examples
        if example.labels and example.task.id in selections
        for chunk in example.having("pos")
    ]
    stop_ranks = [len(selection.decisions) for selection in own if selection.decisions]
    return {
        "n": len(own),
        "outcomes": {outcome: outcomes[outcome] for outcome in OUTCOMES},
        "fallback_reasons": sorted({selection.reason for selection in own if selection.reason})[:5],
        "stop_rank": fmean(stop_ranks) if stop_ranks else None,
        "kept_tokens": fmean(selection.tokens for selection in own),
        # Recall below is of the chunks that were judged. This counts those after an early stop as missed.
        "positives_kept": intervals.percentage([kept for kept, _ in positives], [name for _, name in positives]),
        "classes": {
            name: {
                "precision": agreement([row for row in judged if row[0] == name]),
                "recall": agreement([row for row in judged if row[1] == name]),
            }
            for name in POLARITIES
        },
        "cost": {name: fmean(getattr(selection.cost, name) for selection in own) for name in asdict(own[0].cost)},
        "seconds": {name: fmean(selection.timings[name] for selection in own) for name in own[0].timings},
    }


def summarize_ranking(examples: Sequence[Example], chances: Mapping[str, Sequence[float]]) -> dict[str, Any]:
    """Average precision for pos: of a judge's `chances` for each task's first candidates, and of their own scores.

    The calibration error is that of the same chances.
    """
    rows = [
        (label.polarity == "pos", chance, score, example.task)
        for example in examples
        for chance, score, label in zip(
            chances.get(example.task.id, ()), _scores(example), example.labels or (), strict=False
        )
    ]
    truths, judged, scores = (np.array([row[at] for row in rows]) for at in range(3))
    groups = intervals.resampling_groups([task for *_, task in rows])

    def precision(values: np.ndarray, weights: np.ndarray) -> float:
        return float(average_precision_score(truths, values, sample_weight=weights)) if weights @ truths else math.nan

    return {
        "chance": float(truths.mean()) if rows else None,
        "judge": intervals.statistic(partial(precision, judged), groups),
        "retriever": intervals.statistic(partial(precision, scores), groups),
        "gain": intervals.statistic(lambda weights: precision(judged, weights) - precision(scores, weights), groups),
        "calibration_error": intervals.statistic(partial(calibration_error, judged, truths), groups),
    }


def verdicts(summary: Mapping[str, Any]) -> list[str]:
    versus = summary["arms"]["filter"]["versus"]
    comparisons = [verdict(versus[arm]["exact_match"], name) for arm, name in BASELINES.items() if arm in versus]
    return [*filter_warnings(summary), *comparisons]


def verdict(estimate: intervals.Estimate, than: str) -> str:
    """One sentence on a difference in exact match, which claims no more than its interval does."""
    low, high = estimate["low"], estimate["high"]
    figure = f"{intervals.show(estimate, signed=True)} points, n = {estimate['n']}"
    if low is not None and low > 0:
        return f"Better than {than}: {figure}."
    if high is not None and high < 0:
        return f"Worse than {than}: {figure}."
    return f"Too few tasks to tell it from {than}: {figure}."


def _scores(example: Example) -> list[float]:
    """A chunk that came with its task has only its rank."""
    return [-rank if chunk.source == "given" else chunk.score for rank, chunk in enumerate(example.candidates)]


def _arm(predictions: list[Prediction]) -> dict[str, Any]:
    repositories = [own.repository for own in predictions]
    figures = {
        "n": len(predictions),
        "exact_match": intervals.percentage([own.exact_match for own in predictions], repositories),
        "edit_similarity": intervals.mean([own.edit_similarity for own in predictions], repositories),
        **{
            name: fmean(getattr(own, name) for own in predictions)
            for name in ("chunks", "tokens", "prefill_seconds", "decode_seconds")
        },
    }
    optional: dict[str, Callable[..., intervals.Estimate]] = {
        "identifier_match": intervals.percentage,
        "identifier_f1": intervals.mean,
        "passed": intervals.percentage,
    }
    for name, estimate in optional.items():
        if measured := [own for own in predictions if getattr(own, name) is not None]:
            figures[name] = estimate([getattr(own, name) for own in measured], [own.repository for own in measured])
    return figures
