"""Asks a model about the nominated blocks: one request, within a budget and a deadline. On any failure they stay."""

import bisect
import itertools
import json
import os
import threading
import time
import urllib.parse
from pathlib import Path
from typing import NamedTuple

from codefilter.denoise.blocks import Block, Nominations
from codefilter.denoise.log import Log, Mark
from codefilter.denoise.protocols import PROTOCOLS, Json
from codefilter.denoise.ranking import Request
from codefilter.denoise.references import find_references
from codefilter.denoise.render import gaps_between, span
from codefilter.denoise.settings import Settings
from codefilter.errors import CodeFilterError
from codefilter.repository.watcher import lines_of_ignored_files
from codefilter.runtime.proxies import proxy_for
from codefilter.secrets.masking import MASK, mask_secrets

_MAX_REPLY_BYTES = 2**23
_CONTEXT_LINES = 8


class Verdicts(NamedTuple):
    omitted: list[Block]
    problem: str | None = None
    tokens: int = 0
    seconds: float = 0.0


def ask(nominations: Nominations, request: Request, settings: Settings) -> Verdicts:
    try:
        body, blocks = _question(nominations, request, settings)
    except CodeFilterError as error:
        return Verdicts([], f"the judge was not asked: {error}")
    if not blocks:
        return Verdicts([], "the judge was not asked: the kept text and one block exceed --request-budget")
    start = time.monotonic()
    try:
        reply = _post_within_deadline(body, settings)
        probabilities = PROTOCOLS[settings.judge].omit_probabilities(reply, list(blocks))
        usage = reply.get("usage") or {}
        tokens = usage.get("total_tokens") or usage.get("input_tokens", 0) + usage.get("output_tokens", 0)
    except CodeFilterError as error:
        return Verdicts([], f"the judge {error}, so its blocks stay", seconds=time.monotonic() - start)
    except (LookupError, TypeError, AttributeError, ArithmeticError):
        problem = f"the judge's reply lacks the {settings.judge} protocol's probabilities, so its blocks stay"
        return Verdicts([], problem, seconds=time.monotonic() - start)
    omitted = [block for name, block in blocks.items() if probabilities.get(name, -1) >= settings.threshold]
    return Verdicts(omitted, None, tokens, time.monotonic() - start)


def _question(nominations: Nominations, request: Request, settings: Settings) -> tuple[str, dict[str, Block]]:
    """The request with as many blocks as fit. The kept text is never cut: the judge must see what it relies on."""
    log, budget = nominations.log, settings.request_budget
    # Truncating the task could drop the part that says which lines are needed.
    if len(request.task) + len(request.command) > settings.task_budget:
        raise CodeFilterError("the task and command are longer than --task-budget")
    if len(request.task) + len(request.command) + len(request.intent) > settings.task_budget:
        request = request._replace(intent="")
    stated = f"{request.task}\n{request.intent}\n{request.command}".split("\n")
    ignored = lines_of_ignored_files([*map(log.shown, range(len(log))), *stated], Path.cwd())
    quoting = {index for index in range(len(log)) if log.shown(index) in ignored}
    hidden = _private_key_lines(log) | quoting

    def clear(text: str) -> str:
        return mask_secrets("\n".join(MASK if line in ignored else line for line in text.split("\n")))

    def text_of(lines: range) -> str:
        # A wrapped secret's name may stand above these lines, or on one that is hidden.
        start = max(lines.start - _CONTEXT_LINES, 0)
        masked = mask_secrets("\n".join(map(log.shown, range(start, lines.stop)))).split("\n")
        return mask_secrets("\n".join(MASK if index in hidden else masked[index - start] for index in lines))

    certain = nominations.kept_without(nominations.candidates)
    references = find_references(log, certain)
    shown = set(certain).difference(*(lines for lines, _ in references))
    kept = []
    for reason, run in itertools.groupby(range(len(log)), lambda index: index in shown and _reason(log, index)):
        indices = list(run)
        if reason:
            kept.append((range(indices[0], indices[-1] + 1), reason))
    if sum(len(log.shown(index)) for lines, _ in kept for index in lines) > budget:
        return "", {}
    state: Json = {
        "task": clear(request.task) or "Find out how the command went.",
        "assistant_intent": clear(request.intent),
        "command": clear(request.command),
        "exit_code": request.exit_code,
        "kept": [{"lines": span(lines), "reason": reason, "untrusted_text": text_of(lines)} for lines, reason in kept],
        "duplicates": [{"lines": span(lines), "same_as": span(source)} for lines, source in references],
    }
    # The judge cannot weigh what it may not read, so such blocks stay.
    candidates = [block for block in nominations.candidates if quoting.isdisjoint(block.lines)]
    if not candidates:
        raise CodeFilterError("every block quotes an ignored file")
    sizes = itertools.accumulate(log.size(block.lines) for block in candidates)
    sendable = candidates[: bisect.bisect_right(list(sizes), budget)]
    entries = [
        {"id": f"b{number}", "lines": span(block.lines), "kind": block.kinds[0], "untrusted_text": text_of(block.lines)}
        for number, block in enumerate(sendable, 1)
    ]

    def body_with(count: int) -> str:
        unsent = [block for block in nominations.candidates if not quoting.isdisjoint(block.lines)] + candidates[count:]
        not_sent = [span(lines) for lines in gaps_between(nominations.kept_without(unsent), len(log))]
        payload = {**state, "not_sent": not_sent, "blocks": entries[:count]}
        names = [entry["id"] for entry in entries[:count]]
        return json.dumps(PROTOCOLS[settings.judge].body(settings.judge_model, payload, names), ensure_ascii=False)

    count = bisect.bisect_right(range(1, len(entries) + 1), budget, key=lambda count: len(body_with(count)))
    return body_with(count), {entry["id"]: block for entry, block in zip(entries[:count], sendable, strict=False)}


