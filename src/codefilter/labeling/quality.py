"""The checks that labels must pass before anything is trained on them."""

import math

import numpy as np
import pandas as pd
from great_expectations import expectations as gx

from codefilter.gates import expect
from codefilter.params.schema import SPLITS, QualityParams
from codefilter.retrieval.chunks import POLARITIES
from codefilter.verdicts import Check, LabelShares

COLUMNS = ["task", "role", "repository", "split", "baseline", "log_likelihood", "polarity"]
Z_99 = 2.58
MIN_BASELINE_NATS = 1.0  # A generator that is already sure of the target has nothing to gain from the answer.


def check_labels(labels: pd.DataFrame, params: QualityParams) -> list[Check]:
    """The quality gate's checks. `labels` has `COLUMNS`, and includes the controls' rows."""
    finite = np.isfinite(labels["baseline"].astype(float) + labels["log_likelihood"].astype(float))
    labels = labels.assign(
        finite=np.where(finite, 1.0, np.nan), **{name: labels["polarity"].eq(name).astype(int) for name in POLARITIES}
    )
    candidates = labels[labels["role"] == "candidate"]
    by_repository = candidates["repository"].value_counts(normalize=True).rename("share").to_frame()

    scored = gx.ExpectColumnValuesToNotBeNull(column="finite")
    checks = expect(labels, {"count of missing or non-finite scores": scored})
    checks += expect(candidates, _share_expectations(params, "all labels", None))
    for split in SPLITS:
        rows = candidates[candidates["split"] == split]
        expectations = _share_expectations(params, f"{split} labels", rows["task"].nunique())
        expectations[f"count of {split} labels"] = gx.ExpectTableRowCountToBeBetween(min_value=params.min_rows)
        for name in POLARITIES if split == "train" else ():
            enough = gx.ExpectColumnSumToBeBetween(column=name, min_value=params.min_class_examples)
            expectations[f"count of {name} in train labels"] = enough
        checks += expect(rows, expectations)
    dominance = gx.ExpectColumnMaxToBeBetween(column="share", max_value=params.max_repository_share)
    checks += expect(by_repository, {"largest repository's share of labels": dominance})
    answers = _answer_controls(labels)
    minimum = params.min_answer_positive - _sampling_margin(params.min_answer_positive, len(answers))
    helped = gx.ExpectColumnMeanToBeBetween(column="pos", min_value=max(minimum, 0))
    return checks + expect(answers, {"share of pos among chunks that hold the answer": helped})


def check_drift(labels: pd.DataFrame, champion: LabelShares, max_drift: float) -> list[Check]:
    """The drift gate's check: the KL divergence of the labels' shares from the champion's."""
    # A share of 0 would make the divergence infinite.
    weights = np.array([getattr(champion, name) for name in POLARITIES]) + 1e-3
    partition = {"values": list(POLARITIES), "weights": (weights / weights.sum()).tolist()}
    near: gx.Expectation = gx.ExpectColumnKLDivergenceToBeLessThan(
        column="polarity", partition_object=partition, threshold=max_drift
    )
    return expect(labels[labels["role"] == "candidate"], {"drift from the champion's label shares": near})


def label_shares(labels: pd.DataFrame) -> dict[str, LabelShares]:
    """The shares that reports show. The placebo's are the noise floor: what an unrelated chunk gets."""
    candidates = labels[labels["role"] == "candidate"]
    groups: dict[str, pd.DataFrame] = {"all": candidates}
    groups.update((split, candidates[candidates["split"] == split]) for split in SPLITS)
    groups |= {"answer": _answer_controls(labels), "placebo": labels[labels["role"] == "placebo"]}
    result = {}
    for group, rows in groups.items():
        shares = {name: float(rows["polarity"].eq(name).mean()) if len(rows) else None for name in POLARITIES}
        result[group] = LabelShares(n=len(rows), tasks=rows["task"].nunique(), **shares)
    return result


def _answer_controls(labels: pd.DataFrame) -> pd.DataFrame:
    return labels[(labels["role"] == "answer") & (labels["baseline"] <= -MIN_BASELINE_NATS)]


def _share_expectations(params: QualityParams, group: str, tasks: int | None) -> dict[str, gx.Expectation]:
    """A split is a sample, and gets a margin. A task's labels are correlated, so its size is counted in tasks."""
    expectations: dict[str, gx.Expectation] = {}
    for name in POLARITIES:
        bounds = getattr(params, name)
        low, high = bounds.min - _sampling_margin(bounds.min, tasks), bounds.max + _sampling_margin(bounds.max, tasks)
        within = gx.ExpectColumnMeanToBeBetween(column=name, min_value=max(low, 0), max_value=min(high, 1))
        expectations[f"share of {name} in {group}"] = within
    return expectations


def _sampling_margin(share: float, count: int | None) -> float:
    return Z_99 * math.sqrt(share * (1 - share) / count) if count else 0.0
