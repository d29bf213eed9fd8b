"""Asking a server what it is, which models it holds, and what it says of them."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from codefilter.errors import CodeFilterError, InputError
from codefilter.generators.endpoint import Endpoint
from codefilter.generators.served import OLLAMA_CONTEXT
from codefilter.prompt_formats import FORMATS, format_of

BACKEND_OF_OWNER = {"vllm": "vllm", "sglang": "sglang", "llamacpp": "openai"}


@dataclass(frozen=True)
class Listed:
    name: str
    backend: str | None  # It is None for a server that must be tried.
    context: int | None
    format: str | None
    origin: str  # What the model was called before it was given its name here.


async def served_models(endpoint: Endpoint) -> dict[str, dict[str, Any]]:
    """What the server says of each model that it holds, by name."""
    listed = (await endpoint.call("/v1/models")).get("data")
    if not (isinstance(listed, list) and listed and all(isinstance(model, dict) and "id" in model for model in listed)):
        raise InputError(f"The server {endpoint.url} lists no model under /v1/models.")
    return {str(model["id"]): model for model in listed}


async def find_served(endpoint: Endpoint, name: str | None, model: str | None) -> Listed:
    """The model called `name`. Without a name: the only one, or `model`, or else the only one of a known family."""
    listed = await served_models(endpoint)
    known = [candidate for candidate in listed if format_of(candidate)]
    name = name or (next(iter(listed)) if len(listed) == 1 else model or (known[0] if len(known) == 1 else None))
    if name not in listed and f"{name}:latest" in listed:
        name = f"{name}:latest"
    if name not in listed:
        which = f", not {name}" if name else ""
        raise InputError(f"{endpoint.url} serves {', '.join(listed)}{which}: set generator.served_name.")
    entry = listed[name]
    backend, origin = BACKEND_OF_OWNER.get(str(entry.get("owned_by"))), str(entry.get("root") or name)
    context = entry.get("max_model_len") or (entry.get("meta") or {}).get("n_ctx")
    if backend is None:  # LM Studio answers a route that it lacks with 200 and an error.
        with suppress(CodeFilterError):
            if "model_info" in (shown := await endpoint.call("/api/show", {"model": name})):
                return _on_ollama(name, shown)
        with suppress(CodeFilterError):  # This is TGI's.
            context = context or (await endpoint.call("/info")).get("max_input_tokens")
    return Listed(name, backend, context, format_of(origin) or format_of(name), origin)


def _on_ollama(name: str, shown: dict[str, Any]) -> Listed:
    facts, template = shown["model_info"] or {}, str(shown.get("template"))
    origin = str((shown.get("details") or {}).get("parent_model") or facts.get("general.basename") or name)
    trained = facts.get(f"{facts.get('general.architecture')}.context_length") or OLLAMA_CONTEXT
    form = format_of(name) or format_of(origin) or _format_in(template)
    return Listed(name, "ollama", min(trained, OLLAMA_CONTEXT), form, origin)


def _format_in(template: str) -> str | None:
    """The format whose markers a template holds in the same order, and that needs no others."""
    for form in FORMATS.values():
        markers = sorted((marker for marker in form.markers if marker in (form.fim or "")), key=(form.fim or "").index)
        places = [template.find(marker.removeprefix("▁")) for marker in markers]
        if places and min(places) >= 0 and places == sorted(places):
            return form.name
    return None
