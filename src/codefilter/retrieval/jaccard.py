"""The paper's retriever: sliding windows, ranked by the Jaccard similarity of their identifiers to the query's."""

import numpy as np

from codefilter.languages import identifiers
from codefilter.params.schema import RetrieveParams
from codefilter.retrieval.chunks import Chunk, lines_before
from codefilter.retrieval.files import Files, Windows, best_places, invert
from codefilter.tasks.task import Cursor


class JaccardRetriever:
    def __init__(self, files: Files, params: RetrieveParams) -> None:
        self._files, self._params, self._windows = files, params, Windows(files, params)
        self._holders, sizes = invert(identifiers(*window) for window in self._windows.texts())
        self._sizes = sizes.astype(np.float32)

    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        query = identifiers("\n".join(lines_before(cursor, self._params.query_lines)), cursor.language)
        holders = [self._holders[name] for name in query if name in self._holders]
        if not holders:
            return []
        shared = np.bincount(np.concatenate(holders), minlength=len(self._sizes)).astype(np.float32)
        self._files.hide_own(cursor, shared, self._windows.firsts)
        either = self._sizes + len(query) - shared
        best = best_places(shared / either, 2 * self._params.top_k)
        return self._windows.shown(((place, int(shared[place]) / int(either[place])) for place in best), "jaccard")
