import numpy as np
import pytest
from scipy.special import expit

from codefilter.judges.tokens.stacking import JudgedChunk, Stacking
from codefilter.retrieval.chunks import Chunk


def rows(slope, score_weight):
    rng = np.random.default_rng(0)
    logits, scores = rng.normal(-3, 1, 5000), rng.uniform(0, 10, 5000)
    labels = rng.random(5000) < expit(slope * (logits + 3) + score_weight * (scores - 5))
    return list(map(JudgedChunk, expit(logits), scores, labels))


def test_it_finds_the_weights_that_made_the_labels():
    fitted = Stacking.fit(rows(0.5, 0.3))
    assert (fitted.slope, fitted.score_weight) == pytest.approx((0.5, 0.3), rel=0.15)
    middle = {"pos": float(expit(-3)), "neg": 0.25 * expit(3), "neu": 0.75 * expit(3)}
    stacked = fitted.apply(middle, Chunk("a.py", 1, 1, "x", 5, "aligned"))
    assert stacked == pytest.approx({"pos": 0.5, "neg": 0.125, "neu": 0.375}, abs=0.02)


def test_a_ranking_is_never_turned_upside_down():
    assert (Stacking.fit(rows(-1, 0.3)).slope, Stacking.fit(rows(1, -0.3)).score_weight) == (0, 0)


def test_labels_of_one_class_change_nothing():
    given = {"pos": 0.2, "neg": 0.3, "neu": 0.5}
    assert Stacking.fit([JudgedChunk(0.1, 1, False)] * 9).apply(given, Chunk("a.py", 1, 1, "x", 5, "aligned")) == given
