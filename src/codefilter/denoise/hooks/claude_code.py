"""Claude Code's hooks for its Bash tool. No reply holds a permission decision, so the user's own rules decide."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

from codefilter.denoise.answers import command_shows_an_answer
from codefilter.denoise.hooks import CODEFILTER, settings_file
from codefilter.denoise.hooks.transcript import denoise_for
from codefilter.denoise.settings import Settings

_HOOK = ("hooks", "run", "claude-code")
_DEFAULT_TIMEOUT_MS = 120_000
_MAX_INLINE_CHARS = 30_000
# One plain test, build or install command, perhaps after `cd`. Anything else is left exactly as it was written.
_WORDS = r"""(?:[\w \t=:,./@%+*\[\]~^-]|'[^'\n]*'|"[^"\n$`\\]*")*+"""
_RUNNER = (
    r"(?:\w+=[\w:,./-]* )*(?:(?:uv|poetry) run |npx |(?:[\w./-]*/)?python[\d.]* -m )?(?:[\w./-]*/)?"
    r"(?:pytest|unittest|tox|nox|vitest|jest|make|ninja|mvnw?|gradlew?|ctest|node --test|cmake --build"
    r"|(?:cargo|go|dotnet) (?:test|build|check|clippy|vet|nextest)|(?:pip3?|uv pip) install"
    r"|(?:npm|pnpm|yarn) (?:run )?(?:test|build|lint|install|ci)[\w:-]*)(?![^ ])"
)
_PIPEABLE = rf"(?P<cd>cd {_WORDS}&& *)?(?P<run>{_RUNNER}{_WORDS})(?:(?<= 2)>&1)?"


def default_settings_path(project: bool) -> Path:
    # The hook names this machine's Python, so a project's shared settings.json is no place for it.
    if project:
        return Path(".claude/settings.local.json")
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser() / "settings.json"


def install(path: Path, failures: bool) -> None:
    with settings_file.editing(path) as settings:
        _remove_hooks(settings)
        for event in ("PostToolUse", "PreToolUse") if failures else ("PostToolUse",):
            hook = {"type": "command", "command": shlex.join(CODEFILTER + _HOOK)}
            settings.setdefault("hooks", {}).setdefault(event, []).append({"matcher": "Bash", "hooks": [hook]})


def remove(path: Path) -> bool:
    with settings_file.editing(path) as settings:
        return _remove_hooks(settings)


def _remove_hooks(settings: dict[str, Any]) -> bool:
    events = settings.get("hooks", {})
    suffix = shlex.join(("codefilter", *_HOOK))
    found = False
    for event in ("PreToolUse", "PostToolUse"):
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


def respond(event: dict[str, Any]) -> tuple[dict[str, Any] | None, str | None]:
    """The hook's reply, or None to change nothing; and a problem to report."""
    if event.get("tool_name") != "Bash":
        return None, None
    name = event["hook_event_name"]
    changes, problem = (_before_tool(event), None) if name == "PreToolUse" else _after_tool(event)
    reply = {"hookSpecificOutput": {"hookEventName": name, **changes}} if changes else None
    return reply, problem


def _before_tool(event: dict[str, Any]) -> dict[str, Any] | None:
    """Pipe a command into the denoiser. Unlike a wrapper, a pipe leaves the command in view of allow and deny rules."""
    tool_input = event["tool_input"]
    command = tool_input["command"].strip()
    match = re.fullmatch(_PIPEABLE, command)
    if not match or tool_input.get("run_in_background") or command_shows_an_answer(command):
        return None
    # Hand over what there is before the host stops waiting, or a hung test would show nothing.
    seconds = 0.9 * (tool_input.get("timeout") or _DEFAULT_TIMEOUT_MS) / 1000
    options = ("--transcript", event.get("transcript_path") or "", "--flush-after", f"{seconds:g}")
    joined = command if command.endswith("2>&1") else f"{command} 2>&1"
    piped = f"set -o pipefail && {joined} | {shlex.join((*CODEFILTER, 'hooks', 'filter', *options))}"
    return {"updatedInput": {**tool_input, "command": piped}}


def _after_tool(event: dict[str, Any]) -> tuple[dict[str, Any] | None, str | None]:
    response = event.get("tool_response")
    if event["hook_event_name"] != "PostToolUse" or not isinstance(response, dict):
        return None, None
    if any(response.get(key) for key in ("isImage", "backgroundTaskId")):
        return None, None
    settings = Settings.from_environment()
    command, transcript = event["tool_input"]["command"], event.get("transcript_path") or ""
    if response.get("persistedOutputPath"):
        # The host kept a long output in a file, and would show only its beginning.
        persisted = Path(response["persistedOutputPath"])
        if persisted.stat().st_size > settings.max_bytes:
            return None, None
        result = denoise_for(transcript, persisted.read_bytes(), command, None, settings)
        if not result.handle or len(result.text) > _MAX_INLINE_CHARS:
            return None, result.problem
        inline = {key: value for key, value in response.items() if not key.startswith("persistedOutput")}
        return {"updatedToolOutput": {**inline, "stdout": result.to_bytes().decode(errors="replace")}}, result.problem
    results = {
        stream: denoise_for(transcript, response[stream], command, None, settings)
        for stream in ("stdout", "stderr")
        if isinstance(response.get(stream), str)
    }
    shortened = {stream: result.text for stream, result in results.items() if result.handle}
    problem = next((result.problem for result in results.values() if result.problem), None)
    return ({"updatedToolOutput": {**response, **shortened}} if shortened else None), problem
