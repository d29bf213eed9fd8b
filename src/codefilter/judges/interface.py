"""What a judge is given when it is loaded, and what the admission loop asks of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from codefilter.errors import CodeFilterError
from codefilter.generators.identity import ModelIdentity
from codefilter.generators.interface import Generator
from codefilter.params.schema import Policy, PromptParams
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import Chunk, Polarity


class UnsureError(CodeFilterError):
    """The judge gave no usable answer."""


@dataclass(frozen=True)
class JudgeConfig:
    """The argument of a judge's `load`."""

    name: str
    folder: Path  # It holds what the judge's `train` wrote.
    prompt: PromptParams
    policy: Policy
    # A language model also gets these: the model that it was tuned from, and its own weights, already running.
    base_model: ModelIdentity | None = None
    model: Generator | None = None


@dataclass
class Cost:
    """The filter's own work on one cursor."""

    candidates_read: int = 0
    tokens_read: int = 0
    control_tokens: int = 0


class JudgeSession(Protocol):
    """A judge's state for one cursor. `accepted` is the positive chunks so far, in order."""

    cost: Cost

    def needs_more(self, accepted: Sequence[Chunk]) -> float:
        """The probability that more context is needed."""

    def polarity(self, accepted: Sequence[Chunk], candidates: Sequence[Chunk], index: int) -> dict[Polarity, float]:
        """The probability of each polarity, for `candidates[index]`."""


class Judge(Protocol):
    def start(self, cursor: Cursor) -> JudgeSession: ...
