"""Today's code on a workspace that release 0.1.0 made. It uses only commands, the documented API and stored files."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd
import pytest
from support.release import extract_release
from support.services import free_port
from support.workspaces import codefilter, command

from codefilter import api
from codefilter.denoise import recover

pytestmark = pytest.mark.slow

LOG = "".join(f"Compiling module {number}\n" for number in range(2000)).encode() + b"error: no such file\n"
TASK = {
    "prefix": "def gix(tan):\n    ban",
    "target": ".dix.kon.mux(zan)",
    "chunks": [{"path": "m1.py", "text": "    ban.dix.kon.mux(zan)\n"}, {"path": "m2.py", "text": "    ban.pun.gax"}],
}


@pytest.fixture
def answers(tmp_path, copier, toy_repositories, monkeypatch):
    """What the release answered. Its workspace is the current folder."""
    release = extract_release(tmp_path / "release", "src", "tests/support", "dvc.yaml")
    (tmp_path / "build.log").write_bytes(LOG)
    (tmp_path / "tasks.jsonl").write_text(json.dumps(TASK))
    script = Path(__file__).with_name("made_by_release.py")
    result = subprocess.run(
        [sys.executable, script, tmp_path, copier, *toy_repositories],
        env=os.environ | {"PYTHONPATH": f"{release / 'src'}{os.pathsep}{release / 'tests'}"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "workspace/.codefilter/src").resolve().is_relative_to(release)
    monkeypatch.chdir(tmp_path / "workspace")
    return json.loads((tmp_path / "answers.json").read_text())


def decisions(selection):
    fields = ("path", "start_line", "text", "polarity", "kept")
    return (
        selection["outcome"],
        selection["tokens"],
        [[chunk[name] for name in fields] for chunk in selection["chunks"]],
    )


def served(repository, route, body):
    port = free_port()
    with subprocess.Popen(command("serve", "--repo", repository, "--port", port)) as server:
        try:
            deadline = time.monotonic() + 300
            while server.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    reply = httpx.post(f"http://127.0.0.1:{port}{route}", json=body, trust_env=False, timeout=120)
                    return reply.raise_for_status().json()
                time.sleep(0.3)
        finally:
            server.kill()
    pytest.fail("The server did not start.")


def assert_same_tables(released, pattern):
    """Compare the columns that the release had, except timings. Its `all` is now also listed as `jaccard_all`."""
    paths = sorted(released.glob(pattern))
    assert paths and [path.relative_to(released) for path in paths] == sorted(Path().glob(pattern))
    for path in paths:
        before = pd.read_parquet(path).filter(regex=r"(?<!_seconds)$")
        after = pd.read_parquet(path.relative_to(released))[before.columns]
        if "arm" in before:
            after = after[~after["arm"].isin(["jaccard_all", "starter"])].reset_index(drop=True)
        pd.testing.assert_frame_equal(after, before, rtol=1e-4, atol=1e-4, obj=str(path.relative_to(released)))


def test_all_that_the_release_stored_still_works(answers, tmp_path, copier, toy_repositories, monkeypatch):
    forgotten, repository = answers["forgotten"], toy_repositories[0]
    listed = json.loads(codefilter("models", "--json").stdout)
    assert [version["forgotten"] for version in listed["versions"]] == [[forgotten], []]
    assert "champion" in listed["versions"][1]["aliases"] and listed["moves"][-1]["target"] == 2
    assert recover(answers["log"]) == LOG

    # It selects the same chunks, from the command and from the server.
    selections = [api.select(repository, "m1.py", int(line), 8) for line in answers["selections"]]
    assert list(map(decisions, selections)) == list(map(decisions, answers["selections"].values()))
    assert any(chunk["kept"] for selection in selections for chunk in selection["chunks"])
    assert served(repository, "/v1/completions", {"prompt": TASK["prefix"], "max_tokens": 8})["choices"][0]["text"]

    # Scores are cached by their token ids, so with nothing to score every prompt is the release's.
    printed = codefilter("run", "--set", "quality.min_rows=49").stderr
    assert re.search(r"to score: 0\. Cached: 100\.", printed), printed
    for pattern in ("data/scores/*.parquet", "data/labels/*.parquet", "reports/predictions.parquet"):
        assert_same_tables(tmp_path / "tables", pattern)
    released = answers["trace"]["thresholds"]
    # The `tokens` judge's thresholds are a model's probabilities, which another kernel rounds otherwise in fp32.
    assert api.trace("3")["thresholds"] == {
        judge: pytest.approx(values, rel=1e-4 if judge == "tokens" else 1e-9) for judge, values in released.items()
    }

    # Its versions name modules that have moved, and their tables are no longer checked out.
    assert all(api.verify(version)["ok"] for version in "123")
    chain = api.trace("2")
    for name in ("bundle", "code", "params", "repositories", "files", "moves"):
        assert chain[name] == answers["trace"][name]
    assert forgotten not in [entry["name"] for entry in api.trace("3")["repositories"]]
    learned = next(entry["name"] for entry in chain["repositories"] if entry["split"] == "train")
    assert api.trace("2", learned)["rows"]
    assert api.forget(learned, delete=True)["versions"] == [1, 2, 3]
    assert api.forget(learned)["holdings"] == []

    # Outside the workspace nothing is cached, so these scores are computed by today's code.
    monkeypatch.chdir(tmp_path)
    [scored], [released] = api.score("tasks.jsonl", str(copier), ["generator.precision=fp32"]), answers["scores"]
    assert scored["baseline"] == pytest.approx(released["baseline"], abs=1e-4)
    assert scored["chunks"] == [pytest.approx(chunk, abs=1e-4) for chunk in released["chunks"]]
