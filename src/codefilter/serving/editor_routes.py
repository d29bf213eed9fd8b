"""The routes that editors call: OpenAI's and Tabby's completions, llama.cpp's infill, and the filter alone."""

import json
import time
import uuid
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.types import Receive, Scope, Send

from codefilter.serving.backends import Delta
from codefilter.serving.context import ContextResult
from codefilter.serving.middleware import error_document
from codefilter.serving.requests import EditorRequest, RequestError
from codefilter.serving.schemas import CompletionBody, ContextBody, FeedbackBody, InfillBody, LocatedBody
from codefilter.serving.service import Service

MODEL_NAME = "codefilter"

Deltas = AsyncGenerator[tuple[ContextResult, Delta], None]

router = APIRouter()


@router.get("/v1/models")
async def models(request: Request) -> Response:
    """One model. A request may call it by any name."""
    entry = {"id": MODEL_NAME, "object": "model", "created": 0, "owned_by": MODEL_NAME, **_version(request)}
    return JSONResponse({"object": "list", "data": [entry], **_version(request)})


@router.post("/v1/completions")
async def completions(body: CompletionBody, request: Request) -> Response:
    """OpenAI's legacy completions, and Tabby's. A prompt is code, or a filled FIM template."""
    head = {"id": f"cmpl-{uuid.uuid4().hex}", "object": "text_completion", "created": int(time.time())}

    def document(delta: Delta) -> dict[str, Any]:
        done, read = delta.completion, delta.prompt_tokens
        choice = {"index": 0, "text": delta.text, "logprobs": None, "finish_reason": done and done.finish_reason}
        usage = done and {"prompt_tokens": read, "completion_tokens": done.tokens, "total_tokens": read + done.tokens}
        return {**head, "model": f"{MODEL_NAME}@{request.state.release.version}", "choices": [choice], "usage": usage}

    return await _reply(request, body, body.editor_request(), str(head["id"]), document, "data: [DONE]\n\n")


@router.post("/infill")
async def infill(body: InfillBody, request: Request) -> Response:
    """llama.cpp's fill-in-the-middle route."""
    snippets = tuple(chunk.snippet() for chunk in body.input_extra or ())
    editor_request = EditorRequest(body.input_prefix + (body.prompt or ""), body.input_suffix or "", snippets=snippets)
    reply_id = f"cmpl-{uuid.uuid4().hex}"

    def document(delta: Delta) -> dict[str, Any]:
        fields = {"content": delta.text, "id": reply_id, "stop": delta.completion is not None}
        if done := delta.completion:
            kind = "limit" if done.finish_reason == "length" else "eos"
            fields |= {"stop_type": kind, "tokens_evaluated": delta.prompt_tokens, "tokens_predicted": done.tokens}
            # llama.vscode fails on a reply without this.
            fields["generation_settings"] = {"n_ctx": request.state.release.request_builder.model.context}
        return fields

    return await _reply(request, body, editor_request, reply_id, document, "")


@router.post("/v1/context")
async def context(body: ContextBody, request: Request) -> Response:
    """Filter, without generating. The reply is that of `codefilter select`: each chunk that was judged."""
    snippets = tuple(chunk.snippet() for chunk in body.chunks or ())
    retrieves = body.chunks is None or body.retrieve
    editor_request = _locate(
        EditorRequest(body.prefix, body.suffix or "", snippets=snippets, retrieves=retrieves), body, request
    )
    result = await _service(request).context(request.state.release, editor_request)
    metadata = {"repo": result.cursor.repository or None, "candidates": result.candidates, "withheld": result.withheld}
    metadata["reused"] = result.is_reused
    return JSONResponse({**result.selection.as_json(), **metadata, **_version(request)})


@router.post("/v1/feedback")
async def feedback(body: FeedbackBody, request: Request) -> Response:
    """Whether the user accepted the completion with this id."""
    if not _service(request).monitor.take_feedback(body.id, body.accepted):
        raise RequestError(404, "No recent completion with this id awaits feedback.")
    return JSONResponse(_version(request))


class _EventStream(StreamingResponse):
    def __init__(self, events: AsyncGenerator[str, None], deltas: Deltas) -> None:
        super().__init__(events, media_type="text/event-stream")
        self._deltas = deltas

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._deltas):  # The middleware cancels this on a disconnect, wherever the stream stands.
            await self.stream_response(send)


async def _reply(
    request: Request,
    body: CompletionBody | InfillBody,
    editor_request: EditorRequest,
    reply_id: str,
    document: Callable[[Delta], dict[str, Any]],
    last_event: str,
) -> Response:
    editor_request = _locate(editor_request, body, request)
    deltas = _service(request).complete(request.state.release, editor_request, body.limits(), reply_id)
    result, first = await anext(deltas)  # Until the first token, a failure can still be a status.
    selection = result.selection
    summary = {"outcome": selection.outcome, "kept": len(selection.kept), "tokens": selection.tokens}
    metadata = {**_version(request), "filter": {**summary, "reason": selection.reason}}
    if not body.stream:
        parts = [first, *[delta async for _, delta in deltas]]
        return JSONResponse(document(replace(parts[-1], text="".join(delta.text for delta in parts))) | metadata)

    async def events() -> AsyncGenerator[str, None]:
        yield _event(document(first) | metadata)
        try:
            async for _, delta in deltas:
                if delta.text or delta.completion:
                    yield _event(document(delta) | metadata)
        except RequestError as error:
            yield _event(error_document(request.scope["path"], error))
        yield last_event

    return _EventStream(events(), deltas)


def _locate(editor_request: EditorRequest, body: LocatedBody, request: Request) -> EditorRequest:
    """Add the path and the repositories. One that the key does not open is refused as if it did not exist."""
    allowed: tuple[str, ...] = request.state.grant.repositories
    named = {request.path_params.get("repo"), body.repo} - {None, ""}
    if len(named) > 1 or not named <= set(allowed):
        raise RequestError(404, f"Name one of these repositories: {', '.join(allowed)}.")
    repositories = tuple(name for name in allowed if not named or name in named)
    return replace(editor_request, path=body.path or editor_request.path, repositories=repositories)


def _service(request: Request) -> Service:
    return request.app.state.service


def _version(request: Request) -> dict[str, str]:
    return {"model_version": request.state.release.version}


def _event(document: dict[str, Any]) -> str:
    return f"data: {json.dumps(document, separators=(',', ':'))}\n\n"
