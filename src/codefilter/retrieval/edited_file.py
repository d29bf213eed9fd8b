"""The file being edited as a source of chunks: whatever the prompt's window leaves out, above and below the cursor.

Its text is the cursor's own, never the saved file's, which may hold the answer. The saved file only extends what an
editor sent, where the two clearly join.
"""

from dataclasses import dataclass, replace

import numpy as np

from codefilter.languages import Language
from codefilter.repository.cursor import Cursor, Window
from codefilter.repository.files import SourceFile
from codefilter.retrieval.chunks import Chunk
from codefilter.retrieval.files import Files

MAX_LINES = 1500  # On each side of the cursor. They are indexed again for each new line.
ANCHOR_LINES = 4  # This many lines that are not blank must occur once in the saved file, to say where it joins.


@dataclass(frozen=True)
class Remainder:
    """The text above and below the window, and the row at which each starts. Typing on a line leaves it as it is."""

    path: str
    language: Language
    texts: tuple[str, str]
    first_rows: tuple[int, int]

    @classmethod
    def of(cls, cursor: Cursor, window: Window) -> "Remainder":
        above, below = cursor.prefix.split("\n")[:-1], cursor.suffix.split("\n")[1:]
        end = max(len(above) - window.above, 0)
        start = max(end - MAX_LINES, 0)
        texts = "\n".join(above[start:end]), "\n".join(below[window.below : window.below + MAX_LINES])
        return cls(cursor.path, cursor.language, texts, (start, len(above) + 1 + window.below))


class EditedFile(Files):
    """The remainder as two files, so that no chunk spans the window."""

    def __init__(self, remainder: Remainder, repository: Files | None) -> None:
        # The cursor may have no path, so the language is told by a made-up one.
        super().__init__(SourceFile(f"edited{remainder.language.extensions[0]}", text) for text in remainder.texts)
        self._remainder, self.background = remainder, repository

    def chunk(self, file_id: int, start: int, end: int, score: float, source: str) -> Chunk:
        text, shift = super().chunk(file_id, start, end, score, source).text, self._remainder.first_rows[file_id]
        return Chunk(self._remainder.path, start + 1 + shift, end + shift, text, score, source)

    def hidden_from(self, cursor: Cursor) -> np.ndarray:
        return np.zeros(2, bool)


def spliced(cursor: Cursor, saved: str) -> Cursor:
    """The cursor with the saved file's text beyond both ends of what an editor sent, on each side that surely joins."""
    # An editor may cut its first and last lines, and the cursor's own line is being changed.
    above, below = cursor.prefix.split("\n")[1:-1], cursor.suffix.split("\n")[1:-1]
    head, tail = _anchor(above), _anchor(below[::-1])[::-1]
    start, end = _find_once(saved, head), _find_once(saved, tail)
    if (head and start is None) or (tail and end is None) or (start is not None and end is not None and end <= start):
        return cursor
    after_tail = len(saved) if end is None else end + len("\n".join(tail)) + 2
    between = f"\n{saved[start:after_tail]}\n"
    # Lines beside the cursor that are saved only beyond the ends may have been moved here, with the answer left there.
    # A side that is too short to be anchored must be saved as it is.
    for side, nearest in ((above, _anchor(above[::-1])[::-1]), (below, _anchor(below))):
        lines = _whole(nearest or side)
        if lines.strip() and lines not in between and (not nearest or lines in f"\n{saved}\n"):
            return cursor
    prefix, suffix = cursor.prefix, cursor.suffix
    first_line, _, after_first = prefix.partition("\n")
    if start is not None and saved[:start].endswith(first_line):
        prefix = f"{saved[:start]}\n{after_first}"
    before_last, _, last_line = suffix.rpartition("\n")
    if end is not None and saved.startswith(last_line, after_tail):
        suffix = f"{before_last}\n{saved[after_tail:]}"
    return replace(cursor, prefix=prefix, suffix=suffix)


def _whole(lines: list[str]) -> str:
    return "\n".join(["", *lines, ""])


def _anchor(lines: list[str]) -> list[str]:
    """The first lines, up to the last of `ANCHOR_LINES` that are not blank. It is empty if there are too few."""
    filled = [row for row, line in enumerate(lines) if line.strip()]
    return lines[: filled[ANCHOR_LINES - 1] + 1] if len(filled) >= ANCHOR_LINES else []


def _find_once(text: str, lines: list[str]) -> int | None:
    """The position of the line end before these whole lines, if they occur exactly once."""
    wanted = _whole(lines)
    position = text.find(wanted)
    return position if lines and position >= 0 and text.find(wanted, position + 1) < 0 else None
