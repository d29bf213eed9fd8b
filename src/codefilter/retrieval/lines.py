"""A TF-IDF index of a repository's non-blank lines."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from codefilter.repository.files import SourceFile
from codefilter.repository.index_store import Arrays
from codefilter.repository.shingles import spans
from codefilter.retrieval.files import Files
from codefilter.retrieval.postings import Postings, inverted
from codefilter.retrieval.terms import ScannedText, look_up

CLOSING_OR_BLOCK = [ord(bracket) for bracket in ")]}{"]


class LineIndex:
    """A line's position is its number among the non-blank lines of all files."""

    def __init__(self, files: Files) -> None:
        self._sources = files.sources
        self._background = line_index(files.background) if files.background else None
        arrays = self._arrays = files.indexed("lines", _scan, self._derive)
        self.offsets, self.postings, self.norms = arrays["rows offsets"], Postings(arrays), arrays["norms"]
        self.rows, self.indents, self.endings = arrays["rows"], arrays["indents"], arrays["endings"]
        self.starts_with_bracket = arrays["starts with bracket"]

    def __len__(self) -> int:
        return len(self.rows)

    def file_of(self, positions: np.ndarray) -> np.ndarray:
        return self.offsets.searchsorted(positions, side="right") - 1

    def lines_above(self, positions: np.ndarray) -> np.ndarray:
        """How many lines stand before each of these in its file."""
        return positions - self.offsets[self.file_of(positions)]

    def texts(self, positions: np.ndarray) -> list[str]:
        """The lines, without the white space at their ends."""
        places = self.file_of(positions), self._arrays["starts"][positions], self._arrays["lengths"][positions]
        return [
            self._sources[file_id].text[start : start + length]
            for file_id, start, length in zip(*(column.tolist() for column in places), strict=True)
        ]

    def names(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The hashes of the lines' identifiers, end to end, and how many each line has."""
        return self._gather("names", positions)

    def shared(self, positions: np.ndarray, terms: np.ndarray, weights_TQ: np.ndarray) -> np.ndarray:
        """For each line and each query, the summed weight of those of the sorted `terms` that the line holds."""
        held, counts = self._gather("terms", positions)
        # Most terms are not the query's, and a table of the hashes' first bits says so faster than a search.
        may_match = np.zeros(1 << 14, bool)
        may_match[terms >> 18] = True
        hits = np.flatnonzero(may_match[held >> 18])
        bounds = hits.searchsorted(np.concatenate([[0], counts.cumsum()]))
        padded_TQ = np.concatenate([weights_TQ, np.zeros((1, weights_TQ.shape[1]), np.float32)])
        added_HQ = padded_TQ.take(np.append(look_up(terms, held[hits]), len(terms)), axis=0)
        return np.add.reduceat(added_HQ, bounds[:-1]) * (bounds[1:] > bounds[:-1])[:, None]

    def squared_idf(self, terms: np.ndarray) -> np.ndarray:
        counted = self if self._background is None else self._background
        return _squared_idf(counted.postings.find(terms)[1], len(counted))

    def _gather(self, name: str, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bounds = self._arrays[f"{name} bounds"]
        starts = bounds[positions].astype(np.intp)
        counts = bounds[positions + 1] - starts
        return self._arrays[name][spans(starts, counts)], counts

    def _derive(self, arrays: Arrays) -> Arrays:
        lines = len(arrays["rows"])
        derived, squares = inverted(arrays["terms"], arrays["terms counts"]), np.zeros(lines)
        for terms, counts, rows in Postings(derived).blocks():
            weights = _squared_idf(counts, lines) if self._background is None else self.squared_idf(terms)
            np.add.at(squares, rows, weights.repeat(counts))
        for name in ("terms", "names"):
            derived[f"{name} bounds"] = np.insert(arrays[f"{name} counts"].cumsum(dtype=np.uint32), 0, 0)
        return derived | {"norms": np.sqrt(np.where(squares > 0, squares, 1), dtype=np.float32)}


_INDEXES: WeakKeyDictionary[Files, LineIndex] = WeakKeyDictionary()


def line_index(files: Files) -> LineIndex:
    """It is built once for these files."""
    if files not in _INDEXES:
        _INDEXES[files] = LineIndex(files)
    return _INDEXES[files]


def _squared_idf(counts: np.ndarray, lines: int) -> np.ndarray:
    return np.log((lines + 2) / (counts + 1)) ** 2


def _scan(files: Sequence[SourceFile]) -> list[Arrays]:
    """The files are scanned as one text, and the arrays are cut apart again."""
    scanned = ScannedText("\n".join(file.text for file in files))
    offsets = np.cumsum([0, *(len(file.text) + 1 for file in files)])
    first_rows = np.cumsum([0, *(file.text.count("\n") + 1 for file in files)])
    line_bounds = scanned.starts.searchsorted(offsets)
    sizes = np.diff(line_bounds)
    by_line = {
        "rows": (scanned.rows - first_rows[:-1].repeat(sizes)).astype(np.int32),
        "starts": (scanned.starts - offsets[:-1].repeat(sizes)).astype(np.uint32),
        "lengths": scanned.lengths.astype(np.uint16),
        "indents": scanned.indents.astype(np.int16),
        "endings": scanned.last_characters,
        "starts with bracket": np.isin(scanned.first_characters, CLOSING_OR_BLOCK),
    }
    columns = {name: (values, line_bounds.tolist()) for name, values in by_line.items()}
    for name, (lines, hashes) in (("terms", scanned.terms()), ("names", scanned.names)):
        counts = np.bincount(lines, minlength=len(scanned.rows))
        columns[f"{name} counts"] = counts.astype(np.uint16), line_bounds.tolist()
        columns[name] = hashes.copy(), np.concatenate([[0], counts.cumsum()])[line_bounds].tolist()
    return [
        {name: values[bounds[number] : bounds[number + 1]] for name, (values, bounds) in columns.items()}
        for number in range(len(files))
    ]
