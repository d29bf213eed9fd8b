"""Generating without blocking the server, here or upstream, and stopping when nobody waits any more."""

import asyncio
import threading
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from codefilter.errors import CodeFilterError
from codefilter.generators.endpoint import Endpoint
from codefilter.generators.identity import ModelIdentity
from codefilter.generators.interface import Completion, Request
from codefilter.generators.loading import load_generator
from codefilter.generators.served import ServedModel
from codefilter.params.schema import RuntimeParams
from codefilter.prompts.renderer import Prompt
from codefilter.serving.fitting import CompletionFitter
from codefilter.serving.requests import RequestError


class LocalBackend:
    """A model in this process. It runs one request at a time, so that each finds the last one's KV cache."""

    def __init__(self, identity: ModelIdentity, runtime: RuntimeParams) -> None:
        self.generator = load_generator(identity, runtime)
        self.tokenizer = self.generator.tokenizer
        self._executor = ThreadPoolExecutor(1, "generator")
        self.generator.complete([Request(Prompt(self.tokenizer.encode("a = 1")), 2)])  # The first pass is slow.

    async def complete(self, request: Request) -> Completion:
        return (await asyncio.get_running_loop().run_in_executor(self._executor, self.generator.complete, [request]))[0]


Backend = LocalBackend | ServedModel


@dataclass(frozen=True)
class Delta:
    """The next part of a streamed completion. Only the last has more than its text."""

    text: str
    completion: Completion | None = None
    prompt_tokens: int = 0


def open_backend(identity: ModelIdentity, runtime: RuntimeParams, max_requests: int) -> Backend:
    backend: Backend
    if identity.server and identity.served_name:
        # An editor asks again at the next keystroke, so a failed request is not retried.
        endpoint = Endpoint(identity.server, max_requests, retries=False)
        backend = ServedModel(endpoint, identity.served_name, identity.load_tokenizer(), identity.backend)
    else:
        backend = LocalBackend(identity, runtime)
    if isinstance(backend, LocalBackend) or backend.backend == "vllm":
        backend.tokenizer.continuing("a")  # Token healing sorts the vocabulary on first use.
    return backend


async def stream_completion(
    backend: Backend, request: Request, fitter: CompletionFitter, seconds: float
) -> AsyncGenerator[Delta, None]:
    """A delta for each token, empty if the token is held back. Closing the iterator stops the generator."""
    loop, abandoned = asyncio.get_running_loop(), threading.Event()
    texts: asyncio.Queue[str | None] = asyncio.Queue()

    def watch(text: str) -> bool:
        if abandoned.is_set():
            return True
        settled, ended = fitter.fit_partial(text)
        loop.call_soon_threadsafe(texts.put_nowait, settled)
        return ended

    async def generate() -> Completion | RequestError:
        try:
            async with asyncio.timeout(seconds):
                return await backend.complete(replace(request, watch=watch))
        except TimeoutError:
            return RequestError(504, f"The generator did not finish within {seconds:g} s.")
        except CodeFilterError as error:
            return RequestError(502, str(error))
        except Exception as error:  # Its text may quote the prompt.
            return RequestError(502, f"The generator failed ({type(error).__name__}).")

    generating, sent = asyncio.create_task(generate()), 0
    generating.add_done_callback(lambda _: texts.put_nowait(None))
    try:
        while (settled := await texts.get()) is not None:
            yield Delta(settled[sent:])
            sent = max(sent, len(settled))
        if isinstance(completion := generating.result(), RequestError):
            raise completion
        text = fitter.fit_final(completion.text, is_truncated=completion.finish_reason == "length")
        yield Delta(text[sent:], completion, len(request.prompt.ids))
    finally:
        abandoned.set()
        generating.cancel()
