import lightgbm
import numpy as np
import pytest

from codefilter.judges.light.training import TREE_SETTINGS
from codefilter.judges.light.trees import Trees


@pytest.mark.parametrize("rows", [20, 3000], ids=["a lone leaf", "deep trees"])
def test_the_trees_give_lightgbms_own_logits(rows):
    rng, names = np.random.default_rng(0), list("abcde")
    table = rng.normal(size=(rows, len(names))).astype(np.float32).round(1)
    labels = (table[:, 0] * table[:, 1] + rng.normal(size=rows) > 0).astype(float)
    booster = lightgbm.train(
        TREE_SETTINGS | {"num_leaves": 15}, lightgbm.Dataset(table, labels, feature_name=names), 40
    )
    logits = Trees(booster.model_to_string()).logits([dict(zip(names, row, strict=True)) for row in table])
    assert logits == pytest.approx(booster.predict(table, raw_score=True), abs=1e-12)
