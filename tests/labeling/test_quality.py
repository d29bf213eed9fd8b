import numpy as np
import pandas as pd
import pytest

from codefilter.labeling.quality import check_labels
from codefilter.params.schema import QualityParams


def labels(pos=0.21, neg=0.26):
    draws, rows = np.random.default_rng(0), []
    for split, tasks in (("train", 50), ("validation", 20), ("test", 30)):
        for task in range(tasks):
            shared = {"task": f"{split}{task}", "repository": f"{split}{task % 3}", "split": split, "baseline": -10.0}
            polarities = draws.choice(["pos", "neg", "neu"], 10, p=[pos, neg, 1 - pos - neg])
            rows += [{**shared, "role": "candidate", "log_likelihood": -9.0, "polarity": own} for own in polarities]
            rows.append({**shared, "role": "answer", "log_likelihood": -1.0, "polarity": "pos"})
    return pd.DataFrame(rows)


def failures(table):
    return [str(check) for check in check_labels(table, QualityParams()) if not check.passed]


def changed(where, **values):
    table = labels()
    table.loc[table.eval(where), list(values)] = list(values.values())
    return table


@pytest.mark.parametrize("shares", [(0.21, 0.26), (0.15, 0.056)])
def test_a_small_generators_shares_and_the_papers_both_pass(shares):
    assert failures(labels(*shares)) == []


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (labels(pos=0.6, neg=0.1), "above the maximum of 0.5"),
        (changed("split == 'test' and role == 'candidate'", polarity="neg"), "share of neg in test labels is 1"),
        (changed("task == 'train1'", log_likelihood=np.nan), "count of missing or non-finite scores is 11"),
        (changed("task == 'train1'", baseline=-np.inf), "count of missing or non-finite scores is 11"),
        (changed("split != 'test'", repository="big"), "largest repository's share of labels is 0.7, 0.1 above"),
        (changed("role == 'answer'", polarity="neg"), "chunks that hold the answer is 0"),
        (changed("split == 'train' and polarity == 'neg'", polarity="neu"), "count of neg in train labels is 0"),
        (labels().query("split != 'validation'"), "count of validation labels is 0, 50 below"),
        (labels().iloc[:0], "share of pos in all labels: nothing to measure"),
    ],
)
def test_each_fault_is_named_with_its_size(table, message):
    assert message in "\n".join(failures(table))
