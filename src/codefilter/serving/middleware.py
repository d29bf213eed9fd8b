"""What every request passes before any route: access, limits, and being cancelled when its caller hangs up."""

import asyncio
from http import HTTPStatus
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from codefilter.runtime.progress import say
from codefilter.serving.access import Access
from codefilter.serving.options import BODY_SECONDS, MAX_BODY_BYTES
from codefilter.serving.requests import RequestError
from codefilter.serving.service import Service

VERSION_HEADER = "X-CodeFilter-Version"
CLIENT_CLOSED_REQUEST = 499
ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 404: "not_found_error", 429: "rate_limit_error"}
ERROR_HEADERS = {401: {"WWW-Authenticate": 'Basic realm="codefilter"'}, 429: {"Retry-After": "1"}}
HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; connect-src 'self'; "
    "img-src data:; frame-ancestors 'none'",
}


def error_document(path: str, error: RequestError) -> dict[str, Any]:
    """In llama.cpp's shape on its route, and in OpenAI's elsewhere."""
    kind = ERROR_TYPES.get(error.status, "invalid_request_error" if error.status < 500 else "server_error")
    if path.endswith("/infill"):
        return {"error": {"code": error.status, "message": str(error), "type": kind}}
    code = HTTPStatus(error.status).name.lower()
    return {"error": {"message": str(error), "type": kind, "param": None, "code": code}}


def error_reply(path: str, error: RequestError) -> JSONResponse:
    return JSONResponse(error_document(path, error), error.status, ERROR_HEADERS.get(error.status))


class RequestMiddleware:
    """ASGI middleware. It leaves the caller's `grant`, and the `release` that answers, in the request's state."""

    def __init__(self, app: ASGIApp, service: Service, access: Access) -> None:
        self._app, self._service, self._access = app, service, access
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        release, is_sent = self._service.tracker.current, asyncio.Event()
        status = None

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update({**HEADERS, VERSION_HEADER: release.version})
            elif not message.get("more_body"):
                is_sent.set()
            await send(message)

        try:
            headers = Headers(scope=scope)
            self._access.check_browser(headers)
            grant = None if scope["path"] == "/health" else self._access.grant(headers)
            scope["state"] = {"release": release, "grant": grant}
            await self._within_limits(scope, receive, send_with_headers, is_sent)
        except ClientDisconnect:
            status = CLIENT_CLOSED_REQUEST
        except Exception as error:
            if not isinstance(error, RequestError):
                say(f"A request failed with {type(error).__name__}.")  # Its text, like a traceback, may quote code.
            if status is None:
                refusal = error if isinstance(error, RequestError) else RequestError(500, "The server failed.")
                await error_reply(scope["path"], refusal)(scope, receive, send_with_headers)
        self._service.monitor.replies.labels(getattr(scope.get("route"), "name", "none"), status).inc()

    async def _within_limits(self, scope: Scope, receive: Receive, send: Send, is_sent: asyncio.Event) -> None:
        is_work = scope["method"] == "POST"  # The switch and the status page must work under load.
        if is_work and self._in_flight >= self._service.options.max_requests:
            raise RequestError(429, f"The server is already working on {self._in_flight} requests.")
        self._in_flight += is_work
        try:
            await self._until_disconnect(scope, await _read_body(Request(scope, receive)), receive, send, is_sent)
        finally:
            self._in_flight -= is_work

    async def _until_disconnect(
        self, scope: Scope, body: bytes, receive: Receive, send: Send, is_sent: asyncio.Event
    ) -> None:
        MutableHeaders(scope=scope)["Content-Type"] = "application/json"  # `curl -d` calls it a form.
        messages: asyncio.Queue[Message] = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": body})
        response = asyncio.ensure_future(self._app(scope, messages.get, send))
        disconnect = asyncio.ensure_future(receive())
        try:
            await asyncio.wait([response, disconnect], return_when=asyncio.FIRST_COMPLETED)
            if not (response.done() or is_sent.is_set()):
                raise ClientDisconnect
            await response
        finally:
            response.cancel()
            disconnect.cancel()


async def _read_body(request: Request) -> bytes:
    too_large = RequestError(413, f"A request may have {MAX_BODY_BYTES:,} bytes at most.")
    body = bytearray()
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for part in request.stream():
                body += part
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
    except TimeoutError:
        raise RequestError(408, f"The request did not arrive within {BODY_SECONDS} s.") from None
    return bytes(body)