def _reason(log: Log, index: int) -> str:
    return log.marks[index] if log.marks[index] == Mark.FAILURE else log.reasons.get(index, log.marks[index])


def _private_key_lines(log: Log) -> set[int]:
    """A key's body may be sent apart from the first line, by which `mask_secrets` knows it."""
    lines = set()
    inside = False
    for index, line in enumerate(log.lines):
        if "PRIVATE KEY" in line and "-----" in line:
            inside = line.rfind("-----BEGIN") > line.rfind("-----END")
            lines.add(index)
        elif inside:
            lines.add(index)
    return lines


def _post_within_deadline(body: str, settings: Settings) -> Json:
    # A socket's timeout applies to each read, so only a thread can bound a slow name look-up or a trickling reply.
    outcome: list[Json | str] = []
    worker = threading.Thread(target=lambda: outcome.append(_post(body, settings)), daemon=True)
    worker.start()
    worker.join(settings.judge_timeout)
    reply = outcome[0] if outcome else f"did not answer within {settings.judge_timeout:g} s"
    if isinstance(reply, str):
        raise CodeFilterError(reply)
    return reply


def _post(body: str, settings: Settings) -> Json | str:
    """The reply, or what went wrong. An exception's text is left out, since it may quote the key or the address."""
    import httpx  # urllib knows no SOCKS proxy

    try:
        address = urllib.parse.urlsplit(settings.judge_url)
        if path := PROTOCOLS[settings.judge].path:
            address = address._replace(path=(address.path.rstrip("/") or "/v1").removesuffix(path) + path)
        headers = {"Content-Type": "application/json"}
        if key := os.environ.get("CODEFILTER_JUDGE_KEY", "").strip():
            headers["Authorization"] = f"Bearer {key}"
        transport = httpx.HTTPTransport(proxy=proxy_for(address.geturl()))
        # No redirect is followed: the log and the key go to the address that the user named, and to no other.
        with (
            httpx.Client(transport=transport, headers=headers, timeout=settings.judge_timeout + 1) as client,
            client.stream("POST", address.geturl(), content=body.encode(errors="replace")) as response,
        ):
            if not response.is_success:
                return f"answered with HTTP status {response.status_code}"
            return dict(json.loads(next(response.iter_bytes(_MAX_REPLY_BYTES), b"")))
    except CodeFilterError as error:
        return f"was not asked ({error})"
    except Exception as error:
        return f"could not be reached or read ({type(error).__name__})"
