"""The threads that run the filter, and refusing at once the work that would miss its deadline."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")

THREADS = 4
SMOOTHING = 0.1
PATIENCE = 0.8  # A job is taken if it is expected to finish within this share of its time.


class Workers:
    def __init__(self, max_jobs: int) -> None:
        self._max_jobs = max_jobs
        self._threads = ThreadPoolExecutor(THREADS, "filter")
        self._jobs: set[Future[Any]] = set()
        self._lock = threading.Lock()
        self._last_finish = 0.0
        self._seconds_per_job = 0.0  # While there is work, one job ends this long after another.

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs)

    def is_overloaded(self, seconds: float) -> bool:
        """Whether a new job would take longer than this, given those before it."""
        jobs = len(self._jobs)
        return jobs >= self._max_jobs or (jobs >= THREADS and (jobs + 1) * self._seconds_per_job > PATIENCE * seconds)

    async def run(self, work: Callable[[], Result], seconds: float) -> Result | None:
        """The result, if it comes in time. Work that hangs is not waited for, but holds its place."""
        job = self._threads.submit(self._timed, work)
        self._jobs.add(job)
        job.add_done_callback(self._jobs.discard)
        try:
            async with asyncio.timeout(seconds):
                return await asyncio.wrap_future(job)  # A job that has not started is cancelled with its request.
        except TimeoutError:
            return None

    def _timed(self, work: Callable[[], Result]) -> Result:
        started = time.monotonic()
        try:
            return work()
        finally:
            with self._lock:
                now = time.monotonic()
                self._seconds_per_job += SMOOTHING * (now - max(started, self._last_finish) - self._seconds_per_job)
                self._last_finish = now
