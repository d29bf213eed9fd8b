import pytest

from codefilter.bundle.diagnosis import filter_warnings
from codefilter.bundle.evaluation import ArmMetrics, Evaluation, JudgeMetrics


def evaluation(kept, outcome="no_positive", other=2):
    chunks = {"all": 10, "filter": kept, "filter_tokens": other}
    judge = JudgeMetrics.model_construct(outcomes={"exhausted": 1, outcome: 29}, fallback_reasons=["TimeoutError"])
    arms = {name: ArmMetrics.model_construct(n=30, chunks=mean) for name, mean in chunks.items()}
    judges = {"light": judge, "tokens": judge}
    return Evaluation.model_construct(arms=arms, labelled_tasks={}, judge="light", judges=judges)


@pytest.mark.parametrize(
    ("summary", "start", "remedy"),
    [
        (evaluation(0), "The filter keeps nothing: 0 of 300 candidates", "lower filter.thresholds.pos"),
        (evaluation(0, "enough_at_start"), "The filter keeps nothing", "lower filter.thresholds.more"),
        (evaluation(0, "fallback"), "The filter keeps nothing", "fails (TimeoutError)"),
        (evaluation(1 / 30), "The filter keeps almost nothing: 1 of 300", "sample.tasks.train"),
        (evaluation(10), "The filter keeps everything: 300 of 300", "raise filter.thresholds.pos"),
        (evaluation(2, other=0), "The tokens judge, which is not served, keeps nothing", "sample.tasks.train"),
    ],
)
def test_a_filter_that_does_not_filter_is_named_with_what_to_change(summary, start, remedy):
    [warning] = filter_warnings(summary)
    assert warning.startswith(start)
    assert remedy in warning


def test_a_working_filter_gets_no_warning():
    assert filter_warnings(evaluation(0.5)) == []
