"""The paper's retriever: sliding windows, ranked by the Jaccard similarity of their identifiers to the query's."""

import math

import numpy as np

from codefilter.languages import identifiers
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import Chunk, lines_before
from codefilter.retrieval.files import Files, Windows, inverted_index, top_k_lower_bound, top_positions

BITMAP_SHARE = 1 / 100  # For a name in more of the windows, adding a bitmap is faster than using postings.


class JaccardRetriever:
    def __init__(self, files: Files, params: RetrieveParams) -> None:
        self._files, self._params, self._windows = files, params, Windows(files, params)
        self._postings, self._sizes = inverted_index(identifiers(*window) for window in self._windows.texts())
        self._bitmaps = {
            name: np.bincount(postings, minlength=len(self._sizes)).astype(np.uint8)
            for name, postings in self._postings.items()
            if len(postings) > BITMAP_SHARE * len(self._sizes)
        }

    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        query = identifiers("\n".join(lines_before(cursor, self._params.query_lines)), cursor.language)
        shared = np.zeros(len(self._sizes), np.min_scalar_type(len(query)))
        for name in query:
            if name in self._bitmaps:
                shared += self._bitmaps[name]
            elif name in self._postings:
                shared[self._postings[name]] += 1
        self._files.mask_hidden(cursor, shared, self._windows.offsets)

        def similarity(positions: np.ndarray) -> np.ndarray:
            return shared[positions] / (self._sizes[positions] + len(query) - shared[positions])

        # Any k windows bound the k-th best similarity, and only a window with that share of the query can reach it.
        k = 2 * self._params.top_k
        likely = np.flatnonzero(shared >= max(int(top_k_lower_bound(shared, k)), 1))
        bound = np.partition(similarity(likely), -k)[-k] if len(likely) >= k else 0
        positions = np.flatnonzero(shared >= max(math.ceil(bound * len(query) - 1e-9), 1))
        scores = similarity(positions)
        best = top_positions(scores, k)
        return self._windows.top_chunks(zip(positions[best].tolist(), scores[best].tolist(), strict=True), "jaccard")
