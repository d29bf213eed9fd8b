"""The whole flow through the real Prefect, DVC, Great Expectations and MLflow, with a tiny model that copies."""

import csv
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from itertools import takewhile

import httpx
import psutil
import pytest
from support.proxies import VARIABLES, recording_proxy
from support.services import prefect_states
from support.tiny_models import save_random_model
from support.workspaces import codefilter, command, copy_of, make_workspace, run_stages

from codefilter import api
from codefilter.bundle.key_figures import HEADLINE
from codefilter.errors import InputError
from codefilter.params.file import load_params
from codefilter.params.yaml_file import read_yaml
from codefilter.pipeline import graph
from codefilter.pipeline.dvc_store import dvc_project
from codefilter.registry.client import open_registry
from codefilter.registry.store import aliases
from codefilter.runtime.storage import folder_digests, write_text
from codefilter.workspace import Workspace

ODD_PATH = """feature%2Fx/which?/a #1 'b" [c] {d} $HOME :é"""


@pytest.fixture(scope="module")
def ran(shared, toy_repositories, copier):
    """Run under an odd path, behind proxies, and with global ignore rules that hide DVC's files."""

    def build(folder):
        workspace = make_workspace(folder / "outside" / ODD_PATH, toy_repositories, copier)
        write_text(folder / "config/git/ignore", "*.lock\n*.yaml\n*.json\ndata/\n.dvc\n")
        plain = {name: value for name, value in os.environ.items() if name not in [*VARIABLES, "DVC_SITE_CACHE_DIR"]}
        with recording_proxy() as (proxy, asked):
            proxies = {"HTTP_PROXY": proxy, "ALL_PROXY": f"socks5://{proxy}", "NO_PROXY": "fd00::/8,[::1]"}
            result = codefilter("run", cwd=workspace.root, env=plain | proxies | {"XDG_CONFIG_HOME": folder / "config"})
        assert asked == []
        (workspace.root / "printed.txt").write_text(result.stderr + result.stdout)

    return Workspace(shared("ran", build) / "outside" / ODD_PATH)


@pytest.fixture
def moved(ran, tmp_path):
    return copy_of(ran, tmp_path / "moved%20here?")


def mlflow_runs(workspace):
    with open_registry(workspace, load_params(workspace.params).registry) as registry:
        return registry.client.search_runs([registry.experiment()], order_by=["start_time"]), aliases(registry)


def results(workspace):
    return folder_digests(workspace.root / "models"), folder_digests(workspace.root / "reports")


def test_a_run_ends_with_a_registered_filter_and_a_report(moved, ran):
    printed = (ran.root / "printed.txt").read_text()
    assert printed.index("The long stages will take") < printed.index("score: running")
    assert "Oracle: positives only" in printed
    assert printed.endswith(f"Report: {ran.report}\n")
    stages = list(read_yaml(ran.pipeline)["stages"])
    assert [
        name for name, state in prefect_states(moved, "task_run") if name in stages and state == "Completed"
    ] == stages

    [run], aliases = mlflow_runs(moved)
    assert aliases == {"challenger": 1}
    assert {"label.positive", "thresholds.tokens.pos", "sha256.labels"} < set(run.data.params)
    assert {"exact_match", "lead", "threshold_pos", "recall_neg", "seconds.train", "loss.tokens"} < set(
        run.data.metrics
    )
    assert len(run.data.metrics) < 60
    assert {used.dataset.name for used in run.inputs.dataset_inputs} == {"tasks", "labels"}
    assert (run.info.run_name, run.info.status) == ("version 1 on test", "FINISHED")
    assert run.info.end_time - run.info.start_time > 1000 * run.data.metrics["seconds.train"]


def test_prefect_shows_each_stages_lines_its_tables_and_a_link_to_mlflow(ran):
    [run], _ = mlflow_runs(ran)
    with closing(sqlite3.connect(ran.prefect / "prefect.db")) as database:
        query = "SELECT task_run.name, message FROM log JOIN task_run ON task_run_id = task_run.id"
        lines = database.execute(query).fetchall()
        artifacts = database.execute("SELECT key, type, data FROM artifact").fetchall()
        [(flow_run,)] = database.execute("SELECT id FROM flow_run")
    assert any(name == "quality" and line.startswith("Labels: ") for name, line in lines)
    assert {"leakage-gate", "quality-gate", "label-shares", "evaluation"} < {key for key, _, _ in artifacts}
    assert "progress" in {kind for _, kind, _ in artifacts}
    assert run.info.run_id in next(data for key, _, data in artifacts if key == "mlflow-run")
    assert run.data.tags["prefect.flow_run"] == flow_run


