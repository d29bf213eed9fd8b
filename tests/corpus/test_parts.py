"""One repository fills every split with its packages or folders."""

import pytest
from corpus.builders import code, commit, project, run_until, three_projects, workspace_of, write_folder
from hypothesis import given
from hypothesis import strategies as st
from support.toy_code import toy_repository
from support.workspaces import make_workspace, run_stages

from codefilter import api
from codefilter.audit.recovery import training_sketches
from codefilter.bundle.bundle import Bundle
from codefilter.corpus.parts import MIN_FILES, find_parts, group_by_part
from codefilter.corpus.sources import Source, expand_specs, pin_splits, write_sources
from codefilter.corpus.splits import read_splits
from codefilter.corpus.store import Corpus, Snapshots
from codefilter.errors import InputError
from codefilter.evaluation.overlap import split_overlap
from codefilter.params.schema import SPLITS, SplitParams
from codefilter.stages import leakage, split


def parts_of(folders, manifests=()):
    sizes = {f"{folder}m{number}.py": 1000 for folder, count in folders.items() for number in range(count)}
    return find_parts(sizes, [*sizes, *manifests], 3)


def monorepo(*names):
    return {f"{name}/{path}": text for name in names for path, text in project(name).items()}


def splits_of_files(workspace):
    corpus = Corpus(workspace.corpus)
    return {file.path: row.split for row in corpus.repositories() for file in corpus.files(row.name)}


def test_packages_stay_whole_and_other_top_folders_stand_beside_them():
    folders = {"libs/a/src/": 30, "libs/a/tests/": 30, "libs/b/": 5, "apps/web/ui/": 5, "tools/x/": 4, "": 1}
    manifests = ["package.json", "libs/a/Cargo.toml", "libs/b/B.csproj", "apps/web/package.json"]
    assert parts_of(folders, manifests) == ["apps/web/", "libs/a/", "libs/b/", "tools/"]


def test_a_folder_that_holds_most_of_the_code_is_entered():
    folders = {"src/shop/": 3, "src/shop/cart/": 9, "src/shop/pay/": 9, "tests/": 4, "docs/": 2}
    assert parts_of(folders) == ["docs/", "src/shop/", "src/shop/cart/", "src/shop/pay/", "tests/"]


def test_a_package_is_entered_only_if_there_are_too_few():
    assert parts_of({"a/x/": 9, "a/y/": 9, "b/": 9}, ["a/go.mod", "b/go.mod"]) == ["a/x/", "a/y/", "b/"]


def test_a_few_scripts_are_no_part():
    assert parts_of({"a/": 100, "b/": 100, "c/": 100, "scripts/": 2}) == ["a/", "b/", "c/"]


FOLDERS = st.lists(st.sampled_from(["a/", "b/", "c/", "-/"]), max_size=3).map("".join)
TREES = st.dictionaries(st.builds("{}m{}.py".format, FOLDERS, st.integers(0, 9)), st.integers(1, 9999), min_size=12)


@given(TREES, st.sets(FOLDERS, max_size=4), TREES)
def test_every_file_is_in_one_part_and_growth_divides_no_part_anew(sizes, packages, added):
    manifests = [f"{folder}go.mod" for folder in packages]
    parts = find_parts(sizes, manifests, 3)
    assert parts == find_parts(dict(reversed(sizes.items())), manifests, 3)
    if len(parts) > 1:
        groups = group_by_part(sizes, parts)
        assert list(groups) == parts and min(map(len, groups.values())) >= MIN_FILES
        assert sorted(path for paths in groups.values() for path in paths) == sorted(sizes)
        assert find_parts(sizes, manifests, 3, parts) == parts
        later = group_by_part(sizes, find_parts(sizes | added, manifests, 3, parts))
        for part, paths in groups.items():
            assert {path for path in paths if path.startswith(part)} <= set(later.get(part, ()))


