"""What a bundle records of its making. It holds names, numbers and hashes, never source text."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from codefilter.repository.record import Repository
from codefilter.repository.sketches import Sketch

Provenance = Mapping[str, Any]

TRAINING_RECORD = "training.json"
TEXT_TABLES = ("tasks", "candidates")  # they quote source code, so they never leave the workspace
SHARED_TABLES = ("scores", "labels")


@dataclass(frozen=True)
class TrainingSketches:
    """Of the repositories that a version learned from."""

    by_name: dict[str, Sketch]
    incomplete: list[str]  # those with no sketch, or with one of only some of their files


def learned_repositories(provenance: Provenance) -> list[dict[str, Any]]:
    """Those of training and validation, as a corpus lists them."""
    learned = (row for row in provenance["repositories"] if row["split"] != "test")
    return [{field.name: row[field.name] for field in fields(Repository)} for row in learned]


def stored_sketches(provenance: Provenance) -> dict[str, Sketch]:
    """A bundle of an earlier release has none."""
    return {name: Sketch.decode(text) for name, text in provenance.get("sketches", {}).items()}