def test_each_gate_has_data_docs_that_ask_no_other_host(ran):
    page = (ran.data_docs / "quality.html").read_text()
    assert "share of pos in all labels: at least 0.03" in page and "Succeeded" in page
    assert not re.search(r"<script|<link|src=|url\(|@import", page)
    assert (ran.data_docs / "leakage.html").exists()


def test_dvcs_metrics_fit_a_line_and_its_plots_render(moved):
    with dvc_project(moved) as project:
        [metrics] = project.metrics.show()[""]["data"].values()
        plots = project.plots.show()["workspace"]["sources"]["data"]
    assert list(metrics["data"]) == list(HEADLINE)
    assert len(plots) == 3 and all(plot["data"] for plot in plots.values())


def test_no_file_appears_outside_the_workspace(ran):
    assert [list(folder.iterdir()) for folder in ran.root.parents[:3]] == [
        [path] for path in (ran.root, *ran.root.parents[:2])
    ]


def test_the_tracker_holds_no_source_text(ran, toy_repositories):
    files = [path for repository in toy_repositories for path in repository.iterdir()]
    lines = {line.strip().encode() for path in files for line in path.read_text().split("\n")}
    statements = [line for line in lines if line.count(b".") == 3]
    assert any(line in ran.report.read_bytes() for line in statements)
    places = (ran.mlflow, ran.prefect, ran.data_docs, ran.plots, ran.charts)
    for path in filter(
        lambda path: path.is_file(), [ran.metrics, *(path for place in places for path in place.rglob("*"))]
    ):
        content = path.read_bytes()
        assert not any(line in content for line in statements), path


@pytest.mark.slow
def test_a_second_run_has_nothing_to_redo_even_after_a_move(moved, toy_repositories, monkeypatch):
    result = json.loads(codefilter("run", "--json", cwd=moved.root).stdout)
    assert (result["ran"], result["version"], result["is_new"]) == ([], 1, False)
    assert len(mlflow_runs(moved)[0]) == 1

    monkeypatch.chdir(moved.root)
    complete = partial(api.complete, toy_repositories[0], "m0.py", 4, 8, model="challenger")
    frozen, itself = complete(), complete(generator="self")
    assert frozen["completion"].startswith(".")
    assert "fallback" not in (frozen["outcome"], itself["outcome"])
    # What a few steps of fine-tuning make of a tiny model differs between CPUs, so it is compared with itself.
    trained = complete(generator=str(moved.bundle / "tokens"), settings=["generator.precision=fp32"])
    assert itself["completion"] == trained["completion"]


@pytest.mark.slow
def test_skewed_labels_block_training_under_run_and_under_dvc(moved):
    before = results(moved)
    blocked = codefilter("run", "--set", "label.positive=50", cwd=moved.root, status=3)
    assert "share of pos in all labels is 0, 0.03 below the minimum of 0.03" in blocked.stderr
    assert [line for line in blocked.stderr.split("\n") if line.endswith("running")] == [
        f"{stage}: running" for stage in ("resolve", "label", "quality")
    ]
    assert f"Data Docs: {moved.data_docs / 'quality.html'}" in blocked.stderr
    assert "Failed" in (moved.data_docs / "quality.html").read_text()
    assert results(moved) == before
    assert not (moved.gates / "quality.json").exists()
    assert prefect_states(moved, "flow_run")[-1][1] == "Blocked"
    assert prefect_states(moved, "task_run")[-1] == ("quality", "Blocked")
    runs, aliases = mlflow_runs(moved)
    assert (runs[-1].data.tags["outcome"], runs[-1].data.tags["blocked_by"], aliases) == (
        "blocked",
        "quality",
        {"challenger": 1},
    )

    repro = subprocess.run([sys.executable, "-m", "dvc", "repro"], cwd=moved.root, capture_output=True, text=True)
    assert repro.returncode != 0
    assert "Blocked by the quality gate" in repro.stderr
    assert results(moved) == before


@pytest.mark.slow
def test_an_experiment_in_a_temporary_copy_reuses_the_scores(ran, tmp_path):
    workspace = copy_of(ran, tmp_path / "w", "train.judges=[light]")
    api.init(workspace.root)
    identity = {f"GIT_{role}_{field}": "a" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}
    run = partial(subprocess.run, cwd=workspace.root, env=os.environ | identity, capture_output=True, text=True)
    for arguments in (
        ["add", "."],
        ["config", "user.name", "a"],
        ["config", "user.email", "a@b"],
        ["commit", "-m", "a"],
    ):
        run(["git", *arguments], check=True)
    done = run([sys.executable, "-m", "dvc", "exp", "run", "--temp", "-S", "label.positive=0.2", "-n", "strict"])
    assert done.returncode == 0, done.stderr
    assert "The quality gate passed" in done.stderr and not re.search(r"Tasks to score: [1-9]", done.stderr)
    shown = run([sys.executable, "-m", "dvc", "exp", "show", "--csv"], check=True).stdout
    [row] = (row for row in csv.DictReader(shown.splitlines()) if row["Experiment"] == "strict")
    assert row["label.positive"] == "0.2" and float(row["exact_match"]) > 0


