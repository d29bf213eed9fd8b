"""A stage that is killed, interrupted, or loses its disk or its server resumes, and ends with the same labels."""

import os
import re
import shutil
import signal
import subprocess
import threading
import time
from functools import partial

import psutil
import pytest
from support.model_server import model_server
from support.namespaces import needs_namespaces
from support.services import prefect_states
from support.workspaces import codefilter, command, copy_of, make_workspace, run_stages

from codefilter.errors import CodeFilterError
from codefilter.generators import endpoint
from codefilter.labeling.tables import LABELS, read_columns
from codefilter.runtime.storage import folder_digests

pytestmark = pytest.mark.slow


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


def stage(workspace, name, **options):
    """Start a stage in a new process group, so that a signal to the group acts as Ctrl-C does."""
    arguments = {"cwd": workspace.root, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    return subprocess.Popen([workspace.state / "stage", name], **arguments, **options)


def cached_tasks(workspace, capsys):
    capsys.readouterr()
    run_stages(workspace, "score", "label")
    return int(re.search(r"Cached: (\d+)", capsys.readouterr().err)[1])


@pytest.fixture
def unscored(trained, tmp_path):
    workspace = copy_of(trained, tmp_path / "w", "runtime.workers=2")
    workspace.results.unlink()
    return workspace


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_scoring_resumes(trained, unscored, capsys, signal_number):
    process = stage(unscored, "score")
    wait_until(lambda: unscored.results.exists() and unscored.results.stat().st_size > 16_000, process)
    workers = psutil.Process(process.pid).children()
    if signal_number == signal.SIGKILL:
        os.kill(process.pid, signal_number)
    else:
        os.killpg(process.pid, signal_number)
    assert "Traceback" not in process.communicate()[1]
    assert all(worker.status() == "zombie" for worker in psutil.wait_procs(workers, timeout=10)[1])
    assert 0 < cached_tasks(unscored, capsys) < 100
    assert folder_digests(unscored.labels) == folder_digests(trained.labels)


@needs_namespaces("--mount")
def test_scoring_resumes_after_a_full_disk(trained, unscored, capsys):
    script = """mount -t tmpfs -o size=48k none "$0" && .codefilter/stage score; echo "status $?"; cp "$0"/* ."""
    arguments = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, unscored.cache]
    result = subprocess.run(arguments, cwd=unscored.root, capture_output=True, text=True)
    assert "disk is full" in result.stderr and "Traceback" not in result.stderr
    assert result.stdout == "status 1\n"
    shutil.move(unscored.root / unscored.results.name, unscored.results)
    assert 0 < cached_tasks(unscored, capsys) < 100
    assert folder_digests(unscored.labels) == folder_digests(trained.labels)


def test_scoring_resumes_after_its_server_dies(trained, copier, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(endpoint, "BACK_OFF_SECONDS", (0.01,))
    with model_server(copier) as server:
        workspace = run_stages(copy_of(trained, tmp_path / "w", f"generator.server={server.url}"), last="resolve")
        stopper = threading.Thread(target=lambda: (server.shutdown(), server.server_close()))

        def stop_midway():
            if len(server.requests) > 700 and not stopper.ident:
                stopper.start()

        server.requests.clear()
        server.before_request = stop_midway
        with pytest.raises(CodeFilterError, match="not answering"):
            run_stages(workspace, "score", "score")
    with model_server(copier, server.server_port):
        run_stages(workspace, last="resolve")
        assert 0 < cached_tasks(workspace, capsys) < 100
    served, local = (read_columns(scored.labels, LABELS, ["polarity"]) for scored in (workspace, trained))
    assert served == local


def test_a_stopped_run_is_marked_and_takes_its_stage_along_and_training_resumes(toy_repositories, copier, tmp_path):
    settings = [
        "train.judges=[tokens]",
        "train.epochs=2",
        "runtime.checkpoint_minutes=0",
        "evaluate.self_generation=false",
    ]
    workspace = make_workspace(tmp_path / "w", toy_repositories, copier, *settings)
    start = partial(subprocess.Popen, command("run"), cwd=workspace.root, stderr=subprocess.PIPE, text=True)
    process = start(start_new_session=True)
    assert next(line for line in process.stderr if line != "Working.\n") == "resolve: running\n"
    wait_until(lambda: len(psutil.Process(process.pid).children()) > 1, process)
    os.killpg(process.pid, signal.SIGINT)  # This is Ctrl-C while the first stage is still importing.
    assert process.communicate()[1] == "Interrupted. The next run goes on from here.\n"
    assert process.returncode == 130

    process = start()
    wait_until(lambda: any(workspace.checkpoints.glob("*/checkpoint-??/whole")), process)
    started = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.communicate()
    assert all(child.status() == "zombie" for child in psutil.wait_procs(started, timeout=30)[1])

    printed = codefilter("run", cwd=workspace.root).stderr
    assert [state for _, state in prefect_states(workspace, "flow_run")] == ["Cancelled", "Crashed", "Completed"]
    assert ("train", "Crashed") in prefect_states(workspace, "task_run")
    assert "score: up to date" in printed
    assert re.search(r"Resuming from checkpoint-\d\d", printed)
    whole = run_stages(copy_of(workspace, tmp_path / "whole", "runtime.checkpoint_minutes=5"), "train", "train")
    assert folder_digests(whole.trained) == folder_digests(workspace.trained)


@needs_namespaces("--mount")
def test_a_full_disk_during_training_is_named(trained, tmp_path):
    workspace = copy_of(trained, tmp_path / "w", "train.judges=[tokens]", "runtime.checkpoint_minutes=0")
    workspace.checkpoints.mkdir(exist_ok=True)
    script = """mount -t tmpfs -o size=1500k none "$0" && .codefilter/stage train; ls "$0"/*/*/whole"""
    arguments = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, workspace.checkpoints]
    result = subprocess.run(arguments, cwd=workspace.root, capture_output=True, text=True)
    assert "disk is full" in result.stderr and "Traceback" not in result.stderr, result.stderr
    assert result.stdout.endswith("checkpoint-1/whole\n")
