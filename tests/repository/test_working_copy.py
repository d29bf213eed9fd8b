import os
import random
import subprocess

import pytest
from corpus.builders import commit, git, write_folder

from codefilter.errors import InputError
from codefilter.params.schema import IngestParams
from codefilter.repository import git_rules
from codefilter.repository.files import read_folder
from codefilter.repository.working_copy import WorkingCopy


def files(*paths):
    return dict.fromkeys(paths, "x = 1\n")


def working_copy(root, deny=(), **params):
    return WorkingCopy(root, IngestParams(**params), deny)


def indexed(root, **params):
    return [file.path for file in read_folder(root, IngestParams(**params))[0]]


@pytest.fixture
def global_ignore(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return write_folder(tmp_path / "config/git", {}) / "ignore"


@pytest.mark.parametrize("seed", range(8))
def test_the_public_files_are_those_that_git_lists(tmp_path, seed):
    rng = random.Random(seed)
    folders = ["", "a/", "a/b/", "b/", "[id]/", ":x/", "a b/c/"]
    paths = [folder + name for folder in folders for name in ("m.py", "n.py", "x.csv", ".env")]
    commit(tmp_path, files(*rng.sample(paths, 5)))
    rules = ["*", "!*/", "!*.py", "*.csv", "b/", "/a/*", "!b", "m.py", "!m.py", "**/c", ".env", "?id?"]
    ignores = {f"{folder}.gitignore": "\n".join(rng.sample(rules, 3)) for folder in ("", "a/")}
    write_folder(tmp_path, files(*paths) | ignores | {".git/info/exclude": rng.choice(rules)})
    listed = sorted(git(tmp_path, "ls-files", "--cached", "--others", "--exclude-standard", "-z").split("\0")[:-1])
    copy = working_copy(tmp_path)
    assert copy.public_paths() == listed
    assert [path for path in paths if copy.is_private(path)] == [path for path in paths if path not in listed]
    assert all(path.startswith(tuple(copy.private_paths())) for path in paths if path not in listed)


def test_what_git_tracks_counts(tmp_path):
    commit(tmp_path, files("app/deep/a.py", "gen/kept.py") | {".gitignore": "*\n!*/\n!*.py\n"})
    write_folder(tmp_path, files("gen/new.py", "app/notes.txt") | {".git/info/exclude": "", "gen/.gitignore": "*"})
    assert indexed(tmp_path) == ["app/deep/a.py", "gen/kept.py"]
    assert indexed(tmp_path / "gen") == ["kept.py"]


def test_a_linked_worktree_and_its_subfolder_obey_every_kind_of_rule(tmp_path, global_ignore):
    commit(tmp_path / "main", files("src/a.py") | {".gitignore": "/src/top.py\n"})
    git(tmp_path / "main", "worktree", "add", tmp_path / "linked")
    write_folder(tmp_path / "main", {".git/info/exclude": "src/excluded.py\n"})
    global_ignore.write_text("mine.py\n")
    root = write_folder(tmp_path / "linked", files("src/top.py", "src/excluded.py", "src/mine.py"))
    assert (indexed(root), indexed(root / "src")) == (["src/a.py"], ["a.py"])


def test_a_folder_outside_git_obeys_its_ignore_files_and_the_global_one(tmp_path, global_ignore):
    global_ignore.write_text("mine.py\n")
    root = write_folder(tmp_path / "app", files("a.py", "mine.py", "b/local.py") | {"b/.gitignore": "local.py"})
    assert indexed(root) == ["a.py"]
    assert not (root / ".git").exists()


def test_private_and_public_paths_are_of_any_kind(tmp_path):
    commit(tmp_path / "lib", files("a.py", "tracked.log") | {".gitignore": "inner.txt\n"})
    git(tmp_path, "init")
    others = files(".env", "hr/pay.csv", "docs/a.md", "logs/a/b.txt", ".github/ci.yml", "lib/inner.txt", "lib/.env")
    write_folder(tmp_path, others | {".gitignore": ".env\nlogs/\n*.log\n"})
    (tmp_path / "people").symlink_to("hr")
    copy = working_copy(tmp_path, ["hr"], exclude=["*.md"])
    assert copy.private_paths() == [".env", "docs/a.md", "hr/", "lib/.env", "lib/inner.txt", "logs/"]
    assert copy.public_paths() == [".github/ci.yml", ".gitignore", "lib/.gitignore", "lib/a.py", "lib/tracked.log"]
    private = ["new/.env", "hr/new.py", "new/logs/a.py", "lib/new/inner.txt", ".git/config", "lib/.git/HEAD"]
    private += ["docs/../.env", "../a.py", "/etc/hosts", "a\0", "people/pay.csv", "\ud800"]
    assert [path for path in private if not copy.is_private(path)] == []
    assert not any(map(copy.is_private, ["new.py", "new/deep/a.go", "inner.txt", "lib/new.py", ":(top)a", "*"]))


def test_a_submodule_is_vendored_and_keeps_its_own_rules(tmp_path):
    commit(tmp_path / "lib", files("a.py") | {".gitignore": "local.py\n"})
    root = tmp_path / "app"
    commit(root, files("main.py"))
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "lib", "lib")
    write_folder(root, files("lib/local.py"))
    assert indexed(root) == ["main.py"]
    assert indexed(root, include=["lib/"]) == ["lib/a.py", "main.py"]
    assert working_copy(root).private_paths() == ["lib/local.py"]


