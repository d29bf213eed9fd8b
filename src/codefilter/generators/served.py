"""A model on a server. vLLM does everything, SGLang labels too, and the others can only generate.

Where the server takes them, prompts are sent as token ids, so that it never reads a user's text as a marker.
"""

import asyncio
import math
import re
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any

from codefilter.errors import CodeFilterError, InputError
from codefilter.generators.decoding import Decoding
from codefilter.generators.endpoint import Endpoint, RefusedError
from codefilter.generators.interface import Completion, Request
from codefilter.prompts.renderer import Pair
from codefilter.prompts.tokenizer import Ids, PlainTokenizer

# `openai` is any other server that takes token ids, such as llama.cpp. `text` takes none, like TGI and LM Studio.
BACKENDS = ("vllm", "sglang", "openai", "text", "ollama")
COMPLETIONS, VLLM_TOKENS = "/v1/completions", "/inference/v1/generate"
OLLAMA_CONTEXT = 4096  # This is its default. Asked for another, it would load the model again.
SAMPLE_TEXT = "def größe(self, x=0):\n\treturn x ** 2  # 漢字\n"
# Every setting that a server might otherwise take from the model's own generation config.
GREEDY = {"temperature": 0, "top_p": 1, "repetition_penalty": 1, "frequency_penalty": 0, "presence_penalty": 0}
GREEDY_TEXT = {"temperature": 0, "repeat_penalty": 1}  # TGI refuses a `top_p` of 1.
MAX_ALLOWED_TOKENS = 1024  # With more `allowed_token_ids`, vLLM's engine dies, and every user's requests with it.
MAX_LOGPROBS = 20  # VLLM refuses a request for more, unless it was started with another --max-logprobs.


