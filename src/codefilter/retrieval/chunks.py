"""A chunk, and what every retriever offers."""

from dataclasses import dataclass
from typing import Protocol

from codefilter.languages import normalize_newlines, split_lines
from codefilter.tasks.task import Cursor


@dataclass(frozen=True)
class Chunk:
    """Lines of another file, counted from 1, with both ends included. The text has no final line end."""

    path: str
    start_line: int
    end_line: int
    text: str
    score: float = 0.0

    @classmethod
    def given(cls, path: str | None, text: str) -> "Chunk":
        """A caller's own snippet, whose place in its file is unknown."""
        lines = split_lines(normalize_newlines(text))
        return cls(path or "", 1, len(lines), "\n".join(lines))


class Retriever(Protocol):
    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        """The candidates, best first. None comes from the cursor's own file or from a copy of it."""


def lines_before(cursor: Cursor, count: int) -> list[str]:
    """The last lines of the prefix, with the one that the cursor is in if some of it is typed."""
    lines = cursor.prefix.rsplit("\n", count + 1)
    return (lines if lines[-1] else lines[:-1])[-count:]
