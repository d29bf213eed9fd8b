"""The few figures by which people compare runs, under the names that MLflow and DVC show."""

from codefilter.bundle.bundle import Bundle
from codefilter.bundle.evaluation import Evaluation
from codefilter.bundle.summary_tables import with_interval

# These fit one line of `dvc metrics show`.
HEADLINE = ("exact_match", "lead", "lead_low", "lead_high", "tokens", "precision_pos")


def key_figures(evaluation: Evaluation, bundle: Bundle) -> dict[str, float]:
    """They are the served judge's. `lead` is its exact match less that of full retrieval, in points."""
    arm, judge = evaluation.arms["filter"], evaluation.judges[evaluation.judge]
    full, shares = evaluation.full_retrieval, bundle.provenance.gates["quality"].shares["all"]
    figures = {
        **with_interval("exact_match", arm.exact_match),
        **with_interval("lead", arm.versus[full].exact_match),
        **{f"lead_over_{name}": versus.exact_match.value for name, versus in arm.versus.items() if name != full},
        "edit_similarity": arm.edit_similarity.value,
        "tokens": arm.tokens,
        "full_retrieval_exact_match": evaluation.arms[full].exact_match.value,
        "full_retrieval_tokens": evaluation.arms[full].tokens,
        "tasks": arm.n,
        **{f"threshold_{name}": value for name, value in bundle.policy().thresholds},
        **{f"precision_{name}": metrics.precision.value for name, metrics in judge.classes.items()},
        **{f"recall_{name}": metrics.recall.value for name, metrics in judge.classes.items()},
        **{f"share_{name}": getattr(shares, name) for name in judge.classes},
        "labels": shares.n,
        "average_precision": judge.average_precision.judge.value,
        "calibration_error": judge.average_precision.calibration_error.value,
        "fallbacks": judge.outcomes["fallback"],
        "filter_ms": 1000 * sum(judge.seconds.values()),
    }
    return {name: round(float(value), 3) for name, value in figures.items() if value is not None}
