"""OpenCode's plug-in: one file in its plug-in folder, which sends each shell result here."""

import functools
import json
import os
import re
from pathlib import Path
from typing import Any

from codefilter.denoise.api import denoise
from codefilter.denoise.hooks import CODEFILTER, settings_file
from codefilter.denoise.hooks.transcript import task_from
from codefilter.denoise.settings import Settings
from codefilter.errors import InputError

_TEMPLATE = Path(__file__).with_name("opencode_plugin.js")
_MAX_INLINE_CHARS = 50_000
_SIGNATURE = b"// Written by `codefilter hooks install opencode`."


def default_plugin_path(project: bool) -> Path:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser()
    return (Path(".opencode") if project else config / "opencode") / "plugins" / "codefilter.js"


def install(path: Path) -> None:
    _refuse_foreign_file(path)
    command = json.dumps([*CODEFILTER, "hooks", "run", "opencode"])
    settings_file.replace(path, _TEMPLATE.read_text(encoding="utf-8").replace('["codefilter"]', command))


def remove(path: Path) -> bool:
    _refuse_foreign_file(path)
    existed = path.exists()
    path.unlink(missing_ok=True)
    return existed


def _refuse_foreign_file(path: Path) -> None:
    if path.exists() and not path.read_bytes().startswith(_SIGNATURE):
        raise InputError(f"{path} was not written by codefilter, so it was left as it is")


def respond(event: dict[str, Any]) -> tuple[dict[str, Any] | None, str | None]:
    """The shortened output, or None to change nothing; and a problem to report."""
    shorten = functools.partial(
        denoise,
        task=task_from(event["messages"]),
        intent=event.get("intent") or "",
        command=event.get("command") or "",
        exit_code=event.get("exit"),
    )
    if event.get("saved") and Path(event["saved"]).stat().st_size <= Settings.from_environment().max_bytes:
        # The host kept a long output in a file, and would show only its end, with a note if the command was stopped.
        result = shorten(Path(event["saved"]).read_bytes())
        if not result.handle or len(result.text) > _MAX_INLINE_CHARS:
            return None, result.problem
        note = re.search(r"\n+<\w+_metadata>\n[^<]*</\w+_metadata>$", event["output"][-2_000:])
        return {"output": result.to_bytes().decode(errors="replace") + (note[0] if note else "")}, result.problem
    result = shorten(event["output"])
    return ({"output": result.text} if result.handle else None), result.problem
