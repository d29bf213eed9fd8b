"""Building the corpus without the files that overlap across splits or with a benchmark."""

from collections.abc import Iterator

from codefilter.corpus.benchmarks import BenchmarkIndex
from codefilter.corpus.dedup import Duplicates
from codefilter.corpus.splits import Splits
from codefilter.corpus.store import Corpus, Snapshots
from codefilter.params.schema import SPLITS, Split
from codefilter.repository.files import Dropped
from codefilter.repository.record import Repository
from codefilter.runtime.progress import track

ACROSS_SPLITS = "copy in another split"
IN_REPOSITORY = "copy in this repository"
IN_BENCHMARK = "benchmark overlap"
SET_ASIDE = "set aside"


def build_corpus(
    snapshots: Snapshots, duplicates: Duplicates, splits: Splits, benchmarks: BenchmarkIndex, corpus: Corpus
) -> dict[str, int]:
    """Write `corpus`, and count the files removed for each kind of reason."""
    removed = dict.fromkeys((ACROSS_SPLITS, IN_REPOSITORY, IN_BENCHMARK, SET_ASIDE), 0)
    kept_copies = _kept_copies(duplicates, splits)
    listed = snapshots.repositories()
    repositories = []
    for snapshot in track(listed, "Removing leakage", len(listed)):
        name, split = snapshot.name, splits.split_of(snapshot.name)
        dropped = snapshots.dropped_from(name)
        if split is None:
            reason = splits.set_aside.get(name, "it has no split")
            corpus.write_files(name, [], [*dropped, Dropped("", f"{SET_ASIDE}: {reason}")])
            removed[SET_ASIDE] += snapshot.files
            continue
        reasons = dict(_copies_to_remove(duplicates.copies.get(name, []), split, kept_copies))
        files = []
        for file in snapshots.files(name):
            if location := benchmarks.overlap(file.text):
                reasons[file.path] = (IN_BENCHMARK, location)
            elif file.path not in reasons:
                files.append(file)
        for path, (kind, detail) in reasons.items():
            dropped.append(Dropped(path, f"{kind}: {detail}"))
            removed[kind] += 1
        if files:
            provenance = (name, snapshot.origin, snapshot.revision, snapshot.content_hash, snapshot.licence)
            repositories.append(Repository(*provenance, split, splits.clusters[name], len(files), part=snapshot.part))
        else:
            dropped.append(Dropped("", "no file is left"))
        corpus.write_files(name, files, dropped)
    corpus.write_index(repositories)
    return removed


def _kept_copies(duplicates: Duplicates, splits: Splits) -> dict[int, tuple[Split, str]]:
    """For each group of copies, the split that keeps it and one copy in that split.

    Test comes first, then validation, so that new training data never changes what a model is measured on.
    """
    kept_copies: dict[int, tuple[Split, str]] = {}
    for split in reversed(SPLITS):
        for name, copies in duplicates.copies.items():
            if splits.split_of(name) == split:
                for path, group, _ in copies:
                    kept_copies.setdefault(group, (split, f"{name}/{path}"))
    return kept_copies


def _copies_to_remove(
    copies: list[tuple[str, int, int]], split: Split, kept_copies: dict[int, tuple[Split, str]]
) -> Iterator[tuple[str, tuple[str, str]]]:
    """Only one copy stays in a repository, or retrieval would hand a task its own answer."""
    first_paths: dict[int, str] = {}
    for path, group, _ in copies:
        kept_in, kept = kept_copies[group]
        if kept_in != split:
            yield path, (ACROSS_SPLITS, f"{kept} ({kept_in})")
        elif first_paths.setdefault(group, path) != path:
            yield path, (IN_REPOSITORY, first_paths[group])
