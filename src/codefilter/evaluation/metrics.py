"""Exact match and edit similarity. Papers define them differently, so each figure names its profile."""

from collections.abc import Callable
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein


@dataclass(frozen=True)
class Match:
    """Both are in per cent."""

    exact: float
    similarity: float


Metric = Callable[[str, str], Match]  # of a prediction and its target


def code_lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def repoeval(prediction: str, target: str) -> Match:
    """Stripped lines, with the prediction cut to the target's count of non-blank ones."""
    wanted = code_lines(target)
    given = code_lines(prediction)[: len(wanted)]
    return Match(
        100.0 * (given == wanted), 100 * Levenshtein.normalized_similarity("\n".join(given), "\n".join(wanted))
    )
