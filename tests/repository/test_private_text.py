"""Both errors count: private text that passes, and public text that is refused or altered."""

import json

import pytest
from corpus.builders import commit, write_folder

from codefilter.params.schema import IngestParams
from codefilter.repository import fingerprints
from codefilter.repository.egress import clear
from codefilter.repository.private_text import PrivateTextError, TextMatch
from codefilter.repository.watcher import FileWatcher, lines_of_ignored_files
from codefilter.repository.working_copy import WorkingCopy

REFUSED = None
EXAMPLE = "".join(f"SERVICE_{number}_HOST=svc{number}.localhost\n" for number in range(12))
ENV = "INTERNAL_HOST=db7.hidden.corp\nSALT=hiddenpepper\n"
LIBRARY = (
    "import logging\n\nlogger = logging.getLogger(__name__)\n\ndef parse_rows(path):\n    with open(path) as handle:\n"
    "        rows = handle.read().splitlines()\n    return [row.split(',') for row in rows]\n"
)
PAYROLL = (
    "def hidden_bonus(employee):\n    hidden_rate = 0.17\n    if employee.name == 'Alice Hidden':\n"
    "        return 91000 * hidden_rate\n    return 40000 * hidden_rate + employee.tenure_years\n"
)
SCRIPT = (
    "import argparse\ndef main():\n    parser = argparse.ArgumentParser()\n    args = parser.parse_args()\n"
    "    print(args.experiment_name)\n\nif __name__ == '__main__':\n    main()\n"
)
PACKAGE = "".join(f"def step_{number}(first_value):\n    return first_value * {number}77\n" for number in range(20))


def watch(root, deny=()):
    copy = WorkingCopy(root, IngestParams(), deny)
    watcher = FileWatcher(lambda: [copy])
    watcher.poll_bulk()
    return watcher


def sent(watcher, prefix, suffix="", is_public=False):
    try:
        return "".join(clear([prefix, suffix], TextMatch([prefix, suffix], watcher.known).private_rows(is_public)))
    except PrivateTextError:
        return REFUSED


def with_private(root, private, public=None):
    ignore = "".join(f"/{path.partition('/')[0]}\n" for path in private)
    return watch(write_folder(root, {".gitignore": ignore, "library.py": LIBRARY, **private, **(public or {})}))


@pytest.mark.parametrize("value", ["billing.hidden.corp", "hidden", "hid"])
@pytest.mark.parametrize("typed", ["", ":", "2", "2:80", " # a note"])
def test_a_copy_of_a_template_is_refused_while_its_one_different_line_is_typed(tmp_path, value, typed):
    above, _, below = EXAMPLE.partition("svc5.localhost")
    watcher = with_private(tmp_path, {".env": above + value + below}, {".env.example": EXAMPLE})
    assert "hid" not in (sent(watcher, above + value + typed, below) or "")
    assert "hid" not in (sent(watcher, above + value + typed) or "")
    assert sent(watcher, above + value, below) is REFUSED
    assert sent(watcher, f"{above}svc5.localhost{typed}", below) == f"{above}svc5.localhost{typed}{below}"


@pytest.mark.parametrize(
    ("saved", "prefix", "suffix"),
    [
        (ENV, "INTERNAL_HOST=db7.hidden.corp:5432\nSALT=hiddenpepper2", "\n"),
        (ENV, f"{ENV}ONE=unsaved\nTWO=unsaved\nTHREE=unsaved\n", ""),
        ("customer-0042-has-a-long-line\n", "customer-0042-has-a-long-line x", ""),
        ("4821\n9034\n1177\n", "4821\n9034\n11", "77\n"),
        ("from acme.deal import offer\nimport layoffs\n", "from acme.deal import offer\nimport layoffs\nx", ""),
        ('{"customer":"Acme","discount":0.45}', '{"customer":"Acme",  "x', '"":1, "discount":0.45}'),
        ('{"customer":"Acme","discount":0.45}', '{\n  "customer": "Acme",\n  "discount": 0.45', "\n}"),
        (json.dumps({"cells": [{"source": PAYROLL.splitlines(keepends=True)}]}), PAYROLL, ""),
        (PAYROLL, PAYROLL[:70], ""),
    ],
)
def test_a_private_file_is_refused_though_it_was_edited_or_reformatted(tmp_path, saved, prefix, suffix):
    assert sent(with_private(tmp_path, {"private.txt": saved}), prefix, suffix) is REFUSED


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-8-sig", ENV),
        ("latin-1", "Kündigung für Müller\nPrämie für Söder\n"),
        *((encoding, "工资表 张三 九万\n奖金 王五\n") for encoding in ("utf-16", "gb18030")),
        ("cp1251", "Премия для Ивана\nОклад Ольги\n"),
    ],
)
def test_a_private_file_is_refused_in_any_encoding(tmp_path, encoding, text):
    assert sent(with_private(tmp_path, {"pay.txt": text.replace("\n", "\r\n").encode(encoding)}), text) is REFUSED


@pytest.mark.parametrize("quoted", ["<!-- {} -->", "% {}", "{number}| {}", "{number}: {}", "+{}", "{number}\t{}"])
def test_a_private_file_stays_behind_however_it_is_quoted(tmp_path, quoted):
    lines = "".join(quoted.format(line, number=number) + "\n" for number, line in enumerate(PAYROLL.splitlines()))
    text = sent(with_private(tmp_path, {"hr/pay.py": PAYROLL}), lines + LIBRARY * 6)
    assert "hidden" not in text.lower()
    assert text.endswith(LIBRARY * 6)


