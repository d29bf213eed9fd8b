"""The slim distribution does its work with only the libraries that it declares, and says what the rest needs."""

import json
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distribution

import pytest
from packaging.requirements import Requirement
from support.installs import CHECKOUT, install, run
from support.model_server import model_server
from support.workspaces import copy_of
from test_wings import SCRIPT

from codefilter import api
from codefilter.errors import InputError
from codefilter.installation import MODEL_LIBRARIES, PIPELINE_LIBRARIES

MAX_BYTES = 400_000_000
FULL, SLIM = (tomllib.loads((CHECKOUT / name / "pyproject.toml").read_text())["project"] for name in (".", "slim"))


def closure(requirements):
    """The installed distributions that these requirements bring, by name."""
    found, seen, pending = {}, set(), list(map(Requirement, requirements))
    for requirement in pending:
        installed = distribution(requirement.name)
        found[installed.name] = installed
        for extra in {"", *requirement.extras}:
            if (installed.name, extra) not in seen:
                seen.add((installed.name, extra))
                needs = map(Requirement, installed.requires or ())
                pending += [need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})]
    return found


def test_it_is_the_same_release_with_fewer_libraries():
    assert set(SLIM["dependencies"]) < set(FULL["dependencies"])
    assert {key for key in SLIM if SLIM[key] != FULL[key]} == {"name", "description", "dependencies"}
    assert {entry for entry in FULL["dependencies"] if entry.startswith("tree-sitter")} < set(SLIM["dependencies"])


def test_a_function_refuses_before_it_changes_anything(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "dvc", None)
    with pytest.raises(InputError, match=r"lacks dvc\..*pip install \."):
        api.init(tmp_path / "workspace")
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """A folder of links to the slim distribution's dependencies alone."""
    folder = tmp_path_factory.mktemp("libraries")
    for installed in closure(SLIM["dependencies"]).values():
        for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            if not (folder / top).exists():
                (folder / top).symlink_to(installed.locate_file(top))
    return folder


@pytest.mark.slow
def test_it_is_small(libraries):
    assert {path.name for path in libraries.iterdir()}.isdisjoint([*MODEL_LIBRARIES, *PIPELINE_LIBRARIES])
    tops = [CHECKOUT / "src/codefilter", *libraries.iterdir()]
    assert sum(path.stat().st_size for top in tops for path in (top, *top.rglob("*"))) < MAX_BYTES


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_outside_the_checkout(tmp_path, libraries, default, copier, toy_repositories, origin, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    environment = install(tmp_path, origin, libraries, "slim")
    command, bundle = environment / "bin/codefilter", shutil.copytree(default.bundle, tmp_path / "filter")
    repo, workspace = toy_repositories[0], copy_of(default, tmp_path / "workspace").root
    cursor = ["--repo", repo, "--file", "m0.py", "--line", 8]

    assert json.loads(run(command, "retrieve", *cursor, "--json"))["chunks"]
    assert json.loads(run(command, "select", *cursor, "--model", bundle, "--json", cwd=workspace))["chunks"]
    assert json.loads(run(command, "select", *cursor, "--json", cwd=tmp_path))["chunks"]  # This is the starter.
    log = "".join(f"test_a.py::test_{number} PASSED [ 50%]\n" for number in range(300))
    assert "[omitted lines" in run(command, "denoise", input=log, cwd=tmp_path)
    with model_server(copier) as upstream:
        run(environment / "bin/python", "-c", SCRIPT, bundle, repo, repo / "m0.py", upstream.url, timeout=300)
        served = ["--model", bundle, "--set", f"generator.server={upstream.url}", "--json"]
        assert json.loads(run(command, "complete", *cursor, *served))["completion"]

    refused = [
        ["select", *cursor, "--model", "champion"],
        ["complete", *cursor, "--model", bundle],
        ["serve", "--repo", repo, "--model", bundle, "--port", 0],
        ["retrieve", *cursor, "--retriever", "dense"],
    ]
    if origin == "wheel":  # The code is the same from either, so the other commands are tried once.
        refused += [[name] for name in ("run", "ui", "eval", "models", "promote", "rollback", "agree", "schedule")]
        refused += [[name, "x"] for name in ("init", "dedup", "score", "forget", "compare")]
        refused += [["trace"], ["verify"], ["card"], ["schedule", "--once"], ["metrics", "x", "--profile", "repoeval"]]
    for arguments in refused:
        result = subprocess.run([command, *map(str, arguments)], cwd=workspace, capture_output=True, text=True)
        assert (result.returncode, "pip install ." in result.stderr) == (2, True), (arguments, result.stderr)
