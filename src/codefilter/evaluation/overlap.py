"""What a bundle saw, in training or calibration, of the tasks that it is evaluated on.

A bundle holds its repositories' names and no code, so code is compared only where their corpus is at hand.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from codefilter.bundle.bundle import Bundle
from codefilter.corpus.benchmarks import BenchmarkIndex
from codefilter.corpus.store import Corpus, Repository
from codefilter.workspace import Workspace


def benchmark_overlap(bundle: Bundle, repositories: Collection[str], paths: Sequence[Path]) -> dict[str, Any]:
    """`paths` are the benchmark's file and snapshots. Code is compared as the leakage gate compares it."""
    seen = _seen(bundle)
    at_hand = _corpora(bundle, seen)
    files = []
    if at_hand:
        index = BenchmarkIndex(paths, bundle.provenance["params"]["dedup"]["file_similarity"])
        for name, corpus in at_hand.items():
            places = ((file.path, index.overlap(file.text)) for file in corpus.files(name))
            files += [{"repository": name, "path": path, "benchmark": place} for path, place in places if place]
    return {
        "repositories": sorted(name for name in repositories if any(is_named(name, own["name"]) for own in seen)),
        "files": files,
        "compared": len(at_hand),
        "not_compared": len(seen) - len(at_hand),
    }


def split_overlap(bundle: Bundle, workspace: Workspace, repositories: Collection[str]) -> dict[str, Any]:
    """A bundle from another workspace may have been trained on what this one tests on."""
    seen = _seen(bundle)
    marks = {(key, own[key]) for own in seen for key in ("name", "origin", "content_hash")}
    here = [asdict(own) for own in Corpus(workspace.corpus).repositories()]
    shared = [own["name"] for own in here if own["name"] in repositories and marks & set(own.items())]
    # The leakage gate has removed the copies across the splits of this corpus, and of no other.
    compared = sum(own in here for own in seen)
    return {"repositories": shared, "files": [], "compared": compared, "not_compared": len(seen) - compared}


def is_named(benchmark: str, trained: str) -> bool:
    """Benchmarks write `owner_name` or `owner-name-commit`; a source is `name` or `owner--name`."""
    name = "-".join(_words(trained.rpartition("--")[2]))
    whole = "-".join(_words(benchmark))
    spellings = (whole, re.sub(r"-[0-9a-f]{7,40}$", "", whole))
    return bool(name) and any(f"-{spelling}".endswith(f"-{name}") for spelling in spellings)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _seen(bundle: Bundle) -> list[dict[str, Any]]:
    """As a corpus lists them; the provenance records more."""
    seen = (own for own in bundle.provenance["repositories"] if own["split"] != "test")
    return [{field.name: own[field.name] for field in fields(Repository)} for own in seen]


def _corpora(bundle: Bundle, seen: Iterable[dict[str, Any]]) -> dict[str, Corpus]:
    """For each repository, a corpus that still holds it as it was: this workspace's, or that of the bundle's."""
    workspaces = filter(None, (Workspace.around(), Workspace.around(bundle.folder)))
    corpora = [Corpus(workspace.corpus) for workspace in workspaces if workspace.corpus.is_dir()]
    held = [(corpus, list(map(asdict, corpus.repositories()))) for corpus in corpora]
    return {own["name"]: corpus for own in seen for corpus, repositories in held if own in repositories}
