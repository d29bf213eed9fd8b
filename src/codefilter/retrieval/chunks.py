"""A chunk, and the interface of a retriever."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, Protocol, get_args

from codefilter.languages import normalize_newlines, split_lines
from codefilter.repository.cursor import Cursor

# Whether a chunk helps the generator, harms it, or makes no difference.
Polarity = Literal["pos", "neg", "neu"]
POLARITIES: tuple[Polarity, ...] = get_args(Polarity)


@dataclass(frozen=True)
class Chunk:
    """Lines of another file, counted from 1, with both ends included. The text has no final line end."""

    path: str
    start_line: int
    end_line: int
    text: str
    score: float = 0.0
    source: str = "given"  # The retriever that found it.

    @classmethod
    def given(cls, path: str | None, text: str) -> "Chunk":
        """A caller's own snippet, whose place in its file is unknown."""
        lines = split_lines(normalize_newlines(text))
        return cls(path or "", 1, len(lines), "\n".join(lines))

    def overlaps(self, other: "Chunk") -> bool:
        """Whether they share at least half of the shorter one's lines, or have the same text."""
        shared = min(self.end_line, other.end_line) - max(self.start_line, other.start_line) + 1
        shorter = min(self.end_line - self.start_line, other.end_line - other.start_line) + 1
        return (self.path == other.path and 2 * shared >= shorter) or _words(self.text) == _words(other.text)


_words = lru_cache(maxsize=64)(str.split)  # Each candidate is compared with all that are kept.


def distinct(chunks: Iterable[Chunk], count: int) -> list[Chunk]:
    """The first `count` chunks that are not blank and overlap no earlier one."""
    kept: list[Chunk] = []
    for chunk in chunks:
        if chunk.text.strip() and not any(map(chunk.overlaps, kept)):
            kept.append(chunk)
        if len(kept) == count:
            break
    return kept


class Retriever(Protocol):
    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        """The candidates, best first. None comes from the cursor's own file or from a copy of it."""


def lines_before(cursor: Cursor, count: int) -> list[str]:
    """The last lines of the prefix, with the one that the cursor is in if some of it is typed."""
    lines = cursor.prefix.rsplit("\n", count + 1)
    return (lines if lines[-1] else lines[:-1])[-count:]
