"""The whole story, through the commands: once on the embedded defaults, and once on a team's servers."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from importlib.util import find_spec

import httpx
import pytest
import torch
from support.services import free_port, mlflow_server, prefect_server, s3_server, webhook
from support.workspaces import codefilter, command, make_workspace
from transformers import AutoModelForCausalLM
from typer.testing import CliRunner

from codefilter.cli.app import app
from codefilter.errors import BlockedError, CodeFilterError

pytestmark = pytest.mark.slow

# Margins that 150 tasks can meet, whatever the machine's load.
SETTINGS = ["train.judges=[light]", "sample.tasks.test=150", "sample.labelled_test_tasks=60", "retrain.tasks=40"]
SETTINGS += ["promote={exact_match: 10, positive_precision: 30, negative_recall: 100, tokens: 3, latency: 1000}"]
SETTINGS += ["retrain.min_kappa=0.9", "retrain.max_drift=1"]


def invoke(*arguments, refusal=None):
    """A command in this process, which has already imported everything. Returns what it printed."""
    result = CliRunner().invoke(app, list(map(str, arguments)))
    if not isinstance(result.exception, refusal or type(None)):
        raise result.exception or AssertionError(f"not refused: {result.stdout}")
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def run(*arguments, cwd):
    subprocess.run([*map(str, arguments)], cwd=cwd, check=True, capture_output=True)


def dvc(*arguments, cwd):
    run(sys.executable, "-m", "dvc", *arguments, cwd=cwd)


def disturb(folder, noise):
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained(folder)
    model.lm_head.weight.data += noise * torch.randn_like(model.lm_head.weight)
    model.save_pretrained(folder)


@pytest.fixture(params=["embedded", "servers"])
def setting(request, tmp_path, toy_repositories, copier, monkeypatch):
    """A workspace, its generator's folder, and what its webhook has received."""
    generator = shutil.copytree(copier, tmp_path / "generator")
    workspace = make_workspace(tmp_path / "w", toy_repositories, generator, *SETTINGS)
    monkeypatch.chdir(workspace.root)
    with ExitStack() as stack:
        url, posted = stack.enter_context(webhook())
        monkeypatch.setenv("CODEFILTER_WEBHOOK_URL", url)
        remote = f"url = {tmp_path / 'remote'}"
        if request.param == "servers":
            if not find_spec("dvc_s3"):
                pytest.skip("needs the s3 extra")
            monkeypatch.setenv("MLFLOW_TRACKING_URI", stack.enter_context(mlflow_server(tmp_path / "mlflow")))
            monkeypatch.setenv("PREFECT_API_URL", stack.enter_context(prefect_server(tmp_path / "prefect")) + "/api")
            monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect-client"))
            for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
                monkeypatch.setenv(name, "local")
            s3 = stack.enter_context(s3_server(tmp_path / "s3"))
            httpx.put(f"{s3}/team", trust_env=False).raise_for_status()
            remote = f"url = s3://team/dvc\n    endpointurl = {s3}\n    region = us-east-1"
        config = workspace.root / ".dvc/config"
        config.write_text(f"{config.read_text()}    remote = team\n['remote \"team\"']\n    {remote}\n")
        yield workspace, generator, posted


def on_demand(workspace, posted):
    """Serve the deployment, ask Prefect for a run, and wait for the webhook."""
    port = free_port()
    api = os.environ.get("PREFECT_API_URL") or f"http://127.0.0.1:{port}/api"
    with (
        (workspace.state / "schedule.log").open("w+") as log,
        httpx.Client(base_url=api, trust_env=False, timeout=60) as client,
    ):
        arguments = command("schedule", "--cron", "0 3 1 1 *", "--port", port)
        process = subprocess.Popen(
            arguments, stdout=log, stderr=log, env=os.environ | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}
        )

        def ask(method, path):
            reply = client.request(method, path, json={})
            return None if reply.status_code == 503 else reply.raise_for_status().json()  # 503 is a busy database

        def wait_for(answer):
            deadline = time.monotonic() + 600
            while not (found := answer()):
                assert process.poll() is None and time.monotonic() < deadline, (
                    workspace.state / "schedule.log"
                ).read_text()
                time.sleep(0.5)
            return found

        try:
            wait_for(lambda: "Serving" in (workspace.state / "schedule.log").read_text())
            [deployment] = wait_for(lambda: ask("POST", "/deployments/filter"))
            assert deployment["global_concurrency_limit"]["limit"] == 1
            assert deployment["schedules"][0]["schedule"]["cron"] == "0 3 1 1 *"
            run_id = wait_for(lambda: ask("POST", f"/deployments/{deployment['id']}/create_flow_run"))["id"]
            ended = wait_for(lambda: (found := ask("GET", f"/flow_runs/{run_id}")) and found["end_time"] and found)
            assert ended["state_name"] == "Retrained", (workspace.state / "schedule.log").read_text()
        finally:
            process.terminate()
            process.wait(60)
    assert "t0ps3cret" not in (workspace.state / "schedule.log").read_text() + json.dumps(deployment)
    return posted[-1]


