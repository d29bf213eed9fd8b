import pytest
from serving.rig import eventually, make_champion, registry_of

from codefilter import api
from codefilter.errors import BlockedError
from codefilter.registry.client import FORGOTTEN_TAG


def problems(client):
    return " ".join(client.status()["problems"])


def test_a_server_never_moves_to_a_barred_version(start, registered, shop, upstream):
    client = start(shop, upstream=upstream.url)
    with registry_of(registered) as registry:
        registry.client.set_model_version_tag(registry.model, "2", FORGOTTEN_TAG + "a", "billing")
    make_champion(registered, 2)
    eventually(lambda: "Version 2 is barred: it learned from billing" in problems(client))
    assert client.status()["model_version"] == "1"
    with pytest.raises(BlockedError, match="not used by default"):
        start(shop, upstream=upstream.url)
    assert "Version 2 is barred" in problems(start(shop, "champion", upstream=upstream.url))


def test_a_running_server_says_when_its_versions_become_barred(start, registered, shop, upstream, capfd):
    following = start(shop, upstream=upstream.url, shadow="2")
    by_folder = start(shop, "models/filter", upstream=upstream.url)
    assert problems(following) == problems(by_folder) == ""
    name = next(row["name"] for row in api.trace("1")["repositories"] if row["split"] == "train")
    api.forget(name)
    eventually(lambda: all(f"Version {number} is barred" in problems(following) for number in (1, 2)))
    eventually(lambda: f"it learned from {name}" in problems(by_folder))
    assert "Version 1 is barred" in following.get("/status").text
    assert following.metric("release_problem") == 1
    assert capfd.readouterr().err.count("Version 2 is barred") == 1
