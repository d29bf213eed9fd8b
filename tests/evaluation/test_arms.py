"""Which chunks each arm gets, and the figures made from the arms' predictions."""

from dataclasses import replace

import pytest

from codefilter.bundle.evaluation import Estimate
from codefilter.evaluation import intervals
from codefilter.evaluation.arms import paper_arms, standard_arms, truncated
from codefilter.evaluation.conclusions import conclusion
from codefilter.evaluation.summary import (
    Prediction,
    summarize_arms,
    summarize_predictions,
    summarize_ranking,
)
from codefilter.filtering.loop import Decision, Selection
from codefilter.labeling.tables import Example, Label
from codefilter.retrieval.chunks import Chunk
from codefilter.tasks.task import Task

CHUNKS = [Chunk.given(f"{rank}.py", "x = 1") for rank in range(4)]
LABELS = [Label(polarity, 0) for polarity in ("neu", "neg", "pos", "neu")]


class TenTokensPerChunk:
    def tokens(self, chunks):
        return 10 * len(chunks)

    def within_budget(self, chunks):
        return chunks[:3]


def example(name, labels=LABELS, chunks=CHUNKS):
    return Example(Task(name, "r", "test", "line", "a.py", "", "x", ""), chunks, labels)


def keeping(*chunks):
    decisions = [Decision(chunk, {}, "pos", True) for chunk in chunks]
    return Selection("exhausted" if chunks else "enough_at_start", decisions)


def prediction(arm, task, exact):
    return Prediction(arm, str(task), "r", "line", "", exact, 100.0 * exact, -1.0 + exact, 1, 10, 0, 0)


def test_truncation_spends_the_same_tokens_on_the_top_ranks():
    arm = truncated(dict.fromkeys("abcd", CHUNKS), 62, TenTokensPerChunk())
    assert sorted(map(len, arm.values())) == [1, 1, 2, 2]
    assert all(chunks == CHUNKS[: len(chunks)] for chunks in arm.values())


def test_each_arm_gets_its_chunks():
    examples = [example("a"), example("b"), example("unlabelled", None), example("bare", [], [])]
    selections = {"a": keeping(CHUNKS[2]), "b": keeping(), "unlabelled": keeping(*CHUNKS[:2]), "bare": keeping()}
    arms = standard_arms(examples, selections, TenTokensPerChunk())
    assert arms["none"] == {"a": [], "b": [], "bare": []}
    assert arms["all"]["unlabelled"] == CHUNKS[:3]
    assert arms["top_k"] == {"a": CHUNKS[:1], "b": CHUNKS[:1], "unlabelled": CHUNKS[:1], "bare": []}
    assert arms["retrieve_or_not"] == {"a": CHUNKS[:3], "b": [], "bare": []}
    assert arms["oracle_positive"] == {"a": [CHUNKS[2]], "b": [CHUNKS[2]], "bare": []}
    assert arms["oracle_non_negative"]["a"] == [CHUNKS[0], *CHUNKS[2:]]


def test_jaccards_arms_hold_jaccards_candidates():
    jaccard, selections = {"a": CHUNKS[::-1], "b": CHUNKS[:1]}, {"a": keeping(CHUNKS[2]), "b": keeping(CHUNKS[0])}
    arms = paper_arms(jaccard, selections, ["a"], TenTokensPerChunk(), TenTokensPerChunk())
    assert arms == {"jaccard_all": {"a": CHUNKS[:0:-1], "b": CHUNKS[:1]}, "jaccard_top_k": {"a": [CHUNKS[3]]}}


def test_differences_are_paired_on_the_tasks_that_both_arms_have():
    predictions = [prediction("filter", task, task < 2) for task in range(4)]
    predictions += [prediction("none", task, task < 1) for task in range(2)]
    arm = summarize_arms(predictions)["filter"]
    assert (arm.n, arm.exact_match.value) == (4, 50)
    differences = arm.versus["none"].as_json().values()
    assert [(estimate["n"], estimate["value"]) for estimate in differences] == [(2, 50), (2, 50), (2, 0.5)]
    assert summarize_arms(predictions, {"0"})["filter"].exact_match.value == 100


def test_another_arm_is_compared_with_the_filter():
    predictions = [
        prediction(arm, task, task < hits) for arm, hits in (("filter", 1), ("other", 3)) for task in range(4)
    ]
    arms = summarize_arms(predictions)
    assert arms["other"].versus["filter"].exact_match.value == 50
    assert arms["filter"].versus == {}


def test_each_subset_holds_its_own_tasks():
    examples = [example("0"), example("1", [], []), example("2", None), example("3", None)]
    examples[3] = replace(examples[3], task=replace(examples[3].task, kind="api"))
    predictions = [prediction("filter", task, task == 0) for task in range(4)]
    summary = summarize_predictions(examples, predictions)
    tables = {name: summary[name] for name in ("arms", "labelled_tasks", "tasks_with_a_negative")} | summary["by_kind"]
    assert {name: round(arms["filter"].exact_match.value) for name, arms in tables.items()} == {
        "arms": 25,
        "labelled_tasks": 50,
        "tasks_with_a_negative": 100,
        "line": 33,
        "api": 0,
    }
    alike = summarize_predictions(examples[:2], predictions[:2])
    assert (alike["labelled_tasks"], alike["by_kind"]) == ({}, {})


def test_only_the_tasks_that_were_tested_count_as_passed_or_failed():
    outcomes = enumerate([True, False, None])
    predictions = [replace(prediction("filter", task, False), passed=passed) for task, passed in outcomes]
    figure = summarize_arms(predictions)["filter"].passed
    assert (figure.n, figure.value) == (2, 50)


def test_chunks_without_a_score_are_ranked_as_they_were_given(monkeypatch):
    monkeypatch.setattr(intervals, "RESAMPLES", 20)
    ranking = summarize_ranking([example("a")], {"a": [0.1, 0.2, 0.9, 0.3]})
    assert (ranking.judge.value, ranking.retriever.value) == (1, pytest.approx(1 / 3))


def test_errors_of_calibration_cancel_only_between_like_probabilities(monkeypatch):
    monkeypatch.setattr(intervals, "RESAMPLES", 20)
    figure = summarize_ranking([example("a")], {"a": [0.25, 0.55, 0.55, 0.0]}).calibration_error
    assert (figure.n, figure.value) == (4, pytest.approx((0.25 + 0.1) / 4))


@pytest.mark.parametrize(("low", "high", "start"), [(0.1, 3, "Better"), (-3, -0.1, "Worse"), (0, 3, "Too few")])
def test_a_conclusion_claims_no_more_than_its_interval(low, high, start):
    assert conclusion(Estimate((low + high) / 2, low, high, 9), "all").startswith(start)
