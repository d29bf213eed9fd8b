"""The code of named benchmarks, and an exact test of whether a file overlaps it."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from codefilter.errors import InputError
from codefilter.languages import LANGUAGES, normalize_newlines
from codefilter.params.schema import IngestParams
from codefilter.repository.files import read_folder
from codefilter.repository.selection import content_hash
from codefilter.repository.shingles import Hashes, shingles_of
from codefilter.runtime.storage import read_json_lines

CONTEXT_LINES = 10  # With this many lines before it, even a one-line target is long enough to recognise.


def read_passages(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the location and the text of each piece of benchmark code that must stay out of the corpus."""
    if path.is_dir():
        files, _ = read_folder(path, IngestParams(languages=list(LANGUAGES), max_repository_bytes=2_000_000_000))
        yield from ((file.path, file.text) for file in files)
        return
    for number, record in read_json_lines(path):
        for passage in dict.fromkeys(_passages_of(record, f"{path}, line {number}")):
            yield f"line {number}", normalize_newlines(passage)


def benchmark_hash(path: Path) -> str:
    """Hash the benchmark's code. One with nothing to compare is refused, since its check could never fail."""
    code_hash = content_hash((location, text.encode(errors="replace")) for location, text in read_passages(path))
    if not any(len(shingles_of(text)) for _, text in read_passages(path)):
        hint = " To use a JSON Lines file in this folder, name the file." if path.is_dir() else ""
        raise InputError(f"{path} holds no code that is long enough to recognise (about 30 tokens).{hint}")
    return code_hash


class BenchmarkIndex:
    def __init__(self, paths: Iterable[Path], similarity: float) -> None:
        self.similarity = similarity
        self.locations: list[str] = []
        passages = [np.empty(0, np.uint64)]
        for path in paths:
            for location, text in read_passages(path):
                if len(hashes := shingles_of(text)):
                    self.locations.append(f"{path.name}, {location}")
                    passages.append(hashes)
        self._sizes = np.array([len(hashes) for hashes in passages[1:]], np.int64)
        self._shingles, rows = np.unique(np.concatenate(passages), return_inverse=True)
        columns = np.repeat(np.arange(len(self.locations)), self._sizes)
        shape = (len(self._shingles), len(self.locations))
        self._postings = csr_array((np.ones(len(rows), bool), (rows, columns)), shape)

    def overlap(self, text: str) -> str | None:
        """The location of a passage that `text` mostly contains, or that contains most of `text`.

        It measures containment, since Jaccard similarity would miss one benchmark function inside a long file.
        """
        if not self.locations or not len(hashes := shingles_of(text)):
            return None
        shared = np.bincount(self._postings[self._rows_of(hashes)].indices, minlength=len(self.locations))
        containment = shared / np.minimum(self._sizes, len(hashes))
        return self.locations[containment.argmax()] if containment.max() >= self.similarity else None

    def _rows_of(self, hashes: Hashes) -> np.ndarray:
        rows = np.searchsorted(self._shingles, hashes).clip(max=len(self._shingles) - 1)
        return rows[self._shingles[rows] == hashes]


def _passages_of(record: Mapping[str, Any], location: str) -> list[str]:
    metadata = record.get("metadata")
    fields = {**(metadata if isinstance(metadata, dict) else {}), **record}

    def text_of(*names: str) -> str | None:
        return next((fields[name] for name in names if isinstance(fields.get(name), str)), None)

    prefix, target = text_of("prefix", "prompt"), text_of("target", "groundtruth", "ground_truth")
    if prefix is None or target is None:
        if (text := text_of("text", "content")) is None:
            raise InputError(
                f"{location}: needs `text`, or `prefix` and `target`, or a benchmark's `prompt` and its truth."
            )
        return [text]
    if "ground_truth" in fields and not prefix.endswith("\n"):  # RepoEval's prompts lack their last newline.
        prefix += "\n"
    context = "\n".join(prefix.split("\n")[-CONTEXT_LINES - 1 :])
    return [prefix + target + (text_of("suffix", "right_context") or ""), context + target, target]
