"""Proxy labels: how much of the target, beyond what the generator already sees, does a chunk hold?

They need no model, so there can be a hundred times as many as impact labels.
"""

import random
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from math import log

import numpy as np

from codefilter.judges.light.features import ChunkFeatures, CursorFeatures, Features, candidate_features, grams
from codefilter.languages import WORD, split_lines
from codefilter.params.schema import PromptParams, RetrieveParams, SampleParams
from codefilter.repository.cursor import Cursor
from codefilter.repository.files import SourceFile
from codefilter.retrieval.chunks import Chunk
from codefilter.retrieval.retrievers import build_retriever
from codefilter.tasks.sampling import draw_spans

EDITOR_SHARE = 0.2  # of tasks that are made to look as an editor's requests do
EDITOR_LINES = 64
WINDOWS_SHARE = 0.25  # of tasks whose candidates are the paper's windows, as those in a benchmark's records are
COMMON_WEIGHT = 4.0  # what any target costs, in the units of `Rarity`; it keeps a trivial one from scoring 1


@dataclass(frozen=True)
class ProxyWork:
    name: str
    files: list[SourceFile]
    tasks: int
    sample: SampleParams
    retrieve: RetrieveParams
    prompt: PromptParams


@dataclass(frozen=True)
class ProxyTable:
    names: list[str]
    features: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, rows: list[tuple[Features, float]]) -> "ProxyTable":
        features = np.array([list(row.values()) for row, _ in rows], np.float32)
        return cls(list(rows[0][0]) if rows else [], features, np.array([label for _, label in rows], np.float32))


def proxy_tables(work: ProxyWork) -> tuple[ProxyTable, ProxyTable]:
    """One repository's rows: of cursors, and of chunks."""
    retriever, texts = build_retriever(work.files, work.retrieve), {file.path: file.text for file in work.files}
    windows = None if work.retrieve.retriever == "jaccard" else build_retriever(work.files, RetrieveParams())
    rarity, draws = Rarity(work.files), random.Random(work.name)
    cursors, chunks = [], []
    # Another seed than the labelled tasks', or the heads would be fitted on the very tasks that the trees have seen.
    for span in islice(
        draw_spans(work.name, work.files, work.sample.model_copy(update={"seed": ~work.sample.seed})), work.tasks
    ):
        text, start = texts[span.path], span.start
        is_editors = draws.random() < EDITOR_SHARE
        if is_editors:
            start += draws.randrange(len(text[start : span.end].partition("\n")[0]) // 2 + 1)
        cursor = Cursor(text[:start], text[span.end :], span.path)
        candidates = (windows if windows and draws.random() < WINDOWS_SHARE else retriever).retrieve(cursor)
        if is_editors:
            candidates = _as_from_an_editor(candidates, texts, span.path, draws)
            cursor = replace(cursor, path="" if draws.random() < 0.7 else cursor.path)
        scene = CursorFeatures(cursor, work.prompt)
        wanted = rarity.unseen(text[start : span.end], cursor, scene)
        readings = [ChunkFeatures(chunk, scene) for chunk in candidates]
        shares = [_held(wanted, reading, []) for reading in readings]
        cursors.append((scene.features, max(shares, default=0)))
        # Each chunk alone, and beside the earlier ones that a judge might have kept.
        kept: list[ChunkFeatures] = []
        for row, reading, share in zip(candidate_features(scene, readings), readings, shares, strict=True):
            chunks.append((row | reading.beside([]), share))
            if kept:
                chunks.append((row | reading.beside(kept), _held(wanted, reading, kept)))
            # By how well it lines up, not by its label: a judge does not know that what it kept was right.
            if len(kept) < 3 and draws.random() < reading.fit / 3:
                kept.append(reading)
    return ProxyTable.of(cursors), ProxyTable.of(chunks)


def _held(wanted: dict[str, float], reading: ChunkFeatures, kept: list[ChunkFeatures]) -> float:
    added = (gram for gram in wanted if gram in reading.grams and not any(gram in other.grams for other in kept))
    return sum(map(wanted.__getitem__, added)) / (sum(wanted.values()) + COMMON_WEIGHT)


def _as_from_an_editor(found: list[Chunk], texts: dict[str, str], own: str, draws: random.Random) -> list[Chunk]:
    """Editors send long snippets, some unrelated, with no score and often with no path."""
    places = [(chunk.path, chunk.start_line) for chunk in draws.sample(found, min(len(found), 2))]
    others = [path for path in draws.sample(list(texts), min(len(texts), 3)) if path != own]
    places += [(path, draws.randrange(texts[path].count("\n") + 1)) for path in others]
    snippets = []
    for path, line in places:
        length = draws.randint(10, EDITOR_LINES)
        start = max(line - draws.randrange(length), 0)
        text = "\n".join(split_lines(texts[path])[start : start + length])
        snippets.append(Chunk.given(path if draws.random() < 0.5 else "", text))
    return found[: draws.choice((0, len(found), len(found)))] + snippets


class Rarity:
    """A rare name is what a generator cannot guess; `self .` it writes unaided."""

    def __init__(self, files: list[SourceFile]) -> None:
        self._counts = Counter(gram for file in files for line in file.text.split("\n") for gram in grams(line[:300]))
        self._lines = sum(file.text.count("\n") for file in files) + 1

    def unseen(self, target: str, cursor: Cursor, scene: CursorFeatures) -> dict[str, float]:
        """The weight of each of a target's grams that the generator does not see already."""
        lead = "".join(WORD.findall(scene.typed.text)[-1:]) + " " * cursor.prefix.endswith(" ")
        return {gram: self._weight(gram) for gram in sorted(grams(lead + target) - scene.seen)}

    def _weight(self, gram: str) -> float:
        rarity = max(log(self._lines / (self._counts[gram] + 1)) - 2, 0.1) / 4
        return rarity * (0.5 if " " in gram else 1) * (1 if any(map(str.isalpha, gram)) else 0.3)
