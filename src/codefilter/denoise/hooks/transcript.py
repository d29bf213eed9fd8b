"""Takes the task from a conversation: the user's latest messages and what the assistant said it would do."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from codefilter.denoise.api import Denoised, shorten
from codefilter.denoise.ranking import Request
from codefilter.denoise.render import Origin
from codefilter.denoise.settings import Settings

_MAX_MESSAGES = 3
# A message this long stands on its own. A shorter one, such as "yes, do that", needs the one before it.
_SELF_CONTAINED_CHARS = 200
_TAIL_BYTES = 2**24
# Text that the host writes in the user's name.
_HOST_TEXT = (
    *("<system-reminder>", "<local-command-", "<task-notification>", "<bash-", "[Request interrupted"),
    *("<session_context>", "<environment_context>", "<user_instructions>", "# AGENTS.md", "<turn_aborted>"),
)
_ROLES = {"user": "user", "assistant": "assistant", "gemini": "assistant"}


def task_from(newest_first: list[str]) -> str:
    chosen: list[str] = []
    for message in newest_first[:_MAX_MESSAGES]:
        # An earlier message that is long is more likely a finished request than this one's context.
        if chosen and (len(chosen[0]) >= _SELF_CONTAINED_CHARS or len(message) > 10 * _SELF_CONTAINED_CHARS):
            break
        chosen.append(message)
    return "\n".join(reversed(chosen))


def read_transcript(path: str) -> tuple[str, str]:
    """The task and the intent in a host's transcript; empty where it has none."""
    messages: list[str] = []
    intent = ""
    for role, text in _newest_first(path):
        if role == "user":
            messages.append(text)
        elif not messages and not intent:
            intent = text
        if len(messages) == _MAX_MESSAGES:
            break
    return task_from(messages), intent


def shorten_for(
    transcript: str, log: str | bytes, request: Request, settings: Settings, origin: Origin | None = None
) -> Denoised:
    """Shorten for the task in a transcript, if there is one. It is not read for a log too short to cut."""
    if not transcript or len(log) < settings.min_length:
        return shorten(log, request, settings, origin=origin)
    task, intent = read_transcript(transcript)
    request = request._replace(task=task, intent=intent)
    return shorten(log, request, settings, lambda: read_transcript(transcript)[0] != task, origin)


def entries(path: str) -> Iterator[dict[str, Any]]:
    """The objects at the end of a file of JSON Lines, the newest first."""
    try:
        with Path(path).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.readlines()
    except OSError:
        return
    for line in reversed(lines):
        try:
            entry = json.loads(line)
        except ValueError:
            # The first line read may be cut, and the last one half written.
            continue
        if isinstance(entry, dict):
            yield entry


def _newest_first(path: str) -> Iterator[tuple[str, str]]:
    for entry in entries(path):
        try:
            # Claude Code has the text under `message`, Codex CLI under `payload`, and Gemini CLI at the top.
            message = entry.get("message") or entry.get("payload") or entry
            role = _ROLES[message.get("role") or entry["type"]]
            content = message["content"]
            parts = [content] if isinstance(content, str) else [block.get("text") or "" for block in content]
            text = "\n".join(part for part in parts if part and not part.lstrip().startswith(_HOST_TEXT))
        except (LookupError, TypeError, AttributeError):
            continue
        if text.strip() and not entry.get("isMeta") and not entry.get("isCompactSummary"):
            yield role, re.sub(r"</?command-\w+>", " ", text).strip()
