"""A served model as a generator, for callers that are not asynchronous; and pinning what a server holds."""

import asyncio
import threading
from collections.abc import Coroutine, Iterable, Sequence
from functools import cache
from typing import Any, TypeVar

from codefilter.errors import InputError
from codefilter.generators.discovery import find_served, served_models
from codefilter.generators.endpoint import Endpoint, RefusedError
from codefilter.generators.identity import ModelIdentity, identify, read_tokenizer
from codefilter.generators.interface import Completion, Request
from codefilter.generators.probes import answers_alike, probe
from codefilter.generators.served import ServedModel
from codefilter.params.schema import GeneratorParams, RuntimeParams
from codefilter.prompt_formats import choose_format, format_of
from codefilter.prompts.renderer import Pair
from codefilter.prompts.tokenizer import Ids

Result = TypeVar("Result")

UNKNOWN_CONTEXT = 4096


class RemoteGenerator:
    def __init__(self, model: ServedModel) -> None:
        self._model, self.tokenizer = model, model.tokenizer

    @classmethod
    def connect(cls, identity: ModelIdentity, runtime: RuntimeParams) -> "RemoteGenerator":
        """It refuses a server whose weights have changed since `identity` was pinned."""
        assert identity.server and identity.served_name
        endpoint, tokenizer = Endpoint(identity.server, runtime.requests), identity.load_tokenizer()
        generator = cls(ServedModel(endpoint, identity.served_name, tokenizer, identity.backend))
        generator.require(identity)
        return generator

    def require(self, identity: ModelIdentity) -> None:
        if identity.probes and not answers_alike(probe(self), identity.probes):
            raise InputError(f"{identity.served_name} on {identity.server} does not answer as {identity.model} should.")

    def score(self, pairs: Sequence[Pair]) -> list[float]:
        return _wait_for_all(map(self._model.score, pairs))

    def complete(self, requests: Sequence[Request]) -> list[Completion]:
        return _wait_for_all(map(self._model.complete, requests))

    def probabilities(self, contexts: Sequence[Ids], tokens: Ids) -> list[list[float]]:
        return _wait_for_all(self._model.probabilities(context, tokens) for context in contexts)


def identify_served(
    params: GeneratorParams,
    mode: str,
    runtime: RuntimeParams,
    format_setting: str,
    known: ModelIdentity | None,
    must_score: bool,
) -> ModelIdentity:
    assert params.server
    endpoint = Endpoint(params.server, runtime.requests)
    [listed] = _wait_for_all([find_served(endpoint, params.served_name, params.model)])
    if params.format == "auto" and not format_of(params.model):
        params = params.model_copy(update={"format": listed.format or "auto"})
    named = identify(params, mode, "cpu", format_setting, served=True)
    model = ServedModel(endpoint, listed.name, named.load_tokenizer(), listed.backend or "openai")
    if not (listed.backend or _wait_for_all([model.takes(model.tokenizer.encode("a = 1"))])[0]):
        model.backend = _require_text(model)
    if model.backend not in ("text", "ollama"):
        _wait_for_all([model.check_tokenizer()])
    try:
        probes = probe(RemoteGenerator(model))
    except RefusedError:
        if must_score:
            raise
        probes = []
    if known and answers_alike(probes, known.probes):
        probes = known.probes  # A restart moves the scores a little, and must not look like a new model.
    by_scores = {"openai": "vllm"} if probes else {"vllm": "openai"}
    served = {
        "server": params.server,
        "served_name": listed.name,
        "backend": by_scores.get(model.backend, model.backend),
        "probes": probes,
        "context": min(named.context, listed.context or named.context),
    }
    return named.model_copy(update=served)


def identify_by_server(params: GeneratorParams, runtime: RuntimeParams, format_setting: str) -> ModelIdentity:
    """Whatever model the server holds, with none of its files. It can generate, and cannot be labelled with."""
    assert params.server
    endpoint = Endpoint(params.server, runtime.requests)
    [listed] = _wait_for_all([find_served(endpoint, params.served_name, None)])
    form = listed.format if params.format == "auto" else params.format
    identity = ModelIdentity(
        model=listed.origin if format_of(listed.origin) and not format_of(listed.name) else listed.name,
        revision="",
        is_folder=False,
        tokenizer="",
        format=choose_format(listed.name, form or "auto", "left_to_right", format_setting, has_fim_markers=True).name,
        precision="bf16",
        backend="ollama" if listed.backend == "ollama" else "text",
        context=listed.context or UNKNOWN_CONTEXT,
        parameters=0,
        server=params.server,
        served_name=listed.name,
    )
    if not listed.backend:
        _require_text(ServedModel(endpoint, listed.name, identity.load_tokenizer(), "text"))
    return identity


def _require_text(model: ServedModel) -> str:
    if not _wait_for_all([model.takes("a = 1")])[0]:
        raise InputError(f"The server {model.endpoint.url} refuses to complete with {model.name}; see its log.")
    return "text"


def served_as(model: ModelIdentity, server: str, runtime: RuntimeParams) -> RemoteGenerator:
    """Whichever of the server's models gives `model`'s probes."""
    endpoint, tokenizer = Endpoint(server, runtime.requests), read_tokenizer(model.folder())
    for name in _wait_for_all([served_models(endpoint)])[0]:
        generator = RemoteGenerator(ServedModel(endpoint, name, tokenizer, "vllm"))
        if answers_alike(probe(generator), model.probes):
            return generator
    raise InputError(f"No model on {server} answers as the one in {model.model} does. Serve that folder.")


def _wait_for_all(calls: Iterable[Coroutine[Any, Any, Result]]) -> list[Result]:
    async def together() -> list[Result]:
        tasks = list(map(asyncio.create_task, calls))
        try:
            return await asyncio.gather(*tasks)
        finally:  # After one failure, the others need not go through their own retries.
            for task in tasks:
                task.cancel()

    return asyncio.run_coroutine_threadsafe(together(), _loop()).result()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
