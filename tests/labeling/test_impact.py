import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codefilter.labeling.impact import impact, polarity
from codefilter.params.schema import LabelParams

LOG_LIKELIHOODS = st.floats(-500, 0)


@pytest.mark.parametrize(
    ("baseline", "with_chunk", "score", "label"),
    [(-10, -8, 0.2, "pos"), (-10, -11, -0.1, "neg"), (-10, -9.5, 0.05, "neu"), (-0.020, -0.022, -0.1, "neu")],
)
def test_a_helpful_chunk_is_positive(baseline, with_chunk, score, label):
    assert impact(baseline, with_chunk) == pytest.approx(score)
    assert polarity(baseline, with_chunk, LabelParams()) == label


def test_the_papers_rule_has_no_floor():
    assert polarity(-0.020, -0.022, LabelParams(floor=0)) == "neg"


@given(LOG_LIKELIHOODS, LOG_LIKELIHOODS)
def test_the_score_has_the_sign_of_the_gain(baseline, with_chunk):
    assert math.isfinite(score := impact(baseline, with_chunk))
    assert score * (with_chunk - baseline) >= 0


@pytest.mark.parametrize("broken", [math.nan, -math.inf])
def test_a_broken_score_gets_no_label(broken):
    assert polarity(-1, broken, LabelParams()) is None
