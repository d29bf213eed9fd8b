"""Stage `train`: gated labels in, the control-token model out."""

import shutil

from codefilter.bundle.bundle import TOKEN_MODEL
from codefilter.bundle.provenance import TRAINING_RECORD
from codefilter.errors import BlockedError
from codefilter.gates import pass_report
from codefilter.generators.identity import ModelIdentity
from codefilter.labeling.tables import read_examples
from codefilter.params.schema import Params
from codefilter.storage import code_digest, digest, folder_digests, write_json
from codefilter.training.trainer import Job, train_token_model
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    labels = digest(folder_digests(workspace.labels))
    if pass_report(workspace, "quality")["labels"] != labels:  # `dvc repro --single-item` skips the gate
        raise BlockedError("These labels have not passed the quality gate; nothing was trained.")
    base = ModelIdentity.read(workspace.resolved_base_model)
    texts = [folder_digests(folder) for folder in (workspace.tasks, workspace.candidates)]
    settings = [base.fingerprint, base.backend, params.prompt.model_dump(), params.train.model_dump()]
    checkpoints = workspace.checkpoints / digest(
        labels, texts, settings, code_digest("training", "filtering", "generators")
    )

    job = Job(base, params.prompt, params.train, params.runtime, checkpoints)
    record = train_token_model(read_examples(workspace, "train"), job, workspace.trained / TOKEN_MODEL)
    write_json(workspace.trained / TRAINING_RECORD, {"tokens": record})
    shutil.rmtree(workspace.checkpoints, ignore_errors=True)
