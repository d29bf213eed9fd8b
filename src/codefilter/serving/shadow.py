"""Running another filter on a sample of requests, after they are answered, and counting how it differs."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from codefilter.judges.interface import Cost
from codefilter.params.schema import Policy
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import Chunk, Polarity
from codefilter.serving.choosing import Choice, choose
from codefilter.serving.clearing import ClearedQuestion
from codefilter.serving.insertion import first_lines
from codefilter.serving.options import FULL_RETRIEVAL
from codefilter.serving.releases import Release, ReleaseTracker

PATIENCE = 10  # times the filter's own deadline
COUNTS = (
    *("compared", "same_chunks", "same_outcome", "served_tokens", "shadow_tokens"),
    *("completions_compared", "same_first_line", "skipped", "failed"),
)


class KeepsAll:
    """Full retrieval, as a judge, so that it goes through the same loop and budget."""

    def __init__(self) -> None:
        self.cost = Cost()

    def start(self, cursor: Cursor) -> "KeepsAll":
        return self

    def needs_more(self, accepted: Sequence[Chunk]) -> float:
        return 1.0

    def polarity(self, accepted: Sequence[Chunk], candidates: Sequence[Chunk], index: int) -> dict[Polarity, float]:
        return {"pos": 1.0, "neg": 0.0, "neu": 0.0}


def with_full_retrieval(release: Release) -> Release:
    everything = replace(release.filter, judge=KeepsAll(), policy=Policy())
    return replace(release, version=FULL_RETRIEVAL, filter=everything, evaluated=None)


@dataclass(frozen=True)
class ServedCompletion:
    """A served completion, and the way to write the shadow's under the same limits."""

    text: str
    again: Callable[[Release, Choice], Awaitable[str]]


class Shadow:
    """One comparison at a time: a sample that finds it busy is skipped, so it never builds up a queue."""

    def __init__(self, tracker: ReleaseTracker | None, share: float) -> None:
        self.tracker, self._share = tracker, share
        self.versions: tuple[str, str] | None = None  # served and shadow; the counts start again when either changes
        self.counts: Counter[str] = Counter()
        self._thread = ThreadPoolExecutor(1, "shadow")
        self._running: asyncio.Task[None] | None = None

    def offer(
        self, served: Release, question: ClearedQuestion, choice: Choice, written: ServedCompletion | None = None
    ) -> None:
        if choice.selection.outcome == "fallback" or random.random() >= self._share:
            return
        other = self.tracker.current if self.tracker else with_full_retrieval(served)
        if other.version == served.version:
            return
        if self.versions != (served.version, other.version):
            self.versions, self.counts = (served.version, other.version), Counter()
        if self._running and not self._running.done():
            self.counts["skipped"] += 1
        else:
            self._running = asyncio.create_task(self._compare(other, question, choice, written, self.counts))

    def report(self) -> dict[str, Any]:
        served, shadow = self.versions or (None, self.tracker.current.version if self.tracker else FULL_RETRIEVAL)
        return {"served": served, "shadow": shadow, **{name: self.counts[name] for name in COUNTS}}

    async def _compare(
        self,
        other: Release,
        question: ClearedQuestion,
        choice: Choice,
        written: ServedCompletion | None,
        counts: Counter[str],
    ) -> None:
        try:
            deadline = time.monotonic() + PATIENCE * other.deadline_seconds
            own = await asyncio.get_running_loop().run_in_executor(self._thread, choose, other, question, deadline)
            ours, theirs = choice.selection, own.selection
            if theirs.outcome == "fallback":
                counts["failed"] += 1
                return
            is_same = [(one.path, one.text) for one in ours.kept] == [(one.path, one.text) for one in theirs.kept]
            counts.update(compared=1, same_chunks=is_same, same_outcome=ours.outcome == theirs.outcome)
            counts.update(served_tokens=ours.tokens, shadow_tokens=theirs.tokens)
            # A local model writes one completion at a time: the shadow's would delay the next keystroke's.
            if written and other.request_builder.model.server:
                text = written.text if is_same else await written.again(other, own)
                is_alike = first_lines(text, 1).strip() == first_lines(written.text, 1).strip()
                counts.update(completions_compared=1, same_first_line=is_alike)
        except Exception:
            counts["failed"] += 1
