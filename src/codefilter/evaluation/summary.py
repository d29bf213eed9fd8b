"""From each task's results to the metrics that are reported."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa

from codefilter.bundle.evaluation import (
    ArmMetrics,
    ClassMetrics,
    Difference,
    Estimate,
    JudgeMetrics,
    RankingMetrics,
)
from codefilter.evaluation import intervals
from codefilter.evaluation.calibration import average_precision, calibration_error
from codefilter.evaluation.conclusions import BASELINES
from codefilter.filtering.loop import OUTCOMES, Selection
from codefilter.labeling.tables import Example
from codefilter.retrieval.chunks import POLARITIES

BINARY_METRICS = ("exact_match", "identifier_match", "passed")


@dataclass(frozen=True)
class Prediction:
    arm: str
    task: str
    repository: str
    kind: str
    prediction: str
    exact_match: bool
    edit_similarity: float
    log_likelihood: float | None  # This is of the target, not of the prediction.
    chunks: int
    tokens: int
    prefill_seconds: float
    decode_seconds: float
    # Only the crosscodeeval profile compares identifiers, and only some evaluations run unit tests.
    identifier_match: bool | None = None
    identifier_f1: float | None = None
    passed: bool | None = None


PREDICTIONS = pa.schema(
    [
        *((name, pa.string()) for name in ("arm", "task", "repository", "kind", "prediction")),
        ("exact_match", pa.bool_()),
        *((name, pa.float64()) for name in ("edit_similarity", "log_likelihood", "prefill_seconds", "decode_seconds")),
        *((name, pa.int32()) for name in ("chunks", "tokens")),
    ]
)


def summarize_predictions(examples: Sequence[Example], predictions: Sequence[Prediction]) -> dict[str, Any]:
    """The fields of `Evaluation` that hold arms: on all tasks, and on each subset."""

    def among(subset: Iterable[Example]) -> dict[str, ArmMetrics]:
        return summarize_arms(predictions, {example.task.id for example in subset})

    labelled = [example for example in examples if example.labels is not None]
    kinds = sorted({example.task.kind for example in examples})
    by_kind = {kind: [example for example in examples if example.task.kind == kind] for kind in kinds}
    return {
        "arms": among(examples),
        "labelled_tasks": among(labelled) if len(labelled) < len(examples) else {},
        "tasks_with_a_negative": among(example for example in labelled if example.having("neg")),
        "by_kind": {kind: among(subset) for kind, subset in by_kind.items() if len(kinds) > 1},
    }


def summarize_arms(predictions: Sequence[Prediction], tasks: Collection[str] | None = None) -> dict[str, ArmMetrics]:
    """Each arm's metrics, and its paired differences from the baselines and the filter, on all tasks or on `tasks`."""
    arms: dict[str, dict[str, Prediction]] = {}
    for prediction in predictions:
        if tasks is None or prediction.task in tasks:
            arms.setdefault(prediction.arm, {})[prediction.task] = prediction
    metrics = {}
    for name, arm in arms.items():
        same_chunks = ["filter_tokens"] if name == "filter_own" else []  # This arm has the frozen generator.
        others = (other for other in (*BASELINES, "filter", *same_chunks) if other in arms and other != name)
        metrics[name] = _arm_metrics(list(arm.values()), {other: difference(arm, arms[other]) for other in others})
    return metrics


def difference(first: Mapping[str, Prediction], second: Mapping[str, Prediction]) -> Difference:
    """First minus second, on the tasks that both have."""

    def paired(name: str) -> Estimate:
        rows: list[Any] = [
            (getattr(first[task], name), getattr(second[task], name), first[task].repository)
            for task in first
            if task in second
        ]
        rows = [row for row in rows if None not in row and math.isfinite(row[0] - row[1])]
        minuends, subtrahends, repositories = ([row[column] for row in rows] for column in range(3))
        if name in BINARY_METRICS:
            return intervals.percentage_difference(minuends, subtrahends, repositories)
        return intervals.mean(np.subtract(minuends, subtrahends).tolist(), repositories)

    metrics = {name: paired(name) for name in ("exact_match", "edit_similarity", "log_likelihood")}
    if (passed := paired("passed")).n:
        metrics["passed"] = passed
    return Difference(**metrics)