def test_the_life_of_a_model(setting, tmp_path, monkeypatch):
    workspace, generator, posted = setting
    root = workspace.root

    def scheduled():
        return json.loads(codefilter("schedule", "--once", "--json").stdout)["outcome"]

    # Train and promote. The user's branch and staged files are not touched.
    assert "Pushed" in codefilter("run").stderr
    assert not subprocess.check_output(["git", "ls-files"]) + subprocess.check_output(["git", "for-each-ref"])
    first_bundle = shutil.copytree(workspace.bundle, tmp_path / "first")
    assert "is now the champion" in invoke("promote")
    assert invoke("verify", "champion", "--rescore", 2, "--json")["ok"]

    # The generator changes: slightly, and then for real.
    disturb(generator, 1e-5)
    assert [scheduled(), scheduled()] == ["holds", "unchanged"]
    disturb(generator, 0.08)
    assert "was not shown to hold" in invoke("agree", "--check", refusal=BlockedError)
    outcome = on_demand(workspace, posted)
    assert (outcome["outcome"], outcome["version"], len(posted)) == ("retrained", 2, 2)
    assert invoke("trace", 2, "--json")["gates"]["drift"]["passed"]

    # New thresholds make a new version, and a worse one. The retrained one is promoted, and rolled back.
    codefilter("run", "--set", "filter.thresholds.pos=1")
    assert re.search(r"positive precision +fail", invoke("promote", refusal=BlockedError))
    assert invoke("promote", 2, "--json")["promoted"]
    dvc("gc", "--workspace", "--force", cwd=root)
    assert "Version 1 replaces 2" in invoke("rollback")
    assert re.search(r"(?s)1 +champion.*\n3 +challenger.*rollback +2 +1", invoke("models"))

    # The first version still traces and verifies: here, and from a fresh clone with only the remote.
    lineage = invoke("trace", 1, "--json")
    name = next(row["name"] for row in lineage["repositories"] if row["split"] == "train")
    rows = invoke("trace", 1, "--repo", name, "--json")["rows"]
    assert rows[0]["task"] in invoke("trace", 1, "--repo", name) and "dvc.lock" in invoke("trace", 1)
    assert "labels follow from their raw scores" in invoke("verify", 1)
    assert "no longer the model" in invoke("verify", 1, "--rescore", 1, refusal=CodeFilterError)
    run("git", "add", ".", cwd=root)
    run("git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "a", cwd=root)
    run("git", "clone", root, tmp_path / "clone", cwd=root)
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path / "clone")
        for reference in (first_bundle, 1):
            assert invoke("trace", reference, "--repo", name, "--json")["rows"] == rows
            assert invoke("verify", reference, "--json")["ok"]

    # A repository is forgotten.
    workspace.pipeline.write_text(
        workspace.pipeline.read_text().replace("data/snapshots: {push: false}", "data/snapshots")
    )
    dvc("push", cwd=root)
    printed = invoke("forget", name)
    assert "the DVC remote" in printed
    assert "1, 2, 3" in printed and "have not unlearned" in printed and "DVC's cache" in printed
    invoke("promote", 2, "--override", "please", refusal=BlockedError)
    invoke("forget", name, "--delete")
    assert invoke("forget", name, "--json")["holdings"] == []
    if "MLFLOW_TRACKING_URI" not in os.environ:
        codefilter("run", "--set", "filter.thresholds.pos=null")
        assert [row["version"] for row in invoke("trace", "--repo", name, "--json")["versions"]] == [1, 2, 3]
        assert name not in [row["name"] for row in invoke("trace", 4, "--json")["repositories"]]
