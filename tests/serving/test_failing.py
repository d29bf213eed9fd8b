"""Deadlines, faults, hang-ups and limits."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from serving.rig import PREFIX, KeepsUseful, events, eventually

from codefilter.serving.options import MAX_BODY_BYTES


def endless(_):
    for number in range(3000):
        time.sleep(0.01)
        yield f"{number} "


def test_a_judge_that_hangs_is_not_waited_for(serve, upstream):
    released = threading.Event()

    class Hanging(KeepsUseful):
        def needs_more(self, accepted):
            return float(not accepted or released.wait(60))

    client = serve()
    client.use_judge(Hanging(), deadline_seconds=0.05)
    reply = client.complete().json()
    released.set()
    assert reply["filter"] == {"outcome": "fallback", "kept": 0, "tokens": 0, "reason": "deadline"}
    assert upstream.prompts == [PREFIX]
    assert client.metric("fallbacks_total", reason="deadline", repository="shop") == 1


def test_a_fault_leaves_the_in_file_context_and_quotes_nothing(serve, upstream, capfd):
    class Broken(KeepsUseful):
        def polarity(self, accepted, candidates, index):
            if index:
                raise ValueError(candidates[index].text)
            return super().polarity(accepted, candidates, index)

    client = serve()
    client.use_judge(Broken())
    assert client.complete().json()["filter"]["reason"] == "ValueError"
    assert upstream.prompts == [PREFIX]
    assert client.metric("fallbacks_total", reason="fault") == 1
    output = "".join([*capfd.readouterr(), client.get("/metrics").text, client.get("/v1/status").text])
    assert not any(text in output for text in ("customer", ".py"))


def test_the_switch(serve, upstream):
    client = serve()
    for enabled in (False, True):
        client.put("/v1/filter", json={"enabled": enabled}).raise_for_status()
        client.complete()
        assert ("useful" in upstream.prompts[-1], client.metric("filtering")) == (enabled, enabled)
    assert client.metric("fallbacks_total", reason="switched off") == 1


def test_hanging_up_stops_the_upstream(serve, upstream):
    client, upstream.answer = serve(), endless
    with client.stream("POST", "/v1/completions", json={"prompt": PREFIX, "stream": True}) as reply:
        next(reply.iter_lines())
    eventually(lambda: upstream.hang_ups == 1)
    with pytest.raises(httpx.ReadTimeout):
        client.post("/infill", json={"input_prefix": PREFIX}, timeout=httpx.Timeout(30, read=1))
    eventually(lambda: upstream.hang_ups == 2)
    assert client.metric("replies_total", status="499") == 2


def test_hanging_up_stops_a_local_model(start, shop, trained, monkeypatch):
    client, stopped = start(shop, str(trained.bundle)), threading.Event()

    def complete(requests):
        for count, _ in enumerate(endless(None), 1):
            if requests[0].watch("a" * count):
                stopped.set()
                break

    monkeypatch.setattr(client.service.tracker.current.backend.generator, "complete", complete)
    with client.stream("POST", "/v1/completions", json={"prompt": PREFIX, "stream": True}) as reply:
        next(reply.iter_lines())
    assert stopped.wait(20)


def test_a_dead_upstream_is_an_error_in_the_callers_protocol(serve, upstream):
    client, upstream.is_down = serve(), True
    for reply in (client.complete(), client.complete(stream=True)):
        assert (reply.status_code, reply.json()["error"]["code"]) == (502, "bad_gateway")
        assert reply.headers["X-CodeFilter-Version"] == client.status()["model_version"]
    assert client.post("/infill", json={"input_prefix": PREFIX}).json()["error"]["code"] == 502
    assert client.context()["outcome"] == "exhausted"

    def breaking(_):
        yield "half"
        raise EOFError

    upstream.is_down, upstream.answer = False, breaking
    first, last = events(client.complete(stream=True))
    assert (first["choices"][0]["text"], last["error"]["type"]) == ("half", "server_error")
    assert client.metric("generator_failures_total") == 4
    upstream.answer = lambda _: ["back"]
    assert client.complete().json()["choices"][0]["text"] == "back"


def test_a_generator_that_never_ends_is_given_up(serve, upstream):
    client, upstream.answer = serve(timeout_seconds=0.5), endless
    assert client.complete().status_code == 504
    eventually(lambda: upstream.hang_ups)


def test_overload_is_refused_without_waiting(serve, upstream):
    client, released = serve(max_requests=2), threading.Event()
    upstream.answer = lambda _: [str(released.wait(60))]
    with ThreadPoolExecutor() as threads:
        held = [threads.submit(client.complete) for _ in range(2)]
        eventually(lambda: len(upstream.prompts) == 2)
        refused, health = client.complete(), client.get("/health")
        released.set()
    assert (refused.status_code, refused.headers["Retry-After"], health.status_code) == (429, "1", 200)
    assert [reply.status_code for reply in (*(future.result() for future in held), client.complete())] == [200] * 3


def test_bad_requests_get_a_plain_refusal_that_quotes_nothing(serve):
    client = serve()
    large = b'{"prompt": "' + b"a" * MAX_BODY_BYTES + b'"}'
    assert client.post("/v1/completions", content=large).status_code == 413
    assert client.post("/infill", content=iter([large[:9], large[9:]])).json()["error"]["code"] == 413
    assert client.post("/v1/completions", content=large[:12] + large[50:]).status_code == 200
    for content in (
        b"",
        b"\xff",
        b"{mine",
        b"[" * 100_000,
        b'{"prompt": ["mine", "b"]}',
        b'{"prompt": "mine", "n": 2}',
    ):
        reply = client.post("/v1/completions", content=content)
        assert (reply.status_code, reply.json()["error"]["type"]) == (400, "invalid_request_error")
        assert "mine" not in reply.text
    assert client.post("/v1/context", json={}).json()["error"]["message"] == "body.prefix: Field required"
    assert [client.get(route).status_code for route in ("/docs", "/redoc", "/infill")] == [404, 404, 405]