class ServedModel:
    def __init__(self, endpoint: Endpoint, name: str, tokenizer: PlainTokenizer, backend: str) -> None:
        self.endpoint, self.name, self.tokenizer, self.backend = endpoint, name, tokenizer, backend
        self._scores_from_cache: asyncio.Future[bool] | None = None

    async def takes(self, prompt: Ids | str) -> bool:
        try:
            await self.endpoint.call(COMPLETIONS, {"model": self.name, "prompt": prompt, "max_tokens": 1})
        except CodeFilterError:
            return False
        return True

    async def check_tokenizer(self) -> None:
        """Our ids must mean to the server what they mean to us. One without the route cannot be asked."""
        ids = self.tokenizer.encode(SAMPLE_TEXT)
        try:
            reply = await self.endpoint.call("/detokenize", {"model": self.name, "tokens": ids})
        except RefusedError:
            if self.backend == "vllm":
                raise
            return
        # Not every tokenizer gives the sample back: DeepSeek-Coder's loses the "ö".
        text = reply.get("prompt") or reply.get("content") or reply.get("text")
        if text and text not in (SAMPLE_TEXT, self.tokenizer.decode(ids)):
            raise InputError(f"{self.name} on {self.endpoint.url} has another tokenizer than the model named here.")

    async def score(self, pair: Pair) -> float:
        ids, start = pair.context + pair.target, len(pair.context) - 1
        with self._requiring("prompt log-probabilities (prompt_logprobs), so it cannot label"):
            if self.backend == "sglang":
                entries = await self._sglang_logprobs(ids, start)
            elif self.backend == "vllm" and await self._can_score_from_cache():
                entries = await self._vllm_logprobs(ids, start, skip_reading_prefix_cache=False)
            elif self.backend in ("text", "ollama"):
                raise LookupError
            else:
                entries = (await self._post(ids, prompt_logprobs=0))["choices"][0]["prompt_logprobs"]
            scored = zip(entries[len(pair.context) :], pair.target, strict=True)
            return float(sum(entry[str(token)]["logprob"] for entry, token in scored))

    async def _sglang_logprobs(self, ids: Ids, start: int) -> list[Any]:
        """In vLLM's form: an entry for each token. SGLang's begin at `start`, and it reads the rest from its cache."""
        body = {"input_ids": ids, "return_logprob": True, "logprob_start_len": start}
        reply = await self.endpoint.call(
            "/generate", body | {"sampling_params": {"max_new_tokens": 1, "temperature": 0}}
        )
        scored = reply["meta_info"]["input_token_logprobs"]
        return [*[None] * start, *({str(token): {"logprob": logprob}} for logprob, token, _ in scored)]

    async def _vllm_logprobs(self, ids: Ids, start: int, **settings: Any) -> list[Any]:
        settings |= {"max_tokens": 1, "temperature": 0, "prompt_logprobs": 0, "prompt_logprob_start": start}
        body = {"model": self.name, "token_ids": ids, "sampling_params": settings}
        return (await self.endpoint.call(VLLM_TOKENS, body))["prompt_logprobs"]

    async def _can_score_from_cache(self) -> bool:
        """It needs `--enable-scale-out`, and a vLLM that can leave the context unscored."""

        async def ask() -> bool:
            with suppress(InputError, LookupError, TypeError):
                entries = await self._vllm_logprobs(self.tokenizer.encode(SAMPLE_TEXT)[:4], 2)
                return [entry is None for entry in entries] == [True, True, True, False]
            return False

        asked = self._scores_from_cache
        if asked is None or (asked.done() and asked.exception()):
            asked = self._scores_from_cache = asyncio.ensure_future(ask())
        return await asyncio.shield(asked)

    async def probabilities(self, context: Ids, tokens: Ids) -> list[float]:
        # `allowed_token_ids` would not do: with it, the log-probabilities are still those of the raw top k.
        reply = await self._post(context, logprobs=1, logprob_token_ids=tokens, return_tokens_as_token_ids=True)
        with self._requiring("log-probabilities of given tokens (logprob_token_ids), so it cannot judge"):
            logprobs = reply["choices"][0]["logprobs"]["top_logprobs"][0]
            return [math.exp(logprobs[f"token_id:{token}"]) for token in tokens]

    async def complete(self, request: Request) -> Completion:
        started = time.perf_counter()
        decoding = Decoding(request, self.tokenizer)
        decode = self._decode_ids if self.backend == "vllm" else self._decode_text
        first_token = await decode(decoding) or time.perf_counter()
        seconds = first_token - started, time.perf_counter() - first_token
        can_score = self.backend in ("vllm", "sglang")
        reference = await self.score(request.reference) if request.reference and can_score else None
        return Completion(decoding.text, decoding.tokens, decoding.finish_reason or "stop", *seconds, reference)

    async def _decode_ids(self, decoding: Decoding) -> float | None:
        """Token for token what a local model would write. Returns when the first one came."""
        request, first_token = decoding.request, None
        while not decoding.finish_reason and (allowed := decoding.allowed()):
            decoding.add(await self._likeliest(request.prompt.ids + decoding.ids, allowed))
            first_token = first_token or time.perf_counter()
        if decoding.finish_reason:
            return first_token
        settings = {"max_tokens": request.max_new_tokens - decoding.tokens, "return_token_ids": True, **GREEDY}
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
        # Unless they are asked not to, vLLM, SGLang and llama.cpp write a special token as no text at all, and go on.
        settings = {
            "max_tokens": request.max_new_tokens,
            "skip_special_tokens": False,
            "preserved_tokens": request.stops,
        }
        if self.backend == "ollama":
            stream = self._stream_from_ollama(self._spelled(ids), request)
        elif self.backend == "text":
            stream = self._stream(self._spelled(ids), request, settings | GREEDY_TEXT | {"repetition_penalty": 1})
        else:
            stream = self._stream(ids, request, settings | GREEDY)
        async with aclosing(stream) as choices:
            async for choice in choices:
                first_token = first_token or time.perf_counter()
                decoding.add_text(choice.get("text") or "", choice.get("finish_reason"))
                if decoding.finish_reason:
                    break
        return first_token

    def _spelled(self, ids: Ids) -> str:
        """The server adds the first token of a text by itself, and SentencePiece's first space."""
        has_bos = len(ids) > 1 and ids[0] == self.tokenizer.bos
        return re.sub("▁(?=<[A-Z]{3}>)", " ", self.tokenizer.spell(ids[has_bos:]).removeprefix("▁"))

    async def _stream_from_ollama(self, prompt: str, request: Request) -> AsyncGenerator[Any, None]:
        """By its own route, since its /v1/completions would wrap the prompt in the model's template."""
        options = {"num_predict": request.max_new_tokens, "num_ctx": OLLAMA_CONTEXT, "stop": request.stops}
        body = {"model": self.name, "prompt": prompt, "raw": True, "stream": True, "options": options | GREEDY_TEXT}
        async with aclosing(self.endpoint.events("/api/generate", body)) as events:
            async for event in events:
                reason = (event.get("done_reason") or "stop") if event.get("done") else None
                yield {"text": event.get("response"), "finish_reason": reason}
        raise self._unfinished()

    def _unfinished(self) -> CodeFilterError:
        return CodeFilterError(f"The server {self.endpoint.url} ended a completion without finishing it.")

    async def _stream(self, prompt: Ids | str, request: Request, settings: dict[str, Any]) -> AsyncGenerator[Any, None]:
        body = {"model": self.name, "prompt": prompt, "stream": True, **settings}
        if request.banned:
            body["logit_bias"] = dict.fromkeys(map(str, request.banned), -100)
        finished = False
        async with aclosing(self.endpoint.events(COMPLETIONS, body)) as events:
            async for event in events:
                for choice in event.get("choices") or ():
                    finished = bool(choice.get("finish_reason"))
                    yield choice
        if not finished:
            raise self._unfinished()

    async def _post(self, ids: Ids, **settings: Any) -> Any:
        body = {"model": self.name, "prompt": ids, "max_tokens": 1, **GREEDY, **settings}
        return await self.endpoint.call(COMPLETIONS, body)

    @contextmanager
    def _requiring(self, what: str) -> Iterator[None]:
        try:
            yield
        except (LookupError, TypeError, ValueError):
            raise RefusedError(
                f"The server {self.endpoint.url} ignores requests for {what}. Use vLLM or SGLang."
            ) from None