@pytest.mark.parametrize("revision", ["", "@main"])
def test_a_monorepo_fills_every_split_without_copies_across_them(tmp_path, capfd, revision):
    files = monorepo("api", "web", "jobs") | {f"{name}/pkg/util.py": code("util") for name in ("api", "web", "jobs")}
    commit(tmp_path / "shop", files)
    workspace = workspace_of(tmp_path, {}, f"{tmp_path}/shop{revision}")
    run_until(leakage, workspace)
    rows = Corpus(workspace.corpus).repositories()
    assert [(row.name, row.part) for row in rows] == [(f"shop+{name}", f"{name}/") for name in ("api", "jobs", "web")]
    assert {row.split for row in rows} == set(SPLITS)
    kept = splits_of_files(workspace)
    assert [kept[path] for path in kept if path.endswith("util.py")] == ["test"]
    assert set(kept) >= set(monorepo("api", "web", "jobs"))
    stderr = capfd.readouterr().err
    assert all(f"{row.split}: {row.part}" in stderr for row in rows)


def test_packages_that_are_forks_count_as_one(tmp_path):
    twins = {f"{name}/{path}": text for name in ("old", "new") for path, text in project("same").items()}
    with pytest.raises(InputError, match="has 2 once forks count as one"):
        run_until(split, workspace_of(tmp_path, {"shop": monorepo("api") | twins}))


def test_a_repository_with_too_few_parts_says_what_would_do(tmp_path):
    with pytest.raises(InputError, match=r"has 2 with python source, counting parts\..*3 packages or folders"):
        run_until(None, workspace_of(tmp_path, {"shop": monorepo("api", "web")}))


def test_no_file_changes_its_split_when_packages_and_repositories_are_added(tmp_path):
    workspace = workspace_of(tmp_path, {"shop": monorepo("api", "web", "jobs") | {"setup.py": code("setup")}})
    run_until(leakage, workspace)
    before = splits_of_files(workspace)
    workspace_of(tmp_path, {"shop": monorepo("admin", *(f"api/v{number}" for number in range(5))), **three_projects()})
    run_until(leakage, workspace)
    assert before.items() <= splits_of_files(workspace).items()
    assert read_splits(workspace.splits).parts == {"shop": ["api/", "jobs/", "web/", "admin/"]}


def test_enough_repositories_and_a_pinned_one_stay_whole(tmp_path):
    workspace = workspace_of(tmp_path, {name: monorepo(f"{name}1", f"{name}2") for name in "abc"})
    run_until(split, workspace)
    assert [row.name for row in Snapshots(workspace.snapshots).repositories()] == ["a", "b", "c"]
    workspace.splits.unlink()
    write_folder(tmp_path, {"two.yaml": "sources: [./a, {source: ./b, split: test}]"})
    write_sources(workspace.sources, expand_specs(["two.yaml"], tmp_path))
    run_until(split, workspace)
    assert [row.part for row in Snapshots(workspace.snapshots).repositories()] == ["a1/pkg/", "a2/pkg/", ""]


@given(st.sets(st.text("abcdef", min_size=1), min_size=1, max_size=2))
def test_init_pins_no_source_that_will_be_divided(names):
    sources = [Source(name, "folder", f"/{name}") for name in sorted(names)]
    assert pin_splits(sources, SplitParams()) == sources


@pytest.mark.slow
def test_a_filter_from_one_repository_is_reported_held_out_and_forgotten_whole(tmp_path, copier, monkeypatch):
    files = {f"packages/p{seed}/{path}": text for seed in range(6) for path, text in toy_repository(seed).items()}
    shop = write_folder(tmp_path / "shop", files)
    workspace = run_stages(make_workspace(tmp_path / "w", [shop], copier, "train.judges=[light]"))
    bundle = Bundle.open(workspace.bundle)
    rows, report = bundle.provenance.repositories, workspace.report.read_text()
    assert len(rows) == 6 and all(f"<td>{row.part}</td><td>shop</td><td>{row.split}</td>" in report for row in rows)

    def leaked(split):
        return split_overlap(bundle, workspace, split, training_sketches(bundle.provenance, [workspace])).repositories

    assert leaked("test") == []
    assert leaked("train") == [row.name for row in rows if row.split == "train"]
    monkeypatch.chdir(workspace.root)
    assert [entry["name"] for entry in api.forget("shop", dry_run=True)["repositories"]] == [row.name for row in rows]
