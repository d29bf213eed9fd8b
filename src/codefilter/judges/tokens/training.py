"""Training the control-token model in a workspace. Run as a module, it is one of DeepSpeed's processes."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from codefilter.dependencies import code_digest
from codefilter.errors import CodeFilterError
from codefilter.generators.identity import ModelIdentity
from codefilter.judges.tokens.distributed import local_processes, train_distributed, train_worker
from codefilter.judges.tokens.head import HEAD
from codefilter.judges.tokens.head_training import train_head
from codefilter.judges.tokens.samples import TrainingTask
from codefilter.judges.tokens.trainer import Job, require_whole_batches, train_token_model
from codefilter.labeling.tables import Example, read_examples
from codefilter.params.file import load_params
from codefilter.params.schema import Params
from codefilter.runtime import telemetry
from codefilter.runtime.storage import as_user_error, digest, folder_digests
from codefilter.workspace import Workspace


def train(workspace: Workspace, params: Params, output: Path) -> dict[str, Any]:
    base = ModelIdentity.read(workspace.resolved_base_model)
    # ZeRO's checkpoints fit only the processes that wrote them.
    processes = params.train.deepspeed and (params.runtime.launcher or local_processes(params.runtime, base.backend))
    require_whole_batches(params.train, processes if isinstance(processes, int) else 1)
    data = [folder_digests(folder) for folder in (workspace.tasks, workspace.candidates, workspace.labels)]
    settings = [base.fingerprint, base.backend, params.prompt.model_dump(), params.train.model_dump(), processes]
    key = digest(data, settings, code_digest("train"))
    job = _job(workspace, params, key)
    if params.train.deepspeed:
        record = train_distributed(job, [__name__, str(workspace.root), key], output)
    else:
        validation = read_examples(workspace, "validation")
        record = train_token_model(read_examples(workspace, "train"), validation, job, output)
    if params.train.control_head == "middle":
        record["head"] = add_head(read_examples(workspace, "train"), job, output)
    return record


def add_head(examples: Iterable[Example], job: Job, folder: Path) -> dict[str, Any]:
    """Fit the middle head of the tuned model in `folder`, save it there, and return its record."""
    renderer = job.base.renderer(job.prompt)
    tasks = [TrainingTask.of(example, renderer) for example in examples if example.labels]
    head, record = train_head(tasks, job.base.tuned_into(folder), job.prompt, job.train.enough_gain, job.runtime)
    head.write(folder / HEAD)
    return record


def _job(workspace: Workspace, params: Params, key: str) -> Job:
    base = ModelIdentity.read(workspace.resolved_base_model)
    return Job(base, params.prompt, params.train, params.runtime, workspace.checkpoints / key)


def _main(root: str, key: str) -> None:
    telemetry.switch_off()
    workspace = Workspace(Path(root))
    try:
        with as_user_error(workspace.root):
            job = _job(workspace, load_params(workspace.params), key)
            train_worker(read_examples(workspace, "train"), read_examples(workspace, "validation"), job)
    except CodeFilterError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(1)


if __name__ == "__main__":
    _main(*sys.argv[-2:])  # A launcher may put its own arguments first.
