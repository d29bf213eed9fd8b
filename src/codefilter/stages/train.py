"""Stage `train`: gated labels in, the judges out."""

import shutil
from importlib import import_module

from codefilter.bundle.provenance import TRAINING_RECORD
from codefilter.components import JUDGES
from codefilter.errors import BlockedError
from codefilter.gates import pass_report
from codefilter.params.schema import Params
from codefilter.pipeline.resolved import with_resolved_retriever
from codefilter.runtime.storage import digest, folder_digests, write_json
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    # `dvc repro --single-item` skips the gate.
    if pass_report(workspace, "quality").labels != digest(folder_digests(workspace.labels)):
        raise BlockedError("These labels have not passed the quality gate; nothing was trained.")
    params, records = with_resolved_retriever(workspace, params), {}
    for folder in dict.fromkeys(entry.folder for name, entry in JUDGES.items() if name in params.train.judges):
        training = import_module(f"codefilter.judges.{folder}.training")
        records[folder] = training.train(workspace, params, workspace.trained / folder)
    write_json(workspace.trained / TRAINING_RECORD, records)
    shutil.rmtree(workspace.checkpoints, ignore_errors=True)
