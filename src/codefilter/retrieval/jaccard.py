"""The paper's retriever: sliding windows, ranked by the Jaccard similarity of their identifiers to the query's."""

import math

import numpy as np

from codefilter.languages import identifiers
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import Chunk, lines_before
from codefilter.retrieval.files import Files, Windows, best_places, floor_of_best, invert

COMMON_SHARE = 1 / 100  # adding a whole row of flags is cheaper than scattering into more windows than this


class JaccardRetriever:
    def __init__(self, files: Files, params: RetrieveParams) -> None:
        self._files, self._params, self._windows = files, params, Windows(files, params)
        self._holders, self._sizes = invert(identifiers(*window) for window in self._windows.texts())
        self._flags = {
            name: np.bincount(holders, minlength=len(self._sizes)).astype(np.uint8)
            for name, holders in self._holders.items()
            if len(holders) > COMMON_SHARE * len(self._sizes)
        }

    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        query = identifiers("\n".join(lines_before(cursor, self._params.query_lines)), cursor.language)
        shared = np.zeros(len(self._sizes), np.min_scalar_type(len(query)))
        for name in query:
            if name in self._flags:
                shared += self._flags[name]
            elif name in self._holders:
                shared[self._holders[name]] += 1
        self._files.hide(cursor, shared, self._windows.firsts)

        def similarity(places: np.ndarray) -> np.ndarray:
            return shared[places] / (self._sizes[places] + len(query) - shared[places])

        # Any windows give a floor for the best ones. Only one that shares that part of the query can reach it.
        wanted = 2 * self._params.top_k
        likely = np.flatnonzero(shared >= max(int(floor_of_best(shared, wanted)), 1))
        floor = np.partition(similarity(likely), -wanted)[-wanted] if len(likely) >= wanted else 0
        places = np.flatnonzero(shared >= max(math.ceil(floor * len(query) - 1e-9), 1))
        scores = similarity(places)
        best = best_places(scores, wanted)
        return self._windows.shown(zip(places[best].tolist(), scores[best].tolist(), strict=True), "jaccard")
