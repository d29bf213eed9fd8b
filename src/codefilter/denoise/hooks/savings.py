"""Counts what each host's hook has saved. The file holds a host's name and two lengths for each log, and no text."""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from codefilter.denoise.api import Denoised
from codefilter.runtime.home import home


class Savings(NamedTuple):
    logs: int = 0
    chars_before: int = 0
    chars_after: int = 0


def _path() -> Path:
    return home() / "savings.tsv"


def record(host: str, log: str | bytes, result: Denoised) -> None:
    if not result.handle:
        return
    before = len(log if isinstance(log, str) else log.decode(errors="replace"))
    # One short append is atomic, so hooks that run at once need no lock. A count is not worth failing a hook for.
    with contextlib.suppress(OSError):
        descriptor = os.open(_path(), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        with os.fdopen(descriptor, "w") as file:
            file.write(f"{host}\t{before}\t{len(result.text)}\n")


def totals() -> dict[str, Savings]:
    by_host: dict[str, Savings] = {}
    with contextlib.suppress(FileNotFoundError), _path().open(encoding="ascii", errors="replace") as file:
        for line in file:
            with contextlib.suppress(ValueError):
                host, before, after = line.split("\t")
                total = by_host.get(host, Savings())
                by_host[host] = Savings(
                    total.logs + 1, total.chars_before + int(before), total.chars_after + int(after)
                )
    return by_host
