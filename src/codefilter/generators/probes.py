"""Telling a model by its answers, where its weights cannot be hashed."""

import math
from collections.abc import Sequence
from statistics import fmean

from codefilter.generators.interface import Generator
from codefilter.prompts.renderer import Pair

# Models agree on ordinary code. They differ most on text that nothing has taught them.
TEXT = "def quorl(vex, *mib):\n    yield zan @ [7] if plume else.. 'oak river' %= tundra(kelp; 4093) # fjord lambda\n"
PROBES = 24
TOLERANCE_NATS = 0.15  # Rounding, batching and bf16 keep the mean difference under it.


def probe(model: Generator) -> list[float]:
    """The log-probabilities of single tokens: in a sum, differences would cancel."""
    ids = model.tokenizer.encode(TEXT)
    positions = range(max(len(ids) - PROBES, 1), len(ids))
    scores = model.score([Pair(ids[:position], [ids[position]]) for position in positions])
    return [round(score, 3) if math.isfinite(score) else 0.0 for score in scores]  # The quality gate names that fault.


def distance(first: Sequence[float], second: Sequence[float]) -> float:
    return fmean(abs(left - right) for left, right in zip(first, second, strict=True))


def answers_alike(first: Sequence[float], second: Sequence[float]) -> bool:
    return len(first) == len(second) > 0 and distance(first, second) <= TOLERANCE_NATS
