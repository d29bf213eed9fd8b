"""A model on a server. vLLM does everything; any other OpenAI-compatible server can only generate.

Prompts are sent as token ids, so the server never reads a user's text as a marker.
"""

import math
import time
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any

from codefilter.errors import CodeFilterError, InputError
from codefilter.generators.decoding import Decoding
from codefilter.generators.endpoint import Endpoint, RefusedError
from codefilter.generators.interface import Completion, Request
from codefilter.prompts.renderer import Pair
from codefilter.prompts.tokenizer import Ids, PlainTokenizer

COMPLETIONS = "/v1/completions"
SAMPLE_TEXT = "def größe(self, x=0):\n\treturn x ** 2  # 漢字\n"
# Every setting that a server might otherwise take from the model's own generation config.
GREEDY = {"temperature": 0, "top_p": 1, "repetition_penalty": 1, "frequency_penalty": 0, "presence_penalty": 0}
MAX_ALLOWED_TOKENS = 1024  # With more `allowed_token_ids`, vLLM's engine dies, and every user's requests with it.
MAX_LOGPROBS = 20  # VLLM refuses a request for more, unless it was started with another --max-logprobs.


class ServedModel:
    def __init__(self, endpoint: Endpoint, name: str, tokenizer: PlainTokenizer, is_vllm: bool) -> None:
        self.endpoint, self.name, self.tokenizer, self.is_vllm = endpoint, name, tokenizer, is_vllm

    async def check_tokenizer(self) -> None:
        """Our ids must mean to the server what they mean to us. One without the route cannot be asked."""
        ids = self.tokenizer.encode(SAMPLE_TEXT)
        try:
            reply = await self.endpoint.call("/detokenize", {"model": self.name, "tokens": ids})
        except RefusedError:
            if self.is_vllm:
                raise
            return
        # Not every tokenizer gives the sample back: DeepSeek-Coder's loses the "ö".
        if reply.get("prompt", reply.get("content")) not in (SAMPLE_TEXT, self.tokenizer.decode(ids)):
            raise InputError(f"{self.name} on {self.endpoint.url} has another tokenizer than the model named here.")

    async def score(self, pair: Pair) -> float:
        reply = await self._post(pair.context + pair.target, prompt_logprobs=0)
        with self._requiring("prompt log-probabilities (prompt_logprobs), so it cannot label"):
            entries = reply["choices"][0]["prompt_logprobs"][len(pair.context) :]
            return float(sum(entry[str(token)]["logprob"] for entry, token in zip(entries, pair.target, strict=True)))

    async def probabilities(self, context: Ids, tokens: Ids) -> list[float]:
        # `allowed_token_ids` would not do: with it, the log-probabilities are still those of the raw top k.
        reply = await self._post(context, logprobs=1, logprob_token_ids=tokens, return_tokens_as_token_ids=True)
        with self._requiring("log-probabilities of given tokens (logprob_token_ids), so it cannot judge"):
            logprobs = reply["choices"][0]["logprobs"]["top_logprobs"][0]
            return [math.exp(logprobs[f"token_id:{token}"]) for token in tokens]

    async def complete(self, request: Request) -> Completion:
        started = time.perf_counter()
        decoding = Decoding(request, self.tokenizer)
        first_token = await (self._decode_ids if self.is_vllm else self._decode_text)(decoding) or time.perf_counter()
        seconds = first_token - started, time.perf_counter() - first_token
        reference = await self.score(request.reference) if request.reference and self.is_vllm else None
        return Completion(decoding.text, decoding.tokens, decoding.finish_reason or "stop", *seconds, reference)

    async def _decode_ids(self, decoding: Decoding) -> float | None:
        """Token for token what a local model would write. Returns when the first one came."""
        request, first_token = decoding.request, None
        while not decoding.finish_reason and (allowed := decoding.allowed()):
            decoding.add(await self._likeliest(request.prompt.ids + decoding.ids, allowed))
            first_token = first_token or time.perf_counter()
        if decoding.finish_reason:
            return first_token
        settings = {"max_tokens": request.max_new_tokens - decoding.tokens, "return_token_ids": True}
        async with aclosing(self._stream(request.prompt.ids + decoding.ids, request, settings)) as choices:
            async for choice in choices:
                first_token = first_token or time.perf_counter()
                for token in choice.get("token_ids") or ():
                    decoding.add(token)
                    if decoding.finish_reason:
                        return first_token
        return first_token

    async def _likeliest(self, context: Ids, allowed: Ids) -> int:
        """The likeliest of the `allowed` tokens, for token healing. After a space, most of a vocabulary is allowed.

        The server then picks among the lowest ids, which are a vocabulary's commonest tokens. Its log-probabilities
        ignore that restriction, so they show a likelier token among the others, if one is in the model's top 20.
        """
        settings = {"allowed_token_ids": sorted(allowed)[:MAX_ALLOWED_TOKENS], "return_token_ids": True}
        if len(allowed) > MAX_ALLOWED_TOKENS:
            with suppress(RefusedError), self._requiring("log-probabilities"):  # The server's own pick will do instead.
                reply = await self._post(context, logprobs=MAX_LOGPROBS, return_tokens_as_token_ids=True, **settings)
                top = reply["choices"][0]["logprobs"]["top_logprobs"][0]
                logprobs = {int(name.removeprefix("token_id:")): logprob for name, logprob in top.items()}
                return max(sorted(logprobs.keys() & allowed), key=logprobs.__getitem__)
        reply = await self._post(context, **settings)
        with self._requiring("token ids (return_token_ids)"):
            return int(reply["choices"][0]["token_ids"][0])

    async def _decode_text(self, decoding: Decoding) -> float | None:
        """Such a server cannot constrain tokens, so there is no token healing."""
        request, first_token = decoding.request, None
        ids = request.prompt.ids + self.tokenizer.encode(request.prompt.healed_text)
        # llama.cpp writes a special token as no text at all, and goes on, unless it is asked to preserve it.
        settings = {"max_tokens": request.max_new_tokens, "preserved_tokens": request.stops}
        async with aclosing(self._stream(ids, request, settings)) as choices:
            async for choice in choices:
                first_token = first_token or time.perf_counter()
                decoding.add_text(choice.get("text") or "", choice.get("finish_reason"))
                if decoding.finish_reason:
                    break
        return first_token

    async def _stream(self, ids: Ids, request: Request, settings: dict[str, Any]) -> Any:
        body = {"model": self.name, "prompt": ids, "stream": True, **GREEDY, **settings}
        if request.banned:
            body["logit_bias"] = dict.fromkeys(map(str, request.banned), -100)
        finished = False
        async with aclosing(self.endpoint.events(COMPLETIONS, body)) as events:
            async for event in events:
                for choice in event.get("choices") or ():
                    finished = bool(choice.get("finish_reason"))
                    yield choice
        if not finished:
            raise CodeFilterError(f"The server {self.endpoint.url} ended a completion without finishing it.")

    async def _post(self, ids: Ids, **settings: Any) -> Any:
        body = {"model": self.name, "prompt": ids, "max_tokens": 1, **GREEDY, **settings}
        return await self.endpoint.call(COMPLETIONS, body)

    @contextmanager
    def _requiring(self, what: str) -> Iterator[None]:
        try:
            yield
        except (LookupError, TypeError, ValueError):
            raise RefusedError(f"The server {self.endpoint.url} ignores requests for {what}. Use vLLM.") from None


async def served_models(endpoint: Endpoint) -> dict[str, dict[str, Any]]:
    """What the server says of each model that it holds, by name."""
    listed = (await endpoint.call("/v1/models")).get("data")
    if not (isinstance(listed, list) and listed and all(isinstance(model, dict) and "id" in model for model in listed)):
        raise InputError(f"The server {endpoint.url} lists no model under /v1/models.")
    return {str(model["id"]): model for model in listed}
