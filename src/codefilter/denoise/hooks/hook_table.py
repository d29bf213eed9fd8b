"""The `hooks` table that Claude Code, Gemini CLI and Codex CLI share the layout of: events, matchers and commands."""

import shlex
from pathlib import Path
from typing import Any

from codefilter.denoise.hooks import CODEFILTER, settings_file


def install(path: Path, host: str, events: tuple[str, ...], tool: str) -> None:
    with settings_file.editing(path) as settings:
        _remove_hooks(settings, host)
        for event in events:
            hook = {"type": "command", "command": shlex.join((*CODEFILTER, "hooks", "run", host))}
            settings.setdefault("hooks", {}).setdefault(event, []).append({"matcher": tool, "hooks": [hook]})


def remove(path: Path, host: str) -> bool:
    with settings_file.editing(path) as settings:
        return _remove_hooks(settings, host)


def is_installed(path: Path, host: str) -> bool:
    with settings_file.editing(path, dry_run=True) as settings:
        return _remove_hooks(settings, host)


def _remove_hooks(settings: dict[str, Any], host: str) -> bool:
    events = settings.get("hooks", {})
    suffix = f"codefilter hooks run {host}"
    found = False
    for event in ("PreToolUse", "PostToolUse", "AfterTool"):
        for group in list(events.get(event, [])):
            hooks = group.get("hooks", [])
            others = [hook for hook in hooks if not hook.get("command", "").endswith(suffix)]
            if others == hooks:
                continue
            found = True
            group["hooks"] = others
            # Drop only the containers that held nothing else.
            if not others:
                events[event].remove(group)
            if not events[event]:
                del events[event]
    if found and not events:
        del settings["hooks"]
    return found