def test_each_change_of_a_rule_is_noticed_and_an_idle_copy_runs_no_git(tmp_path, global_ignore, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    commit(tmp_path / "main", files("src/a.py"))
    git(tmp_path / "main", "worktree", "add", tmp_path / "linked")
    root = write_folder(tmp_path / "linked/src", files("data/x.csv"))
    copy = working_copy(root)
    steps = [
        (lambda: None, False),
        (lambda: global_ignore.write_text("*.csv"), True),
        (lambda: git(root, "add", "-f", "data/x.csv"), False),
        (lambda: git(root, "rm", "--cached", "data/x.csv"), True),
        (lambda: git(root, "config", "--global", "core.excludesFile", tmp_path / "rules"), False),
        (lambda: (tmp_path / "rules").write_text("x.*"), True),
        (lambda: (tmp_path / "rules").unlink(), False),
        (lambda: write_folder(tmp_path / "main", {".git/info/exclude": "data/"}), True),
        (lambda: write_folder(tmp_path / "linked", {".gitignore": "!data/"}), False),
        (lambda: write_folder(root, {"data/.gitignore": "x.csv"}), True),
        (lambda: write_folder(root, {"data/.gitignore": "y.csv\n"}), False),
    ]
    for number, (change, is_private) in enumerate(steps):
        change()
        assert (copy.refresh(), copy.is_private("data/x.csv")) == (True, is_private), number

    assert copy.is_private("data/y.csv")
    monkeypatch.setattr(git_rules, "run_git", lambda *_: pytest.fail("git was run"))
    assert (copy.refresh(), copy.is_private("data/y.csv"), copy.is_private("a.py")) == (False, True, False)


def test_a_repository_cannot_have_a_program_run(tmp_path):
    root = tmp_path / "app"
    commit(root, files("a.py") | {".gitattributes": "* filter=trap\n"})
    write_folder(tmp_path, {"trap": f"#!/bin/sh\ntouch {tmp_path}/ran\n", "app/a.py": "x = 2\n", "app/b.py": ""})
    (tmp_path / "trap").chmod(0o755)
    for key in ("core.fsmonitor", "filter.trap.clean", "core.pager"):
        git(root, "config", key, tmp_path / "trap")
    assert indexed(root) == ["a.py", "b.py"]
    assert not working_copy(root).is_private("c.py")
    assert not (tmp_path / "ran").exists()
    subprocess.run(["git", "-C", root, "ls-files"], check=True, capture_output=True)
    assert (tmp_path / "ran").exists()


def test_when_git_refuses_everything_is_private(tmp_path, monkeypatch):
    commit(tmp_path, files("a.py"))
    copy = working_copy(tmp_path)
    assert not copy.is_private("a.py")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    with pytest.raises(InputError, match=r"dubious ownership.*safe\.directory"):
        copy.refresh(force=True)
    assert copy.is_private("a.py")


def test_a_nested_repository_that_git_refuses_is_private(tmp_path):
    write_folder(tmp_path, files("a.py", "lib/b.py") | {"lib/.git": "gitdir: ../gone\n"})
    assert working_copy(tmp_path).private_paths() == ["lib/"]
    with pytest.raises(InputError, match="cannot tell which files are ignored: git says"):
        indexed(tmp_path / "lib")


def test_a_hook_s_environment_does_not_mislead_git(tmp_path, monkeypatch):
    commit(tmp_path / "other", files("local.py"))
    commit(tmp_path / "app", files("a.py", "local.py") | {".gitignore": "local.py"})
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "other/.git/index"))
    monkeypatch.setenv("GIT_LITERAL_PATHSPECS", "1")
    assert indexed(tmp_path / "app") == ["a.py"]


def test_odd_names_are_reported_as_plain_text(tmp_path):
    write_folder(tmp_path, files("a\x1b[2J.py", "b\n.py", os.fsdecode(b"c\xff.py"), "é.py", "d\x1b/e.go"))
    kept, dropped = read_folder(tmp_path, IngestParams())
    assert [file.path for file in kept] == ["é.py"]
    assert [entry.path for entry in dropped] == [r"a\x1b[2J.py", r"b\n.py", r"c\udcff.py", r"d\x1b/e.go"]
