"""What a bundle records of its making. It holds names, numbers and hashes, never source text."""

from dataclasses import asdict
from typing import Any

from codefilter import __version__
from codefilter.corpus.store import Corpus, Snapshots
from codefilter.dependencies import STAGES, code_digest, stages_through
from codefilter.gates import pass_report
from codefilter.generators.identity import ModelIdentity
from codefilter.params.schema import Params
from codefilter.storage import folder_digests, read_json
from codefilter.workspace import Workspace

TRAINING_RECORD = "training.json"
TEXT_TABLES = ("tasks", "candidates")  # they quote source code, so they never leave the workspace
SHARED_TABLES = ("scores", "labels")


def collect_provenance(workspace: Workspace, params: Params) -> dict[str, Any]:
    """It has no date, so that the same inputs give the same bundle."""
    return {
        "code": {"version": __version__, "sha256": code_digest(*stages_through("calibrate"))},
        "params": {name: getattr(params, name).model_dump() for name in STAGES["calibrate"].params},
        "generator": ModelIdentity.read(workspace.resolved_generator).record(),
        "repositories": [asdict(own) for own in Corpus(workspace.corpus).repositories()],
        "projects": {own.name: own.project for own in Snapshots(workspace.snapshots).repositories() if own.files},
        "gates": {gate: pass_report(workspace, gate) for gate in ("leakage", "quality")},
        "data": {name: folder_digests(getattr(workspace, name)) for name in (*TEXT_TABLES, *SHARED_TABLES)},
        # What a DVC remote calls the tables that are pushed to it.
        "dvc_md5": {name: folder_digests(getattr(workspace, name), algorithm="md5") for name in SHARED_TABLES},
        "training": read_json(workspace.trained / TRAINING_RECORD),
    }
