"""The default profile, from the pipeline to an editor: the edited file's best chunk, shown as plain code."""

import shutil

import pytest

from codefilter import Cursor, Filter, api
from codefilter.errors import InputError
from codefilter.labeling.tables import read_examples
from codefilter.runtime.storage import read_json


def test_it_trains_on_the_edited_file_and_on_cursors_with_nothing_below(default):
    train, test = (list(read_examples(default, split)) for split in ("train", "test"))
    assert any(chunk.path == example.task.path for example in train for chunk in example.candidates)
    assert any(not example.task.suffix for example in train) and all(example.task.suffix for example in test)


def test_it_keeps_one_chunk_at_most_and_is_compared_with_the_papers_retrieval(default):
    arms = read_json(default.evaluation)["arms"]
    assert 0 < arms["filter"]["chunks"] <= 1
    assert arms["filter"]["n"] == arms["jaccard_all"]["n"] == 30 > arms["all"]["n"]
    assert arms["jaccard_all"]["chunks"] == 10


def test_the_likeliest_chunk_is_kept_and_shown_as_code(default, toy_repositories):
    loaded, repo = Filter.load(default.bundle, settings=["filter.thresholds.pos=0"]), toy_repositories[0]
    cursor = Cursor.in_file(repo, "m1.py", 9)
    selection = loaded.select(cursor, repo=repo)
    assert selection.kept == [max(selection.decisions, key=lambda decision: decision.probabilities["pos"]).chunk]
    assert (
        f"# Path: {selection.kept[0].path}\n{selection.kept[0].text}\n\n" in loaded.render(cursor, selection.kept).text
    )


def test_private_lines_that_were_pasted_into_the_edited_file_are_no_candidate(default, toy_repositories, tmp_path):
    repo = shutil.copytree(toy_repositories[0], tmp_path / "repo")
    private = "".join(f"payroll_{number} = bonus_for('clerk {number}', grade={number})\n" for number in range(20))
    cursor = Cursor(private + "x = 1\n" * 60 + "payroll_9 = bonus_for('ann', grade=9)\n", path="m1.py")

    def from_edited_file():
        decisions = Filter.load(default.bundle).select(cursor, repo=repo).decisions
        return "".join(decision.chunk.text for decision in decisions if decision.chunk.path == "m1.py")

    assert "clerk" in from_edited_file()
    (repo / ".gitignore").write_text("salaries.py\n")
    (repo / "salaries.py").write_text(private)
    assert "clerk" not in from_edited_file()


def test_retrieve_lists_the_filters_candidates(default, toy_repositories, monkeypatch):
    monkeypatch.chdir(default.root)
    judged = api.select(toy_repositories[0], "m1.py", 9, model=str(default.bundle))["chunks"]
    assert [chunk["text"] for chunk in api.retrieve(toy_repositories[0], "m1.py", 9)["chunks"]] == [
        chunk["text"] for chunk in judged
    ]


def test_retrieve_shows_no_secret_and_nothing_of_a_private_file(default, toy_repositories, tmp_path, monkeypatch):
    monkeypatch.chdir(default.root)
    repo, token = shutil.copytree(toy_repositories[0], tmp_path / "repo"), "ghp_" + "a1B2" * 9
    (repo / "s.py").write_text(
        f"client = connect(host)\nclient.login('{token}')\n" + "x = 1\n" * 60 + "client = connect(host)\n"
    )

    def offered():
        return "".join(chunk["text"] for chunk in api.retrieve(repo, "s.py", 64)["chunks"])

    assert "client.login" in offered() and token not in offered()
    (repo / ".gitignore").write_text("s.py\n")
    assert "client.login" not in offered()


def test_eval_samples_tasks_from_a_users_repository(default, toy_repositories, tmp_path):
    options = {
        "model": str(default.bundle),
        "labels": False,
        "settings": ["runtime.workers=1", "evaluate.max_new_tokens=8"],
    }
    result = api.evaluate(repo=toy_repositories[0], limit=6, **options)
    assert (result["repository"], result["arms"]["filter"]["n"], result["arms"]["jaccard_all"]["n"]) == ("r0", 6, 6)
    assert set(result["arms"]) == {"none", "jaccard_all", "filter"}
    with pytest.raises(InputError, match="needs python code"):
        api.evaluate(repo=tmp_path, **options)
