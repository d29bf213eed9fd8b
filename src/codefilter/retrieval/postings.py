"""An inverted index of hashed terms, as three arrays, so that it can be stored and mapped back as it is."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from codefilter.repository.index_store import Arrays
from codefilter.repository.shingles import spans
from codefilter.retrieval.terms import look_up, opens_run, packed, unpacked

BLOCK = 1 << 20  # Large arrays are worked through in blocks, which stay in the cache and bound the memory.


class Postings:
    """For each term, the rows that hold it. A row is a line, a window or a file."""

    def __init__(self, arrays: Arrays) -> None:
        self._vocabulary, self._bounds, self._rows = arrays["vocabulary"], arrays["bounds"], arrays["postings"]

    def find(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each term's postings start, and how many there are."""
        places = look_up(self._vocabulary, terms)
        starts = self._bounds[places].astype(np.intp)
        return starts, self._bounds.take(places + 1, mode="clip") - starts

    def rows(self, starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return self._rows[spans(starts, counts)]

    def of(self, start: int, count: int) -> np.ndarray:
        return self._rows[start : start + count]

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """All of it, some terms at a time: the terms, their counts, and their rows."""
        edges = np.unique([*self._bounds.searchsorted(range(0, len(self._rows), BLOCK)), len(self._vocabulary)])
        for first, last in pairwise(edges):
            bounds = self._bounds[first : last + 1]
            yield self._vocabulary[first:last], np.diff(bounds), self._rows[bounds[0] : bounds[-1]]


def inverted(terms: np.ndarray, counts: np.ndarray) -> Arrays:
    """The arrays of `Postings`, given each row's distinct terms end to end, and how many each row has."""
    rows = np.arange(len(counts), dtype=np.uint32).repeat(counts)
    # Many terms are sorted a quarter at a time, in less memory.
    postings, vocabulary, bounds, done = np.empty_like(rows), [], [], 0
    shift = np.uint32(30 if len(terms) > 8 * BLOCK else 32)
    ranges = (terms >> shift).astype(np.uint8) if shift < 32 else None
    for number in range(2 ** (32 - int(shift))):
        chosen = slice(None) if ranges is None else np.flatnonzero(ranges == number)
        keys = packed(terms[chosen], rows[chosen])
        keys.sort()
        sorted_terms, postings[done : done + len(keys)] = unpacked(keys)
        firsts = np.flatnonzero(opens_run(sorted_terms))
        vocabulary.append(sorted_terms[firsts])
        bounds.append(firsts + done)
        done += len(keys)
    return {
        "vocabulary": np.concatenate(vocabulary),
        "bounds": np.concatenate([*bounds, [done]]).astype(np.uint32),
        "postings": postings,
    }
