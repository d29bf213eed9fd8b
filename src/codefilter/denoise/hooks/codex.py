"""Codex CLI's hook for its shell tool. It runs after the command, so it has no say in what may run."""

import os
import time
from pathlib import Path
from typing import Any

from codefilter.denoise.hooks import hook_table
from codefilter.denoise.hooks.limits import Limit, Response, shorten_within
from codefilter.denoise.hooks.transcript import entries
from codefilter.denoise.ranking import Request
from codefilter.denoise.settings import Settings

HOST = "codex"
_MAX_BYTES = 10_000
# Codex writes its transcript in the background, so the record of a command may come a moment after the event.
_MAX_ATTEMPTS = 5
_RETRY_SECONDS = 0.05


def default_path(project: bool) -> Path:
    return (Path(".codex") if project else Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()) / "hooks.json"


def install(path: Path) -> str:
    hook_table.install(path, HOST, ("PostToolUse",), "Bash")
    return f"Added the hook to {path}. Restart Codex CLI, and trust the hook under /hooks."


def respond(event: dict[str, Any]) -> Response:
    output = event.get("tool_response")
    if event.get("tool_name") != "Bash" or event.get("hook_event_name") != "PostToolUse" or not isinstance(output, str):
        return None, None
    settings = Settings.from_environment()
    if len(output) < min(settings.min_length, settings.max_chars or _MAX_BYTES):
        return None, None
    # The event has no exit code, and its output is already cut. The transcript has the code, and more of the output.
    transcript = event.get("transcript_path") or ""
    record = _record_of(event.get("tool_use_id"), transcript)
    if not record:
        return None, "the output is unchanged: the transcript lacks the exit code, which a reply would hide"
    status = f"Process exited with code {record['exit_code']}\nOutput:\n"
    request = Request(command=event["tool_input"]["command"], exit_code=record["exit_code"])
    limit = Limit(HOST, _MAX_BYTES - len(status), in_bytes=True)
    result = shorten_within(limit, max(output, record.get("aggregated_output") or "", key=len), request, transcript)
    # This replaces the result, and the turn goes on.
    reply = {"continue": False, "stopReason": "codefilter shortened the output", "reason": status + result.text}
    return reply if result.handle else None, result.problem


def _record_of(call_id: str | None, transcript: str) -> dict[str, Any] | None:
    for attempt in range(_MAX_ATTEMPTS if transcript and call_id else 0):
        time.sleep(attempt * _RETRY_SECONDS)
        for entry in entries(transcript):
            payload = entry.get("payload") or {}
            record = payload.get("item") or payload
            if call_id in (record.get("id"), record.get("call_id")) and isinstance(record.get("exit_code"), int):
                return record
    return None
