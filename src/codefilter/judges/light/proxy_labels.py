"""Proxy labels: how much of the target, beyond what the generator already sees, does a chunk hold?

They need no model, so there can be a hundred times as many as impact labels.
"""

import random
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from math import log

import numpy as np

from codefilter.judges.light.features import ChunkFeatures, CursorFeatures, Features, candidate_features, ngrams
from codefilter.languages import WORD, split_lines
from codefilter.params.schema import RetrieveParams, SampleParams
from codefilter.prompts.renderer import Renderer
from codefilter.repository.cursor import Cursor
from codefilter.repository.files import SourceFile
from codefilter.retrieval.chunks import Chunk
from codefilter.retrieval.retrievers import build_retriever
from codefilter.runtime.storage import uniform
from codefilter.tasks.sampling import draw_spans

EDITOR_SHARE = 0.2  # This share of tasks is made to look like an editor's requests.
EDITOR_LINES = 64
WINDOWS_SHARE = 0.25  # This share gets the paper's windows as candidates, as a benchmark's records have.
COMMON_WEIGHT = 4.0  # It is added to every target's weight, so that a trivial one cannot score 1.


@dataclass(frozen=True)
class ProxyShard:
    name: str
    files: list[SourceFile]
    tasks: int
    sample: SampleParams
    retrieve: RetrieveParams
    renderer: Renderer


@dataclass(frozen=True)
class ProxyTable:
    names: list[str]
    features: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, rows: list[tuple[Features, float]]) -> "ProxyTable":
        features = np.array([list(row.values()) for row, _ in rows], np.float32)
        return cls(list(rows[0][0]) if rows else [], features, np.array([label for _, label in rows], np.float32))


def proxy_tables(shard: ProxyShard) -> tuple[ProxyTable, ProxyTable]:
    """One repository's rows: of cursors, and of chunks."""
    retriever = build_retriever(shard.files, shard.retrieve, shard.renderer.window)
    texts = {file.path: file.text for file in shard.files}
    windows = None if shard.retrieve.retriever == "jaccard" else build_retriever(shard.files, RetrieveParams())
    rarity, rng = Rarity(shard.files), random.Random(shard.name)
    cursors, chunks = [], []
    # Another seed than the labelled tasks', or the heads would be fitted on the very tasks that the trees have seen.
    for span in islice(
        draw_spans(shard.name, shard.files, shard.sample.model_copy(update={"seed": ~shard.sample.seed})), shard.tasks
    ):
        text, start = texts[span.path], span.start
        from_editor = rng.random() < EDITOR_SHARE
        if from_editor:
            start += rng.randrange(len(text[start : span.end].partition("\n")[0]) // 2 + 1)
        has_nothing_below = uniform(shard.name, span.path, start) < shard.sample.nothing_below
        cursor = Cursor(text[:start], "" if has_nothing_below else text[span.end :], span.path)
        candidates = (windows if windows and rng.random() < WINDOWS_SHARE else retriever).retrieve(cursor)
        if from_editor:
            candidates = _as_from_an_editor(candidates, texts, span.path, rng)
            if rng.random() < 0.7:
                cursor = replace(cursor, path="")
                candidates = [replace(chunk, path="") if chunk.path == span.path else chunk for chunk in candidates]
        cursor_features = CursorFeatures(cursor, shard.renderer.params)
        weights = rarity.unseen(text[start : span.end], cursor, cursor_features)
        chunk_features = [ChunkFeatures(chunk, cursor_features) for chunk in candidates]
        shares = [_coverage(weights, chunk, []) for chunk in chunk_features]
        if shard.retrieve.edited_file:  # Its chunks often hold the very line, which is what makes an exact match.
            line = text[start : span.end].strip().partition("\n")[0]
            is_new = line not in cursor_features.visible
            shares = [
                (share + (is_new and line in chunk.text)) / 2
                for share, chunk in zip(shares, chunk_features, strict=True)
            ]
        cursors.append((cursor_features.features, max(shares, default=0)))
        # Each chunk alone, and beside the earlier ones that a judge might have kept.
        kept: list[ChunkFeatures] = []
        for row, chunk, share in zip(
            candidate_features(cursor_features, chunk_features), chunk_features, shares, strict=True
        ):
            chunks.append((row | chunk.redundancy([]), share))
            if kept:
                chunks.append((row | chunk.redundancy(kept), _coverage(weights, chunk, kept)))
            # By how well it lines up, not by its label: a judge does not know that what it kept was right.
            if len(kept) < 3 and rng.random() < chunk.fit / 3:
                kept.append(chunk)
    return ProxyTable.of(cursors), ProxyTable.of(chunks)


def _coverage(weights: dict[str, float], chunk: ChunkFeatures, kept: list[ChunkFeatures]) -> float:
    added = (gram for gram in weights if gram in chunk.ngrams and not any(gram in other.ngrams for other in kept))
    return sum(map(weights.__getitem__, added)) / (sum(weights.values()) + COMMON_WEIGHT)


def _as_from_an_editor(found: list[Chunk], texts: dict[str, str], edited_path: str, rng: random.Random) -> list[Chunk]:
    """Editors send long snippets, some unrelated, with no score and often with no path."""
    places = [(chunk.path, chunk.start_line) for chunk in rng.sample(found, min(len(found), 2))]
    places = [place for place in places if place[0] != edited_path]  # The saved file holds the answer.
    others = [path for path in rng.sample(list(texts), min(len(texts), 3)) if path != edited_path]
    places += [(path, rng.randrange(texts[path].count("\n") + 1)) for path in others]
    snippets = []
    for path, line in places:
        length = rng.randint(10, EDITOR_LINES)
        start = max(line - rng.randrange(length), 0)
        text = "\n".join(split_lines(texts[path])[start : start + length])
        snippets.append(Chunk.given(path if rng.random() < 0.5 else "", text))
    return found[: rng.choice((0, len(found), len(found)))] + snippets


class Rarity:
    """A rare name is what a generator cannot guess; `self .` it writes unaided."""

    def __init__(self, files: list[SourceFile]) -> None:
        self._counts = Counter(gram for file in files for line in file.text.split("\n") for gram in ngrams(line[:300]))
        self._lines = sum(file.text.count("\n") for file in files) + 1

    def unseen(self, target: str, cursor: Cursor, cursor_features: CursorFeatures) -> dict[str, float]:
        """The weight of each of a target's grams that the generator does not see already."""
        last_word = "".join(WORD.findall(cursor_features.typed.text)[-1:]) + " " * cursor.prefix.endswith(" ")
        return {gram: self._weight(gram) for gram in sorted(ngrams(last_word + target) - cursor_features.seen)}

    def _weight(self, gram: str) -> float:
        rarity = max(log(self._lines / (self._counts[gram] + 1)) - 2, 0.1) / 4
        return rarity * (0.5 if " " in gram else 1) * (1 if any(map(str.isalpha, gram)) else 0.3)
