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
from codefilter.serving.context import ContextResult, select_context
from codefilter.serving.egress_guard import ClearedRequest
from codefilter.serving.insertion import first_lines
from codefilter.serving.options import FULL_RETRIEVAL
from codefilter.serving.releases import Release, ReleaseTracker

DEADLINE_FACTOR = 10  # Nobody waits for the shadow, so it gets this many times the filter's deadline.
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
    full_filter = replace(release.filter, judge=KeepsAll(), policy=Policy())
    return replace(release, version=FULL_RETRIEVAL, filter=full_filter, evaluated=None)


@dataclass(frozen=True)
class ServedCompletion:
    """A served completion, and the way to generate the shadow's under the same limits."""

    text: str
    regenerate: Callable[[Release, ContextResult], Awaitable[str]]


class Shadow:
    """One comparison at a time: a sample that finds it busy is skipped, so it never builds up a queue."""

    def __init__(self, tracker: ReleaseTracker | None, share: float) -> None:
        self.tracker, self._share = tracker, share
        self.versions: tuple[str, str] | None = None  # Served and shadow. The counts restart when either changes.
        self.counts: Counter[str] = Counter()
        self._thread = ThreadPoolExecutor(1, "shadow")
        self._running: asyncio.Task[None] | None = None

    def offer(
        self, release: Release, request: ClearedRequest, result: ContextResult, served: ServedCompletion | None = None
    ) -> None:
        if result.selection.outcome == "fallback" or random.random() >= self._share:
            return
        other = self.tracker.current if self.tracker else with_full_retrieval(release)
        if other.version == release.version:
            return
        if self.versions != (release.version, other.version):
            self.versions, self.counts = (release.version, other.version), Counter()
        if self._running and not self._running.done():
            self.counts["skipped"] += 1
        else:
            self._running = asyncio.create_task(self._compare(other, request, result, served, self.counts))

    def report(self) -> dict[str, Any]:
        served, shadow = self.versions or (None, self.tracker.current.version if self.tracker else FULL_RETRIEVAL)
        return {"served": served, "shadow": shadow, **{name: self.counts[name] for name in COUNTS}}

    async def _compare(
        self,
        other: Release,
        request: ClearedRequest,
        result: ContextResult,
        served: ServedCompletion | None,
        counts: Counter[str],
    ) -> None:
        deadline = time.monotonic() + DEADLINE_FACTOR * other.deadline_seconds
        try:
            shadow = await asyncio.get_running_loop().run_in_executor(
                self._thread, select_context, other, request, deadline
            )
            if shadow.selection.outcome == "fallback":
                counts["failed"] += 1
                return
            same_chunks = _kept(result) == _kept(shadow)
            same_outcome = result.selection.outcome == shadow.selection.outcome
            counts.update(compared=1, same_chunks=same_chunks, same_outcome=same_outcome)
            counts.update(served_tokens=result.selection.tokens, shadow_tokens=shadow.selection.tokens)
            # A local model writes one completion at a time: the shadow's would delay the next keystroke's.
            if served and other.request_builder.model.server:
                text = served.text if same_chunks else await served.regenerate(other, shadow)
                same_first_line = first_lines(text, 1).strip() == first_lines(served.text, 1).strip()
                counts.update(completions_compared=1, same_first_line=same_first_line)
        except Exception:
            counts["failed"] += 1


def _kept(result: ContextResult) -> list[tuple[str, str]]:
    return [(chunk.path, chunk.text) for chunk in result.selection.kept]
