"""A repository's lines that are not blank, numbered across its files, and how alike each is to a given line."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from codefilter.languages import WORD, name_parts
from codefilter.retrieval.files import MAX_LINE_CHARACTERS, Files, invert


class Lines:
    """A line's number here is its place."""

    def __init__(self, files: Files) -> None:
        filled = [[row for row, line in enumerate(lines) if line.strip()] for lines in files.lines]
        self.texts = [
            lines[row][:MAX_LINE_CHARACTERS] for lines, rows in zip(files.lines, filled, strict=True) for row in rows
        ]
        self.rows = np.array([row for rows in filled for row in rows], int)  # in their files
        self.firsts = np.cumsum([0, *map(len, filled)])
        self.depths = np.arange(len(self.rows)) - np.repeat(self.firsts[:-1], np.diff(self.firsts))
        self._holders, _ = invert(map(terms, self.texts))
        squares = np.zeros(len(self.rows), np.float32)
        for term, holders in self._holders.items():
            squares[holders] += self._squared_idf(term)
        self._lengths = np.sqrt(np.where(squares > 0, squares, 1))  # a line may be cut before its first word

    def file_of(self, place: int) -> int:
        return int(self.firsts.searchsorted(place, side="right")) - 1

    def above(self, place: int, count: int) -> Sequence[str]:
        """The lines before one in its file, the nearest last."""
        return self.texts[place - min(count, self.depths[place]) : place]

    def cosines(self, query: Iterable[str]) -> np.ndarray:
        """Each line's TF-IDF cosine with some terms."""
        shared, own = self.shared(query)
        return shared / (self._lengths * math.sqrt(own))

    def shared(self, query: Iterable[str]) -> tuple[np.ndarray, float]:
        """The weight that each line shares with some terms, and their own."""
        shared, own = np.zeros(len(self.rows), np.float32), 0.0
        for term in sorted(query):  # sums of floats depend on their order
            weight = self._squared_idf(term)
            own += weight
            if term in self._holders:
                shared[self._holders[term]] += weight
        return shared, own or 1.0

    def _squared_idf(self, term: str) -> float:
        return math.log((len(self.rows) + 2) / (len(self._holders.get(term, ())) + 1)) ** 2


def terms(line: str) -> set[str]:
    """Words, the parts of names, and pairs of words, which tell `a.b` from `b.a`."""
    own = words(line)
    return {*own, *name_parts(line.strip()[:MAX_LINE_CHARACTERS]), *map(" ".join, pairwise(["", *own]))}


def words(line: str) -> list[str]:
    return WORD.findall(line.strip()[:MAX_LINE_CHARACTERS])
