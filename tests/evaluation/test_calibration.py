import random

import pytest

from codefilter.evaluation.calibration import JudgeOutputs, calibrate, choose_judge, threshold_within
from codefilter.judges.light.training import fit_head
from codefilter.params.schema import CalibrateParams, GivenThresholds, Thresholds


def outputs(skill, tasks=60, seed=0):
    draws, noise = random.Random(0), random.Random(seed + 1)

    def probability(is_true):
        return (noise.random() + skill * is_true) / (1 + skill)

    result = []
    for _ in range(tasks):
        labels = draws.choices(["pos", "neg", "neu"], [1, 1, 3], k=10)
        polarity = [({name: probability(name == label) for name in ("pos", "neg")}, label) for label in labels]
        needed = draws.random() < 0.6
        result.append(JudgeOutputs([(probability(needed), needed)], polarity))
    return result


def test_sufficiency_and_polarity_get_their_own_thresholds_and_curves():
    given = outputs(skill=0.5)
    thresholds, curves = calibrate(given, GivenThresholds(), CalibrateParams())
    needed = [score > thresholds.more for task in given for score, label in task.more if label]
    assert 0.9 <= sum(needed) / len(needed) < 0.95
    assert sum(scores["pos"] > thresholds.pos for task in given for scores, _ in task.polarity) == curves["pos"].yes
    assert (curves["more"].n, curves["pos"].n, len(curves["neg"].sweep)) == (60, 600, 21)


def test_too_few_examples_leave_the_defaults():
    thresholds, curves = calibrate(outputs(skill=1, tasks=2), GivenThresholds(), CalibrateParams())
    assert thresholds == Thresholds()
    assert not curves["pos"].tuned


def test_a_threshold_that_the_user_gives_is_not_tuned():
    thresholds, curves = calibrate(outputs(skill=0.5), GivenThresholds(pos=0), CalibrateParams())
    assert (thresholds.pos, curves["pos"].tuned, curves["neg"].tuned) == (0, False, True)


def test_the_first_judge_yields_only_to_a_clearly_better_one():
    assert choose_judge({"light": outputs(0.3), "tokens": outputs(0.31, seed=1)}) == "light"
    assert choose_judge({"light": outputs(0.3), "tokens": outputs(0.8)}) == "tokens"


def test_a_token_budget_is_kept_and_used():
    assert 0.75 <= threshold_within(250, lambda threshold: 1000 * (1 - threshold)) < 0.76


def test_a_head_trusts_the_trees_until_labels_say_otherwise():
    draws = random.Random(0)
    cases = [(draws.gauss(0, 1), {"sign": (sign := draws.random() < 0.5)}, sign) for _ in range(20_000)]
    few, many = fit_head(cases[:10]), fit_head(cases)
    assert few.weights["sign"] < 0.1 and few.slope > 0.5
    assert many.weights["sign"] > 4 and many.slope == pytest.approx(0, abs=0.1)
