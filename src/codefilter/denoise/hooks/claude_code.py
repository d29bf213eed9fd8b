"""Claude Code's hooks for its Bash tool. No reply holds a permission decision, so the user's own rules decide."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

from codefilter.denoise.answers import command_shows_an_answer
from codefilter.denoise.hooks import CODEFILTER, hook_table
from codefilter.denoise.hooks.limits import Limit, Response, shorten_within
from codefilter.denoise.ranking import Request
from codefilter.denoise.settings import Settings

HOST = "claude-code"
_DEFAULT_TIMEOUT_MS = 120_000
_MAX_INLINE_CHARS = 30_000
# Of a failed command the model gets 10,000 characters, its exit code among them. A pipe cannot know if it will fail.
MAX_PIPED_CHARS = 9_900
# One plain test, build or install command, perhaps after `cd`. Anything else is left exactly as it was written.
_WORDS = r"""(?:[\w \t=:,./@%+*\[\]~^-]|'[^'\n]*'|"[^"\n$`\\]*")*+"""
_RUNNER = (
    r"(?:\w+=[\w:,./-]* )*(?:(?:uv|poetry) run |npx |(?:[\w./-]*/)?python[\d.]* -m )?(?:[\w./-]*/)?"
    r"(?:pytest|unittest|tox|nox|vitest|jest|make|ninja|mvnw?|gradlew?|ctest|node --test|cmake --build"
    r"|(?:cargo|go|dotnet) (?:test|build|check|clippy|vet|nextest)|(?:pip3?|uv pip) install"
    r"|(?:npm|pnpm|yarn) (?:run )?(?:test|build|lint|install|ci)[\w:-]*)(?![^ ])"
)
_PIPEABLE = rf"(?P<cd>cd {_WORDS}&& *)?(?P<run>{_RUNNER}{_WORDS})(?:(?<= 2)>&1)?"


def default_path(project: bool) -> Path:
    # The hook names this machine's Python, so a project's shared settings.json is no place for it.
    if project:
        return Path(".claude/settings.local.json")
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser() / "settings.json"


def install(path: Path, failures: bool = False) -> str:
    hook_table.install(path, HOST, ("PostToolUse", "PreToolUse") if failures else ("PostToolUse",), "Bash")
    done = f"Added the hook to {path}. Restart Claude Code.\n"
    if not failures:
        advice = "It sees only commands that succeed; install with --failures to shorten failing tests and builds too."
        return done + advice
    rules = f"Bash(set -o pipefail)\n  Bash({shlex.join(CODEFILTER)} hooks filter *)"
    return done + f"Test and build commands are now piped into a filter. To be spared a prompt, allow:\n  {rules}"


def respond(event: dict[str, Any]) -> Response:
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


def _after_tool(event: dict[str, Any]) -> Response:
    response = event.get("tool_response")
    if event["hook_event_name"] != "PostToolUse" or not isinstance(response, dict):
        return None, None
    if any(response.get(key) for key in ("isImage", "backgroundTaskId")):
        return None, None
    request, transcript = Request(command=event["tool_input"]["command"]), event.get("transcript_path") or ""
    if response.get("persistedOutputPath"):
        # The host kept a long output in a file, and would show only its beginning.
        persisted = Path(response["persistedOutputPath"])
        if persisted.stat().st_size > Settings.from_environment().max_bytes:
            return None, None
        limit = Limit(HOST, _MAX_INLINE_CHARS - len(response.get("stderr") or ""))
        result = shorten_within(limit, persisted.read_bytes(), request, transcript)
        if not result.handle:
            return None, result.problem
        inline = {key: value for key, value in response.items() if not key.startswith("persistedOutput")}
        return {"updatedToolOutput": {**inline, "stdout": result.to_bytes().decode(errors="replace")}}, result.problem
    results = {}
    streams = {name: response[name] for name in ("stdout", "stderr") if isinstance(response.get(name), str)}
    room = _MAX_INLINE_CHARS
    # The two streams share the limit. The shorter takes at most half, and leaves the rest to the longer.
    for position, name in enumerate(sorted(streams, key=lambda name: len(streams[name]))):
        limit = Limit(HOST, room // (len(streams) - position))
        results[name] = shorten_within(limit, streams[name], request, transcript)
        room -= limit.measure(results[name].text)
    shortened = {stream: result.text for stream, result in results.items() if result.handle}
    problem = next((result.problem for result in results.values() if result.problem), None)
    return ({"updatedToolOutput": {**response, **shortened}} if shortened else None), problem
