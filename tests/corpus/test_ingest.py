import io
import os
import shlex
import shutil
import socket
import sys
import tarfile
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from corpus.builders import (
    TOKEN,
    all_bytes,
    commit,
    git,
    project,
    run_until,
    serving,
    three_projects,
    workspace_of,
    write_folder,
    write_lines,
    write_wheel,
)

from codefilter.corpus import shards
from codefilter.corpus.git import fetch_commit
from codefilter.corpus.store import Snapshots
from codefilter.corpus.wheels import fetch_wheel
from codefilter.errors import InputError
from codefilter.params.schema import Params
from codefilter.repository.files import SourceFile
from codefilter.stages import ingest

APACHE = "Apache License\n   Version 2.0, January 2004\n"


def snapshot_of(workspace, name):
    snapshots = Snapshots(workspace.snapshots)
    return next(snapshot for snapshot in snapshots.repositories() if snapshot.name == name), snapshots.files(name)


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "wheels"))
    return write_folder(tmp_path / "wheels", {})


def test_a_revision_is_a_branch_a_tag_or_a_commit(tmp_path):
    first = commit(tmp_path / "app", {"a.py": "x = 1\n"})
    git(tmp_path / "app", "tag", "-a", "v1", "-m", "One")
    second = commit(tmp_path / "app", {"a.py": "x = 2\n"})
    fetch = partial(fetch_commit, f"file://{tmp_path}/app", cache=tmp_path / "cache")
    assert [fetch(revision).name for revision in (first[:8], "v1", "main", None)] == [first, first, second, second]
    with pytest.raises(InputError, match="no branch or tag v2"):
        fetch("v2")
    with pytest.raises(InputError, match="no commit 0000000"):
        fetch("0" * 7)
    shutil.rmtree(tmp_path / "app")
    assert fetch(first).name == first


def test_a_moved_branch_and_an_edited_folder_are_changes_and_nothing_else_is(tmp_path):
    commit(tmp_path / "app", {"a.py": "x = 1\n", "LICENSE": APACHE})
    workspace = workspace_of(tmp_path, three_projects(), f"{tmp_path}/app@main")

    def resolved():
        run_until(None, workspace)
        return workspace.resolved_sources.read_text()

    first = resolved()
    write_folder(tmp_path / "one", {"notes.txt": "not source"})
    assert resolved() == first
    write_folder(tmp_path / "one", {"new.py": "y = 1\n"})
    with pytest.raises(InputError, match="one: changed after it was resolved"):
        ingest.run(workspace, Params())
    second = resolved()
    head = commit(tmp_path / "app", {"a.py": "x = 2\r\n"})
    assert len({first, second, resolved()}) == 3
    ingest.run(workspace, Params())
    snapshot, files = snapshot_of(workspace, "app")
    assert (snapshot.revision, snapshot.licence, files) == (head, "Apache-2.0", [SourceFile("a.py", "x = 2\n")])


def test_a_token_in_a_git_url_is_stored_nowhere(tmp_path, capfd):
    commit(tmp_path / "served/app", project("app"))
    git(tmp_path / "served/app", "update-server-info")
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")) as host:
        workspace = workspace_of(tmp_path, three_projects(), f"http://me:{TOKEN}@{host}/app/.git")
        run_until(ingest, workspace)
    snapshot, files = snapshot_of(workspace, "app")
    assert (snapshot.origin, len(files)) == (f"http://{host}/app/.git", 3)
    assert not any(TOKEN.encode() in content for content in all_bytes(workspace.root).values())
    assert TOKEN not in "".join(capfd.readouterr())


def test_a_token_typed_into_the_source_list_stays_out_of_errors_and_results(tmp_path, capfd):
    workspace = workspace_of(tmp_path, three_projects())
    commit(tmp_path / "served/app", project("app"))
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")) as host:
        with workspace.sources.open("a") as listed:
            listed.write(f"  - http://me:plain-password@{host}/app/.git\n")
        with pytest.raises(InputError, match=f"^http://{host}/app/.git: git says.*not found") as raised:
            run_until(None, workspace)
        git(tmp_path / "served/app", "update-server-info")
        run_until(ingest, workspace)
    leaked_in = [str(path) for path, content in all_bytes(workspace.root).items() if b"plain-password" in content]
    assert leaked_in == ["data/sources.yaml"]
    assert "plain-password" not in "".join([*capfd.readouterr(), str(raised.value), str(snapshot_of(workspace, "app"))])


def test_ssh_has_no_terminal_to_prompt_on(tmp_path, monkeypatch):
    report = f"import os; print(os.getsid(0), os.environ['SSH_ASKPASS_REQUIRE'], file=open('{tmp_path}/seen', 'w'))"
    write_folder(tmp_path, {"ssh.py": f"{report}\nraise SystemExit('Permission denied (publickey).')\n"})
    monkeypatch.setenv("GIT_SSH_COMMAND", shlex.join([sys.executable, str(tmp_path / "ssh.py")]))
    with pytest.raises(InputError, match="Permission denied"):
        fetch_commit("git@example.invalid:app.git", None, tmp_path)
    session, askpass = (tmp_path / "seen").read_text().split()
    assert int(session) != os.getsid(0)
    assert askpass == "never"


