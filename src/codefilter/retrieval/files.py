"""The files that retrievers index, their sliding windows, and the top-k search that they share."""

from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property, lru_cache, partial

import numpy as np

from codefilter.languages import language_family, split_lines
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor
from codefilter.repository.files import SourceFile
from codefilter.repository.index_store import IndexStore
from codefilter.retrieval.chunks import Chunk
from codefilter.retrieval.own_file import OwnFileFinder
from codefilter.retrieval.scanning import Indexer, indexed

MAX_SPLIT_FILES = 64


class Files:
    """A repository's files. A file's id is its position in path order, which is how ties are broken."""

    background: "Files | None" = None  # A larger index, which says how rare each term is.

    def __init__(self, files: Iterable[SourceFile], store: IndexStore | None = None) -> None:
        sources = self.sources = sorted(files, key=lambda file: file.path)
        self.indexed: Indexer = partial(indexed, sources, store)
        self.lines = lru_cache(MAX_SPLIT_FILES)(lambda file_id: split_lines(sources[file_id].text))
        self._family_numbers: dict[str, int] = {}
        families = (language_family(file.language.name) for file in sources)
        self._families = np.array(
            [self._family_numbers.setdefault(name, len(self._family_numbers)) for name in families]
        )

    @cached_property
    def own_file(self) -> OwnFileFinder:
        return OwnFileFinder(self.sources, self.indexed)

    def chunk(self, file_id: int, start: int, end: int, score: float, source: str) -> Chunk:
        """The chunk of a file's `lines[start:end]`."""
        text = "\n".join(self.lines(file_id)[start:end])
        return Chunk(self.sources[file_id].path, start + 1, end, text, score, source)

    def hidden_from(self, cursor: Cursor) -> np.ndarray:
        """Whether each file is never offered: the cursor's own, its copies, and any in an unrelated language."""
        hidden = np.zeros(len(self.sources), bool)
        hidden[list(self.own_file.find(cursor))] = True
        if cursor.language_name:
            hidden |= self._families != self._family_numbers.get(language_family(cursor.language_name), -1)
        return hidden

    def mask_hidden(self, cursor: Cursor, scores: np.ndarray, offsets: np.ndarray) -> None:
        """Zero the scores of the files that are never offered. A file's scores start at its entry of `offsets`."""
        edges = np.flatnonzero(np.diff(self.hidden_from(cursor), prepend=False, append=False))
        for start, end in offsets[edges].reshape(-1, 2).tolist():
            scores[start:end] = 0


class Windows:
    """Sliding windows over every file."""

    def __init__(self, files: Files, params: RetrieveParams) -> None:
        self._files, self._params = files, params
        lengths = (file.text.count("\n") + (file.text[-1:] not in "\n") for file in files.sources)
        self.offsets = np.cumsum([0, *(len(self._starts(length)) for length in lengths)])

    def texts(self, file: SourceFile) -> list[str]:
        lines = split_lines(file.text)
        return ["\n".join(lines[start : start + self._params.window]) for start in self._starts(len(lines))]

    def top_chunks(self, scored: Iterable[tuple[int, float]], source: str) -> list[Chunk]:
        """The first `top_k` windows, each moved down one stride, since what follows a match is what helps.

        A file's last two windows may become the same lines, so pass twice `top_k` windows.
        """
        chunks: dict[tuple[int, int], Chunk] = {}
        window, stride = self._params.window, self._params.stride
        for position, score in scored:
            file_id = bisect_right(self.offsets, position) - 1
            end = min((position - int(self.offsets[file_id]) + 1) * stride + window, len(self._files.lines(file_id)))
            chunk = self._files.chunk(file_id, max(end - window, 0), end, score, source)
            if chunk.text.strip():
                chunks.setdefault((file_id, end), chunk)
            if len(chunks) == self._params.top_k:
                break
        return list(chunks.values())

    def _starts(self, lines: int) -> range:
        return range(0, max(lines - self._params.window, 0) + self._params.stride, self._params.stride)


def top_positions(scores: np.ndarray, k: int) -> list[int]:
    """The positions of the `k` highest scores above 0, best first. Ties go to the earliest."""
    bound = top_k_lower_bound(scores, k)
    positions = np.flatnonzero(scores >= bound if bound > 0 else scores > 0)
    return positions[np.argsort(-scores[positions], kind="stable")[:k]].tolist()


def top_k_lower_bound(scores: np.ndarray, k: int) -> float:
    """A lower bound on the k-th highest score: the k-th highest block maximum, which is cheaper to find."""
    if (block := len(scores) // (4 * k)) < 2:
        return 0.0
    return float(np.partition(scores[: 4 * k * block].reshape(-1, block).max(axis=1), -k)[-k])
