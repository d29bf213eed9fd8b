"""Recognising the file being completed among a repository's files, and its copies: they hold the answer."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from codefilter.languages import PYTHON, Language, language_of
from codefilter.repository.cursor import Cursor
from codefilter.repository.files import SourceFile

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
    def __init__(self, files: Sequence[SourceFile]) -> None:
        self._files = files
        self._number = {file.path: number for number, file in enumerate(files)}
        self._files_by_line: dict[int, list[int]] = defaultdict(list)
        self._files_by_text: dict[str, list[int]] = defaultdict(list)
        self._copies_of: dict[int, set[int]] = {}
        self._sizes: list[int] = []
        for number, file in enumerate(files):
            self._files_by_text[file.text].append(number)
            lines = self._lines_of(number)
            self._sizes.append(len(lines))
            for line in lines:
                self._files_by_line[line].append(number)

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
        lines = _significant_lines(before + after, cursor.language)
        shared = self._shared_counts(lines)
        found = self._copies(lines, shared)
        if not cursor.path:
            found.update(
                *map(self._with_copies, self._edited(lines, shared) if lines else self._opening(cursor.prefix))
            )
        return {number: shared[number] for number in found}

    def _edited(self, lines: set[int], shared: Counter[int]) -> list[int]:
        """The best match; without a good one, any file that may have grown into the editor's text."""
        if (most := max(shared.values(), default=0)) >= EDITED_SHARE * len(lines):
            return [number for number, count in shared.items() if count == most]
        return [number for number, count in shared.items() if count >= EDITED_SHARE * self._sizes[number]]

    def _opening(self, prefix: str) -> list[int]:
        """At the top of a file there is no whole line to go by."""
        start = prefix.lstrip()
        return [number for number, file in enumerate(self._files) if start and file.text.lstrip().startswith(start)]

    def _with_copies(self, number: int) -> set[int]:
        if number not in self._copies_of:
            lines = self._lines_of(number)
            self._copies_of[number] = {
                *self._files_by_text[self._files[number].text],
                *self._copies(lines, self._shared_counts(lines)),
            }
        return self._copies_of[number]

    def _lines_of(self, number: int) -> set[int]:
        file = self._files[number]
        return _significant_lines(file.text.split("\n"), language_of(file.path) or PYTHON)

    def _shared_counts(self, lines: set[int]) -> Counter[int]:
        return Counter(number for line in lines for number in self._files_by_line.get(line, ()))

    @staticmethod
    def _copies(lines: set[int], shared: Counter[int]) -> set[int]:
        return {number for number, count in shared.items() if count >= max(COPY_SHARE * len(lines), MIN_LINES)}


def _significant_lines(lines: Iterable[str], language: Language) -> set[int]:
    """Hashes of the lines that say which file this is. Comments do not: a licence header is everywhere."""
    stripped = (line.strip() for line in lines)
    return {
        hash(line) for line in stripped if len(line) >= MIN_LINE_LENGTH and not line.startswith(language.line_comment)
    }
