"""A cursor, a task, and the tables that hold tasks."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import pyarrow as pa

from codefilter.errors import InputError
from codefilter.language_detection import detect_language
from codefilter.languages import LANGUAGES, PYTHON, Language, language_name, normalize_newlines
from codefilter.storage import read_rows, write_table


@dataclass(frozen=True)
class Cursor:
    """All that a filter or a generator may know about a task. Its text has LF line ends."""

    prefix: str
    suffix: str = ""
    path: str = ""
    repository: str = ""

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
class Task:
    """`prefix + target + suffix` is the whole file."""

    id: str
    repository: str
    split: str
    kind: str
    path: str
    prefix: str
    target: str
    suffix: str
    labelled: bool = True

    @property
    def cursor(self) -> Cursor:
        return Cursor(self.prefix, self.suffix, self.path, self.repository)

    @property
    def line(self) -> int:
        return self.prefix.count("\n") + 1


TEXT_COLUMNS = ("id", "repository", "split", "kind", "path", "prefix", "target", "suffix")
SCHEMA = pa.schema([*((name, pa.string()) for name in TEXT_COLUMNS), ("labelled", pa.bool_())])


def write_tasks(path: Path, tasks: Iterable[Task]) -> None:
    write_table(path, SCHEMA, map(asdict, tasks))


def read_tasks(path: Path) -> list[Task]:
    return [Task(**row) for row in read_rows(path)]


def cursor_in_file(text: str, path: str, repository: str, line: int, column: int = 1) -> Cursor:
    """The cursor before the character at `line` and `column`, both counted from 1."""
    lines = normalize_newlines(text).split("\n")
    if line == len(lines) + 1 and lines[-1]:
        lines.append("")  # the line after the last one, in a file that lacks its final line end
    if not 1 <= line <= len(lines):
        raise InputError(f"There is no line {line} in {path}: choose from 1 to {len(lines)}.")
    if not 1 <= column <= len(lines[line - 1]) + 1:
        raise InputError(f"Line {line} of {path} has no column {column}: choose from 1 to {len(lines[line - 1]) + 1}.")
    offset = sum(map(len, lines[: line - 1])) + line - 1 + column - 1
    whole = "\n".join(lines)
    return Cursor(whole[:offset], whole[offset:], path, repository)
