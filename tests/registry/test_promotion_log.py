import json
import threading
from contextlib import suppress

import pytest
from support.services import registry_of

from codefilter import api
from codefilter.errors import BlockedError, InputError
from codefilter.registry import promotion_log


@pytest.fixture
def registry(workspace):
    with registry_of(workspace) as registry:
        yield registry


def promote(registry, *numbers):
    for number in numbers:
        promotion_log.record(registry, promotion_log.history(registry), "promote", number)


def logged(registry):
    return [(entry.action, entry.source, entry.target) for entry in promotion_log.history(registry)]


def test_rollback_walks_back_along_the_log(registry):
    promote(registry, 1, 3, 2)
    assert api.rollback(dry_run=True)["to"] == 3
    assert [api.rollback("slow")["to"], api.rollback()["to"]] == [3, 1]
    with pytest.raises(BlockedError, match="no earlier champion"):
        api.rollback()
    assert logged(registry)[2:] == [("promote", 3, 2), ("rollback", 2, 3), ("rollback", 3, 1)]
    assert registry.alias("champion") == 1
    last = api.models()["moves"][3]
    assert "@" in last["who"] and last["when"].endswith("+00:00") and last["reason"] == "slow"


def test_rollback_passes_over_a_damaged_version(registry):
    promote(registry, 1, 2, 3)
    (registry.bundle_folder(registry.numbered(2)) / "light/chunk.txt").write_text("")
    result = api.rollback()
    assert (result["to"], list(result["passed_over"])) == (1, [2])


def test_of_promotions_at_once_exactly_one_counts(workspace, registry):
    promote(registry, 1)
    seen, barrier, won = promotion_log.history(registry), threading.Barrier(2), []

    def race(number):
        with registry_of(workspace) as other, suppress(BlockedError):
            barrier.wait()
            won.append(promotion_log.record(other, seen, "promote", number).target)

    threads = [threading.Thread(target=race, args=(number,)) for number in (2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert logged(registry)[1:] == [("promote", 1, *won)]
    assert [registry.alias("champion")] == won


@pytest.mark.parametrize(
    ("dying_in", "champion"),
    [("create_model_version", 1), ("set_registered_model_alias", 2), ("delete_model_version_tag", 2)],
)
def test_a_crash_at_any_step_leaves_the_log_and_the_alias_agreeing(registry, dying_in, champion):
    def die(*_):
        raise SystemExit

    promote(registry, 1)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(registry.client, dying_in, die)
        promote(registry, 2)
    assert logged(registry)[-1][::2] == ("promote", champion)
    assert registry.alias("champion") == champion


def test_a_slow_author_cannot_undo_a_later_move(workspace, registry, monkeypatch):
    real = registry.client.set_registered_model_alias

    def overtaken(*arguments):
        monkeypatch.setattr(registry.client, "set_registered_model_alias", real)
        with registry_of(workspace) as other:
            promote(other, 3)
        real(*arguments)

    monkeypatch.setattr(registry.client, "set_registered_model_alias", overtaken)
    promote(registry, 2)
    assert registry.alias("champion") == 3
    assert logged(registry) == [("promote", None, 2), ("promote", 2, 3)]


def test_a_move_made_in_mlflow_is_logged_and_can_be_rolled_back(registry):
    promote(registry, 1)
    registry.client.set_registered_model_alias(registry.model, "champion", "3")
    assert api.rollback()["to"] == 1
    assert logged(registry)[1:] == [("outside", 1, 3), ("rollback", 3, 1)]


def test_an_unknown_format_is_refused_by_name(registry):
    promote(registry, 1)
    registry.client.set_model_version_tag(
        registry.log_model, "1", promotion_log.ENTRY_TAG, json.dumps({"format_version": 9})
    )
    with pytest.raises(InputError, match=r"Entry 1 of .* format version 9"):
        api.models()


def test_a_slow_reader_cannot_undo_a_later_move(workspace, registry, monkeypatch):
    promote(registry, 1)
    lease = promotion_log._new_lease()
    promotion_log._append(registry, promotion_log._new_entry(promotion_log.history(registry), "promote", 2), lease)
    real = registry.client.set_registered_model_alias

    def overtaken(*arguments):
        monkeypatch.setattr(registry.client, "set_registered_model_alias", real)
        with registry_of(workspace) as other:
            promotion_log._align_alias(other, 2, lease[0])
            api.rollback()
            real(*arguments)
            promotion_log.history(other)

    monkeypatch.setattr(registry.client, "set_registered_model_alias", overtaken)
    promotion_log.history(registry)
    assert (logged(registry)[-1], registry.alias("champion")) == (("rollback", 2, 1), 1)


def test_what_is_deleted_in_mlflow_takes_no_later_move_along(registry):
    promote(registry, 1, 2, 3)
    registry.client.delete_model_version(registry.model, "2")
    assert api.rollback(dry_run=True)["to"] == 1
    registry.client.delete_model_version(registry.log_model, "2")
    assert [(entry.target, entry.after_a_gap) for entry in promotion_log.history(registry)] == [(1, False), (3, True)]
    registry.client.delete_registered_model_alias(registry.model, "champion")
    assert api.rollback()["to"] == 3
