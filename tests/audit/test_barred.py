"""A version that `forget` has barred says so, and is used only where it is named."""

import json
from functools import partial

import pytest
from support.services import registry_of
from typer.testing import CliRunner

from codefilter import api
from codefilter.cli.app import app
from codefilter.errors import BlockedError
from codefilter.registry import promotion_log
from codefilter.registry.client import FORGOTTEN_TAG
from codefilter.registry.store import find_bundle


def repository_in(split):
    return next(row["name"] for row in api.trace("1")["repositories"] if row["split"] == split)


def make_champions(workspace, *numbers):
    with registry_of(workspace) as registry:
        for number in numbers:
            promotion_log.record(registry, promotion_log.history(registry), "promote", number)


@pytest.fixture
def name(workspace):
    api.forget(name := repository_in("train"))
    return name


@pytest.mark.parametrize("reference", ["challenger", "models/filter"])
def test_each_command_says_so(name, reference, toy_repositories):
    cursor = f"--repo {toy_repositories[0]} --file m0.py --line 9 --model"
    with_key = ["trace", "verify", "eval --limit 1 --no-labels --model", "agree --tasks 1 --model"]
    for command in (*with_key, "card", f"select {cursor}", f"complete --max-new-tokens 1 {cursor}"):
        result = CliRunner().invoke(app, [*command.split(), reference, "--json"], catch_exceptions=False)
        assert f"is barred: it learned from {name}, now forgotten" in result.stderr, command
        assert command not in with_key or json.loads(result.stdout)["forgotten"] == [name]
    assert f"barred: it learned from {name}" in api.card(reference)


@pytest.mark.parametrize("champions", [(), (1, 2)])
def test_nothing_falls_back_to_it(workspace, name, champions, toy_repositories):
    make_champions(workspace, *champions)
    place = (toy_repositories[0], "m0.py", 9)
    for command in (partial(api.select, *place), partial(api.complete, *place), api.evaluate, api.agree):
        with pytest.raises(BlockedError, match=f"Version {2 if champions else 3} is barred.*--model"):
            command()
    with pytest.raises(BlockedError, match="Version 1: It is barred" if champions else "no earlier"):
        api.rollback()
    assert api.promote("2")["forgotten"] == api.trace()["forgotten"] == [name]


def test_the_list_bars_a_version_that_has_no_mark(workspace, name):
    with registry_of(workspace) as registry:
        for tag in [tag for tag in registry.numbered(2).tags if tag.startswith(FORGOTTEN_TAG)]:
            registry.client.delete_model_version_tag(registry.model, "2", tag)
    assert api.models()["versions"][1]["forgotten"] == [name] == list(find_bundle("2").forgotten)


def test_a_folder_is_checked_against_the_workspace_that_holds_it(workspace, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert find_bundle(str(workspace.bundle)).forgotten == (name,)


def test_forgetting_a_test_repository_bars_nothing(workspace):
    assert api.forget(repository_in("test"), delete=True)["versions"] == []
    assert api.evaluate(limit=1, labels=False)["forgotten"] == []
    assert find_bundle(None).forgotten == find_bundle("models/filter").forgotten == ()


def test_a_barred_champion_is_not_the_one_to_beat(workspace):
    make_champions(workspace, 1)
    with registry_of(workspace) as registry:
        registry.client.set_model_version_tag(registry.model, "1", FORGOTTEN_TAG + "a", "elsewhere")
    assert "exact match against no retrieval" in [check["name"] for check in api.promote("2", dry_run=True)["checks"]]
