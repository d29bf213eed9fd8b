"""What a bundle saw, in training or calibration, of the tasks that it is evaluated on.

A bundle holds no code. A whole repository is recognised by its name or its sketch, and a single file only where the
bundle's corpus is at hand.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from codefilter.bundle.barred import workspaces_around
from codefilter.bundle.bundle import Bundle
from codefilter.bundle.provenance import TrainingSketches
from codefilter.corpus.benchmarks import BenchmarkIndex, read_passages
from codefilter.corpus.store import Corpus, Snapshots
from codefilter.evaluation.suites import Suite
from codefilter.repository.record import Repository
from codefilter.repository.sketches import Sketch, SketchIndex
from codefilter.workspace import Workspace

# This share of the smaller repository is less than a fork's, so that files may have been both added and removed.
LEAKED_SHARE = 0.25


@dataclass(frozen=True)
class Overlap:
    repositories: list[str]  # The bundle learned from these evaluated repositories.
    same_code: dict[str, str]  # For those that were recognised by their code, this has the name that they had.
    unchecked: list[str]  # These training repositories could be compared only by name.
    compared: int
    not_compared: int
    files: list[dict[str, str]]  # These training files hold some of a benchmark's code.
    by_file: int  # This many training repositories were compared file by file.


def benchmark_overlap(bundle: Bundle, suite: Suite, path: Path, sketches: TrainingSketches) -> Overlap:
    """The overlap with the benchmark in the file `path`. Files are compared as the leakage gate compares them."""
    learned = bundle.provenance.learned_repositories
    files = []
    if corpora := _corpora(bundle, learned):
        index = BenchmarkIndex([path, *suite.folders.values()], bundle.provenance.params.dedup.file_similarity)
        for name, corpus in corpora.items():
            places = ((file.path, index.overlap(file.text)) for file in corpus.files(name))
            files += [{"repository": name, "path": file, "benchmark": place} for file, place in places if place]
    texts: dict[str, set[str]] = {}
    for example in suite.examples:
        task, chunks = example.task, (chunk.text for chunk in example.candidates)
        texts.setdefault(task.repository, set()).update([task.prefix + task.target + task.suffix], chunks)
    code = ((name or path.name, _with_snapshot(quoted, suite.folders.get(name))) for name, quoted in texts.items())
    same_code, unchecked = _same_code(code, sketches), sketches.incomplete
    leaked = {*same_code, *(name for name in texts if any(is_named(name, row.whole_name) for row in learned))}
    compared = len(learned) - len(unchecked)
    return Overlap(sorted(leaked), same_code, unchecked, compared, len(unchecked), files, len(corpora))


def split_overlap(bundle: Bundle, workspace: Workspace, split: str, sketches: TrainingSketches) -> Overlap:
    """A split's repositories that the bundle learned from: under any name, at any revision, or through a fork."""
    provenance, corpus = bundle.provenance, Corpus(workspace.corpus)
    learned, tested = provenance.learned_repositories, [row for row in corpus.repositories() if row.split == split]
    snapshots = Snapshots(workspace.snapshots).repositories() if workspace.snapshots.is_dir() else []
    projects = {snapshot.name: snapshot.project for snapshot in snapshots}
    identities: dict[str | None, list[Repository]] = {}
    for row in learned:
        for key in (row.content_hash, row.origin, provenance.projects[row.name]):
            identities.setdefault(key, []).append(row)

    def was_learned(row: Repository) -> bool:
        alike = (*identities.get(row.origin, ()), *identities.get(projects.get(row.name), ()))
        return row.content_hash in identities or any(map(row.overlaps, alike))

    readable = (row.name for row in tested if _has_table(corpus, row.name))
    same_code = _same_code(((name, [file.text for file in corpus.files(name)]) for name in readable), sketches)
    clusters = {name for row in learned for name in (row.name, row.cluster)}
    clusters |= {row.cluster for row in tested if row.name in same_code or was_learned(row)}
    leaked = sorted(row.name for row in tested if clusters & {row.name, row.cluster})
    # The bundle's own leakage gate has compared its training data with the test repositories of that time.
    gated = {row.content_hash for row in provenance.repositories if row.split == "test"}
    is_gated = all(row.content_hash in gated for row in tested)
    unchecked, by_file = ([], len(learned)) if is_gated else (sketches.incomplete, 0)
    return Overlap(leaked, same_code, unchecked, len(learned) - len(unchecked), len(unchecked), [], by_file)


def is_named(benchmark: str, trained: str) -> bool:
    """Benchmarks write `owner_name` or `owner-name-commit`; a source is `name` or `owner--name`."""
    name = "-".join(_words(trained.rpartition("--")[2]))
    whole = "-".join(_words(benchmark))
    spellings = (whole, re.sub(r"-[0-9a-f]{7,40}$", "", whole))
    return bool(name) and any(f"-{spelling}".endswith(f"-{name}") for spelling in spellings)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _same_code(code: Iterable[tuple[str, Iterable[str]]], sketches: TrainingSketches) -> dict[str, str]:
    """For each repository that shares much with one that was learned from, the name of the most alike."""
    index, found = SketchIndex(sketches.by_name), {}
    for name, texts in code:
        shares = index.shares(Sketch.of(texts))
        if max(shares.values(), default=0) >= LEAKED_SHARE:
            found[name] = max(shares, key=shares.__getitem__)
    return found


def _with_snapshot(texts: Iterable[str], folder: Path | None) -> Iterator[str]:
    yield from texts
    if folder:
        yield from (text for _, text in read_passages(folder))


def _corpora(bundle: Bundle, repositories: Iterable[Repository]) -> dict[str, Corpus]:
    """For each repository, a corpus that still holds it as it was: this workspace's, or that of the bundle's."""
    corpora = [Corpus(workspace.corpus) for workspace in workspaces_around(bundle) if workspace.corpus.is_dir()]
    indexes = [(corpus, set(corpus.repositories())) for corpus in corpora]
    found = ((row.name, corpus) for row in repositories for corpus, index in indexes if row in index)
    return {name: corpus for name, corpus in found if _has_table(corpus, name)}


def _has_table(corpus: Corpus, name: str) -> bool:
    """`forget --delete` removes a repository's table, and leaves it in the index until the next run."""
    return (corpus.folder / "files" / f"{name}.parquet").is_file()
