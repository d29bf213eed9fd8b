"""A judge that reads its five answers from a linear head on one of the model's middle layers.

Given the generator's own prompt, a pretrained model's middle layers hold, at the cursor, whether it has found something
to copy. The later layers bury that under the choice of the next token, and tuning them to say it takes far more labels
than a linear head does. Each chunk is judged alone, as it was labelled.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import PositiveInt
from scipy.special import expit

from codefilter.judges.interface import Cost
from codefilter.prompts.renderer import Renderer
from codefilter.prompts.tokenizer import Ids, shared_length
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import Chunk, Polarity
from codefilter.runtime.documents import Document

HEAD = "head.json"


class Calibrator(Document):
    """A logistic regression on a probe's output and on the retriever's score."""

    slope: float = 0.0
    score_weight: float = 0.0
    offset: float = 0.0


class Probe(Document):
    weights: list[float]
    alone: Calibrator
    with_score: Calibrator

    def probability(self, state: np.ndarray, chunk: Chunk | None = None) -> float:
        """A caller's own snippet has no score, so the model judges it alone."""
        fitted, score = (self.with_score, chunk.score) if chunk and chunk.source != "given" else (self.alone, 0.0)
        output = state @ self.weights if fitted.slope else 0.0
        return float(expit(fitted.slope * output + fitted.score_weight * score + fitted.offset))


class Head(Document):
    layer: PositiveInt  # The head reads the output of this many layers. The rest are not run.
    pos: Probe
    neg: Probe  # Is it neg, given that it is not pos?
    more: Probe


@dataclass(frozen=True)
class HeadJudge:
    model: Any  # This is a LocalGenerator, whose import takes seconds.
    renderer: Renderer
    head: Head

    def start(self, cursor: Cursor) -> "HeadSession":
        return HeadSession(self, cursor)


class HeadSession:
    def __init__(self, judge: HeadJudge, cursor: Cursor) -> None:
        self.cost = Cost()
        self._judge, self._frame = judge, judge.renderer.frame(cursor)
        self._states: dict[tuple[Chunk, ...], np.ndarray] = {}

    def needs_more(self, accepted: Sequence[Chunk]) -> float:
        self._read([tuple(accepted)])
        return self._judge.head.more.probability(self._states[tuple(accepted)])

    def polarity(self, accepted: Sequence[Chunk], candidates: Sequence[Chunk], index: int) -> dict[Polarity, float]:
        chunk, head = candidates[index], self._judge.head
        # After the suffix, all candidates share the in-file context, so reading them together costs little more.
        together = candidates if self._judge.renderer.params.placement == "after_suffix" else [chunk]
        self.cost.candidates_read += self._read([(candidate,) for candidate in together])
        pos = head.pos.probability(self._states[chunk,], chunk)
        neg = (1 - pos) * head.neg.probability(self._states[chunk,], chunk)
        return {"pos": pos, "neg": neg, "neu": 1 - pos - neg}

    def _read(self, wanted: list[tuple[Chunk, ...]]) -> int:
        """Compute the states that are not yet known, and return their number."""
        renderer = self._judge.renderer
        if new := [chunks for chunks in dict.fromkeys(wanted) if chunks not in self._states]:
            prompts: list[Ids] = [renderer.ids(self._frame, renderer.within_budget(chunks)) for chunks in new]
            self._states.update(
                zip(new, self._judge.model.states(prompts, [self._judge.head.layer])[:, 0], strict=True)
            )
            self.cost.tokens_read += sum(map(len, prompts)) - sum(map(shared_length, prompts, prompts[1:]))
        return len(new)
