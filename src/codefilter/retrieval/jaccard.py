"""The paper's retriever: sliding windows, ranked by the Jaccard similarity of their identifiers to the query's."""

import math
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import chain
from zlib import crc32

import numpy as np

from codefilter.languages import identifiers
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor
from codefilter.repository.files import SourceFile
from codefilter.repository.index_store import Arrays
from codefilter.retrieval.chunks import Chunk, lines_before
from codefilter.retrieval.files import Files, Windows, top_k_lower_bound, top_positions
from codefilter.retrieval.postings import Postings, inverted

BITMAP_SHARE = 1 / 100  # For a name in more of the windows, adding a bitmap is faster than using postings.


class JaccardRetriever:
    def __init__(self, files: Files, params: RetrieveParams) -> None:
        self._files, self._params, self._windows = files, params, Windows(files, params)
        name = f"jaccard-{params.window}-{params.stride}"
        arrays = files.indexed(name, self._scan, lambda arrays: inverted(arrays["names"], arrays["sizes"]))
        self._postings, self._sizes = Postings(arrays), arrays["sizes"]
        self._bitmaps: dict[int, np.ndarray] = {}  # They are made on first use, by where their postings start.

    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        query = identifiers("\n".join(lines_before(cursor, self._params.query_lines)), cursor.language)
        shared = np.zeros(len(self._sizes), np.min_scalar_type(len(query)))
        for start, count in zip(*(column.tolist() for column in self._postings.find(_hashes(query))), strict=True):
            if count > BITMAP_SHARE * len(shared):
                shared += self._bitmap(start, count)
            elif count:
                shared[self._postings.of(start, count).astype(np.intp)] += 1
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

    def _bitmap(self, start: int, count: int) -> np.ndarray:
        if (bitmap := self._bitmaps.get(start)) is None:
            bitmap = np.zeros(len(self._sizes), np.uint8)
            bitmap[self._postings.of(start, count)] = 1
            self._bitmaps[start] = bitmap
        return bitmap

    def _scan(self, files: Sequence[SourceFile]) -> list[Arrays]:
        by_file = ([identifiers(text, file.language) for text in self._windows.texts(file)] for file in files)
        return [
            {"names": _hashes(list(chain(*windows))), "sizes": np.array(list(map(len, windows)), np.int32)}
            for windows in by_file
        ]


@lru_cache(maxsize=65_536)
def _hash(name: str) -> int:
    return crc32(name.encode())


def _hashes(names: Collection[str]) -> np.ndarray:
    return np.fromiter(map(_hash, names), np.uint32, len(names))
