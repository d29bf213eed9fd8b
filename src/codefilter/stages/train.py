"""Stage `train`: gated labels in, the judges out."""

import shutil

from codefilter.bundle.bundle import TOKEN_MODEL
from codefilter.bundle.provenance import TRAINING_RECORD
from codefilter.errors import BlockedError
from codefilter.gates import pass_report
from codefilter.params.schema import Params
from codefilter.storage import digest, folder_digests, write_json
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    # `dvc repro --single-item` skips the gate.
    if pass_report(workspace, "quality")["labels"] != digest(folder_digests(workspace.labels)):
        raise BlockedError("These labels have not passed the quality gate; nothing was trained.")
    from codefilter.stages.train_tokens import train_tokens

    records = {"tokens": train_tokens(workspace, params, workspace.trained / TOKEN_MODEL)}
    write_json(workspace.trained / TRAINING_RECORD, records)
    shutil.rmtree(workspace.checkpoints, ignore_errors=True)
