"""Recognising the file being completed among a repository's files, and its copies: they hold the answer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from codefilter.languages import Language
from codefilter.repository.cursor import Cursor
from codefilter.repository.files import SourceFile
from codefilter.repository.index_store import Arrays
from codefilter.retrieval.postings import Postings, inverted
from codefilter.retrieval.scanning import Indexer

COPY_SHARE = 0.8  # A copy holds this share of a file's lines.
EDITED_SHARE = 0.5  # An editor's text and its saved file share this much of the lines of one of them.
MIN_LINES = 5  # A few shared imports do not make a copy.
MIN_LINE_LENGTH = 6
LINES_AROUND = 200


@dataclass(frozen=True)
class ResolvedCursor(Cursor):
    """A cursor for which the files to hide are already known."""

    hidden: frozenset[str] = frozenset()


class OwnFileFinder:
    def __init__(self, files: Sequence[SourceFile], indexed: Indexer) -> None:
        self._files = files
        self._number = {file.path: number for number, file in enumerate(files)}
        self._files_by_text: dict[str, list[int]] = defaultdict(list)
        for number, file in enumerate(files):
            self._files_by_text[file.digest].append(number)
        self._copies_of: dict[int, set[int]] = {}
        arrays = indexed("own-file", _scan, lambda arrays: inverted(arrays["lines"], np.diff(arrays["lines offsets"])))
        self._postings, self._sizes = Postings(arrays), np.diff(arrays["lines offsets"])

    def find(self, cursor: Cursor) -> set[int]:
        """The numbers of the files that must not be offered."""
        if isinstance(cursor, ResolvedCursor):
            return {self._number[path] for path in cursor.hidden if path in self._number}
        return set(self.recognise(cursor))

    def recognise(self, cursor: Cursor) -> dict[int, int]:
        """The files that may be the cursor's own, each with the count of shared lines that it was known by."""
        if (number := self._number.get(cursor.path)) is not None:
            return dict.fromkeys(self._with_copies(number), 0)
        # Editors send no path, and their text has moved on since the file was saved.
        before = cursor.prefix.rsplit("\n", LINES_AROUND)[-LINES_AROUND:-1]
        after = cursor.suffix.split("\n", LINES_AROUND)[1:LINES_AROUND]
        lines = _significant_lines("\n".join(before + after), cursor.language)
        shared = self._shared_counts(lines)
        found = self._copies(lines, shared)
        if not cursor.path:
            edited = self._edited(lines, shared) if len(lines) else self._opening(cursor.prefix)
            found.update(*map(self._with_copies, edited))
        return {number: int(shared[number]) for number in found}

    def _edited(self, lines: np.ndarray, shared: np.ndarray) -> list[int]:
        """The best match; without a good one, any file that may have grown into the editor's text."""
        if (most := shared.max(initial=0)) >= EDITED_SHARE * len(lines):
            return np.flatnonzero(shared == most).tolist()
        return np.flatnonzero(shared >= np.maximum(EDITED_SHARE * self._sizes, 1)).tolist()

    def _opening(self, prefix: str) -> list[int]:
        """At the top of a file there is no whole line to go by."""
        start = prefix.lstrip()
        return [number for number, file in enumerate(self._files) if start and file.text.lstrip().startswith(start)]

    def _with_copies(self, number: int) -> set[int]:
        if number not in self._copies_of:
            file = self._files[number]
            lines = _significant_lines(file.text, file.language)
            self._copies_of[number] = {
                *self._files_by_text[file.digest],
                *self._copies(lines, self._shared_counts(lines)),
            }
        return self._copies_of[number]

    def _shared_counts(self, lines: np.ndarray) -> np.ndarray:
        return np.bincount(self._postings.rows(*self._postings.find(lines)), minlength=len(self._files))

    @staticmethod
    def _copies(lines: np.ndarray, shared: np.ndarray) -> set[int]:
        return set(np.flatnonzero(shared >= max(COPY_SHARE * len(lines), MIN_LINES)).tolist())


def _scan(files: Sequence[SourceFile]) -> list[Arrays]:
    return [{"lines": _significant_lines(file.text, file.language)} for file in files]


def _significant_lines(text: str, language: Language) -> np.ndarray:
    """Hashes of the lines that say which file this is. Comments do not: a licence header is everywhere."""
    lines, comment = set(map(bytes.strip, text.encode(errors="replace").split(b"\n"))), language.line_comment.encode()
    hashes = {crc32(line) for line in lines if len(line) >= MIN_LINE_LENGTH and not line.startswith(comment)}
    return np.fromiter(hashes, np.uint32, len(hashes))
