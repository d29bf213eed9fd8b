"""A team's servers on loopback, a webhook, and registering a workspace's bundle without a flow."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx

from codefilter.params.file import load_params
from codefilter.registry.client import open_registry
from codefilter.registry.runs import TrackedRun
from codefilter.registry.tracking import register


def registry_of(workspace):
    return open_registry(workspace, load_params(workspace.params).registry)


def registered(workspace):
    with registry_of(workspace) as registry:
        return register(TrackedRun(registry, load_params(workspace.params)))[0]


def prefect_states(workspace, table):
    with closing(sqlite3.connect(workspace.prefect / "prefect.db")) as database:
        return database.execute(f"SELECT name, state_name FROM {table} ORDER BY expected_start_time").fetchall()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def service(folder, module, arguments, health, **settings):
    """Yield the URL of `python -m module`, once its `health` path answers."""
    port = free_port()
    command = [sys.executable, "-m", module, *map(str, arguments), "--host", "127.0.0.1", "--port", str(port)]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "log").open("w") as log:
        options = {"stdout": log, "stderr": log, "cwd": folder, "start_new_session": True}
        process = subprocess.Popen(command, env=os.environ | settings, **options)
    try:
        while True:
            assert process.poll() is None, (folder / "log").read_text()
            with suppress(httpx.TransportError):
                if httpx.get(f"http://127.0.0.1:{port}{health}", trust_env=False).is_success:
                    break
            time.sleep(0.3)
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def mlflow_server(folder):
    arguments = ["server", "--workers", 1, "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    return service(folder, "mlflow", arguments, "/health", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")


def prefect_server(folder):
    return service(folder, "prefect", ["server", "start", "--no-ui"], "/api/health", PREFECT_HOME=str(folder))


def s3_server(folder):
    return service(folder, "moto.server", [], "/")


@contextmanager
def webhook():
    """Yield a URL, and the list of what is posted to it."""
    posted = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook/t0ps3cret", posted
        server.shutdown()
