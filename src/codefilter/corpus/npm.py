"""Pinned npm packages. npm downloads them, so the user's registry settings hold; none of their scripts runs."""

import os
import re
import tarfile
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from codefilter.errors import InputError
from codefilter.repository.programs import run_program
from codefilter.repository.selection import BUILD_OUTPUT, Dropped, Listing, printable
from codefilter.runtime.storage import digest

DOWNLOAD_SECONDS = 1800

_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")


def package_folder(name: str, cache: Path) -> Path:
    return cache / "npm" / digest(name)[:16]


def fetch_package(spec: str, cache: Path) -> Path:
    """The tarball of `NAME@VERSION`."""
    name, _, version = spec.rpartition("@")
    tarball = package_folder(name, cache) / f"{version}.tgz"
    if not tarball.is_file():
        tarball.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=tarball.parent, prefix=".draft") as draft:
            options = ["--ignore-scripts", "--no-update-notifier", "--loglevel=error", f"--pack-destination={draft}"]
            run_program("npm", ["npm", "pack", *options, "--", spec], os.environ, DOWNLOAD_SECONDS)
            next(Path(draft).glob("*.tgz")).replace(tarball)
    return tarball


def list_package(tarball: Path) -> Listing:
    """A package that ships its `src` also ships that code compiled, which would give its answers away."""
    with _members(tarball) as (_, members):
        sizes = {path: member.size for path, member in members}
    has_source = any(path.startswith("src/") and _SCRIPT.search(path) for path in sizes)
    compiled = {path for path in sizes if has_source and not path.startswith("src/") and _SCRIPT.search(path)}

    def read(paths: Sequence[str]) -> list[bytes]:
        contents = dict.fromkeys(paths, b"")
        with _members(tarball) as (archive, members):  # A compressed archive is read in its own order.
            for path, member in members:
                if path in contents and (file := archive.extractfile(member)):
                    contents[path] = file.read()
        return [contents[path] for path in paths]

    kept = {path: size for path, size in sizes.items() if path not in compiled}
    return Listing(kept, read, [Dropped(printable(path), BUILD_OUTPUT) for path in compiled])


@contextmanager
def _members(tarball: Path) -> Iterator[tuple[tarfile.TarFile, Iterator[tuple[str, tarfile.TarInfo]]]]:
    """The regular files, by their paths inside the package's one top folder."""
    try:
        with tarfile.open(tarball, "r:gz") as archive:
            yield archive, ((member.name.partition("/")[2], member) for member in archive if member.isfile())
    except (tarfile.TarError, zlib.error, EOFError):
        raise InputError(f"{tarball} is damaged. Delete it, and run again.") from None
