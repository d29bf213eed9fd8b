"""Takes the task from a conversation: the user's latest messages and what the assistant said it would do."""

import functools
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from codefilter.denoise.api import Denoised, denoise
from codefilter.denoise.settings import Settings

_MAX_MESSAGES = 3
# A message this long stands on its own. A shorter one, such as "yes, do that", needs the one before it.
_SELF_CONTAINED_CHARS = 200
_TAIL_BYTES = 2**24
# Text that the host writes in the user's name.
_HOST_TEXT = ("<system-reminder>", "<local-command-", "<task-notification>", "<bash-", "[Request interrupted")


def task_from(newest_first: list[str]) -> str:
    chosen: list[str] = []
    for message in newest_first[:_MAX_MESSAGES]:
        # An earlier message that is long is more likely a finished request than this one's context.
        if chosen and (len(chosen[0]) >= _SELF_CONTAINED_CHARS or len(message) > 10 * _SELF_CONTAINED_CHARS):
            break
        chosen.append(message)
    return "\n".join(reversed(chosen))


def read_transcript(path: str) -> tuple[str, str]:
    """The task and the intent in a Claude Code transcript; empty where it has none."""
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


def denoise_for(transcript: str, log: str | bytes, command: str, exit_code: int | None, settings: Settings) -> Denoised:
    """Denoise for the task in a transcript, which is not read for a log too short to cut."""
    is_short = len(log) < min(settings.min_test_length, settings.min_generic_length)
    task, intent = ("", "") if is_short else read_transcript(transcript)
    shorten = functools.partial(denoise, task=task, intent=intent, command=command, exit_code=exit_code)
    return shorten(log, settings=settings, task_changed=lambda: read_transcript(transcript)[0] != task)


def _newest_first(path: str) -> Iterator[tuple[str, str]]:
    try:
        with Path(path).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.readlines()
    except OSError:
        return
    for line in reversed(lines):
        try:
            entry = json.loads(line)
            if entry["type"] not in ("user", "assistant") or entry.get("isMeta") or entry.get("isCompactSummary"):
                continue
            content = entry["message"]["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            parts = [block["text"] for block in blocks if block["type"] == "text"]
            text = "\n".join(part for part in parts if not part.lstrip().startswith(_HOST_TEXT))
        except (ValueError, LookupError, TypeError):
            # The first line read may be cut, and the last one half written.
            continue
        if text.strip():
            yield entry["type"], re.sub(r"</?command-\w+>", " ", text).strip()
