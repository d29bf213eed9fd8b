"""Intervals hold the truth about as often as they claim."""

import numpy as np
import pytest

from codefilter.evaluation import intervals


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


@pytest.fixture
def draws(monkeypatch):
    monkeypatch.setattr(intervals, "RESAMPLES", 200)
    return np.random.default_rng(1)


def test_resampling_repositories_covers_what_resampling_tasks_misses(draws):
    repositories = np.repeat([f"r{number}" for number in range(25)], 10).tolist()
    samples = [np.repeat(draws.normal(size=25), 10) + draws.normal(size=250) for _ in range(100)]
    assert sum(covers(intervals.mean(values, repositories), 0) for values in samples) >= 87
    assert sum(covers(intervals.mean(values, ["one"] * 250), 0) for values in samples) <= 75


def test_rare_hits_and_their_paired_difference_are_covered(draws):
    pairs = [(draws.random(20) < 0.08, draws.random(20) < 0.03) for _ in range(60)]
    assert sum(covers(intervals.percentage(hits, ["r"] * 20), 8) for hits, _ in pairs) >= 54
    assert sum(covers(intervals.percentage_difference(*pair, ["r"] * 20), 5) for pair in pairs) >= 54


def test_equal_outcomes_claim_no_certainty():
    assert intervals.percentage([False] * 10, ["r"] * 10).high == pytest.approx(27.75, abs=0.01)
    same = intervals.percentage_difference([True] * 10, [True] * 10, ["r"] * 10)
    assert same.low < same.value == 0 < same.high


def test_nothing_measured_has_no_figure():
    assert intervals.show(intervals.percentage([], [])) == "n/a"