def summarize_judge(
    examples: Sequence[Example], selections: Mapping[str, Selection], ranking: RankingMetrics
) -> JudgeMetrics:
    labelled = [example for example in examples if example.labels and example.task.id in selections]
    judged = [
        (decision.polarity, label.polarity, example.task.repository)
        for example in labelled
        for decision, label in zip(selections[example.task.id].decisions, example.labels or [], strict=False)
    ]
    positives_kept = [
        (chunk in selections[example.task.id].kept, example.task.repository)
        for example in labelled
        for chunk in example.having("pos")
    ]
    classes: dict[str, ClassMetrics] = {
        name: ClassMetrics(
            precision=_percentage([(label == name, group) for predicted, label, group in judged if predicted == name]),
            recall=_percentage([(predicted == name, group) for predicted, label, group in judged if label == name]),
        )
        for name in POLARITIES
    }
    runs = list(selections.values())
    outcomes = Counter(run.outcome for run in runs)
    stop_ranks = [len(run.decisions) for run in runs if run.decisions]
    return JudgeMetrics(
        n=len(runs),
        outcomes={outcome: outcomes[outcome] for outcome in OUTCOMES},
        fallback_reasons=sorted({run.reason for run in runs if run.reason})[:5],
        stop_rank=fmean(stop_ranks) if stop_ranks else None,
        kept_tokens=fmean(run.tokens for run in runs),
        positives_kept=_percentage(positives_kept),
        classes=classes,
        cost={name: fmean(getattr(run.cost, name) for run in runs) for name in asdict(runs[0].cost)},
        seconds={name: fmean(run.timings[name] for run in runs) for name in runs[0].timings},
        average_precision=ranking,
    )


def summarize_ranking(examples: Sequence[Example], probabilities: Mapping[str, Sequence[float]]) -> RankingMetrics:
    """Compare a judge's P(pos) for each task's first candidates with the retriever's scores for them."""
    rows = [
        (label.polarity == "pos", probability, score, example.task)
        for example in examples
        for probability, score, label in zip(
            probabilities.get(example.task.id, ()), _retriever_scores(example), example.labels or (), strict=False
        )
    ]
    labels, predicted, scores = (np.array([row[column] for row in rows]) for column in range(3))
    groups = intervals.resampling_groups([task for *_, task in rows])
    judge, retriever = partial(average_precision, predicted, labels), partial(average_precision, scores, labels)
    return RankingMetrics(
        chance=float(labels.mean()) if rows else None,
        judge=intervals.statistic(judge, groups),
        retriever=intervals.statistic(retriever, groups),
        gain=intervals.statistic(lambda weights: judge(weights) - retriever(weights), groups),
        calibration_error=intervals.statistic(partial(calibration_error, predicted, labels), groups),
    )


def _retriever_scores(example: Example) -> list[float]:
    """A chunk that came with its task has only its rank."""
    return [-rank if chunk.source == "given" else chunk.score for rank, chunk in enumerate(example.candidates)]


def _percentage(rows: Sequence[tuple[bool, str]]) -> Estimate:
    return intervals.percentage([hit for hit, _ in rows], [repository for _, repository in rows])


def _arm_metrics(predictions: list[Prediction], versus: dict[str, Difference]) -> ArmMetrics:
    metrics: dict[str, Any] = {
        name: fmean(getattr(prediction, name) for prediction in predictions)
        for name in ("chunks", "tokens", "prefill_seconds", "decode_seconds")
    }
    for name in (*BINARY_METRICS, "edit_similarity", "identifier_f1"):
        if rows := [prediction for prediction in predictions if getattr(prediction, name) is not None]:
            estimate = intervals.percentage if name in BINARY_METRICS else intervals.mean
            metrics[name] = estimate([getattr(row, name) for row in rows], [row.repository for row in rows])
    return ArmMetrics(n=len(predictions), versus=versus, **metrics)
