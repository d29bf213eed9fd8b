"""A working copy's index on disk, readable by the user alone. It holds paths, hashes and names, and no line of text.

It is only a cache: whatever is missing, damaged or from other code is computed again. Each part is one file, with a
line of JSON and then arrays, which are mapped into memory rather than read.
"""

import hashlib
import json
import mmap
import os
import shutil
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from codefilter.dependencies import PACKAGE
from codefilter.runtime.home import home
from codefilter.runtime.storage import digest, replacing

Arrays = dict[str, np.ndarray]

UNUSED_SECONDS = 30 * 86_400
ALIGNMENT = 64
INDEXING_CODE = ("repository/*.py", "retrieval/*.py", "secrets/*.py", "languages.py")


@dataclass(frozen=True)
class Part:
    """Arrays about some files. A file's key stands for the content that they were computed from."""

    paths: list[str]
    keys: list[str]
    arrays: Arrays

    def of_file(self, number: int) -> Arrays:
        """One file's share of the arrays that `joined` made."""
        offsets = {name: self.arrays.get(f"{name} offsets") for name in self.arrays}
        return {name: self.arrays[name][at[number] : at[number + 1]] for name, at in offsets.items() if at is not None}


def joined(by_file: Sequence[Arrays]) -> Arrays:
    """Each of the files' arrays end to end, and under "NAME offsets" where each file's share starts."""
    arrays = {name: np.concatenate([file[name] for file in by_file]) for name in by_file[0]}
    return arrays | {f"{name} offsets": np.cumsum([0, *(len(file[name]) for file in by_file)]) for name in arrays}


class IndexStore:
    def __init__(self, root: Path) -> None:
        self.folder = home() / "indexes" / digest(str(root))[:16]
        self._deleted: dict[str, Part] = {}  # This process may still take from them what has not changed.
        with suppress(OSError):
            os.utime(self.folder)

    def load(self, name: str) -> Part | None:
        with suppress(OSError, ValueError, LookupError, TypeError), (self.folder / name).open("rb") as file:
            header = json.loads(file.readline())
            content, arrays = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), {}
            end = file.tell()
            for key, (dtype, shape) in header["arrays"].items():
                start = end + -end % ALIGNMENT
                arrays[key] = np.ndarray(shape, dtype, content, start)
                end = start + arrays[key].nbytes
            if header["code"] == _code() and end == len(content):
                return Part(header["paths"], header["keys"], arrays)
        return self._deleted.get(name)

    def save(self, name: str, part: Part) -> None:
        self._deleted.pop(name, None)
        layout = {key: (array.dtype.str, array.shape) for key, array in part.arrays.items()}
        header: dict[str, Any] = {"code": _code(), "paths": part.paths, "keys": part.keys, "arrays": layout}
        with suppress(OSError):
            for folder in (self.folder.parent, self.folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(self.folder / name) as draft:
                draft.touch(0o600)
                with draft.open("wb") as file:
                    file.write(json.dumps(header).encode() + b"\n")
                    for array in part.arrays.values():
                        file.write(bytes(-file.tell() % ALIGNMENT))
                        file.write(np.ascontiguousarray(array).data)
            self._expire()

    def forget_missing(self, public: Collection[str]) -> None:
        """Delete each part that knows of a file which has since been ignored, denied, moved or deleted."""
        for path in self.folder.glob("[!.]*"):
            part = self.load(path.name)
            if part is None or any(known not in public for known in part.paths):
                self._deleted |= {path.name: part} if part else {}
                with suppress(OSError):
                    path.unlink()

    def _expire(self) -> None:
        for folder in self.folder.parent.iterdir():
            if time.time() - folder.stat().st_mtime > UNUSED_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)
        for draft in self.folder.glob(".*"):  # A process that was killed leaves one.
            if time.time() - draft.stat().st_mtime > 3600:
                draft.unlink()


@cache
def _code() -> str:
    modules = sorted(path for pattern in INDEXING_CODE for path in PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(map(Path.read_bytes, modules))).hexdigest()