@pytest.mark.slow
def test_a_filter_that_keeps_nothing_says_so_everywhere(moved):
    result = json.loads(codefilter("run", "--json", "--set", "filter.thresholds.pos=1", cwd=moved.root).stdout)
    warning = result["warnings"][0]
    assert warning.startswith("The filter keeps nothing: 0 of 300 candidates in 30 tasks. Raise sample.tasks.train")
    assert warning in moved.report.read_text()
    assert warning in codefilter("card", cwd=moved.root).stdout


@pytest.mark.slow
def test_new_weights_under_an_old_name_rerun_from_the_first_stage_that_reads_them(moved, copier, tmp_path):
    def first_stale():
        run_stages(moved, "resolve", "resolve")
        return graph.first_stale(moved, graph.stage_names(moved)[1:])

    api.init(moved.root)
    assert first_stale() is None
    shutil.copytree(copier, tmp_path / "model")
    moved.params.write_text(moved.params.read_text().replace(str(copier), str(tmp_path / "model"), 1))
    assert first_stale() == "retrieve"  # The tokenizer says what the prompt leaves out of the edited file.
    before = moved.resolved_generator.read_text()
    save_random_model(tmp_path / "model")
    assert first_stale() == "retrieve"
    assert moved.resolved_generator.read_text() != before


@pytest.mark.slow
def test_a_mistake_gets_one_message_and_leaves_earlier_results_whole(moved, tmp_path):
    before = results(moved), folder_digests(moved.labels)
    misspelt = codefilter("run", "--set", "train.epocs=2", cwd=moved.root, status=2)
    assert (
        misspelt.stderr.removeprefix("Working.\n")
        == "params.yaml: unknown key train.epocs (did you mean train.epochs?)\n"
    )

    (tmp_path / "data.jsonl").write_text('{"repo_name": "a", "path": "a.py", "content": ""}\n{"repo_name": \n')
    sources = moved.sources.read_text()
    moved.sources.write_text(f"{sources}  - {tmp_path}/absent\n  - {tmp_path}/data.jsonl\n")
    broken = codefilter("run", cwd=moved.root, status=2).stderr
    assert (broken.count("/absent"), broken.count("line 2")) == (1, 1)
    assert (results(moved), folder_digests(moved.labels)) == before

    moved.sources.write_text(sources)
    with pytest.raises(InputError, match="does not exist"):
        run_stages(copy_of(moved, tmp_path / "other", f"generator.model={tmp_path}/absent"), last="resolve")


def test_a_second_run_is_refused_while_the_first_is_going(moved):
    with moved.locked():
        assert "Another run is going" in codefilter("run", cwd=moved.root, status=1).stderr
        assert subprocess.run([moved.state / "stage", "label"], cwd=moved.root, capture_output=True).returncode == 1


def test_init_says_what_a_corpus_needs_and_overwrites_nothing(tmp_path, toy_repositories):
    (tmp_path / "params.yaml").write_text("mine")
    with pytest.raises(InputError, match=r"already holds params\.yaml"):
        api.init(tmp_path)
    with pytest.raises(InputError, match="at least 3"):
        run_stages(Workspace(api.init(tmp_path / "small", sources=[str(toy_repositories[0])])), last="resolve")


@pytest.mark.slow
def test_ui_serves_both_pages_on_loopback_and_stops_them(moved):
    arguments = command("ui", "--mlflow-port", 0, "--prefect-port", 0)
    process = subprocess.Popen(arguments, cwd=moved.root, stderr=subprocess.PIPE, text=True)
    try:
        lines = takewhile(lambda line: "Ctrl-C" not in line, process.stderr)
        pages = [line.split()[-1] for line in lines if "://" in line]
        urls, files = pages[:2], (moved.report, moved.data_docs / "leakage.html", moved.data_docs / "quality.html")
        assert pages[2:] == [path.as_uri() for path in files]
        assert all("<html" in httpx.get(url, follow_redirects=True, trust_env=False, timeout=60).text for url in urls)
        servers = psutil.Process(process.pid).children(recursive=True)
        assert {socket.laddr.ip for server in servers for socket in server.net_connections()} == {"127.0.0.1"}
    finally:
        process.terminate()
    assert process.wait(60) == 0
    assert all(server.status() == "zombie" for server in psutil.wait_procs(servers, timeout=30)[1])
