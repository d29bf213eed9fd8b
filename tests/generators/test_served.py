"""Generating on a server, with a vocabulary in which thousands of tokens start with a space, as in a real one."""

import itertools
import string

import httpx
import pytest
from support.model_server import model_server
from support.tiny_models import random_model, save
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.decoding import Decoding
from codefilter.generators.interface import Request
from codefilter.generators.loading import load_generator, resolve_generator
from codefilter.params.schema import GeneratorParams, PromptParams, RuntimeParams
from codefilter.prompts.renderer import Prompt
from codefilter.repository.cursor import Cursor

RUNTIME = RuntimeParams()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    words = ["".join(letters) for letters in itertools.product(string.ascii_lowercase[:15], repeat=3)]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=["<|endoftext|>"], initial_alphabet=alphabet, show_progress=False)
    backend.train_from_iterator([" ".join(words), "\n".join(words)], trainer)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|endoftext|>")
    return save(random_model("llama", len(tokenizer)), tokenizer, tmp_path_factory.mktemp("large"))


def completions(folder, server=None):
    params = GeneratorParams(model=str(folder), precision="fp32", server=server and server.url)
    model = resolve_generator(params, "left_to_right", RUNTIME, must_score=False)
    writer, generator = RequestBuilder(model, model.renderer(PromptParams())), load_generator(model, RUNTIME)
    requests = [writer.request(Cursor(f"x = {number}\nreturn "), [], 3) for number in range(12)]
    assert len(generator.tokenizer.continuing(requests[0].prompt.healed_text)) > 3000
    return [done.text for done in generator.complete(requests)]


def test_token_healing_after_a_space_stays_within_vllms_limit_and_equals_the_local_models(folder):
    with model_server(folder) as server:
        assert completions(folder, server) == completions(folder)
    assert max(len(body.get("allowed_token_ids", ())) for body in server.requests) == 1024


def test_a_server_that_gives_fewer_log_probabilities_still_heals(folder):
    with model_server(folder) as server:
        server.max_logprobs = 5
        assert all(completions(folder, server))
        assert not server.is_dead


def test_the_stand_in_dies_as_vllm_does(folder):
    body = {"model": "tiny", "prompt": [5], "max_tokens": 1}
    with model_server(folder) as server, httpx.Client(base_url=server.url, trust_env=False) as client:
        sizes = (1024, 1025, 1)
        replies = [client.post("/v1/completions", json={**body, "allowed_token_ids": [*range(n)]}) for n in sizes]
    assert [reply.status_code for reply in replies] == [200, 500, 500]


def test_a_servers_text_ends_at_a_marker_that_is_split_across_events(folder):
    model = resolve_generator(GeneratorParams(model=str(folder)), "left_to_right", RUNTIME)
    request = Request(Prompt([5], " "), 9, stops=("<|file_sep|>",))
    decoding = Decoding(request, model.renderer(PromptParams()).tokenizer)
    for text in ("a<|file", "_sep|>b.py"):
        decoding.add_text(text, None)
    assert (decoding.text, decoding.finish_reason) == ("a", "stop")
