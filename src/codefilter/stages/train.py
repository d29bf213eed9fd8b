"""Stage `train`: gated labels in, the judges out."""

import shutil

from codefilter.bundle.bundle import LIGHT_MODEL, TOKEN_MODEL
from codefilter.bundle.provenance import TRAINING_RECORD
from codefilter.corpus.store import Corpus
from codefilter.errors import BlockedError
from codefilter.gates import pass_report
from codefilter.labeling.tables import read_examples
from codefilter.params.schema import Params
from codefilter.stages.resolved import with_resolved_retriever
from codefilter.storage import digest, folder_digests, write_json
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    # `dvc repro --single-item` skips the gate.
    if pass_report(workspace, "quality")["labels"] != digest(folder_digests(workspace.labels)):
        raise BlockedError("These labels have not passed the quality gate; nothing was trained.")
    records = {}
    if "light" in params.train.judges:
        from codefilter.training.light import train_light_judge

        corpus, examples = Corpus(workspace.corpus), read_examples(workspace, "train")
        judge, records["light"] = train_light_judge(corpus, examples, with_resolved_retriever(workspace, params))
        judge.save(workspace.trained / LIGHT_MODEL)
    if params.train.has_token_model:
        from codefilter.stages.train_tokens import train_tokens

        records["tokens"] = train_tokens(workspace, params, workspace.trained / TOKEN_MODEL)
    write_json(workspace.trained / TRAINING_RECORD, records)
    shutil.rmtree(workspace.checkpoints, ignore_errors=True)
