"""Training the light judge: trees on proxy labels, then heads on the impact labels."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from codefilter.corpus.store import Corpus
from codefilter.errors import InputError
from codefilter.judges.light.features import Features
from codefilter.judges.light.judge import Head, Heads, LightJudge
from codefilter.judges.light.proxy_labels import ProxyTable, ProxyWork, proxy_tables
from codefilter.labeling.tables import Example, is_enough, read_examples
from codefilter.params.schema import Params
from codefilter.runtime.parallel import map_shards
from codefilter.runtime.progress import track
from codefilter.runtime.storage import digest
from codefilter.workspace import Workspace

Case = tuple[float, Features, bool]  # the trees' guess, the features, and the truth

MIN_TASKS_A_REPOSITORY = 20  # indexing one costs more than a few tasks
TREE_SETTINGS = {
    "objective": "cross_entropy",
    "learning_rate": 0.05,
    "min_data_in_leaf": 100,
    "lambda_l2": 10,
    "feature_fraction": 0.6,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}
# Pulls toward trusting the trees as they are, worth about this many labels. A task's labels rise and fall together,
# so 50 tasks barely move the features' weights, and 1,000 do.
SLOPE_PRIOR, OFFSET_PRIOR, WEIGHT_PRIOR = 4.0, 0.05, 400.0


def train(workspace: Workspace, params: Params, output: Path) -> dict[str, Any]:
    """Train on the training repositories alone, save the judge in `output`, and return the record of its training."""
    corpus, examples = Corpus(workspace.corpus), list(read_examples(workspace, "train"))
    names = sorted((own.name for own in corpus.repositories() if own.split == "train"), key=digest)
    names = names[: math.ceil(params.train.proxy_tasks / MIN_TASKS_A_REPOSITORY)]
    each = math.ceil(params.train.proxy_tasks / len(names))
    work = (ProxyWork(name, corpus.files(name), each, params.sample, params.retrieve, params.prompt) for name in names)
    tables = track(map_shards(proxy_tables, work, params.runtime.workers), "Making proxy labels", len(names))
    cursors, chunks = (_joined(own) for own in zip(*tables, strict=True))
    trees = _grow(cursors, rounds=60, leaves=7), _grow(chunks, rounds=200, leaves=15)
    _with_heads(LightJudge(*trees, Heads(), params.prompt), examples, params.train.enough_gain).save(output)
    return {"proxy_tasks": len(cursors.labels), "proxy_labels": len(chunks.labels), "repositories": len(names)}


def fit_head(cases: Sequence[Case], slope: float = 1.0) -> Head:
    """Logistic regression, pulled toward `slope` times the guess. With no cases, it is just that."""
    if not cases:
        return Head(slope=slope)
    names = list(cases[0][1])
    features = np.array([[row[name] for name in names] for _, row, _ in cases], float)
    centre, spread = features.mean(0), np.maximum(features.std(0), 0.1)
    inputs = np.column_stack([[guess for guess, _, _ in cases], np.ones(len(cases)), (features - centre) / spread])
    truths = np.array([truth for _, _, truth in cases], float)
    prior, pull = (
        np.array([slope, 0, *[0] * len(names)]),
        np.array([SLOPE_PRIOR, OFFSET_PRIOR, *[WEIGHT_PRIOR] * len(names)]),
    )

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, drift = inputs @ weights, weights - prior
        value = (np.logaddexp(0, logits) - truths * logits).sum() + (pull * drift**2).sum() / 2
        return value, inputs.T @ (expit(logits) - truths) + pull * drift

    fitted = minimize(loss, prior, jac=True, method="L-BFGS-B").x
    weights = fitted[2:] / spread
    return Head(slope=fitted[0], offset=fitted[1] - weights @ centre, weights=dict(zip(names, weights, strict=True)))


def _with_heads(judge: LightJudge, examples: Sequence[Example], enough_gain: float) -> LightJudge:
    labelled = [(example, example.labels) for example in examples if example.labels]
    start: list[Case] = []
    pos: list[Case] = []
    neg: list[Case] = []
    for example, labels in labelled:
        session = judge.start(example.task.cursor)
        session.read(example.candidates)
        start.append((session.start_guess(), {}, bool(example.having("pos"))))
        for guess, row, label in zip(session.guesses([]), session.rows, labels, strict=True):
            pos.append((guess, row, label.polarity == "pos"))
            if label.polarity != "pos":
                neg.append((guess, row, label.polarity == "neg"))
    heads = Heads(start=fit_head(start), pos=fit_head(pos), neg=fit_head(neg, slope=0))

    more: list[Case] = []
    for example, labels in labelled:
        session, positives = replace(judge, heads=heads).start(example.task.cursor), example.having("pos")
        session.read(example.candidates)
        for count, label in enumerate((label for label in labels if label.polarity == "pos"), 1):
            more.append((session.more_guess(positives[:count]), {}, not is_enough(label, labels, enough_gain)))
            if not more[-1][2]:
                break
    return replace(judge, heads=heads.model_copy(update={"more": fit_head(more)}))


def _joined(tables: Sequence[ProxyTable]) -> ProxyTable:
    if not (filled := [table for table in tables if table.names]):
        raise InputError("The training repositories gave no proxy labels: they need several files that share names.")
    features, labels = (np.concatenate([getattr(table, name) for table in filled]) for name in ("features", "labels"))
    return ProxyTable(filled[0].names, features, labels)


def _grow(table: ProxyTable, rounds: int, leaves: int) -> lightgbm.Booster:
    data = lightgbm.Dataset(table.features, table.labels, feature_name=table.names)
    return lightgbm.train(TREE_SETTINGS | {"num_leaves": leaves}, data, rounds)