def test_a_public_path_is_never_refused_but_loses_passages_and_unusual_values(tmp_path):
    watcher = with_private(tmp_path, {"hr/pay.py": PAYROLL, ".env": ENV, "local.py": "HOST = 'db.hidden.test'\n"})
    assert sent(watcher, PAYROLL, is_public=True) == "\n" * 5
    for line in ("HOST = 'db.hidden.test'", "# SALT=hiddenpepper"):
        assert sent(watcher, f"{LIBRARY}{line}\nPORT = ", is_public=True) == f"{LIBRARY}\nPORT = "


def test_ordinary_lines_that_a_private_file_has_too_pass_unchanged(tmp_path):
    settings = "DEBUG = True\nDB_HOST = 'localhost'\nTIMEOUT = 3000\nFEATURE_REFUNDS = True\n"
    private = {"scratch/try.py": SCRIPT, "scratch/old.py": "def test_smoke():\n    assert True\n", "local.py": settings}
    watcher = with_private(tmp_path, private)
    start = SCRIPT[: SCRIPT.index("print")]
    for text in (start, "def test_smoke():\n    ", LIBRARY + settings, LIBRARY + "if __name__ == '__main__':"):
        assert sent(watcher, text, is_public=True) == text
    for text in (
        "",
        "x",
        "import argparse\n",
        "def main():\n",
        LIBRARY + "def main():\n    ",
        LIBRARY + "DEBUG = True",
    ):
        assert sent(watcher, text) == text


def test_a_template_completes_while_a_line_of_its_private_copy_is_typed(tmp_path):
    watcher = with_private(tmp_path, {".env": EXAMPLE + "FEATURE_REFUNDS=1\n" + ENV}, {".env.example": EXAMPLE})
    assert sent(watcher, EXAMPLE + "FEATURE_") == EXAMPLE + "FEATURE_"
    assert sent(watcher, EXAMPLE + "FEATURE_REFUNDS=1\n") == EXAMPLE + "\n"


@pytest.mark.parametrize("copy", ["build/lib/library.py", ".history/library_20270101120000.py"])
def test_a_copy_of_a_public_file_does_not_make_its_unsaved_text_private(tmp_path, copy):
    watcher = with_private(tmp_path, {copy: LIBRARY + PAYROLL})
    for is_public in (True, False):
        assert sent(watcher, LIBRARY + PAYROLL, is_public=is_public) == LIBRARY + PAYROLL


def test_a_deleted_file_and_an_earlier_version_stay_private(tmp_path):
    watcher = with_private(tmp_path, {".env": ENV, "pay.py": PAYROLL})
    assert not watcher.is_stale(thorough=True)
    (tmp_path / ".env").write_text("OTHER=value\n")
    assert watcher.is_stale(thorough=False)
    (tmp_path / "pay.py").unlink()
    watcher.refresh()
    assert [sent(watcher, text) for text in (ENV, PAYROLL)] == [REFUSED] * 2


def test_links_git_settings_and_the_repository_around_the_folder_count(tmp_path):
    root = tmp_path / "mono"
    commit(root, {".gitignore": ".env\nlinked\n", "api/library.py": LIBRARY, "web/app.py": SCRIPT})
    write_folder(tmp_path, {"mono/.env": ENV, "a/pay.py": PAYROLL, "b/steps.py": PACKAGE, "mono/web/.env": SCRIPT})
    (root / "api/linked").symlink_to(tmp_path / "a")
    (root / "api/hr").symlink_to(tmp_path / "b")
    (tmp_path / "a/loop").symlink_to(tmp_path / "a")
    watcher = watch(root / "api", deny=["hr/"])
    private = ENV, PAYROLL, PACKAGE, (root / ".git/config").read_text()
    assert [sent(watcher, text) for text in private] == [REFUSED] * 4
    assert sent(watcher, SCRIPT) == SCRIPT


def test_installed_packages_and_the_end_of_a_large_file_are_refused(tmp_path):
    large = "0\n" * (fingerprints.BLOCK_BYTES // 2) + PACKAGE.replace("first", "other")
    watcher = with_private(tmp_path, {".venv/lib/site-packages/acme.py": PACKAGE, "dump.txt": large})
    assert [sent(watcher, text) for text in (PACKAGE, large[-len(PACKAGE) :])] == [REFUSED] * 2
    assert sent(watcher, PACKAGE[:60]) == PACKAGE[:60]


def test_beyond_the_limit_only_text_that_cannot_be_an_unread_file_passes(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "MAX_FILE_BYTES", len(LIBRARY))
    watcher = with_private(tmp_path, {"rates.csv": "margin,hidden\n" * 100})
    assert sent(watcher, "margin,hidden\n") is REFUSED
    assert [sent(watcher, LIBRARY), sent(watcher, SCRIPT), sent(watcher, ENV, is_public=True)] == [LIBRARY, SCRIPT, ENV]
    with pytest.raises(PrivateTextError, match="too large"):
        lines_of_ignored_files(["a line"], tmp_path)


def test_lines_of_a_log_that_quote_an_ignored_file_are_found_under_any_margin(tmp_path):
    cache = {".cache/CACHEDIR.TAG": "", ".cache/ids": "tests/test_a.py::test_case\n"}
    with_private(tmp_path, {"local.py": "PIN_CODE = 4821\n" + LIBRARY, **cache})
    quoting = [f"{margin}PIN_CODE = 4821" for margin in ("    ", ">   ", "E   ", "local.py:1:", "  1 | ", "     1\t")]
    others = ["tests/test_a.py::test_case PASSED", *LIBRARY.split("\n")]
    assert lines_of_ignored_files(quoting + others, tmp_path) == set(quoting)
