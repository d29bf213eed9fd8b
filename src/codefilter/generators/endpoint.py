"""HTTP to a model server that the user runs: bounded concurrency, bounded retries, and errors in plain words."""

import asyncio
import json
import os
import random
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import httpx
from socksio import SOCKSError

from codefilter.errors import CodeFilterError, InputError
from codefilter.runtime.proxies import proxy_for

KEY_VARIABLE = "CODEFILTER_API_KEY"
BACK_OFF_SECONDS = (0.5, 1.0, 2.0, 4.0, 8.0)
TIMEOUT = httpx.Timeout(300, connect=5)  # A long prompt may wait in a busy server's queue.
EVENT_STARTS = (b"data:", b"{")
RETRYABLE_STATUSES = {408, 429, 500, 502, 503, 504}


class RefusedError(InputError):
    """The server understood the request, and will not answer it."""


class Endpoint:
    """It belongs to the event loop that first uses it. A server's error text is never shown: it may quote a prompt."""

    def __init__(self, url: str, max_concurrency: int, retries: bool = True) -> None:
        self.url = url
        self._waits = BACK_OFF_SECONDS if retries else ()
        self._semaphore = asyncio.Semaphore(max_concurrency)
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds characters that a header cannot carry.")
        limits = httpx.Limits(max_connections=max_concurrency, max_keepalive_connections=max_concurrency)
        self._client = httpx.AsyncClient(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=TIMEOUT,
            transport=httpx.AsyncHTTPTransport(limits=limits, proxy=proxy_for(url)),
        )

    async def close(self) -> None:
        await self._client.aclose()

    async def call(self, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """GET, or with a `body`, POST."""
        async with self._response(path, body, stream=False) as response:
            return self._parsed(response.content)

    async def events(self, path: str, body: Mapping[str, Any]) -> AsyncGenerator[Any, None]:
        """A stream's events, or its JSON lines. Closing the iterator hangs up, which stops the server's work."""
        async with self._response(path, body, stream=True) as response:
            try:
                pending = b""
                # Lines are split here, since httpx also splits at U+2028, inside JSON.
                async for received in response.aiter_bytes():
                    *lines, pending = (pending + received).split(b"\n")
                    for data in (
                        line.removeprefix(b"data:").strip() for line in lines if line.startswith(EVENT_STARTS)
                    ):
                        if data != b"[DONE]":
                            yield self._parsed(data)
            except httpx.RequestError as error:
                raise CodeFilterError(f"The server {self.url} broke off its reply ({type(error).__name__}).") from error

    @asynccontextmanager
    async def _response(self, path: str, body: Mapping[str, Any] | None, stream: bool) -> AsyncIterator[httpx.Response]:
        async with self._semaphore:
            request = self._client.build_request("GET" if body is None else "POST", path, json=body)
            response = await self._send(request, stream)
            try:
                yield response
            finally:
                await response.aclose()

    async def _send(self, request: httpx.Request, stream: bool) -> httpx.Response:
        waits = iter(self._waits)
        while True:
            try:
                response = await self._client.send(request, stream=stream)
            except SOCKSError:  # This one is not wrapped by httpx.
                raise CodeFilterError(f"The proxy for {self.url} does not answer as a SOCKS 5 proxy does.") from None
            except httpx.RequestError as error:
                problem = type(error).__name__
                if isinstance(error, httpx.ReadTimeout):  # That wait was long enough.
                    waits = iter(())
            else:
                if response.is_success:
                    return response
                await response.aclose()
                problem = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
                if response.status_code in (401, 403):
                    raise InputError(f"The server {self.url} answered {problem}: put its key in {KEY_VARIABLE}.")
                if response.status_code not in RETRYABLE_STATUSES:
                    raise RefusedError(f"The server {self.url} answered {problem} for {request.url.path}; see its log.")
            if (wait := next(waits, None)) is None:
                raise CodeFilterError(f"The server {self.url} is not answering ({problem}).")
            await asyncio.sleep(wait * random.uniform(0.5, 1))

    def _parsed(self, content: bytes) -> Any:
        try:
            document = json.loads(content)
        except ValueError:
            raise RefusedError(f"The server {self.url} does not answer in JSON: is it a model server?") from None
        if not isinstance(document, dict) or document.get("error"):
            raise CodeFilterError(f"The server {self.url} reported an error; see its log.")
        return document
