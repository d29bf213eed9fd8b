"""The server without its protocols: filter within a deadline, generate, and keep the index and the release fresh."""

import asyncio
import threading
import time
from collections import OrderedDict
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, contextmanager
from functools import partial

from codefilter.generators.interface import Completion
from codefilter.retrieval.chunks import Chunk
from codefilter.runtime.progress import say
from codefilter.serving.backends import Delta, stream_completion
from codefilter.serving.choosing import DEADLINE, OFF, Choice, choose
from codefilter.serving.clearing import Checkpoint, ClearedQuestion
from codefilter.serving.fitting import CompletionFitter
from codefilter.serving.monitor import Monitor, line_key, metric_labels
from codefilter.serving.options import FULL_RETRIEVAL, ServeOptions
from codefilter.serving.question import Limits, Question, RequestError
from codefilter.serving.releases import Release, ReleaseLoader, ReleaseTracker
from codefilter.serving.shadow import ServedCompletion, Shadow

FILTER_THREADS = 4
MAX_CACHED_ORDERS = 256


class Service:
    def __init__(self, model: str | None, loader: ReleaseLoader, options: ServeOptions) -> None:
        self.options, self.monitor, self.filtering = options, Monitor(), True
        self.tracker = ReleaseTracker(model, loader, options.poll_seconds)
        self.trackers = [self.tracker]
        if options.shadow and options.shadow != FULL_RETRIEVAL:
            self.trackers.append(ReleaseTracker(options.shadow, loader, options.poll_seconds))
        shadow_tracker = self.trackers[1] if len(self.trackers) > 1 else None
        self.shadow = Shadow(shadow_tracker, options.shadow_share) if options.shadow else None
        self._checkpoint = Checkpoint(lambda: self.tracker.current.indexes)
        self._threads = ThreadPoolExecutor(FILTER_THREADS, "filter")
        self._jobs: set[asyncio.Future[Choice]] = set()
        self._orders: OrderedDict[tuple[int, frozenset[int]], list[int]] = OrderedDict()

    @contextmanager
    def polling(self) -> Iterator[None]:
        """Files and registry have a thread each, so that a registry that hangs does not age the index."""
        stopped = threading.Event()

        def repeat(step: Callable[[], None]) -> None:
            while not stopped.wait(self.options.poll_seconds):
                step()

        polls = [tracker.poll for tracker in self.trackers]
        for step in (self._refresh_files, self._checkpoint.watcher.poll_bulk, *polls):
            threading.Thread(target=repeat, args=(step,), daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    async def context(self, release: Release, question: Question) -> Choice:
        allowed = await self._checkpoint.clear(question, release.indexes)
        choice = await self._choose(release, allowed)
        if self.shadow:
            self.shadow.offer(release, allowed, choice)
        return choice

    async def complete(
        self, release: Release, question: Question, limits: Limits, reply_id: str
    ) -> AsyncGenerator[tuple[Choice, Delta], None]:
        """Filter, then generate. Feedback will name the completion by `reply_id`."""
        allowed = await self._checkpoint.clear(question, release.indexes)
        if limits.max_tokens == 0:  # An editor is warming a cache with snippets that are yet to be judged.
            yield Choice.unfiltered(allowed, "nothing to write"), Delta("", Completion("", 0, "length", 0, 0))
            return
        choice, text = await self._choose(release, allowed), ""
        try:
            async with aclosing(await self._generate(question, limits, release, choice)) as deltas:
                async for delta in deltas:
                    text += delta.text
                    if done := delta.completion:
                        self.monitor.record_timings(choice, prefill=done.prefill_seconds, decode=done.decode_seconds)
                        self.monitor.await_feedback(reply_id, choice)
                    yield choice, delta
        except RequestError:
            self.monitor.failures.labels(*metric_labels(choice)).inc()
            raise
        if self.shadow:
            served = ServedCompletion(text, partial(self._generate_text, question, limits))
            self.shadow.offer(release, allowed, choice, served)

    async def _choose(self, release: Release, question: ClearedQuestion) -> Choice:
        started = time.monotonic()
        choice = await self._choose_in_time(release, question) if self.filtering else Choice.unfiltered(question, OFF)
        # The evaluation says nothing of a caller's own candidates.
        self.monitor.record_selection(release, choice, time.monotonic() - started, is_comparable=question.retrieves)
        return choice

    async def _choose_in_time(self, release: Release, question: ClearedQuestion) -> Choice:
        """The loop looks at its deadline between steps. A step that hangs is not waited for, but holds a place."""
        if len(self._jobs) < 2 * self.options.max_requests:
            deadline = time.monotonic() + release.deadline_seconds
            job = asyncio.get_running_loop().run_in_executor(self._threads, _choose_safely, release, question, deadline)
            self._jobs.add(job)
            job.add_done_callback(self._jobs.discard)
            await asyncio.wait([job], timeout=release.deadline_seconds)
            if job.done():
                return job.result()
        return Choice.unfiltered(question, DEADLINE)

    async def _generate(
        self, question: Question, limits: Limits, release: Release, choice: Choice
    ) -> AsyncGenerator[Delta, None]:
        chunks, builder = self._in_stable_order(choice), release.request_builder
        request = await asyncio.to_thread(builder.request, choice.cursor, chunks, limits.max_tokens)
        fitter = CompletionFitter.for_request(question.prefix, question.suffix, limits, request, builder.renderer)
        return stream_completion(release.backend, request, fitter, self.options.timeout_seconds)

    async def _generate_text(self, question: Question, limits: Limits, release: Release, choice: Choice) -> str:
        return "".join([delta.text async for delta in await self._generate(question, limits, release, choice)])

    def _in_stable_order(self, choice: Choice) -> list[Chunk]:
        """While a line is typed, the same chunks keep their order: another would cost the generator its cache."""
        kept = {hash((chunk.path, chunk.text)): chunk for chunk in choice.selection.kept}
        if len(kept) < max(len(choice.selection.kept), 2):
            return choice.selection.kept
        order = self._orders.setdefault((line_key(choice), frozenset(kept)), list(kept))
        if len(self._orders) > MAX_CACHED_ORDERS:
            self._orders.popitem(last=False)
        return [kept[key] for key in order]

    def _refresh_files(self) -> None:
        self._checkpoint.watcher.poll()  # It comes first, since indexing may take seconds.
        indexes = {index: name for tracker in self.trackers for name, index in tracker.current.indexes.items()}
        for index, name in indexes.items():
            was_readable = index.snapshot.base is not None
            try:
                index.refresh()
            except Exception as error:  # Its text may name a file.
                if was_readable:
                    say(f"The repository {name} cannot be read ({type(error).__name__}); nothing of it is offered.")


def _choose_safely(release: Release, question: ClearedQuestion, deadline: float) -> Choice:
    try:
        return choose(release, question, deadline)
    except Exception as error:
        return Choice.unfiltered(question, type(error).__name__)
