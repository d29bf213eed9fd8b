"""A workspace's own files through an upgrade: from release 0.1.0, and from today to a later release."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.namespaces import needs_namespaces
from support.release import extract_release
from support.workspaces import codefilter, command

from codefilter import api
from codefilter.dependencies import STAGES, Stage
from codefilter.errors import InputError
from codefilter.params.yaml_file import parse_yaml, read_yaml
from codefilter.pipeline import dvc_yaml, legacy
from codefilter.pipeline import upgrade as upgrading
from codefilter.pipeline.merge import merge
from codefilter.pipeline.scaffold import connect
from codefilter.pipeline.upgrade import upgrade
from codefilter.runtime.storage import folder_digests
from codefilter.workspace import Workspace

USER_STAGE = '  export:  # mine\n    cmd: "cp -r models/filter out"\n    deps: [models/filter]\n\n'


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return extract_release(tmp_path_factory.mktemp("release"), "dvc.yaml", "params.yaml", "data/sources.yaml")


@pytest.fixture
def old(released, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(released, tmp_path / "old"))
    return Workspace(tmp_path / "old")


@pytest.fixture
def today(tmp_path, toy_repositories):
    return Workspace(api.init(tmp_path / "today", sources=list(map(str, toy_repositories))))


@pytest.fixture
def stages(monkeypatch):
    """The table, for a test to change as a later release might."""
    monkeypatch.setattr(dvc_yaml, "STAGES", dict(STAGES))
    return dvc_yaml.STAGES


def edit(path, *changes):
    text = path.read_text()
    for before, after in changes:
        assert before in text
        text = text.replace(before, after, 1)
    path.write_text(text)


def entries_of(stages):
    return {name: dvc_yaml.entries(stage) for name, stage in stages.items()}


def is_up_to_date(workspace):
    return entries_of(read_yaml(workspace.pipeline)["stages"]) == entries_of(dvc_yaml.definitions())


def retrieve(repositories):
    """A command that only reads."""
    return ["retrieve", "--repo", repositories[0], "--file", "m1.py", "--line", 5]


def test_the_legacy_record_is_that_of_the_release(old):
    assert legacy.RECORD["entries"] == dvc_yaml.entry_hashes(read_yaml(old.pipeline)["stages"])


@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_the_first_command_upgrades_and_the_next_changes_nothing(old, toy_repositories, encoding, newline):
    old.pipeline.write_text(old.pipeline.read_text(), encoding, newline=newline)
    api.retrieve(toy_repositories[0], "m1.py", 5)
    assert is_up_to_date(old)
    files = folder_digests(old.root)
    assert not upgrade(old)
    assert folder_digests(old.root) == files


def test_edits_to_both_files_survive(old):
    edit(
        old.pipeline,
        ("  evaluate:\n", f"  # For the release team.\n{USER_STAGE}  evaluate:\n"),
        ("cmd: .codefilter/stage score", "cmd: nice .codefilter/stage score  # it is slow"),
        ("      - data/resolved/sources.json\n", "      - data/resolved/sources.json\n      - notes.txt\n"),
        ("data/snapshots: {push: false}", "data/snapshots"),
        ("      - ${src}/labeling\n", "      - ${src}/labeling  # on a line that goes\n      # and below it\n"),
    )
    edit(old.params, ("positive: 0.1 ", "positive: 0.3 # ours\n  "), ("  floor: 0.1", "  # floor: 0.2"))
    assert upgrade(old)

    expected = parse_yaml(USER_STAGE, "") | dvc_yaml.definitions()
    expected["score"]["cmd"] = "nice .codefilter/stage score"
    expected["ingest"]["deps"].append("notes.txt")
    expected["ingest"]["outs"] = ["data/snapshots"]
    assert entries_of(read_yaml(old.pipeline)["stages"]) == entries_of(expected)
    text = old.pipeline.read_text()
    assert f"  # For the release team.\n{USER_STAGE}" in text and "# it is slow" in text
    assert "  quality:\n    # on a line that goes\n    # and below it\n" in text
    assert read_yaml(old.params)["label"] == {"positive": 0.3, "negative": -0.05, "floor": 0.1}
    assert "# ours" in old.params.read_text() and "# floor: 0.2" in old.params.read_text()


def test_a_later_release_changes_only_what_is_its_own(today, stages):
    edit(today.pipeline, ("stage label", "stage label && echo"), ("      - ${src}/stages/dedup.py\n", ""))
    edit(today.pipeline, ("  evaluate:\n", f"{USER_STAGE}  evaluate:\n"))
    moved = replace(STAGES["label"], code=["errors.py"], params=["label", "prompt"], description="New.")
    stages["label"] = moved
    stages["added"] = Stage({"data/added": {"push": False}})
    del stages["quality"]
    assert upgrade(today) and not upgrade(today)

    expected = parse_yaml(USER_STAGE, "") | dvc_yaml.definitions()
    expected["label"]["cmd"] += " && echo"
    expected["dedup"]["deps"].remove("${src}/stages/dedup.py")
    assert entries_of(read_yaml(today.pipeline)["stages"]) == entries_of(expected)


PATHS = st.sets(st.sampled_from("abcde"))


@given(earlier=PATHS, edited=PATHS, later=PATHS)
def test_a_dependency_follows_whichever_side_changed_it(earlier, edited, later):
    def release(inputs):
        patch.setattr(dvc_yaml, "STAGES", {"toy": Stage({"out": {}}, inputs=sorted(inputs))})

    with pytest.MonkeyPatch.context() as patch:
        release(earlier)
        written = dvc_yaml.record()["entries"]
        release(edited)
        text = dvc_yaml.render()
        for path in edited:
            text = text.replace(f"- {path}\n", f"- {path}  # about {path}\n")
        release(later)
        merged = merge(text, written)
    dependencies = parse_yaml(merged, "")["stages"]["toy"].get("deps", [])
    assert sorted(dependencies) == sorted(edited & later | (edited | later) - earlier)
    assert all(merged.count(f"# about {path}") == 1 for path in edited)


def test_conflicts_are_named_and_change_nothing(today, stages, toy_repositories, monkeypatch, capsys):
    edit(
        today.pipeline,
        ("data/tasks: {push: false}", "data/tasks: {remote: mine}"),
        ("stage quality", "stage quality && echo"),
        ("  evaluate:\n", USER_STAGE.replace("models/filter]", '"${src}/gone.py"]') + "  evaluate:\n"),
    )
    stages["sample"] = replace(STAGES["sample"], outputs={"data/tasks": {"cache": False}})
    stages["export"] = Stage({"out": {}})
    del stages["quality"]
    before = today.pipeline.read_text(), today.params.read_text()
    with pytest.raises(InputError) as raised:
        api.run(today.root)
    for conflict in ("`data/tasks: {cache: false}`", "its own stage export", "no stage quality", "gone.py"):
        assert conflict in str(raised.value)

    monkeypatch.chdir(today.root)
    assert api.retrieve(toy_repositories[0], "m1.py", 5)["chunks"]
    assert "cannot run its stages yet" in capsys.readouterr().err
    assert (today.pipeline.read_text(), today.params.read_text()) == before

    edit(today.pipeline, ("{remote: mine}", "{cache: false}"), (" && echo", ""), ("  export:", "  mine:"))
    edit(today.pipeline, ("gone.py", "errors.py"))
    assert upgrade(today)


@pytest.mark.parametrize("use", [api.models, api.trace, api.run, lambda: api.init(".")])
def test_a_later_release_s_workspace_is_refused(today, monkeypatch, use):
    edit(today.pipeline, (f"release: {dvc_yaml.record()['release']}", "release: 99.0.0"))
    edit(today.params, ("label:", "unheard_of: 1\nlabel:"))
    monkeypatch.chdir(today.root)
    with pytest.raises(InputError, match=r"Install 99\.0\.0 or later"):
        use()


@pytest.mark.parametrize("text", ["", "stages: [", "stages: {}\nvars: 1", "stages: {}\nvars: [{codefilter: 1}]"])
def test_a_broken_file_is_named_and_kept(old, text):
    old.pipeline.write_text(text)
    with pytest.raises(InputError, match=r"dvc\.yaml"):
        upgrade(old)
    assert old.pipeline.read_text() == text


def test_an_interrupted_upgrade_is_finished_by_the_next_command(old, monkeypatch):
    before = old.pipeline.read_text()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):

        def interrupt(*_):
            raise KeyboardInterrupt

        patch.setattr(upgrading.shutil, "copymode", interrupt)
        upgrade(old)
    assert old.pipeline.read_text() == before
    assert upgrade(old) and is_up_to_date(old)


def test_commands_that_start_together_upgrade_once(old, capsys):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(upgrade, [old] * 4))
    assert capsys.readouterr().err.count("up to date") == 1
    assert is_up_to_date(old)


@needs_namespaces("--mount")
def test_a_read_only_workspace_is_used_as_it_is(old, toy_repositories):
    script = 'mount --bind -o ro "$0" "$0" && cd "$0" && "$@"'
    arguments = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, old.root]
    result = subprocess.run([*arguments, *command(*retrieve(toy_repositories))], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert not is_up_to_date(old)
    assert result.stdout == codefilter(*retrieve(toy_repositories)).stdout


def test_plain_dvc_repro_upgrades_and_says_what_to_do(old):
    connect(old)

    def dvc(*arguments):
        return subprocess.run([sys.executable, "-m", "dvc", *arguments], capture_output=True, text=True)

    result = dvc("repro")
    assert result.returncode and "Run the same command again" in result.stderr
    assert is_up_to_date(old)
    assert "evaluate" in dvc("stage", "list").stdout
