"""Gemini CLI's hook for its shell tool. It runs after the command, so it has no say in what may run."""

import os
import re
from pathlib import Path
from typing import Any

from codefilter.denoise.hooks import hook_table
from codefilter.denoise.hooks.limits import Limit, Response, shorten_within
from codefilter.denoise.ranking import Request

HOST = "gemini"
_TOOL = "run_shell_command"
_MAX_CHARS = 40_000
# The host's own words around the output stay, its mark on untrusted text among them.
_HEAD = r"(?:<untrusted_context[^>\n]*>\n)?Output: "
_TAIL = r"(?:\n(?:Exit Code|Signal|Background PIDs|Process Group PGID): .*)*(?:\n</untrusted_context>)?\Z"
# The only way to replace a result is to deny it, and the model then gets it as an error.
_NOTICE = "The command ran. This is its result, with the output shortened.\n"


def default_path(project: bool) -> Path:
    home = Path() if project else Path(os.environ.get("GEMINI_CLI_HOME") or "~").expanduser()
    return home / ".gemini" / "settings.json"


def install(path: Path) -> str:
    hook_table.install(path, HOST, ("AfterTool",), _TOOL)
    return f"Added the hook to {path}. Restart Gemini CLI."


def respond(event: dict[str, Any]) -> Response:
    response = event.get("tool_response") or {}
    content = response.get("llmContent")
    if event.get("tool_name") != _TOOL or response.get("error") or not isinstance(content, str):
        return None, None
    head, tail = re.match(_HEAD, content), re.search(_TAIL, content[-1_000:])
    if not head or not tail:
        return None, None
    status = re.search(r"\nExit Code: (-?\d+)", tail[0])
    # The host gives the exit code only if it is not 0.
    exit_code = int(status[1]) if status else None if "\nSignal: " in tail[0] else 0
    request = Request(command=event["tool_input"]["command"], exit_code=exit_code)
    limit = Limit(HOST, _MAX_CHARS - len(_NOTICE + head[0] + tail[0]))
    output = content[head.end() : len(content) - len(tail[0])]
    result = shorten_within(limit, output, request, event.get("transcript_path") or "")
    reply = {"decision": "deny", "reason": _NOTICE + head[0] + result.text + tail[0]}
    return reply if result.handle else None, result.problem
