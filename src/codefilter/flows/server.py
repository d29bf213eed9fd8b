"""The Prefect server that a run reports to: the one that PREFECT_API_URL names, or else the workspace's own."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from codefilter.errors import CodeFilterError, InputError
from codefilter.runtime.interruption import is_interrupted, keeping_alive
from codefilter.runtime.proxies import check_proxies, normalize_environment
from codefilter.secrets.masking import mask_secrets
from codefilter.workspace import Workspace

START_SECONDS = 300  # The first start creates the database.
STOP_SECONDS = 3
DATABASE, LOG = "prefect.db", "server.log"
UNFINISHED = "creating-database"  # This file exists until the server has answered for the first time.


@contextmanager
def prefect_api(workspace: Workspace, *, port: int = 0, full: bool = False) -> Iterator[str]:
    """Point Prefect's client at a running server, and yield its URL. `full` adds the UI and the scheduler."""
    external = os.environ.get("PREFECT_API_URL")
    check_proxies()
    normalize_environment()
    with nullcontext((external, None)) if external else _local_server(workspace, port, full) as (url, process):
        if not external:
            os.environ.setdefault("PREFECT_HOME", str(workspace.prefect))  # Prefect reads it on import.
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")  # The command reports errors.
        from prefect.client.orchestration import get_client
        from prefect.settings import PREFECT_API_URL, temporary_settings

        from codefilter.flows.records import drain

        with temporary_settings({PREFECT_API_URL: url}):
            deadline = time.monotonic() + START_SECONDS
            with get_client(sync_client=True) as client:
                while problem := client.api_healthcheck():
                    if process is None:
                        raise CodeFilterError(mask_secrets(f"Cannot reach the Prefect server {url}: {problem}"))
                    if process.poll() is not None or is_interrupted() or time.monotonic() > deadline:
                        raise CodeFilterError(f"Prefect's server did not start: see {workspace.prefect / LOG}.")
                    time.sleep(0.2)
            if process:
                (workspace.prefect / UNFINISHED).unlink(missing_ok=True)
            try:
                yield url
            finally:
                drain()


@contextmanager
def _local_server(workspace: Workspace, port: int, full: bool) -> Iterator[tuple[str, "subprocess.Popen[bytes]"]]:
    """Prefect's temporary server would outlive a killed run. This one ends when its standard input closes."""
    workspace.prefect.mkdir(parents=True, exist_ok=True)
    if (workspace.prefect / UNFINISHED).exists():  # Prefect cannot go on from half its tables, and they hold no run.
        for path in workspace.prefect.glob(f"{DATABASE}*"):
            path.unlink()
    if not (workspace.prefect / DATABASE).exists():
        (workspace.prefect / UNFINISHED).touch()
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}.") from error
    with listener, (workspace.prefect / LOG).open("wb") as log:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        settings = {
            "PREFECT_HOME": str(workspace.prefect),
            "PREFECT_API_URL": url,
            "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": url.removesuffix("/api"),  # By default, any web page may call it.
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "PREFECT_UI_STATIC_DIRECTORY": str(workspace.prefect / "ui"),
        }
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno()), "full" if full else "ephemeral"],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=os.environ | settings,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # It must outlast a Ctrl-C, to record it.
        )
    try:
        with keeping_alive(process.pid):
            yield url, process
    finally:
        try:
            process.communicate(timeout=STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _serve(descriptor: int, full: bool) -> None:
    def stop_with_parent() -> None:
        sys.stdin.read()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    from sqlalchemy import URL

    if "PREFECT_API_DATABASE_CONNECTION_URL" not in os.environ:  # Prefect's default does not escape the path.
        database = URL.create("sqlite+aiosqlite", database=f"{os.environ['PREFECT_HOME']}/{DATABASE}")
        os.environ.setdefault("PREFECT_SERVER_DATABASE_CONNECTION_URL", database.render_as_string())
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=not full, final=True)
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]), sys.argv[2] == "full")
