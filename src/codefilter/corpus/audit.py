"""The leakage gate's checks. They search the written corpus for copies again instead of trusting `dedup`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from codefilter.corpus.benchmarks import BenchmarkIndex
from codefilter.corpus.copies import NO_GROUP, IntArray, find_copies
from codefilter.corpus.store import Corpus
from codefilter.gates import expect
from codefilter.params.schema import SPLITS, Split
from codefilter.runtime.progress import track
from codefilter.verdicts import Check

AUDIT_SEED = 1  # It differs from dedup's seed, so that the two searches do not miss the same pairs.
# Right at the threshold, each search misses a rare pair by chance. Such a pair must not block a run for good.
SIMILARITY_MARGIN = 0.05


def audit_corpus(
    corpus: Corpus,
    benchmarks: BenchmarkIndex,
    similarity: float,
    required_splits: list[Split],
    workers: int | None,
    scratch: Path,
) -> list[Check]:
    import pandas as pd
    from great_expectations.expectations import ExpectColumnSumToBeBetween

    repositories = corpus.repositories()
    file_splits: list[int] = []
    overlaps: list[bool] = []

    def texts() -> Iterator[str]:
        for repository in track(repositories, "Checking for leakage", len(repositories)):
            for file in corpus.files(repository.name):
                file_splits.append(SPLITS.index(repository.split))
                overlaps.append(benchmarks.overlap(file.text) is not None)
                yield file.text

    copies = find_copies(texts(), min(1, similarity + SIMILARITY_MARGIN), workers, scratch, AUDIT_SEED)
    splits = np.array(file_splits, np.int64)
    exact = _spans_splits(copies.variants, splits)
    memberships = {(repository.cluster, repository.split) for repository in repositories}
    cluster_splits = Counter(cluster for cluster, _ in memberships)
    forbidden = {
        "files with an exact copy in another split": exact.sum(),
        "files with a near copy in another split": (_spans_splits(copies.groups, splits) & ~exact).sum(),
        "files that overlap a benchmark": sum(overlaps),
        "clusters in more than one split": sum(count > 1 for count in cluster_splits.values()),
    }
    required = {f"files in {split}": file_splits.count(SPLITS.index(split)) for split in required_splits}
    expectations = {
        **{name: ExpectColumnSumToBeBetween(column=name, max_value=0) for name in forbidden},
        **{name: ExpectColumnSumToBeBetween(column=name, min_value=1) for name in required},
    }
    return expect(pd.DataFrame([forbidden | required]), expectations)


def _spans_splits(groups: IntArray, splits: IntArray) -> np.ndarray:
    present = np.zeros((groups.max(initial=0) + 2, len(SPLITS)), bool)  # The last row is for NO_GROUP.
    present[groups, splits] = True
    return (present.sum(axis=1)[groups] > 1) & (groups != NO_GROUP)
