"""Match the lines before the cursor one by one, and show what followed them elsewhere.

A window's bag of names says that two places are about the same thing. Lines that match in order say which line comes
next, so the chunk can be short.
"""

import math
from itertools import pairwise

import numpy as np

from codefilter.languages import WORD, name_parts
from codefilter.params.schema import RetrieveParams
from codefilter.retrieval.chunks import Chunk, distinct
from codefilter.retrieval.files import MAX_LINE_CHARACTERS, Files, best_places, invert
from codefilter.tasks.task import Cursor

LINE_WEIGHTS = (1.0, 0.55, 0.35, 0.25)  # the last line first
TYPED_WEIGHT = 1.2  # of the cursor's own line, once enough of it is typed
TYPED_ENOUGH = 60.0  # in squared IDF: about one rare name
NEARBY_WEIGHT = 0.3  # of the names around the cursor, wherever they stand in the next line
CANDIDATES_A_CHUNK = 6  # neighbouring lines match too, and are dropped as overlaps


class AlignedRetriever:
    def __init__(self, files: Files, params: RetrieveParams) -> None:
        self._files, self._params = files, params
        filled = [[row for row, line in enumerate(lines) if line.strip()] for lines in files.lines]
        self._rows = np.array([row for rows in filled for row in rows], int)
        self._firsts = np.cumsum([0, *map(len, filled)])
        self._place_in_file = np.arange(len(self._rows)) - np.repeat(self._firsts[:-1], np.diff(self._firsts))
        self._holders, _ = invert(
            _terms(lines[row]) for lines, rows in zip(files.lines, filled, strict=True) for row in rows
        )
        squares = np.zeros(len(self._rows), np.float32)
        for term, holders in self._holders.items():
            squares[holders] += self._squared_idf(term)
        self._lengths = np.sqrt(squares)

    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        *above, typed = cursor.prefix.rsplit("\n", 4 * len(LINE_WEIGHTS))
        above = [line for line in above if line.strip()][::-1][: len(LINE_WEIGHTS)]
        # A line's score is for being the one that the cursor is on.
        scores, total = np.zeros(len(self._rows), np.float32), NEARBY_WEIGHT
        for distance, (line, weight) in enumerate(zip(above, LINE_WEIGHTS, strict=False), 1):
            shared, own = self._shared(_terms(line))
            cosine = shared / (self._lengths * math.sqrt(own))
            scores[distance:] += weight * cosine[:-distance] * (self._place_in_file[distance:] >= distance)
            total += weight
        if typed.strip():
            shared, own = self._shared(_terms(typed))
            weight = TYPED_WEIGHT * min(own / TYPED_ENOUGH, 1)
            scores += weight * shared / own  # the line need only hold what is typed
            total += weight
        if nearby := {word for line in (typed, *above) for word in WORD.findall(line[:MAX_LINE_CHARACTERS])}:
            shared, own = self._shared(nearby)
            scores += NEARBY_WEIGHT * shared / (self._lengths * math.sqrt(own))
        self._files.hide_own(cursor, scores, self._firsts)
        best = best_places(scores, CANDIDATES_A_CHUNK * self._params.top_k)
        return distinct(
            (self._shown(place, round(float(scores[place]) / total, 5)) for place in best), self._params.top_k
        )

    def _shared(self, terms: set[str]) -> tuple[np.ndarray, float]:
        """The weight that each line shares with `terms`, and their own."""
        shared, own = np.zeros(len(self._rows), np.float32), 0.0
        for term in sorted(terms):  # sums of floats depend on their order
            weight = self._squared_idf(term)
            own += weight
            if term in self._holders:
                shared[self._holders[term]] += weight
        return shared, own or 1.0

    def _squared_idf(self, term: str) -> float:
        return math.log((len(self._rows) + 2) / (len(self._holders.get(term, ())) + 1)) ** 2

    def _shown(self, place: int, score: float) -> Chunk:
        number = int(self._firsts.searchsorted(place, side="right")) - 1
        first = max(place - self._params.lines_before, self._firsts[number])
        last = min(place + self._params.lines_after, self._firsts[number + 1]) - 1
        return self._files.chunk(number, int(self._rows[first]), int(self._rows[last]) + 1, score, "aligned")


def _terms(line: str) -> set[str]:
    """Words, the parts of names, and pairs of words, which tell `a.b` from `b.a`."""
    line = line.strip()[:MAX_LINE_CHARACTERS]
    words = WORD.findall(line)
    return {*words, *name_parts(line), *map(" ".join, pairwise(["", *words]))}