def test_git_never_prompts(tmp_path, monkeypatch):
    class WantsPassword(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

    write_folder(tmp_path, {"ask": f"#!/bin/sh\ntouch {tmp_path}/asked\necho password\n"})
    (tmp_path / "ask").chmod(0o755)
    for name in ("GIT_ASKPASS", "SSH_ASKPASS"):
        monkeypatch.setenv(name, str(tmp_path / "ask"))
    with serving(WantsPassword) as host, pytest.raises(InputError, match="terminal prompts disabled"):
        fetch_commit(f"http://{host}/app.git", None, tmp_path)
    assert not (tmp_path / "asked").exists()


def test_a_wheel_is_fetched_once_and_its_code_is_not_run(tmp_path, wheels):
    trap = f"import pathlib; pathlib.Path({str(tmp_path / 'ran')!r}).touch()\n"
    write_wheel(wheels, "my_tool", {"build/__init__.py": trap, "trap.pth": trap, "../escape.py": trap})
    write_wheel(wheels, "other", project("other"))
    workspace = workspace_of(tmp_path, three_projects(), "My.Tool==1.0", "other==1")
    run_until(None, workspace)
    shutil.rmtree(wheels)
    run_until(ingest, workspace)
    snapshot, files = snapshot_of(workspace, "my-tool")
    assert (snapshot.revision, snapshot.licence, files) == ("1.0", "MIT", [SourceFile("build/__init__.py", trap)])
    assert not (tmp_path / "ran").exists()


def test_a_source_distribution_is_not_built(tmp_path, wheels):
    setup = f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
    with tarfile.open(wheels / "tool-1.0.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("tool-1.0/setup.py")
        member.size = len(setup)
        archive.addfile(member, io.BytesIO(setup))
    with pytest.raises(InputError, match="No matching distribution"):
        fetch_wheel("tool==1.0", tmp_path / "cache")
    assert not (tmp_path / "ran").exists()


def test_an_unreachable_index_is_not_blamed_on_the_package(tmp_path, wheels, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        index = f"http://me:{TOKEN}@127.0.0.1:{closed.getsockname()[1]}/simple"
        for name, value in {"NO_INDEX": "0", "INDEX_URL": index, "EXTRA_INDEX_URL": index, "RETRIES": "1"}.items():
            monkeypatch.setenv(f"PIP_{name}", value)
        with pytest.raises(InputError, match="its index cannot be reached") as raised:
            fetch_wheel("tool==1.0", tmp_path / "cache")
    assert TOKEN not in str(raised.value)


def test_the_size_limits_hold_for_every_kind_of_source(tmp_path):
    files = {"large.py": "x = 1\n" * 100, "small.py": "y = 1\n"}
    commit(tmp_path / "app", files)
    rows = [{"repo": "recorded", "path": path, "content": text} for path, text in files.items()]
    others = [write_wheel(tmp_path / "wheels", "built", files), write_lines(tmp_path / "stack.jsonl", rows)]
    workspace = workspace_of(tmp_path, {"folder": files}, f"{tmp_path}/app@main", *others)
    with pytest.raises(InputError) as raised:
        run_until(None, workspace, ingest={"max_repository_bytes": 500})
    assert str(raised.value).count("holds more than 500 bytes of source") == 4
    run_until(ingest, workspace, ingest={"max_repository_bytes": 500, "max_file_bytes": 100})
    assert Snapshots(workspace.snapshots).dropped() == [
        {"repository": name, "path": "large.py", "reason": "oversized: more than 100 bytes"}
        for name in ("app", "built", "folder", "recorded")
    ]


def test_all_unusable_sources_are_reported_together_and_earlier_results_stay(tmp_path):
    workspace = workspace_of(tmp_path, three_projects())
    run_until(None, workspace)
    before = workspace.resolved_sources.read_bytes()
    write_folder(tmp_path, {"bad.whl": "not a zip", "bad.parquet": "not a table", "empty.jsonl": ""})
    broken = [f"file://{tmp_path}/no.git", *(tmp_path / name for name in ("bad.whl", "bad.parquet", "empty.jsonl"))]
    workspace_of(tmp_path, three_projects(), *broken)
    shutil.rmtree(tmp_path / "two")
    with pytest.raises(InputError, match=r"(?s)^6 sources.*two.*no\.git.*whl.*parquet.*no records.*gone\.jsonl"):
        run_until(None, workspace, leakage={"benchmarks": ["gone.jsonl"]})
    assert workspace.resolved_sources.read_bytes() == before


def test_a_corpus_too_small_to_split_says_what_is_needed(tmp_path):
    workspace = workspace_of(tmp_path, {"one": project("one"), "prose": {"README.md": "No code"}})
    with pytest.raises(InputError, match=r"at least 3 repositories.*has 1 with python source\. Add 2 more"):
        run_until(None, workspace)


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_a_data_set_is_grouped_into_repositories(tmp_path, suffix):
    text = "# coding: latin-1\ns = 'é\u2028'\n"
    rows = [
        {"max_stars_repo_name": name, "max_stars_repo_path": path, "content": text, "max_stars_repo_licenses": ["MIT"]}
        for path in ("b.py", "a.py", "notes.md")
        for name in ("team/app", "Team/App", "one")
    ]
    write_lines(tmp_path / "stack.jsonl", rows)
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "stack.parquet")
    workspace = workspace_of(tmp_path, {"one": project("one")}, tmp_path / f"stack.{suffix}")
    run_until(ingest, workspace)
    snapshot, files = snapshot_of(workspace, "Team--App")
    assert (snapshot.licence, files) == ("MIT", [SourceFile("a.py", text), SourceFile("b.py", text)])
    assert len({snapshot.name.casefold() for snapshot in Snapshots(workspace.snapshots).repositories()}) == 4


@pytest.mark.parametrize(
    ("line", "message"),
    [('{"content": "private', "not JSON"), ('{"content": "private", "path": "a.py"}', "needs the repository")],
)
def test_a_broken_line_gets_one_message_that_does_not_quote_it(tmp_path, line, message):
    (tmp_path / "stack.jsonl").write_text(f'{{"repo": "a", "path": "a.py", "content": ""}}\n{line}\n')
    with pytest.raises(InputError, match=rf"^[^:]*stack\.jsonl, line 2: {message}[^\n]*$") as raised:
        run_until(None, workspace_of(tmp_path, three_projects(), tmp_path / "stack.jsonl"))
    assert "private" not in str(raised.value)


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_snapshots_do_not_depend_on_how_the_work_is_cut(tmp_path, monkeypatch, workers):
    workspace = workspace_of(tmp_path, three_projects() | {"four": {"vendor/a.py": "", **project("four")}})
    run_until(ingest, workspace)
    whole = all_bytes(workspace.snapshots)
    monkeypatch.setattr(shards, "SHARD_BYTES", 1)
    monkeypatch.setattr(shards, "PARALLEL_FROM_BYTES", 0)
    run_until(ingest, workspace, runtime={"workers": workers})
    assert all_bytes(workspace.snapshots) == whole


def test_linguist_marks_hold_in_a_folder_and_in_a_commit(tmp_path):
    kept = ["build/steps.py", "made/a_pb2.py", "shop/vendor/orders.py"]
    files = dict.fromkeys([*kept, "vendor/six.py", "shop/borrowed/a.py"], "x = 1\n") | {
        ".gitattributes": "build/ -linguist-vendored\r\nmade/* linguist-generated=false\n",
        "shop/.gitattributes": "vendor/** -linguist-vendored\nborrowed/** linguist-vendored\n",
        "made/a_pb2.py": "# @generated\n",
    }
    commit(tmp_path / "app", files)
    workspace = workspace_of(tmp_path, three_projects() | {"folder": files}, f"{tmp_path}/app@main")
    run_until(ingest, workspace)
    assert [[file.path for file in snapshot_of(workspace, name)[1]] for name in ("app", "folder")] == [kept, kept]


def test_a_mark_that_keeps_a_generated_file_is_a_change(tmp_path):
    workspace = workspace_of(tmp_path, three_projects() | {"four": {"a.py": "# @generated\n"}})
    run_until(None, workspace)
    before = workspace.resolved_sources.read_text()
    write_folder(tmp_path / "four", {".gitattributes": "a.py -linguist-generated\n"})
    run_until(None, workspace)
    assert workspace.resolved_sources.read_text() != before


def test_a_pattern_may_name_one_of_several_sources_and_one_that_matches_none_is_reported(tmp_path, capfd):
    files = {"a.py": "x = 1\n", "hr/pay.py": "y = 1\n", "web/a.rb": ""}
    commit(tmp_path / "app", files)
    others = [f"{tmp_path}/app@main", write_wheel(tmp_path / "wheels", "built", files)]
    workspace = workspace_of(tmp_path, dict.fromkeys(("shop", "bank"), files), *others)
    run_until(ingest, workspace, ingest={"exclude": ["shop/hr/", f"{tmp_path}/app/hr", "built/hr", "payroll/"]})
    assert [len(snapshot_of(workspace, name)[1]) for name in ("shop", "app", "built", "bank")] == [1, 1, 1, 2]
    stderr = capfd.readouterr().err
    assert [line for line in stderr.splitlines() if "pattern" in line] == [
        "The pattern payroll/ matches nothing in any repository."
    ]
    assert "4 unsupported language (4 ruby)" in stderr
