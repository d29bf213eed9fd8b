"""Telling a model by its answers, where its weights cannot be hashed."""

import math
from collections.abc import Sequence
from statistics import fmean

from codefilter.generators.interface import Generator
from codefilter.prompts.renderer import Pair

# Models agree on ordinary code. They differ most on text that nothing has taught them.
TEXT = "def quorl(vex, *mib):\n    yield zan @ [7] if plume else.. 'oak river' %= tundra(kelp; 4093) # fjord lambda\n"
PROBES = 24
TOLERANCE_NATS = 0.15  # of the mean difference; rounding, batching and bf16 stay under it


def probe(model: Generator) -> list[float]:
    """The log-probabilities of single tokens: in a sum, differences would cancel."""
    ids = model.tokenizer.encode(TEXT)
    places = range(max(len(ids) - PROBES, 1), len(ids))
    scores = model.score([Pair(ids[:place], [ids[place]]) for place in places])
    return [round(score, 3) if math.isfinite(score) else 0.0 for score in scores]  # the quality gate names that fault


def distance(first: Sequence[float], second: Sequence[float]) -> float:
    return fmean(abs(one - other) for one, other in zip(first, second, strict=True))


def answers_alike(first: Sequence[float], second: Sequence[float]) -> bool:
    return len(first) == len(second) > 0 and distance(first, second) <= TOLERANCE_NATS
