"""A served model as a generator, for callers that are not asynchronous; and pinning what a server holds."""

import asyncio
import threading
from collections.abc import Coroutine, Iterable, Sequence
from functools import cache
from typing import Any, TypeVar

from codefilter.errors import InputError
from codefilter.generators.endpoint import Endpoint, RefusedError
from codefilter.generators.identity import ModelIdentity, identify, read_tokenizer
from codefilter.generators.interface import Completion, Request
from codefilter.generators.probes import answers_alike, probe
from codefilter.generators.served import ServedModel, served_models
from codefilter.params.schema import GeneratorParams, RuntimeParams
from codefilter.prompts.renderer import Pair
from codefilter.prompts.tokenizer import Ids

Result = TypeVar("Result")


class RemoteGenerator:
    def __init__(self, model: ServedModel) -> None:
        self._model, self.tokenizer = model, model.tokenizer

    @classmethod
    def connect(cls, identity: ModelIdentity, runtime: RuntimeParams) -> "RemoteGenerator":
        """It refuses a server whose weights have changed since `identity` was pinned."""
        assert identity.server and identity.served_name
        endpoint, tokenizer = Endpoint(identity.server, runtime.requests), read_tokenizer(identity.folder())
        generator = cls(ServedModel(endpoint, identity.served_name, tokenizer, identity.backend == "vllm"))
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
    name, description = find_served(endpoint, params.served_name, params.model)
    named = identify(params, mode, "cpu", format_setting, served=True)
    tokenizer = read_tokenizer(named.folder())
    model = ServedModel(endpoint, name, tokenizer, is_vllm=description.get("owned_by") == "vllm")
    _wait_for_all([model.check_tokenizer()])
    try:
        probes = probe(RemoteGenerator(model))
    except RefusedError:
        if must_score:
            raise
        probes = []
    if known and answers_alike(probes, known.probes):
        probes = known.probes  # A restart moves the scores a little, and must not look like a new model.
    served = {
        "server": params.server,
        "served_name": name,
        "backend": "vllm" if probes else "openai",
        "probes": probes,
        "context": min(named.context, description.get("max_model_len") or named.context),
    }
    return named.model_copy(update=served)


def served_as(model: ModelIdentity, server: str, runtime: RuntimeParams) -> RemoteGenerator:
    """Whichever of the server's models gives `model`'s probes."""
    endpoint, tokenizer = Endpoint(server, runtime.requests), read_tokenizer(model.folder())
    for name in _wait_for_all([served_models(endpoint)])[0]:
        generator = RemoteGenerator(ServedModel(endpoint, name, tokenizer, is_vllm=True))
        if answers_alike(probe(generator), model.probes):
            return generator
    raise InputError(f"No model on {server} answers as the one in {model.model} does. Serve that folder.")


def find_served(endpoint: Endpoint, name: str | None, model: str) -> tuple[str, dict[str, Any]]:
    """The model called `name`; without a name, the one called `model`, or the only one."""
    [listed] = _wait_for_all([served_models(endpoint)])
    name = name or (next(iter(listed)) if len(listed) == 1 else model)
    if name not in listed:
        raise InputError(f"{endpoint.url} serves {', '.join(listed)}, not {name}: set generator.served_name.")
    return name, listed[name]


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
