"""How DVC runs a stage: `python -m codefilter.stages.entry NAME`, in the workspace's root.

Every workspace's launcher holds this module's name, so it cannot move.
"""

import importlib
import os
import signal
import sys
import threading
import time
from contextlib import nullcontext, suppress
from pathlib import Path

import psutil

from codefilter.dependencies import CLUSTER_STAGES
from codefilter.errors import CodeFilterError
from codefilter.params.file import load_params
from codefilter.pipeline.experiments import connect_to_origin
from codefilter.pipeline.graph import FLOW_PROCESS, INTERRUPTED
from codefilter.pipeline.upgrade import upgrade
from codefilter.runtime import proxies, telemetry
from codefilter.runtime.parallel import keeping_workers, on_cluster
from codefilter.runtime.progress import console, keep_logs_printable, say, working
from codefilter.runtime.storage import as_user_error, write_json
from codefilter.workspace import Workspace


def main(name: str) -> int:
    telemetry.switch_off()
    proxies.normalize_environment()
    keep_logs_printable()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints must not get into `run --json`.
    workspace, flow = Workspace(Path.cwd()), os.environ.get(FLOW_PROCESS)
    if flow:
        threading.Thread(target=_exit_with_flow, args=(psutil.Process(int(flow)),), daemon=True).start()
    try:
        with (
            nullcontext() if flow else workspace.locked(),
            working(name) if console.is_terminal else nullcontext(),  # A log already says that it is running.
            as_user_error(workspace.root, workspace.cache, workspace.checkpoints),
        ):
            connect_to_origin(workspace)
            if upgrade(workspace):
                raise CodeFilterError("DVC had already read the earlier dvc.yaml. Run the same command again.")
            params = load_params(workspace.params)
            workers = nullcontext() if name == "train" else keeping_workers()  # Training needs their memory.
            with on_cluster(params.runtime.ray_address if name in CLUSTER_STAGES else None), workers:
                importlib.import_module(f"codefilter.stages.{name}").run(workspace, params)
    except KeyboardInterrupt:
        return INTERRUPTED
    except CodeFilterError as error:
        # DVC hides a stage's exit status, so the flow reads it from this file.
        with suppress(OSError):
            write_json(workspace.failure, {"status": error.exit_status, "message": str(error)})
        if not (flow and workspace.failure.exists()):
            say(str(error))
        return error.exit_status
    return 0


def _exit_with_flow(flow: psutil.Process) -> None:
    """Kill this stage once the flow is gone, or it would write at the same time as the next run."""
    with suppress(psutil.NoSuchProcess):
        while flow.is_running() and flow.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            child.terminate()
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
