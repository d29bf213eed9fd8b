"""Messages and progress bars. They go to standard error, so that standard output can be JSON."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from codefilter.runtime.events import emit
from codefilter.runtime.terminal import printable

Item = TypeVar("Item")

SECONDS_BETWEEN_LOG_LINES, SECONDS_BETWEEN_EVENTS = 30, 5
SILENT_SECONDS = 1.5

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_stoppers: list[Callable[[], None]] = []


def say(message: str) -> None:
    console.print(printable(message))
    emit("message", text=printable(message))


@contextmanager
def working(what: str) -> Iterator[None]:
    """If the block takes more than a moment, show that it is going: a spinner on a terminal, and else one line."""
    columns = SpinnerColumn(), TextColumn(what), TimeElapsedColumn()
    spinner = Progress(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
    spinner.add_task("", total=None)
    timer = threading.Timer(
        SILENT_SECONDS, spinner.start if console.is_terminal else partial(console.print, f"{what}.")
    )
    timer.daemon = True

    def stop() -> None:
        timer.cancel()
        timer.join()
        if spinner.live.is_started:
            spinner.stop()

    timer.start()
    _stoppers.append(stop)
    try:
        yield
    finally:
        stop_working()


def stop_working() -> None:
    """Call it before results are printed, or before a command starts to wait or to share the terminal."""
    while _stoppers:
        _stoppers.pop()()


def keep_logs_printable() -> None:
    """Libraries put paths into their log messages, which do not pass through `say`."""
    logging.setLogRecordFactory(_PrintableRecord)


class _PrintableRecord(logging.LogRecord):
    def getMessage(self) -> str:
        return printable(super().getMessage())


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _reported(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    reported = time.monotonic()
    for done, item in enumerate(items, 1):
        if done == total or time.monotonic() - reported > SECONDS_BETWEEN_EVENTS:
            emit("progress", description=description, done=done, total=total)
            reported = time.monotonic()
        yield item


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield `items` under a bar with the time left; in a log file, print a line now and then instead."""
    items = _reported(items, description, total)
    if console.is_terminal:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=console, speed_estimate_period=600, refresh_per_second=2) as bar:
            yield from bar.track(items, total=total, description=escape(printable(description)))
        return
    started = reported = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - reported >= SECONDS_BETWEEN_LOG_LINES and done < total:
            reported = now
            say(f"{description}: {done}/{total}, {duration((now - started) / done * (total - done))} left")
