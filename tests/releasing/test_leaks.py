"""A repository that was learned from comes back under another name."""

import shutil

import pytest
from support.services import registered
from support.toy_code import toy_repository, write_repository
from support.workspaces import run_stages

from codefilter import api
from codefilter.bundle.bundle import PROVENANCE, Bundle
from codefilter.corpus.splits import read_splits
from codefilter.pipeline.dvc_store import dvc_project
from codefilter.pipeline.scaffold import connect
from codefilter.releasing.promotion import _leakage
from codefilter.runtime.storage import write_json


def first_in(workspace, split):
    return min(name for name, assigned in read_splits(workspace.splits).assignments.items() if assigned == split)


def replace_by_a_test_repository(workspace, sources, name, files):
    folder = write_repository(workspace.root.parent / "renamed", files)
    kept = "".join(f"  - {source}\n" for source in sources if source.name != name)
    kept += f"  - {{source: {write_repository(folder.with_name('new'), toy_repository(52))}, split: validation}}\n"
    workspace.sources.write_text(f"sources:\n{kept}  - {{source: {folder}, split: test}}\n")


def disguised(sources, name):
    paths = sorted(sources[0].with_name(name).iterdir())[1:]
    files = {f"src/{path.name}": "import os\n" + path.read_text().replace(")", ", )") for path in paths}
    return files | {"extra.py": toy_repository(50)["m0.py"]}


def without_sketches(workspace):
    """The workspace's bundle as the first release stored it, registered."""
    bundle = Bundle.open(workspace.bundle)
    write_json(workspace.bundle / PROVENANCE, bundle.provenance.model_dump(exclude={"sketches"}))
    sealed = Bundle.seal(workspace.bundle, bundle.manifest)
    registered(workspace)
    return sealed


@pytest.mark.slow
def test_promote_refuses_it_and_eval_leaves_it_out(workspace, toy_repositories):
    name = first_in(workspace, "train")
    replace_by_a_test_repository(workspace, toy_repositories, name, disguised(toy_repositories, name))
    run_stages(workspace, last="label")
    result = api.promote("2")
    [leak] = [check for check in result["checks"] if "training data" in check["name"]]
    assert (result["promoted"], leak["verdict"], leak["detail"]) == (False, "fail", f"renamed (as {name})")
    summary = api.evaluate(model="2", labels=False)
    assert summary["overlap"]["same_code"] == {"renamed": name}
    assert summary["tasks"] + summary["skipped"]["the filter learned from their repository"] == 30 > summary["tasks"]


@pytest.mark.parametrize(
    ("left", "is_copy", "verdict"),
    [
        ("dvc", True, "fail"),
        ("dvc", False, "pass"),
        ("archive", True, "fail"),
        ("archive", False, "unsure"),
        ("nothing", True, "unsure"),
    ],
)
def test_a_version_without_sketches_is_compared_by_what_is_left(workspace, toy_repositories, left, is_copy, verdict):
    bundle, name = without_sketches(workspace), first_in(workspace, "validation")
    assert _leakage(workspace, [bundle]).verdict == "pass"
    connect(workspace)
    with dvc_project(workspace) as project:
        project.commit("ingest", force=True)  # Its output looks like a corpus, and is none.
        if left == "dvc":
            project.commit("leakage", force=True)
    if left != "archive":
        shutil.rmtree(workspace.archive)
    files = disguised(toy_repositories, name) if is_copy else toy_repository(51)
    replace_by_a_test_repository(workspace, toy_repositories, name, files)
    run_stages(workspace, last="leakage")
    check = _leakage(workspace, [bundle])
    assert (check.verdict, name in check.detail) == (verdict, verdict != "pass")


@pytest.mark.parametrize("by_old_name", [True, False])
def test_forgetting_either_name_bars_the_versions_and_keeps_both_out(workspace, toy_repositories, by_old_name):
    name = first_in(workspace, "train")
    replace_by_a_test_repository(workspace, toy_repositories, name, disguised(toy_repositories, name))
    run_stages(workspace, last="split")
    result = api.forget(name if by_old_name else "renamed")
    assert result["versions"] == [1, 2, 3]
    assert {(entry["name"], entry["has_sketch"]) for entry in result["repositories"]} == {
        (name, True),
        ("renamed", True),
    }
