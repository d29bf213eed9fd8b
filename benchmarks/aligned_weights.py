"""Fit the weights with which `aligned` ranks its shortlist, and print the text of `retrieval/aligned_weights.py`.

python benchmarks/aligned_weights.py WORKSPACE [--tasks 80]

It needs the workspace's corpus and no model. Only training repositories are read.
"""

import argparse
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from codefilter.corpus.store import Corpus
from codefilter.judges.light.features import CursorFeatures, ngrams
from codefilter.judges.light.proxy_labels import Rarity
from codefilter.params.file import load_params
from codefilter.params.schema import Params, RetrieveParams
from codefilter.repository.cursor import Cursor
from codefilter.repository.files import SourceFile
from codefilter.retrieval.aligned import SHORTLIST_SIZE, AlignedRetriever
from codefilter.retrieval.files import Files
from codefilter.tasks.sampling import draw_spans
from codefilter.workspace import Workspace

SHARPNESS = 12  # How fast a line stops counting as right, as its relevance falls below the best line's.
NONE_WEIGHT = 0.05  # The loss weight of a task with no right line, relative to one that has one.
RIDGE = 0.1
HEADER = '"""The weight of each feature in a line\'s logit. `benchmarks/aligned_weights.py` fits and prints them."""'


def shortlists(name: str, files: list[SourceFile], params: Params, tasks: int) -> Iterator[tuple[dict, list]]:
    """For each task, the features of its shortlisted lines, and their relevance from 0 to 1."""
    retriever, rarity, grams_of = AlignedRetriever(Files(files), RetrieveParams()), Rarity(files), cache(ngrams)
    texts, lines = {file.path: file.text for file in files}, retriever.lines
    for span in islice(draw_spans(name, files, params.sample), tasks):
        text = texts[span.path]
        cursor, target = Cursor(text[: span.start], text[span.end :], span.path), text[span.start : span.end]
        wanted = rarity.unseen(target, cursor, CursorFeatures(cursor, params.prompt))
        positions, shortlisted, features = retriever.shortlist(cursor)
        relevance = []
        for position, line in zip(positions, shortlisted, strict=True):
            # These nearly always lie in one file.
            around = lines.texts(np.arange(max(position - 2, 0), min(position + 2, len(lines))))
            alone, together = (
                sum(wanted[gram] for gram in wanted.keys() & frozenset().union(*map(grams_of, shown)))
                / (sum(wanted.values()) + 2)
                for shown in ([line], around)
            )
            # Squared, since half a line is much less than half an exact match.
            relevance.append(0.5 * alone**2 + 0.2 * together**2 + 0.3 * (target.strip() in line))
        if len(positions) == SHORTLIST_SIZE:
            yield features, relevance


def fit(features_TPF: np.ndarray, relevance_TP: np.ndarray) -> np.ndarray:
    """Fit a softmax over each task's lines and "none", maximising the likelihood that it picks any right line."""
    best_T1 = relevance_TP.max(1, keepdims=True)
    right_TP, counted_T1 = np.exp(SHARPNESS * (relevance_TP - best_T1)), best_T1 + NONE_WEIGHT * (1 - best_T1)

    def loss(weights_F: np.ndarray) -> tuple[float, np.ndarray]:
        odds_TP = np.exp(features_TPF @ weights_F)
        all_T1, hit_T1 = 1 + odds_TP.sum(1, keepdims=True), (odds_TP * right_TP).sum(1, keepdims=True)
        value = (counted_T1 * np.log(all_T1) - best_T1 * np.log(hit_T1)).sum() + RIDGE * weights_F @ weights_F
        gradient_TP = odds_TP * (counted_T1 / all_T1 - best_T1 * right_TP / hit_T1)
        return value, np.tensordot(gradient_TP, features_TPF, 2) + 2 * RIDGE * weights_F

    return minimize(loss, np.zeros(features_TPF.shape[-1]), jac=True, method="L-BFGS-B").x


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--tasks", type=int, default=80, help="the number of tasks from each repository")
    options = parser.parse_args()
    workspace = Workspace(options.workspace)
    corpus, params = Corpus(workspace.corpus), load_params(workspace.params)
    tables, relevances = [], []
    for name in (repository.name for repository in corpus.repositories() if repository.split == "train"):
        for features, relevance in shortlists(name, corpus.files(name), params, options.tasks):
            tables.append(np.array(list(features.values()), float).T)
            relevances.append(relevance)
    weights = zip(features, fit(np.array(tables), np.array(relevances)), strict=True)
    print(HEADER, "", "WEIGHTS = {", *(f'    "{name}": {weight:.2f},' for name, weight in weights), "}", sep="\n")


if __name__ == "__main__":
    main()
