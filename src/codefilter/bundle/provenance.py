"""What a bundle records of its making. It holds names, numbers and hashes, never source text."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from codefilter import __version__
from codefilter.corpus.sketches import Sketch
from codefilter.corpus.store import Corpus, Repository, Snapshots
from codefilter.dependencies import STAGES, code_digest, stages_through
from codefilter.gates import pass_report
from codefilter.generators.identity import ModelIdentity
from codefilter.params.schema import Params
from codefilter.storage import folder_digests, read_json
from codefilter.workspace import Workspace

Provenance = Mapping[str, Any]

TRAINING_RECORD = "training.json"
TEXT_TABLES = ("tasks", "candidates")  # they quote source code, so they never leave the workspace
SHARED_TABLES = ("scores", "labels")


@dataclass(frozen=True)
class TrainingSketches:
    """Of the repositories that a version learned from."""

    by_name: dict[str, Sketch]
    incomplete: list[str]  # those with no sketch, or with one of only some of their files


def collect_provenance(workspace: Workspace, params: Params) -> dict[str, Any]:
    """It has no date, so that the same inputs give the same bundle."""
    corpus = Corpus(workspace.corpus)
    return {
        "code": {"version": __version__, "sha256": code_digest(*stages_through("calibrate"))},
        "params": {name: getattr(params, name).model_dump() for name in STAGES["calibrate"].params},
        "generator": ModelIdentity.read(workspace.resolved_generator).record(),
        "repositories": [asdict(own) for own in corpus.repositories()],
        "sketches": {
            repository.name: Sketch.of(file.text for file in corpus.files(repository.name)).encode()
            for repository in corpus.repositories()
            if repository.split != "test"
        },
        "projects": {own.name: own.project for own in Snapshots(workspace.snapshots).repositories() if own.files},
        "gates": {gate: pass_report(workspace, gate) for gate in ("leakage", "quality")},
        "data": {name: folder_digests(getattr(workspace, name)) for name in (*TEXT_TABLES, *SHARED_TABLES)},
        # What a DVC remote calls the tables that are pushed to it.
        "dvc_md5": {name: folder_digests(getattr(workspace, name), algorithm="md5") for name in SHARED_TABLES},
        "training": read_json(workspace.trained / TRAINING_RECORD),
    }


def learned_repositories(provenance: Provenance) -> list[dict[str, Any]]:
    """Those of training and validation, as a corpus lists them."""
    learned = (row for row in provenance["repositories"] if row["split"] != "test")
    return [{field.name: row[field.name] for field in fields(Repository)} for row in learned]


def stored_sketches(provenance: Provenance) -> dict[str, Sketch]:
    """A bundle of an earlier release has none."""
    return {name: Sketch.decode(text) for name, text in provenance.get("sketches", {}).items()}
