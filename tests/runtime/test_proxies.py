import os
from unittest.mock import patch

import httpx
import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st
from support.proxies import VARIABLES, recording_proxy
from websockets.proxy import get_proxy
from websockets.uri import parse_uri

from codefilter.errors import InputError
from codefilter.runtime.proxies import check_proxies, normalize_environment, proxy_for

PROXY = "http://127.0.0.1:9"
NO_PROXY_LIST = "fd00::/8, [2001:db8::1]:8000,[::1],10.0.0.0/8;*.corp.test build.test:8000,<local>"


def environment(**variables):
    kept = {name: value for name, value in os.environ.items() if name not in VARIABLES}
    return patch.dict(os.environ, kept | variables, clear=True)


@pytest.mark.parametrize("is_normalized", [False, True])
def test_only_outside_hosts_go_to_the_proxy(is_normalized):
    direct = "localhost a.localhost 127.0.0.1 127.0.1.1 0.0.0.0 [::1] [fd12::3] [2001:db8::1] 10.2.3.4 a.corp.test"
    outside = "model.test 11.2.3.4 [2001:db8::2] notcorp.test localhost.test 127.0.0.1.test build.test:8001"
    with environment(HTTP_PROXY=PROXY, NO_PROXY=NO_PROXY_LIST):
        if is_normalized:
            normalize_environment()
        assert {proxy_for(f"http://{host}/v1") for host in [*direct.split(), "build.test:8000"]} == {None}
        assert {proxy_for(f"http://{host}/v1") for host in outside.split()} == {PROXY}
        assert proxy_for("https://model.test") is None


@pytest.mark.parametrize("setting", ["HTTP_PROXY=", "http_proxy=http://", "ALL_PROXY=socks5h://", "ALL_PROXY=http://"])
def test_libraries_use_the_proxy_for_outside_hosts_and_never_for_loopback(setting):
    name, scheme = setting.split("=")
    with (
        recording_proxy() as (proxy, proxied_hosts),
        recording_proxy() as (server, _),
        environment(**{name: scheme + proxy}, NO_PROXY="fd00::/8,[::1]"),
    ):
        normalize_environment()
        for get in (httpx.get, requests.get):
            for host in (server, server.replace("127.0.0.1", "localhost"), "model.test"):
                assert get(f"http://{host}/", timeout=30).json() == {}
        assert proxied_hosts == ["model.test"] * 2
        assert get_proxy(parse_uri(f"ws://{server}/")) is None
        assert get_proxy(parse_uri("ws://model.test/")).endswith(proxy)


def test_a_teams_server_inside_a_range_is_reached_directly():
    servers = {"PREFECT_API_URL": "http://10.2.3.4:4200/api", "MLFLOW_TRACKING_URI": "http://[fd12::3]:5000"}
    with environment(ALL_PROXY="socks://127.0.0.1:9", NO_PROXY=NO_PROXY_LIST, **servers):
        normalize_environment()
        assert {"10.2.3.4", "fd12::3"} < set(os.environ["no_proxy"].split(","))
        assert proxy_for("https://model.test") == "socks5://127.0.0.1:9"


@given(st.lists(st.sampled_from([*"[]:/*.,%<é ", "::", "fd00", "1", "8", "10.0.0.", "a", "http://", "xn--"])))
def test_no_list_of_exceptions_stops_httpx(parts):
    with environment(NO_PROXY="".join(parts)):
        normalize_environment()
        with httpx.Client(verify=False) as client:
            assert client.trust_env


@pytest.mark.parametrize("proxy", ["socks4://me:hunter2@127.0.0.1:9", "http://me:hunter2#@127.0.0.1:9"])
def test_a_proxy_that_cannot_be_used_is_named_without_its_password(proxy):
    with environment(ALL_PROXY=proxy):
        assert proxy_for("http://127.0.0.1:8000") is None
        for use in (check_proxies, lambda: proxy_for("http://model.test")):
            with pytest.raises(InputError, match="ALL_PROXY must be a URL") as raised:
                use()
            assert "hunter2" not in str(raised.value)
