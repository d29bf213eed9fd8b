"""Recognising a repository without its text, by a bottom-k sketch: its lowest hashes are a fair sample of them all.

What is hashed is each run of five words, so paths, spacing, quotes and other punctuation do not count.
"""

from base64 import b64decode, b64encode
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from codefilter.repository.shingles import spans, word_shingles_of

Key = TypeVar("Key", bound=Hashable)

MIN_SIZE = 256
MAX_STRIDE = 256  # A large repository keeps one hash in this many, so that a small part of it is still recognised.
MIN_SHARED = 8  # Fewer can be chance.
HIGHEST = 2**32 - 1


@dataclass(frozen=True, eq=False)
class Sketch:
    hashes: NDArray[np.uint32]  # These are all of the repository's hashes up to the ceiling, sorted.
    ceiling: int = HIGHEST

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Sketch":
        """With every hash. `encode` takes the sample."""
        parts = [(word_shingles_of(text) >> np.uint64(32)).astype(np.uint32) for text in texts]
        return cls(np.unique(np.concatenate([np.empty(0, np.uint32), *parts])))

    @classmethod
    def decode(cls, text: str) -> "Sketch":
        hashes = np.frombuffer(b64decode(text), "<u4")
        return cls(hashes, int(hashes[-1]) if len(hashes) >= MIN_SIZE else HIGHEST)

    def encode(self) -> str:
        size = max(MIN_SIZE, len(self.hashes) // MAX_STRIDE) if self.ceiling == HIGHEST else None  # A sample stays.
        return b64encode(self.hashes[:size].astype("<u4").tobytes()).decode()

    def count_up_to(self, ceiling: int) -> int:
        return int(np.searchsorted(self.hashes, np.uint32(ceiling), "right"))


class SketchIndex(Generic[Key]):
    def __init__(self, sketches: Mapping[Key, Sketch]) -> None:
        self._entries = list(sketches.items())
        parts = [sketch.hashes for sketch in sketches.values()]
        hashes = np.concatenate([np.empty(0, np.uint32), *parts])
        holders = np.repeat(np.arange(len(parts)), np.array([len(part) for part in parts], np.int64))
        order = hashes.argsort()
        self._hashes, self._holders = hashes[order], holders[order]

    def shares(self, sketch: Sketch) -> dict[Key, float]:
        """For each repository that has more in common with this one than chance: how much of the smaller of the two."""
        starts, ends = self._hashes.searchsorted(sketch.hashes), self._hashes.searchsorted(sketch.hashes, "right")
        shared = np.bincount(self._holders[spans(starts, ends - starts)])
        shares = {}
        for at in np.flatnonzero(shared >= MIN_SHARED):
            key, other = self._entries[at]
            ceiling = min(sketch.ceiling, other.ceiling)  # Up to it, both are complete.
            shares[key] = int(shared[at]) / min(sketch.count_up_to(ceiling), other.count_up_to(ceiling))
        return shares

    def matches(self, sketch: Sketch, min_share: float) -> list[Key]:
        return [key for key, share in self.shares(sketch).items() if share >= min_share]
