"""Running `dvc.yaml` a stage at a time, through DVC."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from codefilter.errors import BlockedError, CodeFilterError, InputError
from codefilter.pipeline.dvc_store import dvc_project, remote_objects
from codefilter.pipeline.upgrade import upgrade
from codefilter.runtime.storage import read_json
from codefilter.workspace import Workspace

FLOW_PROCESS = "CODEFILTER_FLOW_PID"  # The flow sets it, and then holds the lock and reports errors itself.
INTERRUPTED = 130
ERRORS = {error.exit_status: error for error in (CodeFilterError, InputError, BlockedError)}


def stage_names(workspace: Workspace) -> list[str]:
    """The stages, in an order in which they can run."""
    from dvc.repo.reproduce import plan_repro

    upgrade(workspace)
    with _flow_project(workspace) as project:
        stages = [stage for stage in plan_repro(project.index.graph) if stage.path == str(workspace.pipeline)]
        return [stage.name for stage in stages]


def first_stale(workspace: Workspace, names: Sequence[str]) -> str | None:
    """The first of these stages that has something to do. Asking about many costs little more than about one."""
    from dvc.repo import lock_repo

    with _flow_project(workspace) as project, lock_repo(project):  # `status` would parse both files for each name.
        stages = {stage.name: stage for stage in project.stage.load_all(str(workspace.pipeline))}
        return next((name for name in names if stages[name].status()), None)


def run_stage(workspace: Workspace, name: str) -> None:
    """If the stage fails, its earlier outputs are put back, and its own error is raised."""
    from dvc.exceptions import DvcException, ReproductionError
    from dvc.stage.exceptions import StageCmdFailedError

    workspace.failure.unlink(missing_ok=True)
    with _flow_project(workspace) as project:
        try:
            project.reproduce([name], single_item=True)
        except (ReproductionError, KeyboardInterrupt) as error:
            with suppress(DvcException, OSError):  # There may be no earlier outputs, or no room for them.
                project.checkout([name], force=True, allow_missing=True)
            if workspace.failure.exists():
                failure = read_json(workspace.failure)
                if failure["status"] == BlockedError.exit_status:  # An earlier pass was for other data.
                    (workspace.gates / f"{name}.json").unlink(missing_ok=True)
                raise ERRORS[failure["status"]](failure["message"]) from None
            if not isinstance(cause := error.__cause__, StageCmdFailedError):
                raise
            status = int(str(cause).rpartition(" ")[2])
            if status in (INTERRUPTED, -signal.SIGINT):
                raise KeyboardInterrupt from None
            outcome = "was killed, perhaps for lack of memory" if status in (-signal.SIGKILL, 137) else "failed"
            raise CodeFilterError(f"The {name} stage {outcome}. The next run goes on from there.") from None


def push(workspace: Workspace) -> bool:
    """Send the outputs that hold no source text to the default DVC remote, if there is one."""
    with _flow_project(workspace) as project, remote_objects(project) as remote:
        if remote is not None:
            project.push([str(workspace.pipeline)])
        return remote is not None


@contextmanager
def _flow_project(workspace: Workspace) -> Iterator[Any]:
    os.environ[FLOW_PROCESS] = str(os.getpid())  # DVC passes its environment on to the stages.
    try:
        with dvc_project(workspace) as project:
            yield project
    finally:
        del os.environ[FLOW_PROCESS]
