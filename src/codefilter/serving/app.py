"""The web application, and listening on a port."""

import ipaddress
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from codefilter import __version__
from codefilter.errors import InputError
from codefilter.generators.served import ServedModel
from codefilter.serving import admin_routes, editor_routes, tabby_routes
from codefilter.serving.access import Access
from codefilter.serving.middleware import RequestMiddleware, error_reply
from codefilter.serving.requests import RequestError
from codefilter.serving.service import Service

SHUTDOWN_SECONDS = 5
KEEP_ALIVE_SECONDS = 75  # Clients must let go first, or a connection could be closed under a new request.


def create_app(service: Service, access: Access) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with service.polling():
            yield
        if isinstance(backend := service.tracker.current.backend, ServedModel):
            await backend.endpoint.close()

    # FastAPI's documentation pages load their scripts from elsewhere.
    app = FastAPI(title="CodeFilter", version=__version__, docs_url=None, redoc_url=None, lifespan=lifespan)
    app.state.service = service
    refusals: dict[int | str, dict[str, Any]] = {"4XX": {"description": "Refused"}, "5XX": {"description": "Upstream"}}
    for router in (editor_routes.router, tabby_routes.router):
        app.include_router(router, responses=refusals)
        app.include_router(router, prefix="/repos/{repo}", include_in_schema=False)
    app.include_router(admin_routes.router, responses=refusals)
    app.add_exception_handler(RequestValidationError, _handle_error)
    app.add_exception_handler(HTTPException, _handle_error)
    app.add_middleware(RequestMiddleware, service=service, access=access)
    return app


def create_server(app: FastAPI) -> uvicorn.Server:
    """A server without an access log: a URL is the caller's text too."""
    settings = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        ws="none",
        proxy_headers=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(settings)


def bind(host: str, port: int) -> socket.socket:
    """Take the port before anything is loaded, so that a mistake shows at once. Nothing listens yet."""
    try:
        family, kind, protocol, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise InputError("--host must be an address or a name of this machine.") from None
    listener = socket.socket(family, kind, protocol)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        listener.close()
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. See --host and --port.") from None
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def _handle_error(request: Request, error: Exception) -> Response:
    """Reply in the caller's protocol. FastAPI's own reply would quote the request."""
    if isinstance(error, HTTPException):
        reply = error_reply(request.scope["path"], RequestError(error.status_code, error.detail))
        reply.headers.update(error.headers or {})
        return reply
    assert isinstance(error, RequestValidationError)
    problems = [f"{'.'.join(map(str, problem['loc'][:2]))}: {problem['msg']}" for problem in error.errors()[:3]]
    return error_reply(request.scope["path"], RequestError(400, "; ".join(problems)))
