"""What the admission loop asks of a judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from codefilter.errors import CodeFilterError
from codefilter.labeling.impact import Polarity
from codefilter.retrieval.chunks import Chunk
from codefilter.tasks.task import Cursor


class UnsureError(CodeFilterError):
    """The judge gave no usable answer."""


@dataclass
class Cost:
    """The filter's own work on one cursor."""

    candidates_read: int = 0
    tokens_read: int = 0
    control_tokens: int = 0


class Hearing(Protocol):
    """A judge's attention to one cursor. `accepted` is the positive chunks so far, in order."""

    cost: Cost

    def needs_more(self, accepted: Sequence[Chunk]) -> float:
        """The probability that more context is needed."""

    def polarity(self, accepted: Sequence[Chunk], candidates: Sequence[Chunk], index: int) -> dict[Polarity, float]:
        """The probability of each polarity, for `candidates[index]`."""


class Judge(Protocol):
    def hear(self, cursor: Cursor) -> Hearing: ...
