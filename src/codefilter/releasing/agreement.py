"""Do a filter's labels still hold under another generator, and what does keeping the filter cost?"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from codefilter.audit.evidence import Evidence
from codefilter.errors import CodeFilterError
from codefilter.evaluation import intervals
from codefilter.evaluation.arms import Arm, kept_by
from codefilter.evaluation.evaluate import predict
from codefilter.evaluation.suites import with_labels
from codefilter.evaluation.summary import summarize_arms
from codefilter.evaluation.trials import select_all
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.identity import ModelIdentity
from codefilter.labeling.scoring import Scorer
from codefilter.labeling.tables import Example
from codefilter.params.schema import LabelParams, Params
from codefilter.retrieval.chunks import POLARITIES
from codefilter.runtime.cache import ResultCache
from codefilter.runtime.storage import digest

MIN_TASKS = 10  # resampling fewer gives an interval that means nothing


def measure_agreement(
    evidence: Evidence, generator: ModelIdentity, params: Params, cache: ResultCache
) -> dict[str, Any]:
    """If the filter holds for `generator`, that is recorded with its version."""
    bundle = evidence.bundle.verified()
    # Held-out tasks, since the filter is run on them; validation first, so that the test set stays unused.
    held_out = sorted(
        evidence.examples("validation", "test"), key=lambda own: (own.task.split == "test", digest(own.task.id))
    )
    before = held_out[: params.retrain.tasks]
    if not before:
        raise CodeFilterError("This version's tasks are not here. Run this in the workspace that trained it.")
    scorer = Scorer(generator, bundle.manifest.prompt, params.runtime, cache)
    after = with_labels(before, scorer, LabelParams.model_validate(bundle.provenance["params"]["label"]))
    pairs = [(old, new) for old, new in zip(before, after, strict=True) if new.labels]
    if not pairs:
        raise CodeFilterError(f"{generator.model} could score none of the tasks.")

    result = compare_labels(pairs)
    kappa, is_enough = result["kappa"], len(pairs) >= MIN_TASKS
    holds = is_enough and kappa["low"] is not None and kappa["low"] >= params.retrain.min_kappa
    result |= {
        "holds": holds,
        "min_kappa": params.retrain.min_kappa,
        "min_tasks": MIN_TASKS,
        "generator": generator.record(),
    }
    result |= _arms([new for _, new in pairs], evidence, RequestBuilder(generator, scorer.renderer), params, cache)
    if holds and evidence.registry:
        evidence.registry.record_agreement(
            evidence.version, generator, scorer.probes(), kappa=kappa, min_kappa=params.retrain.min_kappa
        )
    elif evidence.registry and is_enough and (kappa["high"] or 0) < params.retrain.min_kappa:
        evidence.registry.withdraw_agreement(evidence.version, generator)
    version = evidence.version and int(evidence.version.version)
    return {"version": version, "labelled_by": bundle.manifest.generator.record(), **result}


def compare_labels(pairs: Sequence[tuple[Example, Example]]) -> dict[str, Any]:
    """`confusion[old][new]`, and Cohen's kappa."""
    rows = [
        (one.polarity, other.polarity, old.task)
        for old, new in pairs
        for one, other in zip(old.labels or [], new.labels or [], strict=True)
    ]
    counts = Counter(row[:2] for row in rows)
    cells = np.array([3 * POLARITIES.index(old) + POLARITIES.index(new) for old, new, _ in rows])

    def kappa(weights: np.ndarray) -> float:
        table = np.bincount(cells, weights, minlength=9).reshape(3, 3) / weights.sum()
        by_chance = table.sum(0) @ table.sum(1)
        return float((table.trace() - by_chance) / (1 - by_chance)) if by_chance < 1 else math.nan

    return {
        "tasks": len(pairs),
        "labels": len(rows),
        "confusion": {old: {new: counts[old, new] for new in POLARITIES} for old in POLARITIES},
        "agreement": sum(counts[name, name] for name in POLARITIES) / len(rows),
        "kappa": intervals.statistic(kappa, intervals.resampling_groups([task for *_, task in rows])),
    }


def _arms(
    examples: list[Example], evidence: Evidence, writer: RequestBuilder, params: Params, cache: ResultCache
) -> dict[str, Any]:
    arms: dict[str, Arm] = {
        "none": {own.task.id: [] for own in examples},
        "all": {own.task.id: own.candidates for own in examples},
        "filter": kept_by(select_all(examples, evidence.bundle, params.runtime, cache)),
        "oracle_positive": {own.task.id: own.having("pos") for own in examples},
    }
    predictions = predict(examples, arms, writer, params.max_new_tokens, params.runtime, cache)
    summary = summarize_arms(predictions)
    return {"arms": summary, "cost_of_keeping": summary["oracle_positive"]["versus"]["filter"]}
