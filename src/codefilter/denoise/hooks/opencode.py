"""OpenCode's plug-in: one file in its plug-in folder, which sends each shell result here."""

import json
import os
import re
from pathlib import Path
from typing import Any

from codefilter.denoise.hooks import CODEFILTER, settings_file
from codefilter.denoise.hooks.limits import Limit, Response, shorten_within
from codefilter.denoise.hooks.transcript import task_from
from codefilter.denoise.ranking import Request
from codefilter.denoise.settings import Settings
from codefilter.errors import InputError

HOST = "opencode"
_TEMPLATE = Path(__file__).with_name("opencode_plugin.js")
_MAX_INLINE_BYTES = 50_000
_SIGNATURE = b"// Written by `codefilter hooks install opencode`."


def default_path(project: bool) -> Path:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser()
    return (Path(".opencode") if project else config / "opencode") / "plugins" / "codefilter.js"


def install(path: Path) -> str:
    _refuse_foreign_file(path)
    command = json.dumps([*CODEFILTER, "hooks", "run", "opencode"])
    settings_file.replace(path, _TEMPLATE.read_text(encoding="utf-8").replace('["codefilter"]', command))
    return f"Wrote {path}. Restart OpenCode."


def remove(path: Path) -> bool:
    _refuse_foreign_file(path)
    existed = path.exists()
    path.unlink(missing_ok=True)
    return existed


def is_installed(path: Path) -> bool:
    return path.exists() and path.read_bytes().startswith(_SIGNATURE)


def _refuse_foreign_file(path: Path) -> None:
    if path.exists() and not is_installed(path):
        raise InputError(f"{path} was not written by codefilter, so it was left as it is")


def respond(event: dict[str, Any]) -> Response:
    intent, command = event.get("intent") or "", event.get("command") or ""
    request = Request(task_from(event["messages"]), intent, command, event.get("exit"))
    log, note = event["output"], ""
    if event.get("saved") and Path(event["saved"]).stat().st_size <= Settings.from_environment().max_bytes:
        # The host kept a long output in a file, and would show only its end, with a note if the command was stopped.
        match = re.search(r"\n+<\w+_metadata>\n[^<]*</\w+_metadata>$", log[-2_000:])
        log, note = Path(event["saved"]).read_bytes(), match[0] if match else ""
    result = shorten_within(Limit(HOST, _MAX_INLINE_BYTES - len(note), in_bytes=True), log, request)
    return {"output": result.to_bytes().decode(errors="replace") + note} if result.handle else None, result.problem
