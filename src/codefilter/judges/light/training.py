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
from codefilter.generators.identity import ModelIdentity
from codefilter.judges.light.features import Features
from codefilter.judges.light.judge import Head, Heads, LightJudge
from codefilter.judges.light.proxy_labels import ProxyShard, ProxyTable, proxy_tables
from codefilter.judges.light.trees import Trees
from codefilter.labeling.tables import Example, positives_until_enough, read_examples
from codefilter.params.schema import Params
from codefilter.runtime.parallel import map_shards
from codefilter.runtime.progress import track
from codefilter.runtime.storage import digest
from codefilter.workspace import Workspace

Row = tuple[float, Features, bool]  # It holds the trees' logit, the features and the label.

MIN_TASKS_PER_REPOSITORY = 20  # Indexing one costs more than a few tasks.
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
# L2 penalties toward the trees' own answer, each worth about this many labels. A task's labels are correlated,
# so 50 tasks barely move the features' weights, and 1,000 do.
SLOPE_PRIOR, OFFSET_PRIOR, WEIGHT_PRIOR = 4.0, 0.05, 400.0


def train(workspace: Workspace, params: Params, output: Path) -> dict[str, Any]:
    """Train on the training repositories alone, save the judge in `output`, and return the record of its training."""
    corpus, examples = Corpus(workspace.corpus), list(read_examples(workspace, "train"))
    names = sorted((repository.name for repository in corpus.repositories() if repository.split == "train"), key=digest)
    names = names[: math.ceil(params.train.proxy_tasks / MIN_TASKS_PER_REPOSITORY)]
    tasks_per_repository = math.ceil(params.train.proxy_tasks / len(names))
    renderer = ModelIdentity.read(workspace.resolved_generator).renderer(params.prompt)
    shards = (
        ProxyShard(name, corpus.files(name), tasks_per_repository, params.sample, params.retrieve, renderer)
        for name in names
    )
    tables = track(map_shards(proxy_tables, shards, params.runtime.workers), "Making proxy labels", len(names))
    cursors, chunks = (_concatenate(parts) for parts in zip(*tables, strict=True))
    trees = _train_trees(cursors, rounds=60, leaves=7), _train_trees(chunks, rounds=200, leaves=15)
    _with_heads(LightJudge(*trees, Heads(), params.prompt), examples, params.train.enough_gain).save(output)
    return {"proxy_tasks": len(cursors.labels), "proxy_labels": len(chunks.labels), "repositories": len(names)}


def fit_head(rows: Sequence[Row], slope: float = 1.0) -> Head:
    """Logistic regression, regularised toward `slope` times the trees' logit. With no rows, it is just that."""
    if not rows:
        return Head(slope=slope)
    names = list(rows[0][1])
    features = np.array([[row[name] for name in names] for _, row, _ in rows], float)
    mean, scale = features.mean(0), np.maximum(features.std(0), 0.1)
    inputs = np.column_stack([[logit for logit, _, _ in rows], np.ones(len(rows)), (features - mean) / scale])
    labels = np.array([label for _, _, label in rows], float)
    prior, penalty = (
        np.array([slope, 0, *[0] * len(names)]),
        np.array([SLOPE_PRIOR, OFFSET_PRIOR, *[WEIGHT_PRIOR] * len(names)]),
    )

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, deviation = inputs @ weights, weights - prior
        value = (np.logaddexp(0, logits) - labels * logits).sum() + (penalty * deviation**2).sum() / 2
        return value, inputs.T @ (expit(logits) - labels) + penalty * deviation

    fitted = minimize(loss, prior, jac=True, method="L-BFGS-B").x
    weights = fitted[2:] / scale
    return Head(slope=fitted[0], offset=fitted[1] - weights @ mean, weights=dict(zip(names, weights, strict=True)))


def _with_heads(judge: LightJudge, examples: Sequence[Example], enough_gain: float) -> LightJudge:
    labelled = [(example, example.labels) for example in examples if example.labels]
    start: list[Row] = []
    pos: list[Row] = []
    neg: list[Row] = []
    for example, labels in labelled:
        session = judge.start(example.task.cursor)
        session.set_candidates(example.candidates)
        start.append((session.start_logit(), {}, bool(example.having("pos"))))
        for logit, row, label in zip(session.chunk_logits([]), session.rows, labels, strict=True):
            pos.append((logit, row, label.polarity == "pos"))
            if label.polarity != "pos":
                neg.append((logit, row, label.polarity == "neg"))
    heads = Heads(start=fit_head(start), pos=fit_head(pos), neg=fit_head(neg, slope=0))

    more: list[Row] = []
    for example, labels in labelled:
        session, positives = replace(judge, heads=heads).start(example.task.cursor), example.having("pos")
        session.set_candidates(example.candidates)
        for count, (_, is_needed) in enumerate(positives_until_enough(labels, enough_gain), 1):
            more.append((session.more_logit(positives[:count]), {}, is_needed))
    return replace(judge, heads=heads.model_copy(update={"more": fit_head(more)}))


def _concatenate(tables: Sequence[ProxyTable]) -> ProxyTable:
    if not (filled := [table for table in tables if table.names]):
        raise InputError("The training repositories gave no proxy labels: they need several files that share names.")
    features, labels = (np.concatenate([getattr(table, name) for table in filled]) for name in ("features", "labels"))
    return ProxyTable(filled[0].names, features, labels)


def _train_trees(table: ProxyTable, rounds: int, leaves: int) -> Trees:
    data = lightgbm.Dataset(table.features, table.labels, feature_name=table.names)
    return Trees(lightgbm.train(TREE_SETTINGS | {"num_leaves": leaves}, data, rounds).model_to_string())
