import subprocess
from collections import Counter
from importlib.resources import files
from pathlib import Path

import pytest
from corpus.builders import TOKEN, write_folder
from hypothesis import given
from hypothesis import strategies as st

from codefilter.corpus.sources import (
    Source,
    expand_specs,
    parse_source,
    pin_splits,
    read_sources,
    safe_name,
    write_sources,
)
from codefilter.corpus.splits import hashed_split
from codefilter.errors import InputError
from codefilter.params.schema import SPLITS, SplitParams

URL = "https://example.com/team/app.git"


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (URL, Source("app", "git", URL)),
        (f"git+{URL}@release/1.0", Source("app", "git", URL, "release/1.0")),
        (f"{URL}#v2", Source("app", "git", URL, "v2")),
        ("git@example.com:team/app.git@v1", Source("app", "git", "git@example.com:team/app.git", "v1")),
        ("ssh://git@example.com:2222/app", Source("app", "git", "ssh://git@example.com:2222/app")),
        (" Typing_Extensions[all] == 4.1 ", Source("typing-extensions", "wheel", "typing-extensions==4.1")),
        ("cafe\u0301", Source("café", "folder", "/base/cafe\u0301")),
        ("stack.JSONL", Source("stack", "records", "/base/stack.JSONL")),
        ("../my app/", Source("my-app", "folder", "/my app")),
    ],
)
def test_each_kind_of_source_is_understood(spec, expected):
    assert parse_source(spec, Path("/base")) == expected


@pytest.mark.parametrize(
    "spec",
    [
        f"https://{TOKEN}@example.com/team/app.git",
        f"https://me:p@ss{TOKEN}@example.com/team/app.git",
        f"{URL}?private_token={TOKEN}",
    ],
)
def test_credentials_are_dropped_from_a_url(spec, capsys):
    assert parse_source(spec, Path()) == Source("app", "git", URL)
    notice = capsys.readouterr().err
    assert "credential helper" in notice
    assert TOKEN not in notice


@pytest.mark.parametrize(
    "spec",
    [
        "https://me:hun/ter2@example.com/app.git",
        "me:hunter2@example.com/app.git",
        "ftp://me:hunter2@example.com/app",
        f"{URL}@--upload-pack=touch",
        "ssh://-oProxyCommand=touch/app",
        "requests>=2",
        "",
    ],
)
def test_a_malformed_source_is_refused_without_its_password(spec):
    with pytest.raises(InputError) as raised:
        parse_source(spec, Path())
    assert "ter2" not in str(raised.value)


@pytest.mark.parametrize(
    "template", ["ssh://{}@example.com/app", "{}@example.com:app.git", "https://example.com/{}/app", URL + "#{}"]
)
def test_a_token_that_cannot_be_dropped_from_a_url_is_refused(template):
    with pytest.raises(InputError, match=r"holds a token|the revision must be") as raised:
        parse_source(template.format(TOKEN), Path())
    assert TOKEN not in str(raised.value)


def test_lists_nest_and_their_paths_start_at_the_list(tmp_path):
    write_folder(
        tmp_path,
        {
            "lists/all.txt": '\ufeff# ours\r\n"../a/src"\r\n\r\nclick==8.1.7  # pinned\r\nmore.yaml\r\n../a/src/\r\n',
            "lists/more.yaml": "sources:\n  - {source: ../b/src, split: test, license: MIT}\n",
            "a/src/x.py": "",
            "b/src/x.py": "",
        },
    )
    first, wheel, second = expand_specs(["lists/all.txt"], tmp_path)
    assert (first.location, wheel.location) == (str(tmp_path / "a/src"), "click==8.1.7")
    assert (second.location, second.split, second.licence) == (str(tmp_path / "b/src"), "test", "MIT")
    assert first.name == "src" != second.name

    write_sources(tmp_path / "data/sources.yaml", [first, wheel, second])
    assert read_sources(tmp_path / "data/sources.yaml") == [first, wheel, second]
    assert str(tmp_path) not in (tmp_path / "data/sources.yaml").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sources:\n  - {source: a, splt: test}", r"entry 1: unknown key splt \(did you mean split"),
        (f"sources:\n  - {{source: {URL}, revision: 1.10}}", "put the revision in quotes"),
        (f"sources:\n  - https://{TOKEN}@example.com/app: test", "start the entry with `source:`"),
        ("source:\n  - a", "must hold one key, `sources:`"),
        ("sources:\n  - list.yaml", "lists itself"),
        ("- {source: a, split: test}\n- {source: a, split: train}", "listed twice"),
    ],
)
def test_a_mistake_in_a_list_is_named(tmp_path, text, message):
    (tmp_path / "list.yaml").write_text(text)
    with pytest.raises(InputError, match=message) as raised:
        read_sources(tmp_path / "list.yaml")
    assert TOKEN not in str(raised.value)


def test_an_empty_list_is_refused(tmp_path):
    (tmp_path / "list.txt").write_text("# nothing yet\n")
    with pytest.raises(InputError, match="lists no source"):
        expand_specs(["list.txt"], tmp_path)


def test_missing_paths_are_reported_together(tmp_path):
    with pytest.raises(InputError, match=r"(?s)gone: no such folder.*gone\.jsonl: no such file"):
        expand_specs(["gone", "gone.jsonl"], tmp_path)


@given(st.text(max_size=300))
def test_any_name_becomes_a_plain_file_name(text):
    name = safe_name(text)
    assert Path(name).name == name
    assert name[0] not in ".-"
    assert len(name.encode()) <= 100


@given(st.sets(st.text("abcdef", min_size=1), min_size=3, max_size=8))
def test_pins_fill_every_split(names):
    shares = SplitParams()
    sources = pin_splits([Source(name, "folder", f"/{name}") for name in sorted(names)], shares)
    assert {source.split or hashed_split(source.name, shares) for source in sources} == set(SPLITS)
    assert sum(source.split is not None for source in sources) <= 2


@pytest.mark.parametrize(("profile", "validation", "test"), [("quick", 4, 8), ("cpu", 8, 22)])
def test_the_default_lists_fill_the_splits(profile, validation, test):
    sources = read_sources(Path(str(files("codefilter") / f"templates/sources/{profile}.yaml")))
    sizes = Counter(hashed_split(source.name, SplitParams()) for source in sources)
    assert {source.kind for source in sources} == {"wheel"}
    assert sizes["validation"] >= validation
    assert sizes["test"] >= test


def test_a_bare_repository_under_an_odd_path_survives_being_written(tmp_path):
    bare = tmp_path / "feature%2Fx/which?/#1/shop.git"
    subprocess.run(["git", "init", "--quiet", "--bare", bare], check=True)
    write_sources(tmp_path / "sources.yaml", expand_specs([str(bare)], tmp_path))
    [source] = read_sources(tmp_path / "sources.yaml")
    assert (source.name, source.revision) == ("shop", None)
    subprocess.run(["git", "ls-remote", source.location], check=True)
