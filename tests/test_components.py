"""A new judge is one folder and one table entry, and a new retriever one module and one entry."""

import sys

import pytest
from support.workspaces import copy_of, run_stages

from codefilter import Cursor, Filter, judges, retrieval
from codefilter.components import JUDGES, RETRIEVERS, JudgeEntry, RetrieverEntry
from codefilter.runtime.storage import read_json

JUDGE = """
from codefilter.judges.interface import Cost


class RankJudge:
    def __init__(self, shares):
        self.shares, self.cost = shares, Cost()

    def start(self, cursor):
        return RankJudge(self.shares)

    def needs_more(self, accepted):
        return 0.0 if accepted else 1.0

    def polarity(self, accepted, candidates, index):
        return {"pos": self.shares[index], "neg": 0.0, "neu": 1 - self.shares[index]}


def load(config):
    return RankJudge(list(map(float, (config.folder / "shares.txt").read_text().split())))
"""
TRAINING = """
from codefilter.labeling.tables import read_examples


def train(workspace, params, output):
    labelled = [example.labels for example in read_examples(workspace, "train") if example.labels]
    ranks = [rank for labels in labelled for rank, label in enumerate(labels) if label.polarity == "pos"]
    output.mkdir(parents=True)
    (output / "shares.txt").write_text(" ".join(str(ranks.count(rank) / len(labelled)) for rank in range(10)))
    return {"tasks": len(labelled)}
"""
RETRIEVER = """
class HeadRetriever:
    def __init__(self, files, params):
        self.files, self.params = files, params

    def retrieve(self, cursor):
        numbers = (~self.files.hidden_from(cursor)).nonzero()[0].tolist()
        return [self.files.chunk(number, 0, 6, 1.0, "heads") for number in numbers[: self.params.top_k]]
"""


@pytest.fixture
def add_to(tmp_path, monkeypatch):
    """`add_to(package, files)` makes the files part of the package for one test."""

    def add(package, files):
        for name, text in files.items():
            (path := tmp_path / "added" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path / "added")])

    yield add
    for name in [
        name for name in sys.modules if name.startswith(("codefilter.judges.rank", "codefilter.retrieval.heads"))
    ]:
        del sys.modules[name]


def first_cursor(repo):
    return Cursor.in_file(repo, min(repo.rglob("*.py")), 8)


@pytest.mark.slow
def test_a_new_judge_is_trained_calibrated_evaluated_and_used(trained, toy_repositories, tmp_path, monkeypatch, add_to):
    add_to(judges, {"rank/judge.py": JUDGE, "rank/training.py": TRAINING})
    monkeypatch.setitem(JUDGES, "rank", JudgeEntry("rank"))

    workspace = copy_of(trained, tmp_path / "w", "train.judges=[rank]", "filter.thresholds.pos=0")
    run_stages(run_stages(workspace, last="resolve"), "train")
    assert read_json(workspace.evaluation)["judge"] == "rank"
    selection = Filter.load(workspace.bundle).select(first_cursor(toy_repositories[0]), repo=toy_repositories[0])
    assert (selection.outcome, len(selection.kept)) == ("stopped_early", 1)


def test_a_new_retriever_is_labelled_trained_on_and_used(trained, toy_repositories, tmp_path, monkeypatch, add_to):
    add_to(retrieval, {"heads.py": RETRIEVER})
    monkeypatch.setitem(RETRIEVERS, "heads", RetrieverEntry("heads", "HeadRetriever"))

    lenient = ["quality={pos: {min: 0, max: 1}, neg: {min: 0, max: 1}, min_class_examples: 0, min_rows: 1}"]
    changes = ["retrieve.retriever=heads", "retrieve.top_k=3", "train.judges=[light]", "filter.thresholds.more=0"]
    workspace = copy_of(trained, tmp_path / "w", *changes, *lenient)
    run_stages(run_stages(workspace, last="resolve"), "retrieve", "calibrate")
    selection = Filter.load(workspace.bundle).select(first_cursor(toy_repositories[0]), repo=toy_repositories[0])
    assert {(decision.chunk.source, decision.chunk.start_line) for decision in selection.decisions} == {("heads", 1)}
