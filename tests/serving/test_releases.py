import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from serving.rig import eventually, keeping, make_champion, register_version, registry_of
from support.model_server import model_server
from support.tiny_models import save_random_model

from codefilter import api
from codefilter.errors import CodeFilterError, InputError
from codefilter.generators.identity import identify
from codefilter.params.schema import GeneratorParams, Policy
from codefilter.registry.client import Registry
from codefilter.registry.store import find_version
from codefilter.serving import releases


def served(client):
    return client.get("/health").json()["model_version"]


def problem(client):
    return " ".join(client.status()["problems"])


def test_a_promotion_and_a_rollback_drop_no_request(start, registered, shop, upstream):
    client, done, seen = start(shop, upstream=upstream.url), threading.Event(), []

    def ask():
        while not done.is_set():
            reply = client.complete().raise_for_status()
            seen.append((reply.headers["X-CodeFilter-Version"], reply.json()["model"], reply.json()["filter"]["kept"]))

    with ThreadPoolExecutor() as threads:
        asking = threads.submit(ask)
        try:
            for version, move in (("1", tuple), ("2", lambda: make_champion(registered, 2)), ("1", api.rollback)):
                move()
                eventually(lambda version=version: asking.done() or (seen and seen[-1][0] == version))
        finally:
            done.set()
    asking.result()
    assert set(seen) == {("1", "codefilter@1", 2), ("2", "codefilter@2", 0)}


def test_the_challenger_serves_only_until_there_is_a_champion(start, registered, shop, upstream, capfd):
    def remove_champion():
        with registry_of(registered) as registry:
            registry.client.delete_registered_model_alias(registry.model, "champion")

    remove_champion()
    client = start(shop, upstream=upstream.url)
    assert served(client) == "2"
    assert "no champion yet; using the challenger" in capfd.readouterr().err
    make_champion(registered, 1)
    eventually(lambda: served(client) == "1")
    remove_champion()
    eventually(lambda: "no champion" in problem(client))
    assert served(client) == "1"


def test_the_last_good_version_outlasts_damage_and_an_outage(start, registered, shop, upstream, monkeypatch):
    client = start(shop, upstream=upstream.url)
    with registry_of(registered) as registry:
        (registry.bundle_folder(find_version(registry, "2")) / "light" / "heads.json").write_text("{}")
    make_champion(registered, 2)
    eventually(lambda: "Version 2 is refused" in problem(client) and "damaged" in problem(client))

    def down(_):
        raise ConnectionError

    with monkeypatch.context() as outage:
        outage.setattr(Registry, "alias", down)
        eventually(lambda: "cannot be read" in problem(client))
        assert (client.complete().json()["model_version"], client.metric("release_problem")) == ("1", 1)
    make_champion(registered, 1)
    eventually(lambda: not problem(client))


def test_a_filter_for_another_generator_needs_agreement_or_insistence(start, registered, shop, tmp_path, monkeypatch):
    monkeypatch.setattr(releases, "RETRY_POLLS", 2)
    other = str(save_random_model(tmp_path / "other"))
    with pytest.raises(InputError, match="codefilter agree"):
        start(shop, generator=other)
    assert "not known to hold" in problem(start(shop, "1", other, insist=True))

    def agree(version):
        with registry_of(registered) as registry:
            identity = identify(GeneratorParams(model=other), "left_to_right", "cpu", "format")
            registry.record_agreement(find_version(registry, version), identity, [])

    agree("1")
    client = start(shop, generator=other)
    make_champion(registered, 2)
    eventually(lambda: "codefilter agree" in problem(client))
    assert served(client) == "1"
    agree("2")
    eventually(lambda: served(client) == "2")


def test_a_judge_server_must_hold_the_bundles_weights(start, registered, shop, upstream, copier, monkeypatch):
    monkeypatch.setattr(releases, "RETRY_POLLS", 5)
    with model_server(copier) as judge:
        client = start(shop, upstream=upstream.url, settings=[f"runtime.judge_server={judge.url}"])
        policy = Policy(thresholds={"more": 0}, min_legal_probability=0)
        make_champion(registered, register_version(registered, judge="tokens", policies={"tokens": policy}))
        eventually(lambda: "Serve that folder" in problem(client))
        assert served(client) == "1"
        judge.load(registered.bundle / "tokens")
        eventually(lambda: served(client) == "3")
        assert client.context()["chunks"]
        assert "logprob_token_ids" in judge.requests[-1]


def test_a_judge_that_cannot_run_is_refused(start, trained, shop, monkeypatch):
    monkeypatch.setattr("codefilter.judges.light.judge.LightSession.needs_more", None)
    with pytest.raises(CodeFilterError, match="judge fails"):
        start(shop, str(trained.bundle), judge="light")


def test_a_challenger_in_shadow_is_compared_and_never_served(start, registered, shop, upstream):
    client = start(shop, upstream=upstream.url, shadow="challenger", shadow_share=1)
    upstream.answer = lambda prompt: ["with" if "Path" in prompt else "without"]
    reply = client.complete().json()
    assert reply["choices"][0]["text"] == "with"
    report = eventually(lambda: (counts := client.status()["shadow"])["completions_compared"] and counts)
    differences = {"compared": 1, "same_chunks": 0, "same_first_line": 0, "shadow_tokens": 0}
    assert report.items() >= {"served": "1", "shadow": "2", **differences}.items()
    assert client.metric("shadow_served_tokens_total", shadow="2") == reply["filter"]["tokens"] > 0
    assert client.metric("selections_total") == 1

    register_version(registered, **keeping(1e-9))
    eventually(lambda: client.context() and client.status()["shadow"]["same_chunks"])
    assert client.status()["shadow"]["shadow"] == "3"
