import socket

import pytest
from serving.rig import PREFIX, SUFFIX, eventually
from support.toy_code import write_repository

from codefilter.api import serving
from codefilter.errors import InputError
from codefilter.serving.access import Access
from codefilter.serving.options import KEY_VARIABLE, ServeOptions

WHOLE_KEY, BANK_KEY = "whole-" + "k" * 16, "bank-" + "k" * 16


def test_private_code_reaches_neither_the_generator_nor_a_reply(serve, shop, upstream):
    text = "useful_private = cart + customer\n"
    hidden = {"local.py": text, "hr/pay.py": text}
    write_repository(shop, {**hidden, ".gitignore": "local.py\n.env\n", "../outside.py": text})
    (shop / "link.py").symlink_to(shop.parent / "outside.py")
    client = serve(deny=["hr/"])
    snippets = [{"path": name, "text": text} for name in (*hidden, "link.py", "../outside.py", ".env")]
    snippets.append({"path": "shop/noise.py", "text": text})

    reply = client.context(chunks=snippets, retrieve=True)
    assert (reply["withheld"], reply["candidates"]) == (len(snippets), 2)
    client.post("/infill", json={"input_prefix": PREFIX, "input_suffix": SUFFIX, "input_extra": snippets})
    client.complete(prompt=f"# Path: pay.py\n# {text}# shop/checkout.py\n{PREFIX}")
    assert len(upstream.prompts) == 2
    assert "private" not in str([reply, upstream.prompts])

    client.put("/v1/filter", json={"enabled": False})
    for path in ("local.py", "hr/pay.py", "hr/new.py", ".env", "shop/../hr/pay.py"):
        assert client.complete(path=path).status_code == 403
    assert client.complete(prompt=f"\n# hr/pay.py\n{PREFIX}").status_code == 403
    for path in ("../outside.py", str(shop.parent / "outside.py"), "link.py", "."):
        assert client.complete(path=path).status_code == 400
    assert len(upstream.prompts) == 2


def test_a_running_server_follows_saved_files(serve, shop):
    client = serve()
    write_repository(shop, {"shop/tax.py": "tax = basket\n", ".gitignore": "noise.py\n"})
    eventually(lambda: set(client.paths()) == {"shop/prices.py", "shop/tax.py"})


def test_other_sites_pages_are_refused(serve):
    client = serve(allow_hosts=["filter.test"])

    def status(**headers):
        return client.post("/v1/context", json={"prefix": PREFIX}, headers=headers).status_code

    assert [status(Host=host) for host in ("localhost:1", "[::1]:1", "Filter.test")] == [200] * 3
    assert [status(Host=host) for host in ("page.test", "localhost.page.test", "[", "")] == [403] * 4
    assert [status(Origin=origin) for origin in ("https://page.test", "null", "http://127.0.0.1:1")] == [403] * 3
    assert status(Host="page.test", Origin="http://page.test") == 403
    assert status(Origin=client.url) == 200
    assert not any(name.startswith("access-control") for name in client.options("/v1/context").headers)


def test_a_key_opens_only_its_repositories(serve, shop, tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, WHOLE_KEY)
    monkeypatch.setenv("BANK_KEY", BANK_KEY)
    bank = write_repository(tmp_path / "bank", {"ledger.py": "useful_ledger = customer\n"})
    client = serve([shop, bank], keys=["BANK_KEY=bank"])
    assert [client.get(route).status_code for route in ("/", "/metrics", "/v1/models", "/health")] == [401] * 3 + [200]
    for wrong in ("Bearer wrong", "Basic !", "Bearer"):
        assert client.get("/", headers={"Authorization": wrong}).status_code == 401
    assert client.get("/", auth=("anyone", WHOLE_KEY)).status_code == 200

    client.headers["Authorization"] = f"Bearer {WHOLE_KEY}"
    assert client.context()["repo"] == "shop"
    client.headers["Authorization"] = f"Bearer {BANK_KEY}"
    assert client.paths() == ["ledger.py"]
    assert client.complete(repo="shop").text == client.complete(repo="nowhere").text
    assert client.post("/repos/shop/infill", json={"input_prefix": PREFIX}).status_code == 404
    assert client.complete(path=str(shop / "shop/prices.py")).status_code == 400
    assert [client.get("/metrics").status_code, client.put("/v1/filter", json={"enabled": 0}).status_code] == [403] * 2
    assert "shop" not in str([client.status()["repositories"], client.status()["traffic"]])


def test_listening_beyond_loopback_needs_a_key(monkeypatch):
    with pytest.raises(InputError, match="needs a key"):
        Access(ServeOptions(), ["shop"], is_loopback=False)
    monkeypatch.setenv(KEY_VARIABLE, WHOLE_KEY)
    access = Access(ServeOptions(), ["shop"], is_loopback=False)
    assert access.grant({"authorization": f"Bearer {WHOLE_KEY}"}).repositories == ("shop",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keys": [WHOLE_KEY]}, "--key number 1: the environment variable must hold"),
        ({"keys": ["BANK_KEY=bank"]}, "list some of shop"),
        ({"keys": ["BANK_KEY="]}, "list some of shop"),
        ({"port": 70000}, "port"),
        ({"deadline": 5}, "did you mean deadline_ms"),
        ({"upstream": f"http://me:{WHOLE_KEY}@127.0.0.1"}, "without user"),
        ({"model": "champion"}, "not in a workspace"),
    ],
)
def test_mistakes_are_named_and_no_key_is_shown(shop, monkeypatch, options, message):
    monkeypatch.setenv("BANK_KEY", BANK_KEY)
    with pytest.raises(InputError, match=message) as refusal, serving.open_server(shop, **{"port": 0, **options}):
        pass
    assert WHOLE_KEY not in str(refusal.value)


def test_a_taken_port_and_unclear_repositories_are_named(shop, tmp_path):
    twin = write_repository(tmp_path / "other" / "shop", {"a.py": ""})
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for repo, message in ((shop, "Cannot listen"), ([shop, twin], "NAME=DIR"), ("a=missing", "folder: missing")):
            with pytest.raises(InputError, match=message):
                serving.serve(repo, port=taken.getsockname()[1])
