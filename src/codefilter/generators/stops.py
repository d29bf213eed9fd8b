"""Finding stop strings in a text that is still being written."""

from collections.abc import Iterable


def find_stop(text: str, stops: Iterable[str], start: int = 0) -> int | None:
    """Where the first stop string to be completed after `start` begins, and `start` if it began before that.

    Taking the first to be completed gives the same answer however the text is split into a stream's events.
    """
    found = [(at + len(stop), at) for stop in stops if (at := text.find(stop, max(start - len(stop) + 1, 0))) >= 0]
    return max(min(found)[1], start) if found else None


def partial_stop(text: str, stops: Iterable[str]) -> str:
    """The longest end of `text` that more text could turn into a stop string."""
    begun = (stop[:size] for stop in stops for size in range(1, len(stop)) if text.endswith(stop[:size]))
    return max(begun, key=len, default="")
