"""Thresholds must suit the real loop, in which a judge sees what it kept itself and not the true positives."""

from types import SimpleNamespace

import pytest
from support.tiny_models import save_random_model

from codefilter.errors import CodeFilterError
from codefilter.filtering.judge import Cost
from codefilter.filtering.loop import admit
from codefilter.generators.identity import identify
from codefilter.labeling.tables import Example, Label
from codefilter.params.schema import CalibrateParams, GeneratorParams, Params, Policy
from codefilter.retrieval.chunks import Chunk
from codefilter.stages.calibrate import _within_budget
from codefilter.tasks.task import Task
from codefilter.training.calibration import question

CHUNKS = [Chunk.given("a.py", "x = 1")] * 3
EXAMPLES = [
    Example(Task(str(at), "r", "validation", "line", "a.py", "#" * at, "x", ""), CHUNKS, [Label("pos", 1)] * 3)
    for at in range(1, 11)
]


class Follower:
    """Unsure until a chunk is accepted, and then sure of all that follow, as a control-token model learns to be."""

    def __init__(self, alone=0.0):
        self.alone, self.cost = alone, Cost()

    def hear(self, cursor):
        return Follower(len(cursor.prefix) / 40)

    def needs_more(self, accepted):
        return 1.0

    def polarity(self, accepted, candidates, index):
        chance = 0.9 if accepted else self.alone
        return {"pos": chance, "neg": 0.0, "neu": 1 - chance}


@pytest.fixture
def generator(tmp_path):
    save_random_model(tmp_path)
    return identify(GeneratorParams(model=str(tmp_path), format="none"), "left_to_right", "cpu", "")


def fitted(judge, generator, budget):
    files = SimpleNamespace(name="light", load=lambda _: judge)  # the one name that runs in this process
    answers = [question(0.8, Follower(), example) for example in EXAMPLES]
    params = Params(calibrate=CalibrateParams(kept_tokens=budget))
    return _within_budget(Policy(), files, EXAMPLES, answers, generator, params)


def test_a_fault_is_not_counted_as_keeping_nothing(generator):
    def hear(cursor):
        raise MemoryError

    with pytest.raises(CodeFilterError, match="MemoryError"):
        fitted(SimpleNamespace(hear=hear), generator, 10)


def test_a_judge_is_not_shown_the_true_positives_when_it_is_asked_for_polarity():
    assert [given["pos"] for given, _ in question(0.8, Follower(), EXAMPLES[3]).polarity] == [0.1] * 3


@pytest.mark.parametrize("tasks_that_fit", [1, 4, 9])
def test_the_real_loop_spends_the_budget_and_no_more(generator, tasks_that_fit):
    renderer, judge = generator.renderer(Params().prompt), Follower()
    budget = renderer.tokens(CHUNKS) * tasks_that_fit // len(EXAMPLES) + 1
    policy = fitted(judge, generator, budget)
    kept = [len(admit(own.task.cursor, lambda _: CHUNKS, judge, policy, renderer).kept) for own in EXAMPLES]
    assert kept == [0] * (len(EXAMPLES) - tasks_that_fit) + [3] * tasks_that_fit
