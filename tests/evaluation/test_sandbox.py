"""Tests of generated code: what passes, and what that code cannot reach."""

import socket
import sys
import textwrap

import psutil
import pytest
from support.toy_code import write_repository

from codefilter.errors import CodeFilterError, InputError
from codefilter.evaluation.sandbox import Limits, run_tests

COMMAND = [sys.executable, "-S", "check.py"]
FILES = {
    "pkg/a b;$x.py": "def double(x):\n    return 2 * x\n",
    "check.py": "exec(open('pkg/a b;$x.py').read())\nassert double(2) == 4, 'wrong double'\n",
}


@pytest.fixture
def repository(tmp_path):
    return write_repository(tmp_path / "my repo", FILES)


def edit(code, result="2 * x"):
    return "pkg/a b;$x.py", "def double(x):\n", textwrap.indent(f"{code}\nreturn {result}", "    "), "\n"


def test_a_right_body_passes_and_wrong_ones_fail(bubblewrap, repository):
    edits = [edit("", "x + x"), edit("", "x"), edit("("), edit("", "x + x")]
    assert run_tests(repository, COMMAND, edits) == [True, False, False, True]


def test_each_edit_has_a_copy_of_its_own(bubblewrap, repository, tmp_path):
    edits = [edit(f"import os; os.remove('check.py'); open({str(repository / 'new')!r}, 'w')"), edit("open('new')")]
    assert run_tests(repository, COMMAND, [*edits, edit("")]) == [True, False, True]
    files = (path for path in repository.rglob("*") if path.is_file())
    assert {path.relative_to(repository).as_posix(): path.read_text() for path in files} == FILES


def test_the_callers_files_variables_and_servers_are_out_of_reach(bubblewrap, repository, tmp_path, monkeypatch):
    (tmp_path / "private").write_text("text")
    (repository / "link").symlink_to(tmp_path / "private")
    monkeypatch.setenv("PRIVATE", "text")
    with socket.create_server(("127.0.0.1", 0)) as server:
        attempts = [
            f"open({str(tmp_path / 'private')!r})",
            "open('link')",
            "import os; os.environ['PRIVATE']",
            f"import socket; socket.create_connection({server.getsockname()}, 5)",
        ]
        inner_server = "import socket as s; a = s.create_server(('localhost', 0)); s.create_connection(a.getsockname())"
        assert run_tests(repository, COMMAND, list(map(edit, [*attempts, inner_server]))) == [False] * 4 + [True]


def test_memory_is_limited_alone_and_together(bubblewrap, repository):
    together = "import os, time; os.fork(); os.fork(); held = b'x' * 40_000_000; time.sleep(20)"
    edits = [edit("b'x' * 40_000_000"), edit("b'x' * 200_000_000"), edit(together)]
    assert run_tests(repository, COMMAND, edits, Limits(memory_mb=100)) == [True, False, False]


def test_time_is_limited_and_nothing_lives_on(bubblewrap, repository, tmp_path):
    waiting = edit("import os, time; os.fork() or os.setsid(); time.sleep(60)")
    assert run_tests(repository, [*COMMAND, str(tmp_path)], [waiting], Limits(seconds=2)) == [False]
    left = [child for child in psutil.process_iter(["cmdline"]) if str(tmp_path) in (child.info["cmdline"] or ())]
    psutil.wait_procs(left, timeout=5)
    assert not [child for child in left if child.is_running() and child.status() != psutil.STATUS_ZOMBIE]


def test_tests_that_fail_unedited_are_an_error_with_their_output(bubblewrap, repository):
    (repository / "pkg/a b;$x.py").write_text("double = abs\n")
    with pytest.raises(InputError, match=r"(?s)nothing edited.*wrong double"):
        run_tests(repository, COMMAND, [edit("")])


@pytest.mark.parametrize("script", [None, "#!/bin/sh\necho 'No permissions to create new namespace'; exit 1\n"])
def test_it_refuses_without_isolation(repository, tmp_path, monkeypatch, script):
    if script:
        (tmp_path / "bwrap").write_text(script)
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CodeFilterError, match="only in isolation"):
        run_tests(repository, COMMAND, [edit("")])


@pytest.mark.parametrize("path", ["../outside.py", "link.py", "{tmp}/outside.py"])
def test_a_path_never_leads_out(repository, tmp_path, path):
    (tmp_path / "outside.py").write_text("a = 1\n")
    (repository / "link.py").symlink_to(tmp_path / "outside.py")
    with pytest.raises(InputError, match="leads out"):
        run_tests(repository, COMMAND, [(path.format(tmp=tmp_path), "", "", "")])


@pytest.mark.parametrize(("command", "message"), [("", "empty"), ("a 'b", "quotation"), ("./absent", "neither")])
def test_a_bad_command_names_its_cause(repository, command, message):
    with pytest.raises(InputError, match=message):
        run_tests(repository, command, [])
