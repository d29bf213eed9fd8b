"""Reaching a model server when the environment names a proxy."""

import asyncio
import socket
import threading

import pytest
from support.proxies import VARIABLES, recording_proxy

from codefilter.errors import CodeFilterError
from codefilter.generators.endpoint import Endpoint


@pytest.fixture(autouse=True)
def no_proxy_of_the_users(monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)


def ask(url):
    async def call():
        endpoint = Endpoint(url, 1, retries=False)
        try:
            return await endpoint.call("/v1/models")
        finally:
            await endpoint.close()

    return asyncio.run(call())


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "http"])
def test_another_host_is_reached_through_the_proxy_and_loopback_never_is(monkeypatch, scheme):
    with recording_proxy() as (proxy, proxied), recording_proxy() as (server, _):
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy}")
        monkeypatch.setenv("NO_PROXY", "fd00::/8,[::1]")
        for url in ("http://gpu.invalid:8000", f"http://{server}", f"http://LOCALHOST:{server.partition(':')[2]}"):
            assert ask(url) == {}
    assert proxied == ["gpu.invalid"]


def test_a_proxy_that_cannot_be_used_is_named(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks4://me:hidden@127.0.0.1:1")
    with pytest.raises(CodeFilterError, match=r"^ALL_PROXY must be a URL"):
        ask("http://gpu.invalid:8000")

    with socket.create_server(("127.0.0.1", 0)) as listener:

        def answer_in_http():
            with listener.accept()[0] as connection:
                connection.recv(99)
                connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

        threading.Thread(target=answer_in_http, daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{listener.getsockname()[1]}")
        with pytest.raises(CodeFilterError, match="does not answer as a SOCKS 5 proxy"):
            ask("http://gpu.invalid:8000")
