"""Messages and progress bars. They go to standard error, so that standard output can be JSON."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress

from codefilter.runtime.terminal import printable

Item = TypeVar("Item")

SECONDS_BETWEEN_LOG_LINES = 30

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(printable(message))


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


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield `items` under a bar with the time left; in a log file, print a line now and then instead."""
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
