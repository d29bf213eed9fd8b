"""Saved originals: one private file for each log, named by its content, or at random while it is still growing."""

import contextlib
import hashlib
import io
import itertools
import os
import re
import time
from pathlib import Path
from typing import BinaryIO

from codefilter.denoise.settings import Settings
from codefilter.errors import CodeFilterError, InputError
from codefilter.runtime.home import home

# An agent may still act on a marker this old, so the log stays whatever the limits say.
GRACE_SECONDS = 3600
# A running command's log has no content to be named by yet.
_LIVE = "run"
_HANDLE = f"(?:[0-9a-f]{{12}}|{_LIVE}[0-9a-f]{{9}})"


def logs_folder() -> Path:
    return home() / "logs"


def path_for(original: bytes) -> Path:
    """Where `original` is saved. A log cannot hold its own hash, so it cannot forge a marker with this path."""
    return logs_folder() / f"{hashlib.sha256(original).hexdigest()[:12]}.log"


def save(original: bytes, path: Path, settings: Settings) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(path, original)
    expire(path.parent, settings)


def create_live_log() -> tuple[Path, BinaryIO]:
    """A new file for output that is still arriving. It has no buffer, so a kill loses nothing that was written."""
    folder = logs_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / f"{_LIVE}{os.urandom(5).hex()[:9]}.log"
    path.touch(mode=0o600, exist_ok=False)
    return path, path.open("ab", buffering=0)


def write_atomically(path: Path, content: bytes, mode: int | None = None) -> None:
    """Without a `mode`, only the user can read the file."""
    partial = path.with_suffix(f".{os.urandom(4).hex()}.part")
    try:
        partial.touch(mode=0o600, exist_ok=False)
        partial.write_bytes(content)
        if mode is not None:
            partial.chmod(mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def expire(folder: Path, settings: Settings) -> None:
    log_name = re.compile(_HANDLE + r"\.(?:log|\w{8}\.part)")
    logs = []
    for entry in os.scandir(folder):
        # Another process may be expiring the same files.
        with contextlib.suppress(OSError):
            if log_name.fullmatch(entry.name):
                logs.append((time.time() - entry.stat().st_mtime, entry.stat().st_size, entry.name))
    total = 0
    for age, size, name in sorted(logs):
        total += size
        if age > GRACE_SECONDS and (age > settings.keep_days * 86_400 or total > settings.keep_bytes):
            with contextlib.suppress(OSError):
                (folder / name).unlink()


def _latest() -> Path:
    logs = [path for path in logs_folder().glob("*.log") if re.fullmatch(_HANDLE, path.stem)]
    if not logs:
        raise InputError(f"there is no saved log in {logs_folder()}")
    return max(logs, key=lambda path: path.stat().st_mtime_ns)


def recover(handle: str, lines: tuple[int, int] | None = None) -> bytes:
    """Return the exact bytes of a saved log, or of its lines `(first, last)`, counted from 1 and inclusive.

    `handle` is `Denoised.handle`, the path in a marker, or "latest" for the log that was written last.
    Only a line feed ends a line, as for `sed -n`.
    Raises `InputError` for an unknown or expired handle and for a range that starts outside the log.
    """
    named = _latest() if handle == "latest" else Path(handle)
    if not re.fullmatch(_HANDLE, named.name.removesuffix(".log")):
        raise InputError(f"{handle!r} is not a handle: give the 12 characters before .log in a marker, or its path")
    path = named if named.is_absolute() else logs_folder() / f"{named.stem}.log"
    try:
        original = path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"there is no {path}: the log has expired, or CODEFILTER_HOME differs") from None
    if not path.name.startswith(_LIVE) and path_for(original).name != path.name:
        raise CodeFilterError(f"{path} has changed since it was saved")
    if lines is None:
        return original
    first, last = lines
    count = original.count(b"\n") + (not original.endswith(b"\n"))
    if not 1 <= first <= min(last, count):
        raise InputError(f"lines {first}-{last} are not a range within 1-{count}")
    return b"".join(itertools.islice(io.BytesIO(original), first - 1, min(last, count)))
