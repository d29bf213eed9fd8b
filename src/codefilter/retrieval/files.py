"""The files that retrievers index, their sliding windows, and the inverted index and top-k search that they share."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, count

import numpy as np
from scipy import sparse

from codefilter.languages import PYTHON, Language, language_family, language_of, split_lines
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor
from codefilter.repository.files import SourceFile
from codefilter.retrieval.chunks import Chunk
from codefilter.retrieval.own_file import OwnFileFinder

MAX_LINE_CHARACTERS = 400  # The rest of a longer line is probably data, and is not matched.


class Files:
    """A repository's files. A file's id is its position in path order, which is how ties are broken."""

    background: "Files | None" = None  # A larger index, which says how rare each term is.

    def __init__(self, files: Iterable[SourceFile]) -> None:
        self.sources = sorted(files, key=lambda file: file.path)
        self.lines = [split_lines(file.text) for file in self.sources]
        self.languages: list[Language] = [language_of(file.path) or PYTHON for file in self.sources]
        self.own_file = OwnFileFinder(self.sources)
        self._by_family: dict[str, list[int]] = defaultdict(list)
        for file_id, language in enumerate(self.languages):
            self._by_family[language_family(language.name)].append(file_id)

    def chunk(self, file_id: int, start: int, end: int, score: float, source: str) -> Chunk:
        """The chunk of a file's `lines[start:end]`."""
        text = "\n".join(self.lines[file_id][start:end])
        return Chunk(self.sources[file_id].path, start + 1, end, text, score, source)

    def hidden_from(self, cursor: Cursor) -> set[int]:
        """The files that are never offered: the cursor's own, its copies, and those in an unrelated language."""
        hidden = self.own_file.find(cursor)
        if cursor.language_name:
            family = language_family(cursor.language_name)
            hidden.update(*(file_ids for name, file_ids in self._by_family.items() if name != family))
        return hidden

    def mask_hidden(self, cursor: Cursor, scores: np.ndarray, offsets: Sequence[int] | np.ndarray) -> None:
        """Zero the scores of the files that are never offered. A file's scores start at its entry of `offsets`."""
        for file_id in self.hidden_from(cursor):
            scores[offsets[file_id] : offsets[file_id + 1]] = 0


class Windows:
    """Sliding windows over every file."""

    def __init__(self, files: Files, params: RetrieveParams) -> None:
        self._files, self._params = files, params
        self.offsets = list(accumulate((len(self._starts(lines)) for lines in files.lines), initial=0))

    def texts(self) -> Iterator[tuple[str, Language]]:
        for lines, language in zip(self._files.lines, self._files.languages, strict=True):
            for start in self._starts(lines):
                yield "\n".join(lines[start : start + self._params.window]), language

    def top_chunks(self, scored: Iterable[tuple[int, float]], source: str) -> list[Chunk]:
        """The first `top_k` windows, each moved down one stride, since what follows a match is what helps.

        A file's last two windows may become the same lines, so pass twice `top_k` windows.
        """
        chunks: dict[tuple[int, int], Chunk] = {}
        window, stride = self._params.window, self._params.stride
        for position, score in scored:
            file_id = bisect_right(self.offsets, position) - 1
            end = min((position - self.offsets[file_id] + 1) * stride + window, len(self._files.lines[file_id]))
            chunk = self._files.chunk(file_id, max(end - window, 0), end, score, source)
            if chunk.text.strip():
                chunks.setdefault((file_id, end), chunk)
            if len(chunks) == self._params.top_k:
                break
        return list(chunks.values())

    def _starts(self, lines: list[str]) -> range:
        return range(0, max(len(lines) - self._params.window, 0) + self._params.stride, self._params.stride)


def inverted_index(rows: Iterable[Iterable[str]]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return each term's postings (the rows that hold it), and each row's number of terms."""
    vocabulary: dict[str, int] = defaultdict(count().__next__)
    terms, ends = array("i"), [0]
    for row in rows:
        terms.extend(map(vocabulary.__getitem__, row))
        ends.append(len(terms))
    shape = (len(ends) - 1, len(vocabulary))
    matrix = sparse.csr_array((np.ones(len(terms), bool), np.asarray(terms), ends), shape).tocsc()
    bounds = matrix.indptr.tolist()
    row_ids = matrix.indices.astype(np.intp)  # Otherwise NumPy would convert them at each look-up.
    postings = {term: row_ids[bounds[term_id] : bounds[term_id + 1]] for term, term_id in vocabulary.items()}
    return postings, np.diff(ends)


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
