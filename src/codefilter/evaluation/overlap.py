"""What a bundle saw, in training or calibration, of the tasks that it is evaluated on.

A bundle holds no code. A whole repository is recognised by its name or its sketch, and a single file only where the
bundle's corpus is at hand.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from codefilter.bundle.barred import workspaces_around
from codefilter.bundle.bundle import Bundle
from codefilter.bundle.provenance import TrainingSketches, learned_repositories
from codefilter.corpus.benchmarks import BenchmarkIndex, read_passages
from codefilter.corpus.store import Corpus, Snapshots
from codefilter.evaluation.suites import Suite
from codefilter.repository.sketches import Sketch, SketchIndex
from codefilter.workspace import Workspace

# Of the smaller repository. It is less than a fork's share, so that files may have been both added and removed.
LEAKED_SHARE = 0.25


def benchmark_overlap(bundle: Bundle, suite: Suite, path: Path, sketches: TrainingSketches) -> dict[str, Any]:
    """`path` is the benchmark's file. Files are compared as the leakage gate compares them."""
    seen = learned_repositories(bundle.provenance)
    at_hand = _corpora(bundle, seen)
    files = []
    if at_hand:
        similarity = bundle.provenance["params"]["dedup"]["file_similarity"]
        index = BenchmarkIndex([path, *suite.folders.values()], similarity)
        for name, corpus in at_hand.items():
            places = ((file.path, index.overlap(file.text)) for file in corpus.files(name))
            files += [{"repository": name, "path": file, "benchmark": place} for file, place in places if place]
    texts: dict[str, set[str]] = {}
    for example in suite.examples:
        task, chunks = example.task, (chunk.text for chunk in example.candidates)
        texts.setdefault(task.repository, set()).update([task.prefix + task.target + task.suffix], chunks)
    code = ((name, _with_snapshot(quoted, suite.folders.get(name))) for name, quoted in texts.items())
    same_code = {name or path.name: learned for name, learned in _same_code(code, sketches).items()}
    named = {name for name in texts if any(is_named(name, row["name"]) for row in seen)}
    return _overlap(named, same_code, sketches.incomplete, len(seen)) | {"files": files, "by_file": len(at_hand)}


def split_overlap(bundle: Bundle, workspace: Workspace, split: str, sketches: TrainingSketches) -> dict[str, Any]:
    """A split's repositories that the bundle learned from: under any name, at any revision, or through a fork."""
    provenance, corpus = bundle.provenance, Corpus(workspace.corpus)
    seen, tested = learned_repositories(provenance), [row for row in corpus.repositories() if row.split == split]
    snapshots = Snapshots(workspace.snapshots).repositories() if workspace.snapshots.is_dir() else []
    projects = {snapshot.name: snapshot.project for snapshot in snapshots}
    marks = {mark for row in seen for mark in (row["content_hash"], row["origin"], provenance["projects"][row["name"]])}
    readable = (row.name for row in tested if _has_table(corpus, row.name))
    same_code = _same_code(((name, [file.text for file in corpus.files(name)]) for name in readable), sketches)
    clusters = {row[key] for row in seen for key in ("name", "cluster")}
    clusters |= {
        row.cluster
        for row in tested
        if row.name in same_code or marks & {row.content_hash, row.origin, projects.get(row.name)}
    }
    leaked = {row.name for row in tested if clusters & {row.name, row.cluster}}
    # The bundle's own leakage gate has compared its training data with the test repositories of that time.
    gated = {row["content_hash"] for row in provenance["repositories"] if row["split"] == "test"}
    is_gated = all(row.content_hash in gated for row in tested)
    overlap = _overlap(leaked, same_code, [] if is_gated else sketches.incomplete, len(seen))
    return overlap | {"files": [], "by_file": len(seen) if is_gated else 0}


def is_named(benchmark: str, trained: str) -> bool:
    """Benchmarks write `owner_name` or `owner-name-commit`; a source is `name` or `owner--name`."""
    name = "-".join(_words(trained.rpartition("--")[2]))
    whole = "-".join(_words(benchmark))
    spellings = (whole, re.sub(r"-[0-9a-f]{7,40}$", "", whole))
    return bool(name) and any(f"-{spelling}".endswith(f"-{name}") for spelling in spellings)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _overlap(names: set[str], same_code: dict[str, str], unchecked: list[str], seen: int) -> dict[str, Any]:
    return {
        "repositories": sorted({*names, *same_code}),
        "same_code": same_code,
        "unchecked": unchecked,
        "compared": seen - len(unchecked),
        "not_compared": len(unchecked),
    }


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
    yield from (text for _, text in read_passages(folder)) if folder else ()


def _corpora(bundle: Bundle, seen: Iterable[dict[str, Any]]) -> dict[str, Corpus]:
    """For each repository, a corpus that still holds it as it was: this workspace's, or that of the bundle's."""
    corpora = [Corpus(workspace.corpus) for workspace in workspaces_around(bundle) if workspace.corpus.is_dir()]
    held = [(corpus, list(map(asdict, corpus.repositories()))) for corpus in corpora]
    found = ((row["name"], corpus) for row in seen for corpus, repositories in held if row in repositories)
    return {name: corpus for name, corpus in found if _has_table(corpus, name)}


def _has_table(corpus: Corpus, name: str) -> bool:
    """`forget --delete` removes a repository's table, and leaves it in the index until the next run."""
    return (corpus.folder / "files" / f"{name}.parquet").is_file()
