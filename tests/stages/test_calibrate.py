"""Thresholds must suit the real loop, in which a judge sees what it kept itself and not the true positives."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from codefilter import Filter
from codefilter.bundle.bundle import Bundle
from codefilter.errors import CodeFilterError
from codefilter.evaluation.calibration import collect_outputs
from codefilter.judges.interface import Cost
from codefilter.labeling.tables import Example, Label
from codefilter.params.schema import CalibrateParams, Params, Policy
from codefilter.retrieval.chunks import Chunk
from codefilter.stages.calibrate import _within_budget
from codefilter.tasks.task import Task

CHUNKS = [Chunk.given("a.py", "x = 1")] * 3
EXAMPLES = [
    Example(Task(str(length), "r", "validation", "line", "a.py", "#" * length, "x", ""), CHUNKS, [Label("pos", 1)] * 3)
    for length in range(1, 11)
]


class Follower:
    """Unsure until a chunk is accepted, and then sure of all that follow, as a control-token model learns to be."""

    def __init__(self, alone=0.0):
        self.alone, self.cost = alone, Cost()

    def start(self, cursor):
        return Follower(len(cursor.prefix) / 40)

    def needs_more(self, accepted):
        return 1.0

    def polarity(self, accepted, candidates, index):
        probability = 0.9 if accepted else self.alone
        return {"pos": probability, "neg": 0.0, "neu": 1 - probability}


def outputs_of(judge, example):
    return collect_outputs(0.8, SimpleNamespace(judge=judge), example)


@pytest.fixture
def fitted(trained, monkeypatch):
    """`fitted(judge, budget)` is a filter with that judge, calibrated to keep `budget` tokens."""

    def fit(judge, budget, keep="positive"):
        monkeypatch.setattr("codefilter.judges.light.judge.load", lambda _: judge)
        loaded = Filter.load(trained.bundle, judge="light")
        params = Params(calibrate=CalibrateParams(kept_tokens=budget))
        outputs = [outputs_of(Follower(), example) for example in EXAMPLES]
        policy = _within_budget(loaded.bundle, "light", Policy(keep=keep), EXAMPLES, outputs, params)
        return replace(loaded, policy=policy)

    return fit


def test_a_fault_is_not_counted_as_keeping_nothing(fitted):
    def start(cursor):
        raise MemoryError

    with pytest.raises(CodeFilterError, match="MemoryError"):
        fitted(SimpleNamespace(start=start), 10)


def test_a_judge_is_not_shown_the_true_positives_when_it_is_asked_for_polarity():
    assert [given["pos"] for given, _ in outputs_of(Follower(), EXAMPLES[3]).polarity] == [0.1] * 3


def test_the_bisection_judges_no_task_twice_for_the_same_decisions(fitted):
    started = []
    fitted(SimpleNamespace(start=lambda cursor: started.append(cursor) or Follower().start(cursor)), 10)
    assert len(started) == len(set(started)) > 0


@pytest.mark.parametrize("tasks_that_fit", [1, 4, 9])
def test_the_real_loop_spends_the_budget_and_no_more(trained, fitted, tasks_that_fit):
    budget = Bundle.open(trained.bundle).renderer.tokens(CHUNKS) * tasks_that_fit // len(EXAMPLES) + 1
    calibrated = fitted(Follower(), budget)
    kept = [len(calibrated.select(example.task.cursor, candidates=CHUNKS).kept) for example in EXAMPLES]
    assert kept == [0] * (len(EXAMPLES) - tasks_that_fit) + [3] * tasks_that_fit


def test_keeping_the_best_chunk_is_fitted_without_judging_again(trained, fitted):
    started, budget = [], Bundle.open(trained.bundle).renderer.tokens(CHUNKS[:1]) * 4 // len(EXAMPLES) + 1
    calibrated = fitted(
        SimpleNamespace(start=lambda cursor: started.append(1) or Follower().start(cursor)), budget, "best"
    )
    assert not started
    kept = [len(calibrated.select(example.task.cursor, candidates=CHUNKS).kept) for example in EXAMPLES]
    assert kept == [0] * 6 + [1] * 4
