"""The server without its protocols: filter within a deadline, generate, and keep the index and the release fresh."""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import replace
from functools import partial

from codefilter.generators.interface import Completion
from codefilter.retrieval.chunks import Chunk
from codefilter.retrieval.index import Index
from codefilter.runtime.progress import say
from codefilter.serving.backends import Delta, stream_completion
from codefilter.serving.context import DEADLINE, OFF, OVERLOADED, ContextResult, select_context
from codefilter.serving.egress_guard import ClearedRequest, EgressGuard
from codefilter.serving.fitting import CompletionFitter
from codefilter.serving.monitor import Monitor, line_key, metric_labels
from codefilter.serving.options import FULL_RETRIEVAL, ServeOptions
from codefilter.serving.recent_selections import RecentSelections, line_of
from codefilter.serving.releases import Release, ReleaseLoader, ReleaseTracker
from codefilter.serving.requests import CompletionLimits, EditorRequest, RequestError
from codefilter.serving.shadow import ServedCompletion, Shadow
from codefilter.serving.steady_chunks import SteadyChunks
from codefilter.serving.type_through import TypeThroughCache, place_of
from codefilter.serving.workers import Workers


class Service:
    def __init__(self, model: str | None, loader: ReleaseLoader, options: ServeOptions) -> None:
        self.options, self.monitor, self.filtering = options, Monitor(), True
        self.tracker = ReleaseTracker(model, loader, options.poll_seconds)
        self.trackers = [self.tracker]
        if options.shadow and options.shadow != FULL_RETRIEVAL:
            self.trackers.append(ReleaseTracker(options.shadow, loader, options.poll_seconds))
        shadow_tracker = self.trackers[1] if len(self.trackers) > 1 else None
        self.shadow = Shadow(shadow_tracker, options.shadow_share) if options.shadow else None
        self._guard = EgressGuard(lambda: self.tracker.current.indexes)
        self._workers, self._steady = Workers(2 * options.max_requests), SteadyChunks()
        self._recent, self._suggestions = RecentSelections(), TypeThroughCache()

    @contextmanager
    def polling(self) -> Iterator[None]:
        """Each poll has a thread, so that neither a registry that hangs nor a long indexing ages the others."""
        stopped = threading.Event()

        def repeat(step: Callable[[], None]) -> None:
            while not stopped.wait(self.options.poll_seconds):
                step()

        polls = [tracker.poll for tracker in self.trackers]
        for step in (self._refresh_files, self._guard.watcher.poll, self._guard.watcher.poll_bulk, *polls):
            threading.Thread(target=repeat, args=(step,), daemon=True).start()
        for name, index in self.tracker.current.indexes.items():
            if index.snapshot.is_building:
                threading.Thread(target=_build, args=(name, index), daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    async def context(self, release: Release, request: EditorRequest) -> ContextResult:
        allowed = await self._guard.clear(request, release.indexes)
        result = await self._select(release, allowed)
        if self.shadow:
            self.shadow.offer(release, allowed, result)
        return result

    async def complete(
        self, release: Release, request: EditorRequest, limits: CompletionLimits, reply_id: str
    ) -> AsyncGenerator[tuple[ContextResult, Delta], None]:
        """Filter, then generate. Feedback will name the completion by `reply_id`."""
        allowed = await self._guard.clear(request, release.indexes)
        if limits.max_tokens == 0:  # An editor is warming a cache with snippets that are yet to be judged.
            yield ContextResult.unfiltered(allowed, "nothing to write"), Delta("", Completion("", 0, "length", 0, 0))
            return
        place = place_of(release, request, limits, self.filtering)
        if rest := self._suggestions.rest(place, request.prefix):
            self.monitor.typed_through.labels(*metric_labels(rest[0])).inc()
            self.monitor.await_feedback(reply_id, rest[0])
            yield rest
            return
        result, text = await self._select(release, allowed), ""
        chunks = self._steady.of(line_key(result), result.selection)
        try:
            async with aclosing(await self._generate(request, limits, release, result, chunks)) as deltas:
                async for delta in deltas:
                    text += delta.text
                    if done := delta.completion:
                        self.monitor.record_timings(result, prefill=done.prefill_seconds, decode=done.decode_seconds)
                        self.monitor.await_feedback(reply_id, result)
                        self._suggestions.remember(place, request.prefix, replace(done, text=text), result)
                    yield result, delta
        except RequestError:
            self.monitor.failures.labels(*metric_labels(result)).inc()
            raise
        if self.shadow:
            served = ServedCompletion(text, partial(self._generate_text, request, limits))
            self.shadow.offer(release, allowed, result, served)

    async def _select(self, release: Release, request: ClearedRequest) -> ContextResult:
        started = time.monotonic()
        result = (
            await self._select_in_time(release, request) if self.filtering else ContextResult.unfiltered(request, OFF)
        )
        # The evaluation says nothing of a caller's own candidates.
        self.monitor.record_selection(release, result, time.monotonic() - started, is_comparable=request.retrieves)
        return result

    async def _select_in_time(self, release: Release, request: ClearedRequest) -> ContextResult:
        seconds, line = release.deadline_seconds, line_of(release, request)
        if self._workers.is_busy and (reused := self._recent.reused(line, request)):
            return reused
        if self._workers.is_overloaded(seconds):
            return ContextResult.unfiltered(request, OVERLOADED)
        result = await self._workers.run(partial(_select_safely, release, request, time.monotonic() + seconds), seconds)
        if result:
            self._recent.remember(line, request, result)
        return result or ContextResult.unfiltered(request, DEADLINE)

    async def _generate(
        self,
        request: EditorRequest,
        limits: CompletionLimits,
        release: Release,
        result: ContextResult,
        chunks: list[Chunk],
    ) -> AsyncGenerator[Delta, None]:
        builder = release.request_builder
        generation = await asyncio.to_thread(builder.request, result.cursor, chunks, limits.max_tokens)
        fitter = CompletionFitter.for_request(request.prefix, request.suffix, limits, generation, builder.renderer)
        return stream_completion(release.backend, generation, fitter, self.options.timeout_seconds)

    async def _generate_text(
        self, request: EditorRequest, limits: CompletionLimits, release: Release, result: ContextResult
    ) -> str:
        deltas = await self._generate(request, limits, release, result, result.selection.kept)
        return "".join([delta.text async for delta in deltas])

    def _refresh_files(self) -> None:
        indexes = {index: name for tracker in self.trackers for name, index in tracker.current.indexes.items()}
        for index, name in indexes.items():
            was_readable = index.snapshot.is_readable
            try:
                index.refresh()
            except Exception as error:  # Its text may name a file.
                if was_readable:
                    say(f"The repository {name} cannot be read ({type(error).__name__}); nothing of it is offered.")


def _build(name: str, index: Index) -> None:
    try:
        index.build()
        say(f"The index of {name} is ready.")
    except Exception as error:  # Its text may name a file.
        say(f"The repository {name} cannot be indexed ({type(error).__name__}); nothing of it is offered.")


def _select_safely(release: Release, request: ClearedRequest, deadline: float) -> ContextResult:
    try:
        return select_context(release, request, deadline)
    except Exception as error:
        return ContextResult.unfiltered(request, type(error).__name__)
