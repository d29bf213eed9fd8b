"""Run one function over many shards of work: on every core, in threads, or on a Ray cluster."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import chain, islice
from typing import TypeVar

from codefilter.errors import CodeFilterError
from codefilter.runtime.cluster import Cluster

Shard = TypeVar("Shard")
Result = TypeVar("Result")

SHARDS_AHEAD_PER_WORKER = 4

_worker_number = 0
_cluster: Cluster | None = None
_persistent_pools: dict[int, ProcessPoolExecutor] | None = None


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_number() -> int:
    """This process's index in its pool, from 0. It selects the worker's GPU."""
    return _worker_number


def is_on_cluster() -> bool:
    return _cluster is not None


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Inside the block, `map_shards` runs on the Ray cluster at `address`, if one is given."""
    global _cluster
    _cluster = Cluster(address) if address else None
    try:
        yield
    finally:
        if _cluster:
            _cluster.leave()
        _cluster = None


def map_shards(
    function: Callable[[Shard], Result], shards: Iterable[Shard], workers: int | None, *, needs_gpu: bool = False
) -> Iterator[Result]:
    """Yield `function(shard)` in order. Shards are read lazily, so memory does not grow with their count.

    `workers=None` is one process per core. With one worker or one shard, everything runs in this process.
    """
    if _cluster:
        with _cluster.running(function, needs_gpu) as (submit, slots):
            yield from _in_order(submit, shards, slots)
        return
    workers, shards = workers or usable_cores(), iter(shards)
    first = list(islice(shards, 2))
    if workers == 1 or (len(first) < 2 and not _persistent_pools):
        yield from map(function, chain(first, shards))
        return
    pools = {} if _persistent_pools is None else _persistent_pools
    if workers not in pools:
        _close(pools)
        pools[workers] = _new_pool(workers)
    try:
        yield from _in_order(lambda shard: pools[workers].submit(function, shard), chain(first, shards), workers)
    except BrokenProcessPool as error:
        raise CodeFilterError("A worker process died, perhaps for lack of memory. Lower runtime.workers.") from error
    finally:
        if pools is not _persistent_pools:
            _close(pools)


@contextmanager
def keeping_workers() -> Iterator[None]:
    """Inside the block, calls reuse their worker processes, each of which takes seconds to import torch."""
    global _persistent_pools
    pools: dict[int, ProcessPoolExecutor] = {}
    _persistent_pools = pools
    try:
        yield
    finally:
        _persistent_pools = None
        _close(pools)


def map_in_threads(function: Callable[[Shard], Result], shards: Iterable[Shard], threads: int) -> Iterator[Result]:
    """As `map_shards`, for work that waits for a server."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield from _in_order(lambda shard: pool.submit(function, shard), shards, threads)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _in_order(submit: Callable[[Shard], Future[Result]], shards: Iterable[Shard], workers: int) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    for shard in shards:
        pending.append(submit(shard))
        # A finished shard is yielded at once, so that a later crash cannot lose it.
        while pending and (pending[0].done() or len(pending) >= workers * SHARDS_AHEAD_PER_WORKER):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _new_pool(workers: int) -> ProcessPoolExecutor:
    context = multiprocessing.get_context("spawn")  # Forking is unsafe once torch or Arrow has started threads.
    # The resource tracker would warn about the semaphores of a stopped process.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker:UserWarning")
    numbers = context.SimpleQueue()
    for number in range(workers):
        numbers.put(number)
    return ProcessPoolExecutor(workers, context, initializer=_start_worker, initargs=(numbers,))


def _close(pools: dict[int, ProcessPoolExecutor]) -> None:
    while pools:
        pools.popitem()[1].shutdown(cancel_futures=True)


def _start_worker(numbers: "multiprocessing.SimpleQueue[int]") -> None:
    global _worker_number
    _worker_number = numbers.get()
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # On Ctrl-C, end without a traceback.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
