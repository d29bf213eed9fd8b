"""Whether a filter's labels still hold under another generator, and what keeping the filter would cost."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from codefilter.audit.artifacts import VersionArtifacts
from codefilter.bundle.evaluation import Estimate
from codefilter.errors import CodeFilterError
from codefilter.evaluation import intervals
from codefilter.evaluation.arms import standard_arms
from codefilter.evaluation.evaluate import predict
from codefilter.evaluation.inference import select_all
from codefilter.evaluation.suites import with_labels
from codefilter.evaluation.summary import summarize_arms
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.identity import ModelIdentity
from codefilter.labeling.scoring import Scorer
from codefilter.params.schema import Params
from codefilter.retrieval.chunks import POLARITIES, Polarity
from codefilter.runtime.cache import ResultCache
from codefilter.runtime.storage import digest
from codefilter.tasks.task import Task

MIN_TASKS = 10  # Resampling fewer gives an interval that means nothing.
ARMS = ("none", "all", "filter", "oracle_positive")


def measure_agreement(
    artifacts: VersionArtifacts, generator: ModelIdentity, params: Params, cache: ResultCache
) -> dict[str, Any]:
    """Label a sample of a version's tasks again. If the filter holds for `generator`, its version records that."""
    bundle, min_kappa = artifacts.bundle.verified(), params.retrain.min_kappa
    # The filter is run on these tasks, so they are held out. Validation comes first, to leave the test set unused.
    held_out = list(artifacts.examples("validation", "test"))
    held_out.sort(key=lambda example: (example.task.split == "test", digest(example.task.id)))
    if not (before := held_out[: params.retrain.tasks]):
        raise CodeFilterError("This version's tasks are not here. Run this in the workspace that trained it.")
    scorer = Scorer(generator, bundle.manifest.prompt, params.runtime, cache)
    after = with_labels(before, scorer, bundle.provenance.params.label)
    if not (examples := [example for example in after if example.labels]):
        raise CodeFilterError(f"{generator.model} could score none of the tasks.")

    rows = [
        (old_label.polarity, new_label.polarity, old.task)
        for old, new in zip(before, after, strict=True)
        if new.labels
        for old_label, new_label in zip(old.labels or [], new.labels, strict=True)
    ]
    counts, kappa, is_enough = Counter(row[:2] for row in rows), _cohens_kappa(rows), len(examples) >= MIN_TASKS
    holds = is_enough and kappa.low is not None and kappa.low >= min_kappa
    arms = standard_arms(examples, select_all(examples, bundle, params.runtime, cache), scorer.renderer)
    builder = RequestBuilder(generator, scorer.renderer)
    metrics = summarize_arms(predict(examples, {name: arms[name] for name in ARMS}, builder, params, cache))
    registry, version = artifacts.registry, artifacts.version
    if registry and holds:
        registry.record_agreement(version, generator, scorer.probes(), kappa=asdict(kappa), min_kappa=min_kappa)
    elif registry and is_enough and (kappa.high or 0) < min_kappa:
        registry.withdraw_agreement(version, generator)
    return {
        "version": version and int(version.version),
        "labelled_by": bundle.manifest.generator.record(),
        "tasks": len(examples),
        "labels": len(rows),
        "confusion": {old: {new: counts[old, new] for new in POLARITIES} for old in POLARITIES},
        "agreement": sum(counts[name, name] for name in POLARITIES) / len(rows),
        "kappa": asdict(kappa),
        "holds": holds,
        "min_kappa": min_kappa,
        "min_tasks": MIN_TASKS,
        "generator": generator.record(),
        "arms": {name: arm.as_json() for name, arm in metrics.items()},
        "cost_of_keeping": metrics["oracle_positive"].versus["filter"].as_json(),
    }


def _cohens_kappa(rows: Sequence[tuple[Polarity, Polarity, Task]]) -> Estimate:
    cells = np.array([3 * POLARITIES.index(old) + POLARITIES.index(new) for old, new, _ in rows])

    def kappa(weights: np.ndarray) -> float:
        table = np.bincount(cells, weights, minlength=9).reshape(3, 3) / weights.sum()
        by_chance = table.sum(0) @ table.sum(1)
        return float((table.trace() - by_chance) / (1 - by_chance)) if by_chance < 1 else math.nan

    return intervals.statistic(kappa, intervals.resampling_groups([task for *_, task in rows]))
