import shutil

import pytest
from corpus.builders import (
    all_bytes,
    code,
    forked,
    project,
    run_until,
    three_projects,
    workspace_of,
    write_folder,
    write_lines,
)

from codefilter import gates
from codefilter.corpus.benchmarks import BenchmarkIndex, benchmark_hash
from codefilter.corpus.splits import read_splits
from codefilter.corpus.store import Corpus
from codefilter.errors import BlockedError, InputError
from codefilter.params.schema import SPLITS, Params
from codefilter.stages import leakage, split

FUNCTION = code("benchmark", 3)
HEAD, _, TAIL = FUNCTION.partition("\n")


def leaky_workspace(root):
    """One repository per split. Train has an exact and a near copy of test files, and a copy of one of its files."""
    licence = "".join(f"# Term {number} of the licence.\n" for number in range(50))
    short = {"__init__.py": "", "constants.py": "A = 1\n", "imports.py": f"{licence}import os\n"}
    repositories = {name: project(name, 6) | short for name in SPLITS}
    repositories["train"] |= {
        "exact.py": code(("test", 0)).replace("\n", "\r\n"),
        "near.py": code(("test", 1)) + "EDITED = True\n",
        "twin.py": code(("train", 0)),
        "seen.py": code("around", 50) + FUNCTION,
    }
    workspace = workspace_of(root, repositories)
    workspace.sources.write_text("".join(f"- {{source: ../../{name}, split: {name}}}\n" for name in SPLITS))
    return workspace


def test_overlaps_are_removed_and_reported_the_same_way_each_time(tmp_path):
    workspace = leaky_workspace(tmp_path)
    settings = {"benchmarks": [str(write_lines(tmp_path / "tasks.jsonl", [{"text": FUNCTION}]))]}
    run_until(leakage, workspace, leakage=settings)
    corpus = Corpus(workspace.corpus)
    assert {(row["repository"], row["path"]): row["reason"] for row in corpus.dropped()} == {
        ("train", "exact.py"): "copy in another split: test/pkg/module_0.py (test)",
        ("train", "near.py"): "copy in another split: test/pkg/module_1.py (test)",
        ("train", "twin.py"): "copy in this repository: pkg/module_0.py",
        ("train", "seen.py"): "benchmark overlap: tasks.jsonl, line 1",
    }
    assert [
        (repository.split, repository.files, len(corpus.files(repository.name))) for repository in corpus.repositories()
    ] == [(name, 9, 9) for name in sorted(SPLITS)]
    assert gates.pass_report(workspace, "leakage").removed_files["copy in another split"] == 2

    first = all_bytes(workspace.root / "data")
    run_until(leakage, workspace, leakage=settings)
    assert all_bytes(workspace.root / "data") == first


def test_the_gate_blocks_what_the_earlier_steps_missed(tmp_path, monkeypatch):
    workspace = leaky_workspace(tmp_path)
    write_folder(workspace.root / "held-out", {"a.py": FUNCTION})
    run_until(split, workspace, leakage={"benchmarks": ["held-out"]})
    shutil.rmtree(workspace.duplicates / "files")
    build, empty_index = leakage.build_corpus, BenchmarkIndex([], 0.8)
    monkeypatch.setattr(leakage, "build_corpus", lambda *arguments: build(*arguments[:3], empty_index, arguments[4]))
    with pytest.raises(BlockedError, match=r"(?s)exact copy in another split is 2.*near copy.* is 2.*benchmark is 1"):
        leakage.run(workspace, Params())
    assert not workspace.corpus.exists()
    assert not (workspace.gates / "leakage.json").exists()


def test_a_planted_fork_shares_its_originals_split_and_a_bridge_is_left_out(tmp_path):
    repositories = three_projects() | {"a-fork": forked(project("two"))}
    workspace = workspace_of(tmp_path, repositories)
    run_until(split, workspace)
    before = read_splits(workspace.splits).assignments
    workspace_of(tmp_path, repositories | {"bridge": project("one") | forked(project("three"))})
    run_until(leakage, workspace)
    corpus = Corpus(workspace.corpus)
    listed = {repository.name: repository for repository in corpus.repositories()}
    assert {name: repository.split for name, repository in listed.items()} == before
    assert (listed["a-fork"].split, listed["a-fork"].cluster) == (listed["two"].split, listed["two"].cluster)
    (row,) = corpus.dropped()
    assert (row["repository"], row["path"]) == ("bridge", "")
    assert row["reason"].startswith("set aside: it bridges")


def test_a_repository_spread_over_data_files_stays_in_one_split(tmp_path):
    parts = [
        write_lines(tmp_path / f"part{number}.jsonl", [{"repo": "team/app", "path": "a.py", "content": code(number)}])
        for number in range(6)
    ]
    workspace = workspace_of(tmp_path, three_projects(), *parts)
    run_until(split, workspace)
    splits = read_splits(workspace.splits)
    members = [name for name, cluster in splits.clusters.items() if cluster == "team--app"]
    assert (len(members), len({splits.split_of(name) for name in members})) == (6, 1)


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": HEAD, "metadata": {"ground_truth": TAIL}},
        {"prompt": FUNCTION[:30], "groundtruth": FUNCTION[30:40], "right_context": FUNCTION[40:], "metadata": {}},
        {"prefix": code("elsewhere", 40) + FUNCTION[:-12], "target": FUNCTION[-12:]},
        {"text": FUNCTION.replace("\n", "\r\n")},
    ],
)
def test_each_kind_of_record_is_found_inside_a_longer_file(tmp_path, record):
    index = BenchmarkIndex([write_lines(tmp_path / "tasks.jsonl", [{"text": code("other")}, record])], 0.8)
    assert index.overlap(code("before", 30) + FUNCTION + code("after", 30)) == "tasks.jsonl, line 2"
    assert index.overlap(code("before", 30)) is None


@pytest.mark.parametrize(
    ("records", "message"),
    [([{"text": FUNCTION}, {"answer": "x"}], "line 2: needs `text`"), ([{"text": "import os"}], "holds no code")],
)
def test_a_benchmark_that_cannot_be_checked_is_refused(tmp_path, records, message):
    with pytest.raises(InputError, match=message):
        benchmark_hash(write_lines(tmp_path / "tasks.jsonl", records))
