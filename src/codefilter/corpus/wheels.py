"""Pinned wheels. pip downloads them, so the user's index settings hold; they are read as archives and never run."""

import os
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from codefilter.corpus.sources import package_name
from codefilter.errors import InputError
from codefilter.repository.programs import run_program
from codefilter.repository.selection import Listing
from codefilter.runtime.progress import say

DOWNLOAD_SECONDS = 1800


def prefetch_wheels(requirements: Iterable[str], cache: Path) -> None:
    """Download all uncached wheels in one call of pip. If that fails, `fetch_wheel` finds out which are to blame."""
    uncached = [requirement for requirement in requirements if not _cached(requirement, cache)]
    if len(uncached) > 1:
        say(f"Downloading {len(uncached)} wheels with pip.")
        with suppress(InputError):
            _download(uncached, cache)


def fetch_wheel(requirement: str, cache: Path) -> Path:
    if not _cached(requirement, cache):
        _download([requirement], cache)
    if wheel := _cached(requirement, cache):
        return wheel
    raise InputError("pip gave no wheel of this name and version.")


@contextmanager
def open_wheel(path: Path) -> Iterator[Listing]:
    with _as_input_error(path):
        archive = zipfile.ZipFile(path)
    sizes = {member.filename: member.file_size for member in archive.infolist() if not member.is_dir()}

    def read(members: Sequence[str]) -> Iterator[bytes]:
        for member in members:
            with _as_input_error(path), archive.open(member) as file:
                content = file.read(sizes[member])  # The size limits were checked against this size.
            yield content

    with archive:
        yield Listing(sizes, read, is_built=True)


@contextmanager
def _as_input_error(wheel: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError(f"{wheel} is damaged, or is not a wheel.") from None


def _cached(requirement: str, cache: Path) -> Path | None:
    return min((cache / "wheels" / requirement).glob("*.whl"), default=None)


def _download(requirements: Sequence[str], cache: Path) -> None:
    (cache / "wheels").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache / "wheels", prefix=".draft") as draft:
        # Only binaries: pip would run a source distribution's setup.py just to learn its name.
        options = ["--no-deps", "--only-binary=:all:", "--ignore-requires-python", "--no-input", "--quiet"]
        command = [sys.executable, "-P", "-m", "pip", "download", *options, f"--dest={draft}", "--", *requirements]
        run_program("pip", command, os.environ | {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}, DOWNLOAD_SECONDS)
        by_name = {requirement.partition("==")[0]: requirement for requirement in requirements}
        for wheel in list(Path(draft).glob("*.whl")):
            folder = cache / "wheels" / by_name[package_name(wheel.name.partition("-")[0])]
            folder.mkdir(exist_ok=True)
            wheel.replace(folder / wheel.name)
