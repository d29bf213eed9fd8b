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
from codefilter.retrieval.aligned import SHORTLIST, AlignedRetriever
from codefilter.retrieval.files import Files
from codefilter.tasks.sampling import draw_spans
from codefilter.workspace import Workspace

SHARPNESS = 12  # how fast a place stops counting as right, as its worth falls below the best one's
NONE_WEIGHT = 0.05  # of learning when no place is right, beside learning which one is
RIDGE = 0.1
HEADER = (
    '"""What each piece of evidence adds to a line\'s logit. `benchmarks/aligned_weights.py` fits and prints them."""'
)


def shortlists(name: str, files: list[SourceFile], params: Params, tasks: int) -> Iterator[tuple[list[dict], list]]:
    """For each task, its places' evidence and their worth from 0 to 1."""
    retriever, rarity, grams_of = AlignedRetriever(Files(files), RetrieveParams()), Rarity(files), cache(ngrams)
    texts, lines = {file.path: file.text for file in files}, retriever.lines
    for span in islice(draw_spans(name, files, params.sample), tasks):
        text = texts[span.path]
        cursor, target = Cursor(text[: span.start], text[span.end :], span.path), text[span.start : span.end]
        wanted = rarity.unseen(target, cursor, CursorFeatures(cursor, params.prompt))
        places, evidence = retriever.shortlist(cursor)
        worth = []
        for place in places:
            line, around = lines.texts[place], lines.texts[max(place - 2, 0) : place + 2]  # nearly always one file
            alone, together = (
                sum(wanted[gram] for gram in wanted.keys() & frozenset().union(*map(grams_of, shown)))
                / (sum(wanted.values()) + 2)
                for shown in ([line], around)
            )
            # Squared, since half a line is much less than half an exact match.
            worth.append(0.5 * alone**2 + 0.2 * together**2 + 0.3 * (target.strip() in line))
        if len(places) == SHORTLIST:
            yield evidence, worth


def fit(evidence_TPF: np.ndarray, worth_TP: np.ndarray) -> np.ndarray:
    """A softmax over each task's places and "none", with the likelihood that it picks any of the right ones."""
    best_T1 = worth_TP.max(1, keepdims=True)
    right_TP, counted_T1 = np.exp(SHARPNESS * (worth_TP - best_T1)), best_T1 + NONE_WEIGHT * (1 - best_T1)

    def loss(weights_F: np.ndarray) -> tuple[float, np.ndarray]:
        odds_TP = np.exp(evidence_TPF @ weights_F)
        all_T1, hit_T1 = 1 + odds_TP.sum(1, keepdims=True), (odds_TP * right_TP).sum(1, keepdims=True)
        value = (counted_T1 * np.log(all_T1) - best_T1 * np.log(hit_T1)).sum() + RIDGE * weights_F @ weights_F
        slopes_TP = odds_TP * (counted_T1 / all_T1 - best_T1 * right_TP / hit_T1)
        return value, np.tensordot(slopes_TP, evidence_TPF, 2) + 2 * RIDGE * weights_F

    return minimize(loss, np.zeros(evidence_TPF.shape[-1]), jac=True, method="L-BFGS-B").x


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--tasks", type=int, default=80, help="of each repository")
    options = parser.parse_args()
    workspace = Workspace(options.workspace)
    corpus, params = Corpus(workspace.corpus), load_params(workspace.params)
    tables, worths = [], []
    for name in (own.name for own in corpus.repositories() if own.split == "train"):
        for evidence, worth in shortlists(name, corpus.files(name), params, options.tasks):
            tables.append(np.array([list(own.values()) for own in evidence], float))
            worths.append(worth)
    weights = zip(evidence[0], fit(np.array(tables), np.array(worths)), strict=True)
    print(HEADER, "", "WEIGHTS = {", *(f'    "{name}": {weight:.2f},' for name, weight in weights), "}", sep="\n")


if __name__ == "__main__":
    main()
