"""Patterns as people type them: a line of a .gitignore file, or a path as a shell would complete it."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from codefilter.errors import InputError

EVERYTHING = "/*"


@dataclass(frozen=True)
class Location:
    """What a pattern may call a repository."""

    names: Sequence[str] = ()
    root: Path | None = None  # It is resolved. A wheel or a remote commit has none.
    exists: Callable[[str], bool] = lambda _: False  # It takes a path from the root.


class Pattern:
    """One typed pattern, as the .gitignore lines that it stands for in one repository."""

    def __init__(self, typed: str, location: Location, is_denial: bool = False) -> None:
        self.typed = typed
        self.is_negated = typed.strip().startswith("!")
        body = typed.strip().removeprefix("!")
        readings = _readings(body.replace("\\", "/"), location, is_denial)
        self.lines = _valid([*(line for reading in readings for line in _spellings(reading)), body])
        self._spec = GitIgnoreSpec.from_lines(self.lines)
        self._anchored = [reading.strip("/") for reading in readings if "/" in reading.rstrip("/")]
        self.is_name = "/" not in body.replace("\\", "/").rstrip("/")  # It matches at any depth.
        self.exists = any(map(location.exists, self._anchored))

    def matches(self, path: str) -> bool:
        """Whether it matches this file, this folder with a final slash, or a folder above."""
        return any(map(self._spec.match_file, lineage(path)))

    def covers(self, path: str, left_out: str) -> bool:
        """Like `matches`, for a path in the folder `left_out`. A bare name is not looked for inside that folder.

        Otherwise `build/` would also bring back the package of that name in every virtual environment.
        """
        return self.matches(left_out if self.is_name else path)

    def reaches(self, folder: str, left_out: str) -> bool:
        """Whether it may cover something in `folder`."""
        if self.is_name:
            return self.matches(left_out)
        stems = [f"{_stem(reading.replace('[', '*'))}/".lstrip("/") for reading in self._anchored]
        return self.matches(folder) or any(folder.startswith(stem) or stem.startswith(folder) for stem in stems)


class Patterns:
    """A list of patterns. As in a .gitignore file, a later one that starts with `!` makes an exception."""

    def __init__(self, setting: str, typed: Iterable[str], location: Location, is_denial: bool = False) -> None:
        self.patterns = [Pattern(text, location, is_denial) for text in typed if text.strip()]
        if malformed := [pattern.typed for pattern in self.patterns if not pattern.lines]:
            raise InputError(f"{setting}: {malformed[0]!r} is neither a path nor a .gitignore pattern.")
        lines = [f"!{line}" if pattern.is_negated else line for pattern in self.patterns for line in pattern.lines]
        self._spec = GitIgnoreSpec.from_lines(lines)

    def matches(self, path: str) -> bool:
        return bool(self.patterns) and any(map(self._spec.match_file, lineage(path)))

    def is_exception(self, path: str) -> bool:
        return self._spec.check_file(path).include is False


def lineage(path: str) -> list[str]:
    """The folders above `path`, outermost first and each with a final slash, and then `path`."""
    return [path[: slash.end()] for slash in re.finditer("/(?!$)", path)] + [path]


def parent(path: str) -> str:
    """The folder above, with a final slash. The root is the empty string."""
    return path[: path.rstrip("/").rfind("/") + 1]


def _readings(text: str, location: Location, is_denial: bool) -> list[str]:
    slash = "/" if text.endswith("/") else ""
    plain = os.path.normpath(text).lstrip("/")
    anchor = "/" if "/" in text.rstrip("/") else ""
    written = EVERYTHING if text and plain == "." else anchor + plain + slash
    paths = set(_as_paths(text, location, is_denial))
    if not plain.startswith("../") and location.exists(_stem(plain)):
        # In a repository `shop` with a package `shop`, `shop/tests` is the package's. A denial takes both, to be safe.
        paths = {path for path in paths if is_denial and _stem(path)}
    return [written, *(f"/{path}{slash}" if path else EVERYTHING for path in sorted(paths))]


def _as_paths(text: str, location: Location, is_denial: bool) -> Iterator[str]:
    """What `text` names inside the repository if it is a path. The empty string is the whole repository."""
    parts = tuple(part for part in PurePosixPath(text).parts if part != "..")
    # `data/` and `/data` are patterns, even for a repository that lies in a folder of that name.
    is_path = (text.startswith((".", "~/")) and "/" in text) or (text.startswith("/") and len(parts) > 2)
    names = [tuple(name.split("/")) for name in location.names]
    if (root := location.root) is not None:
        names += [root.parts[start:] for start in range(1, len(root.parts))]
        for base in (Path.cwd(), root):
            place = Path(os.path.realpath(base / os.path.expanduser(text)))  # noqa: PTH111 - It keeps an unknown ~name.
            if root in place.parents:
                yield place.relative_to(root).as_posix()
            elif is_path and root.is_relative_to(place):
                yield ""
    for name in names:
        if parts[: len(name)] == name and (len(parts) > len(name) or is_denial):
            yield "/".join(parts[len(name) :])


def _stem(reading: str) -> str:
    """The folders and name before the first wildcard."""
    return re.sub(r"(?:^|/)[^/]*[*?].*", "", reading)


def _spellings(reading: str) -> list[str]:
    """Brackets are a set of characters to git, and part of a name in many web projects."""
    return [re.sub(r"[\[\]]|^[#!]", r"\\\g<0>", reading), reading]


def _valid(lines: Iterable[str]) -> list[str]:
    valid = []
    for line in dict.fromkeys(lines):
        if line and "[[" not in line:  # `re` would warn of a nested set.
            with suppress(ValueError, re.error):
                GitIgnoreSpec.from_lines([line])
                valid.append(line)
    return valid
