"""Run one function over many shards of work, on every core."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from codefilter.errors import CodeFilterError

Shard = TypeVar("Shard")
Result = TypeVar("Result")

SHARDS_AHEAD_PER_WORKER = 4

_worker_number = 0


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_number() -> int:
    """Which process of its pool this is, from 0; it picks the worker's GPU."""
    return _worker_number


def map_shards(function: Callable[[Shard], Result], shards: Iterable[Shard], workers: int | None) -> Iterator[Result]:
    """Yield `function(shard)` in order. Shards are drawn as they are needed, so memory does not grow with their count.

    `workers=None` is one process a core. With one worker, everything runs in this process.
    """
    workers = workers or usable_cores()
    if workers == 1:
        yield from map(function, shards)
        return
    context = multiprocessing.get_context("spawn")  # forking is unsafe once torch or Arrow has started threads
    numbers = context.SimpleQueue()
    for number in range(workers):
        numbers.put(number)
    pool = ProcessPoolExecutor(workers, context, initializer=_start_worker, initargs=(numbers,))
    pending: deque[Future[Result]] = deque()
    try:
        for shard in shards:
            pending.append(pool.submit(function, shard))
            if len(pending) >= workers * SHARDS_AHEAD_PER_WORKER:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenProcessPool as error:
        raise CodeFilterError("A worker process died, perhaps for lack of memory. Lower runtime.workers.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(numbers: "multiprocessing.SimpleQueue[int]") -> None:
    global _worker_number
    _worker_number = numbers.get()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # on Ctrl-C, end without a traceback
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
