"""A TF-IDF index of a repository's non-blank lines."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from codefilter.languages import WORD, name_parts
from codefilter.retrieval.files import MAX_LINE_CHARACTERS, Files, inverted_index


class LineIndex:
    """A line's position is its number among the non-blank lines of all files."""

    def __init__(self, files: Files) -> None:
        non_blank = [[row for row, line in enumerate(lines) if line.strip()] for lines in files.lines]
        texts = (lines[row] for lines, rows in zip(files.lines, non_blank, strict=True) for row in rows)
        self.texts = [text[:MAX_LINE_CHARACTERS] for text in texts]
        self.rows = np.array([row for rows in non_blank for row in rows], int)  # Each line's row in its file.
        self.offsets = np.cumsum([0, *map(len, non_blank)])
        self.lines_above = np.arange(len(self.rows)) - np.repeat(self.offsets[:-1], np.diff(self.offsets))
        self._background = files.background and line_index(files.background)
        # The edited file's lines come again with the next keystroke.
        self._postings, _ = inverted_index(map(_recent_terms if self._background else terms, self.texts))
        # The terms' order varies with the hash seed, and sums in float32 would show it in the scores.
        squares = np.zeros(len(self.rows), np.float64)
        for term, postings in self._postings.items():
            squares[postings] += self._squared_idf(term)
        # A long line may be cut before its first word.
        self._norms = np.sqrt(np.where(squares > 0, squares, 1), dtype=np.float32)

    def file_of(self, position: int) -> int:
        return int(self.offsets.searchsorted(position, side="right")) - 1

    def above(self, position: int, count: int) -> Sequence[str]:
        """Up to `count` lines before this one in its file, the nearest last."""
        return self.texts[position - min(count, self.lines_above[position]) : position]

    def cosines(self, query: Iterable[str]) -> np.ndarray:
        """Each line's TF-IDF cosine with the query's terms."""
        shared, query_weight = self.shared(query)
        return shared / (self._norms * math.sqrt(query_weight))

    def shared(self, query: Iterable[str]) -> tuple[np.ndarray, float]:
        """The squared IDF that each line shares with the query, and the query's total."""
        shared, query_weight = np.zeros(len(self.rows), np.float32), 0.0
        for term in sorted(query):  # A sum of floats depends on its order.
            weight = self._squared_idf(term)
            query_weight += weight
            if term in self._postings:
                shared[self._postings[term]] += weight
        return shared, query_weight or 1.0

    def _squared_idf(self, term: str) -> float:
        counts = self._background or self
        return math.log((len(counts.rows) + 2) / (len(counts._postings.get(term, ())) + 1)) ** 2


_INDEXES: WeakKeyDictionary[Files, LineIndex] = WeakKeyDictionary()


def line_index(files: Files) -> LineIndex:
    """It is built once for these files."""
    if files not in _INDEXES:
        _INDEXES[files] = LineIndex(files)
    return _INDEXES[files]


def terms(line: str) -> set[str]:
    """Words, the parts of names, and pairs of words, which tell `a.b` from `b.a`."""
    line_words = words(line)
    return {*line_words, *name_parts(line.strip()[:MAX_LINE_CHARACTERS]), *map(" ".join, pairwise(["", *line_words]))}


_recent_terms = lru_cache(maxsize=8192)(terms)


def words(line: str) -> list[str]:
    return WORD.findall(line.strip()[:MAX_LINE_CHARACTERS])
