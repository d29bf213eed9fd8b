"""Ending a long command on Ctrl-C or SIGTERM: within seconds, with no child left, and with its records closed.

An exception from a signal is not enough. DVC ignores SIGINT while a stage runs, imports turn KeyboardInterrupt into
other errors, and Prefect waits a minute at exit. So the work runs in a thread, and the main thread takes the signals.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import NoReturn, TypeVar

import psutil

from codefilter.runtime.progress import console, say

Result = TypeVar("Result")

SUPERVISED = "CODEFILTER_SUPERVISED"  # It tells a stage's launcher to leave Ctrl-C to this process.
GRACE_SECONDS = 2.0  # The work has this long to restore a stage's outputs and report itself cancelled.
CLEANUP_SECONDS = 1.5  # After that, the callbacks of `on_interrupt` have this long.
KILL_SECONDS = 1.0  # Then killed children have this long to end.
POLL_SECONDS = 0.05

_signals: list[int] = []
_cleanups: list[Callable[[], object]] = []
_kept_alive: set[int] = set()


def is_interrupted() -> bool:
    """Work that finds this true should start nothing new, and return."""
    return bool(_signals)


@contextmanager
def on_interrupt(cleanup: Callable[[], object]) -> Iterator[None]:
    """Have `cleanup` called, from another thread, if the process must exit while the block is still running."""
    _cleanups.append(cleanup)
    try:
        yield
    finally:
        _cleanups.remove(cleanup)


@contextmanager
def keeping_alive(pid: int) -> Iterator[None]:
    """Keep a child alive until the very end, since it records the interruption."""
    _kept_alive.add(pid)
    try:
        yield
    finally:
        _kept_alive.remove(pid)


def run_interruptibly(work: Callable[[], Result]) -> Result:
    """Return `work()`. After a signal the process exits instead, so this is for commands and not for the API."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    handlers = {}
    for number in (signal.SIGINT, signal.SIGTERM):
        handlers[number] = signal.signal(number, lambda received, _: _signals.append(received))
    os.environ[SUPERVISED] = "1"
    try:
        threading.Thread(target=run).start()
        while not (_signals or outcome.done()):
            wait([outcome], POLL_SECONDS)
        if _signals:
            _exit(outcome)
        return outcome.result()
    finally:
        del os.environ[SUPERVISED]
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _exit(outcome: Future[Result]) -> NoReturn:
    children: set[psutil.Process] = set()  # They are remembered, since an orphan is no longer a descendant.
    try:
        deadline = time.monotonic() + GRACE_SECONDS
        while not outcome.done() and time.monotonic() < deadline:
            started = {child for child in psutil.Process().children(recursive=True) if child.pid not in _kept_alive}
            _send(signal.SIGTERM, started - children)
            children |= started
            wait([outcome], POLL_SECONDS)
        cleaner = threading.Thread(target=_run_cleanups)
        cleaner.start()
        cleaner.join(CLEANUP_SECONDS)
        _kill(children | set(psutil.Process().children(recursive=True)))
        console.show_cursor()  # A progress bar may have hidden it.
        say("Interrupted. The next run goes on from here.")
        sys.stderr.flush()
    finally:
        os._exit(128 + _signals[0])


def _send(number: int, processes: set[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def _kill(processes: set[psutil.Process]) -> None:
    """A process holds its locks and ports until the kernel has run it once more, so the next run must not start yet."""
    _send(signal.SIGKILL, processes)
    deadline = time.monotonic() + KILL_SECONDS
    for process in processes:
        # `psutil.wait_procs` would also wait for zombies, which nobody reaps in a container without an init process.
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)


def _run_cleanups() -> None:
    for cleanup in list(_cleanups):
        with suppress(Exception):  # The next run closes any record that stays open.
            cleanup()
