"""Edits a host's JSON settings and keeps the rest: other keys, their order, the indentation, links and permissions."""

import contextlib
import copy
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from codefilter.denoise.store import write_atomically
from codefilter.errors import InputError


@contextlib.contextmanager
def editing(path: Path, *, dry_run: bool = False) -> Iterator[dict[str, Any]]:
    """Yield the file's settings, and write them back if they were changed. A file that is not understood is refused."""
    try:
        text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
        settings = json.loads(text.strip() or "{}", object_pairs_hook=_reject_duplicate_keys)
    except ValueError as error:
        raise InputError(f"{path} is not plain UTF-8 JSON, so it was left as it is: {error}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path} does not hold a JSON object, so it was left as it is")
    before = copy.deepcopy(settings)
    try:
        yield settings
    except (AttributeError, TypeError):
        raise InputError(f"{path} is not laid out as its host documents, so it was left as it is") from None
    if settings != before and not dry_run:
        indent = match[1] if (match := re.search(r'\n([ \t]+)"', text)) else 2
        edited = json.dumps(settings, indent=indent, ensure_ascii=False) + "\n"
        replace(path, edited.replace("\n", "\r\n") if "\r\n" in text else edited)


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in pairs:
        if key in settings:
            raise ValueError(f"the key {key!r} stands twice, and one value would be lost")
        settings[key] = value
    return settings


def replace(path: Path, text: str) -> None:
    # Settings are often links into a repository of dotfiles.
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    mode = target.stat().st_mode if target.exists() else None
    write_atomically(target, text.encode(errors="backslashreplace"), mode)
