"""MLflow's UI, over the workspace's SQLite file."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx

from codefilter.errors import CodeFilterError, InputError
from codefilter.registry.database import local_database, tracking_uri_of
from codefilter.workspace import Workspace

MLFLOW_PORT, PREFECT_PORT = 5000, 4200


@contextmanager
def mlflow_ui(workspace: Workspace, port: int) -> Iterator[str]:
    try:
        with socket.create_server(("127.0.0.1", port)) as probe:
            port = probe.getsockname()[1]
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}.") from error
    url, log_path = f"http://127.0.0.1:{port}", workspace.mlflow / "server.log"
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    command += ["--backend-store-uri", tracking_uri_of(local_database(workspace)), "--no-serve-artifacts"]
    command += ["--default-artifact-root", (workspace.mlflow / "artifacts").as_uri()]
    settings = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}  # It would start several idle workers.
    with log_path.open("wb") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=settings, start_new_session=True)
    try:
        while not _is_healthy(url):
            if process.poll() is not None:
                raise CodeFilterError(f"MLflow's server did not start: see {log_path}.")
            time.sleep(0.5)
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()


def _is_healthy(url: str) -> bool:
    try:
        return httpx.get(f"{url}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False
