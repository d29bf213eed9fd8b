"""Stacking: one logistic regression over the model's P(pos) and the retriever's score, which the model cannot see."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from codefilter.retrieval.chunks import Chunk, Polarity
from codefilter.runtime.documents import Document

STACKING = "stacking.json"
EPSILON = 1e-6
PENALTY = 0.5  # It keeps the weights finite when a few labels can be separated perfectly.


@dataclass(frozen=True)
class JudgedChunk:
    probability: float  # The model's P(pos).
    score: float
    is_positive: bool


class Stacking(Document):
    """The default changes nothing."""

    slope: float = 1.0
    score_weight: float = 0.0
    offset: float = 0.0

    @classmethod
    def of(cls, model_folder: Path) -> "Stacking":
        return cls.read(path) if (path := model_folder / STACKING).exists() else cls()

    @classmethod
    def fit(cls, rows: Sequence[JudgedChunk]) -> "Stacking":
        """The rows must be new to the model, which is too sure of those that it was trained on."""
        labels, scores = np.array([row.is_positive for row in rows], float), np.array([row.score for row in rows])
        if len(set(labels)) < 2:
            return cls()
        logits, scale = _logit(np.array([row.probability for row in rows])), scores.std() or 1.0
        inputs = np.column_stack([logits - logits.mean(), (scores - scores.mean()) / scale, np.ones(len(rows))])

        def loss(weights: np.ndarray) -> float:
            stacked = inputs @ weights
            return (np.logaddexp(0, stacked) - labels * stacked).sum() + PENALTY * weights @ weights

        # Noise in a small sample must not turn either ranking upside down.
        slope, weight, offset = minimize(loss, np.zeros(3), bounds=[(0, None), (0, None), (None, None)]).x
        offset -= slope * logits.mean() + weight * scores.mean() / scale
        return cls(slope=slope, score_weight=weight / scale, offset=offset)

    def apply(self, probabilities: dict[Polarity, float], chunk: Chunk) -> dict[Polarity, float]:
        """A caller's own snippet has no score, so the model judges it alone."""
        if chunk.source == "given" or not self.model_fields_set:
            return probabilities
        pos = float(expit(self.slope * _logit(probabilities["pos"]) + self.score_weight * chunk.score + self.offset))
        neg = (1 - pos) * probabilities["neg"] / max(probabilities["neg"] + probabilities["neu"], EPSILON)
        return {"pos": pos, "neg": neg, "neu": 1 - pos - neg}


def _logit(probabilities: np.ndarray | float) -> np.ndarray:
    return logit(np.clip(probabilities, EPSILON, 1 - EPSILON))
