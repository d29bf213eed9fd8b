"""The impact score, and the polarity that it gives.

    S = (L_chunk - L_alone) / |L_alone|

L is the target's summed log-probability, so it is negative. Dividing by L_alone itself, as the paper writes it, would
flip the sign: the absolute value is what makes a helpful chunk positive.
"""

import math
from collections.abc import Mapping
from typing import Any

from codefilter.params.schema import LabelParams
from codefilter.retrieval.chunks import Polarity

SMALLEST_BASELINE = 1e-6  # A very confident generator's log-likelihood rounds to 0.


def impact(baseline: float, log_likelihood: float) -> float:
    return (log_likelihood - baseline) / max(abs(baseline), SMALLEST_BASELINE)


def polarity(baseline: float, log_likelihood: float, params: LabelParams) -> Polarity | None:
    """The label, or None if a likelihood is not finite, which the quality gate reports."""
    if not math.isfinite(baseline + log_likelihood):
        return None
    # For a confident generator, rounding noise (-0.020 to -0.022) would be a large relative change.
    if abs(log_likelihood - baseline) < params.floor:
        return "neu"
    score = impact(baseline, log_likelihood)
    return "pos" if score > params.positive else "neg" if score < params.negative else "neu"


def label_row(row: Mapping[str, Any], params: LabelParams) -> dict[str, Any]:
    """A row of raw scores, with its impact and polarity."""
    baseline = math.nan if row["baseline"] is None else row["baseline"]
    log_likelihood = math.nan if row["log_likelihood"] is None else row["log_likelihood"]
    return {**row, "score": impact(baseline, log_likelihood), "polarity": polarity(baseline, log_likelihood, params)}
