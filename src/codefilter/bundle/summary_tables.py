"""A run's results as rows of names and numbers, for the tables and plots of MLflow, Prefect and DVC."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from codefilter.bundle.calibration import Calibration
from codefilter.bundle.evaluation import Estimate, Evaluation
from codefilter.verdicts import LabelShares, Verdict

Rows = list[dict[str, Any]]


def arm_rows(evaluation: Evaluation) -> Rows:
    """`lead` is over full retrieval, on the tasks that both arms ran."""
    rows = []
    for name, arm in evaluation.arms.items():
        lead = arm.versus.get(evaluation.full_retrieval)
        rows.append(
            {"arm": name, "n": arm.n, "tokens": round(arm.tokens)}
            | with_interval("exact_match", arm.exact_match)
            | with_interval("lead", lead.exact_match if lead else Estimate(None, None, None, 0))
            | {"edit_similarity": _rounded(arm.edit_similarity.value)}
        )
    return rows


def class_rows(evaluation: Evaluation) -> Rows:
    return [
        {"judge": judge, "class": name}
        | with_interval("precision", row.precision)
        | with_interval("recall", row.recall)
        for judge, metrics in evaluation.judges.items()
        for name, row in metrics.classes.items()
    ]


def check_rows(verdicts: Iterable[Verdict]) -> Rows:
    return [
        {"gate": verdict.gate, **asdict(check), "observed": _rounded(check.observed)}
        for verdict in verdicts
        for check in verdict.checks
    ]


def share_rows(shares: Mapping[str, LabelShares]) -> Rows:
    return [
        {"labels": name, "n": group.n, **{kind: _rounded(getattr(group, kind)) for kind in ("pos", "neg", "neu")}}
        for name, group in shares.items()
        if group.n
    ]


def reliability_rows(calibration: Calibration, judge: str) -> Rows:
    """How often a chunk was pos, for each probability that the judge gave."""
    return [point.model_dump() for point in calibration.judges[judge]["pos"].reliability]


def with_interval(name: str, estimate: Estimate) -> dict[str, float | None]:
    values = {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return {key: _rounded(value) for key, value in values.items()}


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)
