"""`codefilter.Filter`, as another program uses it."""

import re
import shutil
from pathlib import Path

import pytest

from codefilter import Chunk, Cursor, Filter, api
from codefilter.errors import InputError
from codefilter.filtering.requests import RequestBuilder

KEEP_ALL = ["filter.thresholds.more=0", "filter.thresholds.pos=0"]


@pytest.fixture
def eager(trained):
    return Filter.load(trained.bundle, judge="light", settings=KEEP_ALL)


@pytest.fixture
def repo(toy_repositories, tmp_path):
    return Path(shutil.copytree(toy_repositories[0], tmp_path / "repo"))


@pytest.fixture
def file(repo):
    return min(repo.rglob("*.py")).relative_to(repo).as_posix()


def test_it_loads_by_alias_number_and_folder(workspace, tmp_path, monkeypatch):
    latest = Filter.load("challenger").bundle.hash
    assert {Filter.load(ref).bundle.hash for ref in (None, 3, "3", workspace.bundle, "models/filter")} == {latest}
    monkeypatch.chdir(tmp_path)
    assert Filter.load(1, workspace=workspace.root).bundle.hash != latest
    with pytest.raises(InputError, match="not in a workspace"):
        Filter.load("challenger")
    with pytest.raises(InputError, match="no tokens judge"):
        Filter.load(workspace.bundle, judge="tokens")


def test_it_decides_as_the_command_does_from_a_repository_or_from_candidates(trained, repo, file):
    loaded, cursor = Filter.load(trained.bundle, settings=KEEP_ALL), Cursor.in_file(repo, file, 8)
    expected = api.select(repo, file, 8, model=str(trained.bundle), settings=KEEP_ALL)["chunks"]
    retrieved = api.retrieve(repo, file, 8, settings=[f"retrieve={loaded.params.retrieve.model_dump_json()}"])
    candidates = [Chunk(**chunk) for chunk in retrieved["chunks"]]
    assert expected
    assert loaded.select(cursor, repo=repo).as_json()["chunks"] == expected
    assert loaded.select(cursor, candidates=candidates).as_json()["chunks"] == expected
    with pytest.raises(InputError, match="either"):
        loaded.select(cursor)
    with pytest.raises(InputError, match="must be a Chunk"):
        loaded.select(cursor, candidates=["text"])


def test_line_ends_and_an_absolute_path_change_nothing(eager, repo, file):
    clean = Cursor.in_file(repo, file, 8)
    typed = Cursor(clean.prefix.replace("\n", "\r\n"), clean.suffix.replace("\n", "\r\n"), str(repo / file))
    assert eager.select(typed, repo=repo).decisions == eager.select(clean, repo=repo).decisions != []
    assert eager.render(typed, []) == eager.render(clean, [])


def test_it_follows_saved_and_ignored_files(eager, repo):
    cursor = Cursor("zebra_total = count_zebras(herd)\n", path="new.py")

    def paths():
        return {chunk.path for chunk in eager.select(cursor, repo=repo).kept}

    assert "zoo.py" not in paths()
    (repo / "zoo.py").write_text("zebra_total = count_zebras(herd)\nprint(zebra_total)\n")
    assert "zoo.py" in paths()
    (repo / ".gitignore").write_text("zoo.py\n")
    assert "zoo.py" not in paths()


def test_a_private_files_text_is_not_rendered(eager, repo):
    text = "".join(
        f"payroll_{name} = bonus_for('{name}', grade={len(name)})\n" for name in ("ann", "bruno", "cleo", "dmitri")
    )
    (repo / "salaries.py").write_text(text)
    (repo / ".gitignore").write_text("salaries.py\n")
    for cursor in (Cursor.in_file(repo, "salaries.py", 5), Cursor(text, path=str(repo / "salaries.py")), Cursor(text)):
        selection = eager.select(cursor, repo=repo)
        with pytest.raises(InputError, match=r"ignored|private"):
            eager.render(cursor, selection.kept)


def test_another_language_is_refused(eager):
    with pytest.raises(InputError, match="not java"):
        eager.select(Cursor("int a = ", path="A.java"), candidates=[])


def test_the_prompt_is_the_generators_and_users_text_stays_text(eager):
    marker = eager.renderer.tokenizer.spell(sorted(eager.renderer.tokenizer.reserved)[:1])
    cursor, chunks = Cursor(f"end = '{marker}'\nx = ", path="a.py"), [Chunk.given("b.py", "x = 41")]
    prompt = eager.render(cursor, chunks)
    request = RequestBuilder(eager.bundle.manifest.generator, eager.renderer).request(cursor, chunks, 1)
    assert prompt.ids[: len(request.prompt.ids)] == request.prompt.ids
    assert marker not in prompt.text
    assert prompt.text.replace("\u200b", "") == f"# Path: b.py\n# x = 41\n{cursor.prefix}"


def test_the_readmes_example_runs(workspace, repo, file, capsys):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    [example] = [block for block in re.findall(r"```python\n(.*?)```", readme, re.DOTALL) if "Filter.load" in block]
    exec(example.replace("~/src/api", str(repo)).replace("app/views.py", file).replace("line=40", "line=8"))
    assert Cursor.in_file(repo, file, 8).prefix.splitlines()[-1] in capsys.readouterr().out
