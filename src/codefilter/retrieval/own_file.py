"""Recognising the file being completed among a repository's files, and its copies: they hold the answer."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from codefilter.corpus.store import SourceFile
from codefilter.languages import PYTHON, Language, language_of
from codefilter.tasks.task import Cursor

COPY_SHARE = 0.8  # of a file's lines, that a copy holds
EDITED_SHARE = 0.5  # of an editor's lines, that the saved file still holds
MIN_LINES = 5  # a few shared imports do not make a copy
MIN_LINE_LENGTH = 6
LINES_AROUND = 200


class OwnFileFinder:
    def __init__(self, files: Sequence[SourceFile]) -> None:
        self._files = files
        self._number = {file.path: number for number, file in enumerate(files)}
        self._holders: dict[int, list[int]] = defaultdict(list)
        self._twins: dict[str, list[int]] = defaultdict(list)
        self._known: dict[int, set[int]] = {}
        for number, file in enumerate(files):
            self._twins[file.text].append(number)
            for line in self._lines_of(number):
                self._holders[line].append(number)

    def find(self, cursor: Cursor) -> set[int]:
        """The numbers of the files that must not be offered."""
        if (number := self._number.get(cursor.path)) is not None:
            return self._with_copies(number)
        # Editors send no path, and their text has moved on since the file was saved.
        before = cursor.prefix.rsplit("\n", LINES_AROUND)[-LINES_AROUND:-1]
        after = cursor.suffix.split("\n", LINES_AROUND)[1:LINES_AROUND]
        lines = _telling(before + after, cursor.language)
        held = self._held(lines)
        found = self._copies(lines, held)
        if not cursor.path and held and (most := max(held.values())) >= EDITED_SHARE * len(lines):
            found.update(*(self._with_copies(number) for number, count in held.items() if count == most))
        return found

    def _with_copies(self, number: int) -> set[int]:
        if number not in self._known:
            lines = self._lines_of(number)
            self._known[number] = {*self._twins[self._files[number].text], *self._copies(lines, self._held(lines))}
        return self._known[number]

    def _lines_of(self, number: int) -> set[int]:
        file = self._files[number]
        return _telling(file.text.split("\n"), language_of(file.path) or PYTHON)

    def _held(self, lines: set[int]) -> Counter[int]:
        return Counter(number for line in lines for number in self._holders.get(line, ()))

    @staticmethod
    def _copies(lines: set[int], held: Counter[int]) -> set[int]:
        return {number for number, count in held.items() if count >= max(COPY_SHARE * len(lines), MIN_LINES)}


def _telling(lines: Iterable[str], language: Language) -> set[int]:
    """Hashes of the lines that say which file this is. Comments do not: a licence header is everywhere."""
    stripped = (line.strip() for line in lines)
    return {
        hash(line) for line in stripped if len(line) >= MIN_LINE_LENGTH and not line.startswith(language.line_comment)
    }
