"""The client for vLLM, against a local server that speaks its protocol over a real model."""

import random
import time

import pytest
from support.model_server import model_server
from support.tiny_models import random_model, save, tiny_tokenizer

from codefilter import Filter
from codefilter.errors import CodeFilterError, InputError
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators import endpoint
from codefilter.generators.loading import load_generator, resolve_generator
from codefilter.labeling.tables import read_examples
from codefilter.params.schema import GeneratorParams, PromptParams, RuntimeParams
from codefilter.prompts.renderer import Pair
from codefilter.repository.cursor import Cursor

RUNTIME = RuntimeParams(requests=3)
PAIRS = [Pair(random.Random(seed).sample(range(10, 400), 20), [30, 31]) for seed in range(8)]


@pytest.fixture
def server(copier, monkeypatch):
    monkeypatch.setattr(endpoint, "BACK_OFF_SECONDS", (0.001,) * 3)
    with model_server(copier) as running:
        yield running


def identity(folder, server=None, **options):
    params = GeneratorParams(model=str(folder), precision="fp32", server=server and server.url + "/v1/")
    return resolve_generator(params, "left_to_right", RUNTIME, **options)


def test_it_scores_and_generates_as_the_local_model_does(copier, server):
    here, there = (load_generator(identity(copier, host), RUNTIME) for host in (None, server))
    assert there.score(PAIRS) == pytest.approx(here.score(PAIRS), abs=0.002)
    writer = RequestBuilder(identity(copier), identity(copier).renderer(PromptParams()))
    line = "    ban.dix.kon.mux(zan)\n"
    requests = [writer.request(Cursor(line + line[:cut]), [], 4, target="x") for cut in (7, 8, 10)]
    written = there.complete(requests)
    assert [(completion.text, completion.tokens) for completion in written] == [
        (completion.text, completion.tokens) for completion in here.complete(requests)
    ]
    assert written[-1].text[0] in "nx"  # It finishes the word that the cursor is in.


def test_requests_are_concurrent_and_bounded(copier, server):
    generator = load_generator(identity(copier, server), RUNTIME)
    server.before_request = lambda: time.sleep(0.05)
    generator.score(PAIRS)
    assert server.most_active == RUNTIME.requests


def test_passing_faults_are_retried_a_few_times(copier, server):
    generator = load_generator(identity(copier, server), RUNTIME)
    expected = generator.score(PAIRS[:1])
    server.failures = [503, 429, 500]
    assert generator.score(PAIRS[:1]) == expected
    server.failures = [503] * 10
    with pytest.raises(CodeFilterError, match="503 Service Unavailable"):
        generator.score(PAIRS[:1])
    assert len(server.failures) == 6


def test_a_refusal_is_not_retried_and_its_text_is_not_shown(copier, server):
    generator = load_generator(identity(copier, server), RUNTIME)
    server.requests.clear()
    with pytest.raises(InputError, match="400 Bad Request") as refusal:
        generator.score([Pair([77] * 3000, [5])])
    assert len(server.requests) == 1
    assert "77, 77" not in str(refusal.value)


def test_the_key_comes_from_the_environment_and_is_kept_nowhere(copier, server, monkeypatch):
    server.key = "open-sesame"
    with pytest.raises(InputError, match="CODEFILTER_API_KEY"):
        identity(copier, server)
    monkeypatch.setenv("CODEFILTER_API_KEY", server.key)
    assert server.key not in identity(copier, server).model_dump_json()
    with pytest.raises(ValueError, match="without user, password"):
        GeneratorParams(server="http://me:secret@127.0.0.1:1")


def test_another_tokenizer_is_refused(copier, fim_model, server):
    server.load(fim_model)
    with pytest.raises(InputError, match="another tokenizer"):
        identity(copier, server)


def test_a_server_that_ignores_log_probabilities_cannot_label_but_can_generate(copier, server):
    server.kind = "llamacpp"
    with pytest.raises(InputError, match=f"{server.url} ignores .* prompt log-probabilities"):
        identity(copier, server)
    served = identity(copier, server, must_score=False)
    request = RequestBuilder(served, served.renderer(PromptParams())).request(Cursor("    ban.dix.kon\n    ban"), [], 2)
    there, here = (load_generator(model, RUNTIME).complete([request])[0] for model in (served, identity(copier)))
    assert there.text == here.text != ""


def test_new_weights_under_an_old_name_are_noticed_and_a_restart_is_not(copier, server, tmp_path):
    first = identity(copier, server)
    for parameter in server.model.parameters():  # Another kernel's rounding would do the same.
        parameter.data = parameter.data.bfloat16().float()
    assert identity(copier, server).probes != first.probes
    assert identity(copier, server, known=first).fingerprint == first.fingerprint

    server.load(save(random_model("llama", len(tiny_tokenizer())), tiny_tokenizer(), tmp_path))
    assert identity(copier, server, known=first).fingerprint != first.fingerprint
    with pytest.raises(InputError, match="does not answer as"):
        load_generator(first, RUNTIME)


def test_the_control_token_judge_runs_on_a_server_that_holds_its_weights(trained, server):
    def load(*settings):
        return Filter.load(trained.bundle, judge="tokens", settings=["filter.thresholds.more=0", *settings])

    with pytest.raises(InputError, match="No model on"):
        load(f"runtime.judge_server={server.url}")  # It holds the base model.
    server.load(trained.bundle / "tokens")
    example = next(read_examples(trained, "test"))
    here, there = (
        loaded.select(example.task.cursor, candidates=example.candidates)
        for loaded in (load(), load(f"runtime.judge_server={server.url}"))
    )
    assert len(there.decisions) == len(example.candidates)
    for local, remote in zip(here.decisions, there.decisions, strict=True):
        assert remote.probabilities == pytest.approx(local.probabilities, abs=0.05)


@pytest.mark.parametrize(("kind", "scales_out"), [("sglang", False), ("vllm", True)])
def test_a_server_that_can_leaves_the_context_to_its_cache(copier, server, kind, scales_out):
    server.kind, server.scales_out = kind, scales_out
    here, there = (load_generator(identity(copier, host), RUNTIME) for host in (None, server))
    server.requests.clear()
    assert there.score(PAIRS) == pytest.approx(here.score(PAIRS), abs=0.002)
    for body in server.requests:
        settings = body["sampling_params"]
        assert body.get("logprob_start_len", settings.get("prompt_logprob_start")) == len(PAIRS[0].context) - 1
        assert kind == "sglang" or settings["skip_reading_prefix_cache"] is False


@pytest.mark.parametrize(
    ("kind", "backend"), [("tgi", "text"), ("lmstudio", "text"), ("ollama", "ollama"), ("sglang", "sglang")]
)
def test_what_a_server_takes_is_found_at_the_start(copier, server, kind, backend):
    server.kind = kind
    served = identity(copier, server, must_score=False)
    assert served.backend == backend
    request = RequestBuilder(served, served.renderer(PromptParams())).request(Cursor("    ban.dix.kon\n    ban"), [], 2)
    there, here = (load_generator(model, RUNTIME).complete([request])[0] for model in (served, identity(copier)))
    assert there.text == here.text != ""
    if kind != "sglang":
        with pytest.raises(InputError, match="cannot label"):
            identity(copier, server)
