"""Listing a working copy as git would see it, without entering ignored folders or following links."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from codefilter.corpus.selection import Dropped, Listing, PathRules, check_limits, git_patterns, printable
from codefilter.errors import InputError
from codefilter.params.schema import IngestParams

Ignores = tuple[tuple[str, GitIgnoreSpec], ...]  # each with its folder, ending in a slash; the outermost first


def list_folder(root: Path, params: IngestParams) -> Listing:
    root = root.resolve()
    rules, top = PathRules(params), os.path.join(root, "")  # noqa: PTH118 - the final slash is wanted
    sizes: dict[str, int] = {}
    dropped: list[Dropped] = []
    source_files = source_bytes = 0
    pending = [("", inherited_ignores(root))]
    while pending:
        folder, ignores = pending.pop()
        try:
            with os.scandir(top + folder) as scan:
                entries = {entry.name: entry for entry in scan if entry.name != ".git" or entry.is_file()}
        except OSError as error:
            if not folder:
                raise InputError(f"cannot be read: {error.strerror}.") from None
            dropped.append(Dropped(printable(folder), "unreadable"))
            continue
        if folder and not entries.keys().isdisjoint(("pyvenv.cfg", "conda-meta", ".git")):  # environments, submodules
            dropped.append(Dropped(printable(folder), "vendored"))
            continue
        if ".gitignore" in entries:
            ignores += read_ignores(root / folder, ".gitignore")
        for name, entry in entries.items():
            path = folder + name
            if entry.is_symlink():
                if name.endswith(rules.extensions) or os.path.isdir(entry.path):  # noqa: PTH112 - it survives loops
                    inside = Path(os.path.realpath(entry.path)).is_relative_to(root)
                    dropped.append(Dropped(printable(path), "link" if inside else "link out of the folder"))
            elif entry.is_dir():
                if reason := rules.reason(path + "/") or ignored(entry.path + "/", ignores):
                    dropped.append(Dropped(printable(path + "/"), reason))
                else:
                    pending.append((path + "/", ignores))
            elif not name.endswith(rules.extensions):
                if not folder and entry.is_file():  # the licence and .gitattributes
                    sizes[path] = _size(entry)
            elif reason := ignored(entry.path, ignores) or _unreadable(entry):
                dropped.append(Dropped(printable(path), reason))
            else:
                sizes[path] = _size(entry)
                if sizes[path] <= params.max_file_bytes and not rules.reason(path):
                    source_files, source_bytes = source_files + 1, source_bytes + sizes[path]
                    check_limits(source_files, source_bytes, params)  # now, not after walking a whole disk

    def read(paths: Sequence[str]) -> Iterator[bytes]:
        for path in paths:
            try:
                yield (root / path).read_bytes()
            except FileNotFoundError:
                yield b""  # deleted since it was listed, as happens in a folder that is being edited
            except OSError as error:
                raise InputError(f"{path} cannot be read: {error.strerror}.") from None

    return Listing(sizes, read, sorted(dropped))


def _size(entry: os.DirEntry[str]) -> int:
    try:
        return entry.stat().st_size
    except OSError:
        return 0


def _unreadable(entry: os.DirEntry[str]) -> str | None:
    return None if entry.is_file() and os.access(entry.path, os.R_OK) else "unreadable"


def ignored(path: str, ignores: Ignores) -> str | None:
    for folder, spec in reversed(ignores):
        if (verdict := spec.check_file(path.removeprefix(folder)).include) is not None:
            return "ignored" if verdict else None
    return None


def read_ignores(folder: Path, name: str) -> Ignores:
    if not (folder / name).is_file():
        return ()
    try:
        lines = (folder / name).read_text(encoding="utf-8-sig", errors="surrogateescape").split("\n")
    except OSError as error:  # going on would take in what the owner meant to keep out
        raise InputError(f"{folder / name} cannot be read: {error.strerror}.") from None
    return ((str(folder).rstrip("/") + "/", git_patterns(lines)),)


def inherited_ignores(root: Path) -> Ignores:
    """The rules of the working copy that `root` is part of. A folder that it ignores whole is no part of it."""
    above: list[Path] = []
    for folder in (root, *root.parents):
        if os.path.lexists(folder / ".git"):
            ignores = read_ignores(folder, ".git/info/exclude")
            for inner in reversed(above):
                ignores += read_ignores(inner.parent, ".gitignore")
                if ignored(f"{inner}/", ignores):
                    return ()
            return ignores
        above.append(folder)
    return ()
