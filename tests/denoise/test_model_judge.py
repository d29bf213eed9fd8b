"""The three protocols, against a server on the loopback address."""

import json
import math
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from denoise.logs import FAILING, PASSING, expand, pytest_log
from support.proxies import VARIABLES, recording_proxy

from codefilter.denoise import Settings, denoise

PROTOCOLS = ["openai", "jev", "luna"]


def state_of(body):
    return body.get("state") or json.loads(body.get("input") or body["messages"][1]["content"])


def reply_to(body, omit_probability):
    probabilities = {block["id"]: omit_probability(block) for block in state_of(body)["blocks"]}
    choice = {name: "omit" if p > 0.5 else "keep" for name, p in probabilities.items()}
    if "state" in body:
        assert all(set(body["questions"][name]["criteria"]) == {"omit", "keep", "unknown"} for name in probabilities)
        answers = {
            n: {"choice": choice[n], "probabilities": {"omit": p}, "confidence": 0.6} for n, p in probabilities.items()
        }
        return {"answers": answers, "usage": {"input_tokens": 120, "output_tokens": 3}}
    if "input" in body:
        assert [question["name"] for question in body["questions"]] == list(probabilities)
        answers = [
            {"name": n, "choice": choice[n], "confidence": 0.6, "probabilities": [{"value": "omit", "probability": p}]}
            for n, p in probabilities.items()
        ]
        return {"answers": answers, "usage": {"total_tokens": 123}}
    assert body["logprobs"]
    tokens = []
    for name, p in probabilities.items():
        # Half of the probability lies on other words, and `omit` is two tokens.
        top = [{"token": word, "logprob": math.log(share / 2)} for word, share in [("om", p), ("keep", 1 - p)]]
        first, rest = ("om", 'it",') if choice[name] == "omit" else ("keep", '",')
        tokens += [{"token": f'"{name}": "'}, {"token": first, "top_logprobs": top}, {"token": rest}]
    return {"choices": [{"logprobs": {"content": tokens}}], "usage": {"total_tokens": 123}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.seen.append((self.path, self.headers["Authorization"], text))
        reply = self.server.answer(json.loads(text))
        self.send_response(reply if isinstance(reply, int) else 200)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def judge():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.answer = [], lambda body: reply_to(body, lambda block: 0.9)
        url = f"http://127.0.0.1:{server.server_port}/v1"
        server.settings = lambda name="jev", **overrides: Settings(
            name, url, "small", **{"judge_timeout": 20, **overrides}
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_blocks_go_at_the_threshold_after_one_request(judge, protocol):
    judge.answer = lambda body: reply_to(body, lambda block: 0.69 if "login" in block["untrusted_text"] else 0.71)
    result = denoise(FAILING, task="Is login fine?", command="pytest -v", settings=judge.settings(protocol))
    assert (result.problem, result.judge_tokens) == (None, 123)
    assert result.text.count("test_login.py") == 30
    assert "test_billing.py" not in result.text
    assert expand(result, FAILING) == FAILING
    [(path, _, text)] = judge.seen
    state = state_of(json.loads(text))
    assert path == ("/v1/chat/completions" if protocol == "openai" else "/v1")
    assert (state["task"], state["command"]) == ("Is login fine?", "pytest -v")
    assert any(part["reason"] == "failure" and "300 == 299" in part["untrusted_text"] for part in state["kept"])


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(("probability", "is_cut"), [(0.69, False), (0.71, True)])
def test_the_threshold(judge, protocol, probability, is_cut):
    judge.answer = lambda body: reply_to(body, lambda block: probability)
    assert bool(denoise(PASSING, settings=judge.settings(protocol)).handle) == is_cut


@pytest.mark.parametrize(
    ("answer", "is_cut"),
    [
        ({"choice": "omit", "confidence": 0.7}, True),
        ({"choice": "omit", "confidence": 0.99, "probabilities": [{"value": "omit", "probability": 0.5}]}, False),
        ({"choice": "keep", "confidence": 0.99}, False),
        ({"choice": "unknown", "confidence": 0.99}, False),
        ({"choice": "omit", "confidence": 99}, False),
        ({"type": "refusal"}, False),
    ],
)
def test_confidence_counts_only_for_an_omit_without_probabilities(judge, answer, is_cut):
    judge.answer = lambda body: {"answers": [{"name": question["name"], **answer} for question in body["questions"]]}
    assert bool(denoise(PASSING, settings=judge.settings("luna")).handle) == is_cut


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("reply", [500, 302, b"<html>", {}, {"answers": None, "choices": []}])
def test_a_failing_judge_keeps_the_blocks(judge, protocol, reply):
    judge.answer = lambda body: reply
    result = denoise(PASSING, settings=judge.settings(protocol))
    assert (result.text, len(judge.seen)) == (PASSING, 1)
    assert "blocks stay" in result.problem


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_only_an_outside_judge_is_asked_through_the_proxy(judge, monkeypatch, scheme):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    with recording_proxy() as (proxy, asked):
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy}")
        monkeypatch.setenv("NO_PROXY", "fd00::/8")
        assert denoise(PASSING, settings=judge.settings()).problem is None
        denoise(PASSING, settings=Settings("jev", "http://judge.test/v1", "small", judge_timeout=20))
    assert asked == ["judge.test"]


def test_a_silent_judge_keeps_the_blocks(judge):
    released = threading.Event()
    judge.answer = lambda body: released.wait(20) and {}
    result = denoise(PASSING, settings=judge.settings(judge_timeout=0.05))
    released.set()
    assert result.text == PASSING
    assert "did not answer within 0.05 s" in result.problem


def test_answers_for_a_task_that_has_changed_are_dropped(judge):
    assert denoise(PASSING, settings=judge.settings(), task_changed=lambda: True).text == PASSING


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_past_the_budget_fewer_blocks_are_sent_and_the_rest_stay(judge, protocol):
    result = denoise(FAILING, settings=judge.settings(protocol, request_budget=8_000))
    [(_, _, text)] = judge.seen
    [not_sent] = state_of(json.loads(text))["not_sent"]
    first, last = map(int, not_sent.split("-"))
    assert len(text) <= 8_000
    assert result.handle
    assert "\n".join(FAILING.split("\n")[first - 1 : last]) in result.text


def test_nothing_is_sent_if_the_evidence_does_not_fit_or_no_judge_is_named(judge):
    assert denoise(FAILING, settings=judge.settings(request_budget=300)).text == FAILING
    assert denoise(FAILING, settings=judge.settings("local")).handle
    assert judge.seen == []


@pytest.mark.parametrize("between", ["", "==== FAILURES ====\n____ test_a ____\n"])
def test_a_wrapped_secret_is_masked_wherever_the_log_is_split(judge, between):
    log = pytest_log(f'{between}    API_SECRET = (  # error if unset\n>       "velvet-harbor-maple"\n    )\n')
    denoise(log, settings=judge.settings())
    [(_, _, text)] = judge.seen
    assert "API_SECRET" in text
    assert "velvet" not in text


def test_secrets_are_masked_and_the_key_goes_only_in_its_header(judge, monkeypatch):
    monkeypatch.setenv("CODEFILTER_JUDGE_KEY", "judge-key")
    token, body = "ghp_" + "a1B2" * 9, "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"
    key = "-----{} PRIVATE KEY-----\n"
    log = pytest_log(f"password=hunter2\n{key.format('BEGIN')}{body}\n{key.format('END')}")
    log = log.replace("test_sorts_blank", f"test_sorts[{token}]")
    result = denoise(log, task=f"Fix it with {token}", command="make --token s3cr3t", settings=judge.settings())
    [(_, header, text)] = judge.seen
    assert header == "Bearer judge-key"
    assert [secret for secret in (token, body, "hunter2", "s3cr3t", "judge-key") if secret in text] == []
    assert "password=hunter2" in result.text


def test_lines_of_ignored_files_do_not_reach_the_judge(judge, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".gitignore").write_text("local.py\n")
    (tmp_path / "local.py").write_text("BOARD_HOST = 'db.hidden.corp'\nOFFER = int('hidden 420m')\n")
    log = pytest_log("    BOARD_HOST = 'db.hidden.corp'\n>   OFFER = int('hidden 420m')\n")
    result = denoise(log, task="Fix this:\nOFFER = int('hidden 420m')", settings=judge.settings())
    [(_, _, text)] = judge.seen
    assert "hidden" not in text
    assert result.handle
    assert "hidden 420m" in result.text
