"""A repository as its retrievers see it, and what they all do with it."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, count

import numpy as np
from scipy import sparse

from codefilter.languages import PYTHON, Language, language_family, language_of, split_lines
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor
from codefilter.repository.files import SourceFile
from codefilter.retrieval.chunks import Chunk
from codefilter.retrieval.own_file import OwnFileFinder

MAX_LINE_CHARACTERS = 400  # the rest of a longer line is data, and is not matched


class Files:
    """Numbered by path, which is how ties are broken."""

    def __init__(self, files: Iterable[SourceFile]) -> None:
        self.sources = sorted(files, key=lambda file: file.path)
        self.lines = [split_lines(file.text) for file in self.sources]
        self.languages: list[Language] = [language_of(file.path) or PYTHON for file in self.sources]
        self.own_file = OwnFileFinder(self.sources)
        self._by_family: dict[str, list[int]] = defaultdict(list)
        for number, language in enumerate(self.languages):
            self._by_family[language_family(language.name)].append(number)

    def chunk(self, number: int, start: int, end: int, score: float, source: str) -> Chunk:
        """Lines `start` to `end` of a file, as a slice counts them."""
        return Chunk(self.sources[number].path, start + 1, end, "\n".join(self.lines[number][start:end]), score, source)

    def hidden_from(self, cursor: Cursor) -> set[int]:
        """The files that are never offered: the cursor's own, its copies, and those in an unrelated language."""
        hidden = self.own_file.find(cursor)
        if cursor.language_name:
            family = language_family(cursor.language_name)
            hidden.update(*(numbers for name, numbers in self._by_family.items() if name != family))
        return hidden

    def hide(self, cursor: Cursor, scores: np.ndarray, firsts: Sequence[int] | np.ndarray) -> None:
        """Zero the scores of the files that are never offered. A file's scores start at its entry of `firsts`."""
        for number in self.hidden_from(cursor):
            scores[firsts[number] : firsts[number + 1]] = 0


class Windows:
    """Sliding windows over every file."""

    def __init__(self, files: Files, params: RetrieveParams) -> None:
        self._files, self._params = files, params
        self.firsts = list(accumulate((len(self._starts(lines)) for lines in files.lines), initial=0))

    def texts(self) -> Iterator[tuple[str, Language]]:
        for lines, language in zip(self._files.lines, self._files.languages, strict=True):
            for start in self._starts(lines):
                yield "\n".join(lines[start : start + self._params.window]), language

    def shown(self, scored: Iterable[tuple[int, float]], source: str) -> list[Chunk]:
        """Each window moved down one stride, since what follows a match is what helps.

        A file's last two windows may come out as the same lines, so give twice as many as are wanted.
        """
        chunks: dict[tuple[int, int], Chunk] = {}
        window, stride = self._params.window, self._params.stride
        for place, score in scored:
            number = bisect_right(self.firsts, place) - 1
            end = min((place - self.firsts[number] + 1) * stride + window, len(self._files.lines[number]))
            chunk = self._files.chunk(number, max(end - window, 0), end, score, source)
            if chunk.text.strip():
                chunks.setdefault((number, end), chunk)
            if len(chunks) == self._params.top_k:
                break
        return list(chunks.values())

    def _starts(self, lines: list[str]) -> range:
        return range(0, max(len(lines) - self._params.window, 0) + self._params.stride, self._params.stride)


def invert(rows: Iterable[Iterable[str]]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """For each term, the rows that hold it; and each row's count of terms."""
    vocabulary: dict[str, int] = defaultdict(count().__next__)
    terms, ends = array("i"), [0]
    for row in rows:
        terms.extend(map(vocabulary.__getitem__, row))
        ends.append(len(terms))
    shape = (len(ends) - 1, len(vocabulary))
    holders = sparse.csr_array((np.ones(len(terms), bool), np.asarray(terms), ends), shape).tocsc()
    bounds, rows_of = holders.indptr.tolist(), holders.indices.astype(np.intp)  # or each look-up would convert them
    return {term: rows_of[bounds[at] : bounds[at + 1]] for term, at in vocabulary.items()}, np.diff(ends)


def best_places(scores: np.ndarray, wanted: int) -> list[int]:
    """The places of the highest scores above 0, best first; among equals, the earliest first."""
    floor = floor_of_best(scores, wanted)
    places = np.flatnonzero(scores >= floor if floor > 0 else scores > 0)
    return places[np.argsort(-scores[places], kind="stable")[:wanted]].tolist()


def floor_of_best(scores: np.ndarray, wanted: int) -> float:
    """The n-th highest of the blocks' maxima is a floor for the n-th highest score, and cheaper than a partition."""
    if (block := len(scores) // (4 * wanted)) < 2:
        return 0.0
    return float(np.partition(scores[: 4 * wanted * block].reshape(-1, block).max(axis=1), -wanted)[-wanted])
