"""A cursor: the text before and after the place where code is to be written."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from codefilter.errors import InputError
from codefilter.languages import LANGUAGES, PYTHON, Language, language_name, normalize_newlines
from codefilter.repository.files import read_source_file
from codefilter.repository.language_detection import detect_language

PathName = str | os.PathLike[str]


@dataclass(frozen=True)
class Cursor:
    """All that a filter or a generator may know about a task. Its text has LF line ends."""

    prefix: str
    suffix: str = ""
    path: str = ""
    repository: str = ""

    @classmethod
    def in_file(cls, repo: PathName, file: PathName, line: int, column: int = 1) -> "Cursor":
        """The cursor in a saved file, before the character at `line` and `column`. Both count from 1."""
        root, path = locate(repo, file)
        return cursor_in_text(read_source_file(root / path), path, root.name, line, column)

    @cached_property
    def language_name(self) -> str | None:
        """By the path's extension, which stands for a language that has no name here; without one, by the text."""
        if extension := PurePosixPath(self.path).suffix:
            return language_name(self.path) or extension
        return detect_language(self.prefix, self.suffix)

    @property
    def language(self) -> Language:
        return LANGUAGES.get(self.language_name or "", PYTHON)


@dataclass(frozen=True)
class Window:
    """How many lines the prompt shows above and below the cursor's own, whole or in part."""

    above: int
    below: int


WindowOf = Callable[[Cursor], Window]


def repository_root(repo: PathName) -> Path:
    root = Path(repo).expanduser().resolve()
    if not root.is_dir():
        raise InputError(f"No such folder: {os.fspath(repo)}")
    return root


def locate(repo: PathName, file: PathName) -> tuple[Path, str]:
    """The repository's root, and the file's path from there. `file` starts at the root, or at the current folder."""
    root = repository_root(repo)
    path = next((path.resolve() for path in (root / file, Path(file).expanduser()) if path.is_file()), None)
    if path is None or not path.is_relative_to(root):
        raise InputError(f"{os.fspath(file)} is not a file inside {os.fspath(repo)}.")
    return root, path.relative_to(root).as_posix()


def cursor_in_text(text: str, path: str, repository: str, line: int, column: int = 1) -> Cursor:
    """The cursor before the character at `line` and `column`, both counted from 1."""
    lines = normalize_newlines(text).split("\n")
    if line == len(lines) + 1 and lines[-1]:
        lines.append("")  # The file lacks its final line end, but the cursor may stand after it.
    if not 1 <= line <= len(lines):
        raise InputError(f"There is no line {line} in {path}: choose from 1 to {len(lines)}.")
    if not 1 <= column <= len(lines[line - 1]) + 1:
        raise InputError(f"Line {line} of {path} has no column {column}: choose from 1 to {len(lines[line - 1]) + 1}.")
    offset = sum(map(len, lines[: line - 1])) + line - 1 + column - 1
    whole = "\n".join(lines)
    return Cursor(whole[:offset], whole[offset:], path, repository)
