"""The light judge: boosted trees on cheap features. It needs no torch, and its files are text.

The trees were trained on proxy labels, which cost nothing: how much of the target's unseen words does a chunk hold?
Small linear heads, fitted on the impact labels, turn that into the three decisions of the admission loop.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from codefilter.errors import InputError
from codefilter.judges.interface import Cost, JudgeConfig
from codefilter.judges.light.features import ChunkFeatures, CursorFeatures, Features, candidate_features
from codefilter.judges.light.trees import Trees
from codefilter.params.schema import PromptParams
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import Chunk, Polarity
from codefilter.runtime.storage import read_json, write_json, write_text

TREES = ("cursor", "chunk")
HEADS = "heads.json"


class Head(BaseModel):
    """A logistic regression on the trees' logit and on named features."""

    slope: float = 1.0
    offset: float = 0.0
    weights: dict[str, float] = {}

    def probability(self, tree_logit: float, features: Features) -> float:
        correction = sum(weight * features[name] for name, weight in self.weights.items())
        return (1 + math.tanh((self.slope * tree_logit + self.offset + correction) / 2)) / 2


class Heads(BaseModel):
    start: Head = Head()  # Is any candidate pos?
    pos: Head = Head()
    neg: Head = Head()  # Is it neg, given that it is not pos?
    more: Head = Head()  # Is more needed, after what is kept?


@dataclass(frozen=True)
class LightJudge:
    cursor_trees: Trees
    chunk_trees: Trees
    heads: Heads
    prompt: PromptParams

    def save(self, folder: Path) -> None:
        for name, trees in zip(TREES, (self.cursor_trees, self.chunk_trees), strict=True):
            write_text(folder / f"{name}.txt", trees.text)
        write_json(folder / HEADS, self.heads.model_dump())

    def start(self, cursor: Cursor) -> "LightSession":
        return LightSession(self, CursorFeatures(cursor, self.prompt))


class LightSession:
    def __init__(self, judge: LightJudge, cursor: CursorFeatures) -> None:
        self.cost = Cost()
        self._judge, self.cursor = judge, cursor
        self._candidates: Sequence[Chunk] = ()
        self._chunks: list[ChunkFeatures] = []
        self.rows: list[Features] = []
        self._logits: dict[tuple[Chunk, ...], np.ndarray] = {}

    def needs_more(self, accepted: Sequence[Chunk]) -> float:
        if not accepted:
            return self._judge.heads.start.probability(self.start_logit(), {})
        return self._judge.heads.more.probability(self.more_logit(accepted), {})

    def polarity(self, accepted: Sequence[Chunk], candidates: Sequence[Chunk], index: int) -> dict[Polarity, float]:
        self.set_candidates(candidates)
        alone, tree_logit = self._pos([], index), float(self.chunk_logits([])[index])
        pos = self._pos(accepted, index) if accepted else alone
        neg = (1 - alone) * self._judge.heads.neg.probability(tree_logit, self.rows[index])
        return {"pos": pos, "neg": neg, "neu": 1 - pos - neg}

    def set_candidates(self, candidates: Sequence[Chunk]) -> None:
        if candidates is not self._candidates:
            self._candidates, self._logits = candidates, {}
            self._chunks = [ChunkFeatures(chunk, self.cursor) for chunk in candidates]
            self.rows = candidate_features(self.cursor, self._chunks)
            self.cost.candidates_read = len(candidates)

    def start_logit(self) -> float:
        return float(self._judge.cursor_trees.logits([self.cursor.features])[0])

    def more_logit(self, accepted: Sequence[Chunk]) -> float:
        """The logit that the best of the later candidates still helps."""
        later = range(self._candidates.index(accepted[-1]) + 1, len(self._candidates))
        best = min(max([1e-4, *(self._pos(accepted, index) for index in later)]), 1 - 1e-4)
        return math.log(best / (1 - best))

    def chunk_logits(self, accepted: Sequence[Chunk]) -> np.ndarray:
        """For each candidate, the trees' logit of what it adds to `accepted`."""
        if (key := tuple(accepted)) not in self._logits:
            kept = [features for features in self._chunks if features.chunk in key]
            rows = [row | features.redundancy(kept) for row, features in zip(self.rows, self._chunks, strict=True)]
            self._logits[key] = self._judge.chunk_trees.logits(rows)
        return self._logits[key]

    def _pos(self, accepted: Sequence[Chunk], index: int) -> float:
        """Impact labels are of a chunk alone. Only the trees know how much the kept chunks already hold."""
        alone, with_kept = (float(self.chunk_logits(kept)[index]) for kept in ([], accepted))
        return self._judge.heads.pos.probability(min(alone, with_kept), self.rows[index])


def load(config: JudgeConfig) -> LightJudge:
    folder = config.folder
    cursor, chunk = (Trees((folder / f"{name}.txt").read_text(encoding="utf-8")) for name in TREES)
    judge = LightJudge(cursor, chunk, Heads.model_validate(read_json(folder / HEADS)), config.prompt)
    try:
        judge.start(Cursor("a")).polarity([], [Chunk.given("", "a")], 0)
    except KeyError as error:
        raise InputError(f"The judge in {folder} needs the feature {error}, which this release lacks.") from None
    return judge
