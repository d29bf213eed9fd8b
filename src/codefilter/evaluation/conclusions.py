"""What an evaluation shows, in sentences."""

from codefilter.bundle.diagnosis import filter_warnings
from codefilter.bundle.evaluation import Estimate, Evaluation
from codefilter.evaluation import intervals

BASELINES = {
    "none": "no retrieval",
    "all": "all candidates",
    "top_k": "truncation at equal tokens",
    "jaccard_all": "all of Jaccard's candidates",
    "jaccard_top_k": "Jaccard at equal tokens",
    "starter": "the starter filter",
}


def conclusions(evaluation: Evaluation) -> list[str]:
    """Any warnings, and then a sentence for each baseline, those with the most tasks first."""
    versus = evaluation.arms["filter"].versus
    baselines = sorted((arm for arm in BASELINES if arm in versus), key=lambda arm: -versus[arm].exact_match.n)
    comparisons = [conclusion(versus[arm].exact_match, BASELINES[arm]) for arm in baselines]
    return [*filter_warnings(evaluation), *comparisons]


def conclusion(estimate: Estimate, baseline: str) -> str:
    """One sentence on a difference in exact match, which claims no more than its interval does."""
    figure = f"{intervals.show(estimate, signed=True)} points, n = {estimate.n}"
    if estimate.low is not None and estimate.low > 0:
        return f"Better than {baseline}: {figure}."
    if estimate.high is not None and estimate.high < 0:
        return f"Worse than {baseline}: {figure}."
    return f"Too few tasks to tell it from {baseline}: {figure}."
