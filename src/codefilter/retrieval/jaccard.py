"""The paper's retriever: sliding windows, ranked by the Jaccard similarity of their identifiers to the query's."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count

import numpy as np
from scipy import sparse

from codefilter.corpus.store import SourceFile
from codefilter.languages import PYTHON, identifiers, language_of, split_lines
from codefilter.params.schema import RetrieveParams
from codefilter.retrieval.chunks import Chunk, lines_before
from codefilter.retrieval.own_file import OwnFileFinder
from codefilter.tasks.task import Cursor


class JaccardRetriever:
    def __init__(self, files: Iterable[SourceFile], params: RetrieveParams) -> None:
        self._params = params
        # Windows are numbered by path and line, which is how ties are broken.
        self._files = sorted(files, key=lambda file: file.path)
        self._lines = [split_lines(file.text) for file in self._files]
        self._own_files = OwnFileFinder(self._files)
        vocabulary: dict[str, int] = defaultdict(count().__next__)
        names, ends, first_windows = array("i"), [0], [0]
        for file, lines in zip(self._files, self._lines, strict=True):
            language = language_of(file.path) or PYTHON
            for start in range(0, max(len(lines) - params.window, 0) + params.stride, params.stride):
                window = "\n".join(lines[start : start + params.window])
                names.extend(map(vocabulary.__getitem__, identifiers(window, language)))
                ends.append(len(names))
            first_windows.append(len(ends) - 1)
        shape = (len(ends) - 1, len(vocabulary))
        postings = sparse.csr_array((np.ones(len(names), bool), np.asarray(names), ends), shape).tocsc()
        self._postings = {
            name: postings.indices[postings.indptr[column] : postings.indptr[column + 1]]
            for name, column in vocabulary.items()
        }
        self._sizes = np.diff(ends).astype(np.float32)
        self._first_windows = np.array(first_windows)

    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        query = identifiers("\n".join(lines_before(cursor, self._params.query_lines)), cursor.language)
        postings = [self._postings[name] for name in query if name in self._postings]
        if not postings:
            return []
        shared = np.bincount(np.concatenate(postings), minlength=len(self._sizes)).astype(np.float32)
        for number in self._own_files.find(cursor):
            shared[self._first_windows[number] : self._first_windows[number + 1]] = 0
        similarity = shared / (self._sizes + len(query) - shared)

        # A file's last windows may be shown as the same lines, so look at more than are wanted.
        chunks: dict[tuple[str, int], Chunk] = {}
        for window in _best(similarity, 2 * self._params.top_k).tolist():
            common = int(shared[window])
            chunk = self._shown(window, common / (int(self._sizes[window]) + len(query) - common))
            if chunk.text.strip():
                chunks.setdefault((chunk.path, chunk.start_line), chunk)
            if len(chunks) == self._params.top_k:
                break
        return list(chunks.values())

    def _shown(self, window: int, score: float) -> Chunk:
        """The window moved down one stride, since what follows a match is what helps."""
        number = int(self._first_windows.searchsorted(window, side="right")) - 1
        lines, stride = self._lines[number], self._params.stride
        end = min((window - int(self._first_windows[number]) + 1) * stride + self._params.window, len(lines))
        start = max(end - self._params.window, 0)
        return Chunk(self._files[number].path, start + 1, end, "\n".join(lines[start:end]), score)


def _best(scores: np.ndarray, wanted: int) -> np.ndarray:
    """The places of the highest scores above 0, best first; among equals, the earliest first."""
    floor = 0.0
    if (block := len(scores) // (4 * wanted)) > 1:
        # The n-th highest block maximum is a floor for the n-th highest score, and cheaper than a partition.
        maxima = scores[: 4 * wanted * block].reshape(-1, block).max(axis=1)
        floor = np.partition(maxima, -wanted)[-wanted]
    places = np.flatnonzero(scores >= floor if floor else scores)
    return places[np.argsort(-scores[places], kind="stable")[:wanted]]
