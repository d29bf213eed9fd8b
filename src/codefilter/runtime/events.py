"""What a stage tells the flow while it runs. They are different processes, so the events go through a file."""

import contextvars
import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

EVENTS_VARIABLE, FOLLOWER_VARIABLE = "CODEFILTER_EVENTS", "CODEFILTER_EVENTS_FOLLOWER"
POLL_SECONDS = 1.0


def emit(kind: str, **fields: Any) -> None:
    """Events go to trackers, so they never hold source text. Without a follower, nothing happens."""
    if (path := os.environ.get(EVENTS_VARIABLE)) and os.environ.get(FOLLOWER_VARIABLE) != str(os.getpid()):
        with suppress(OSError), Path(path).open("a", encoding="utf-8") as file:
            file.write(json.dumps({"kind": kind, **fields}) + "\n")


@contextmanager
def following(path: Path, handle: Callable[[dict[str, Any]], None]) -> Iterator[None]:
    """Call `handle`, in another thread, for each event of the processes that the block starts."""
    path.write_bytes(b"")
    stopped = threading.Event()

    def follow() -> None:
        with path.open("rb") as file:
            pending, is_last = b"", False
            while not is_last:
                is_last = stopped.wait(POLL_SECONDS)
                *lines, pending = (pending + file.read()).split(b"\n")
                for line in lines:
                    with suppress(Exception):  # A tracker that is down for a moment must not cost a stage its work.
                        handle(json.loads(line))

    thread = threading.Thread(target=contextvars.copy_context().run, args=(follow,), daemon=True)
    os.environ.update({EVENTS_VARIABLE: str(path), FOLLOWER_VARIABLE: str(os.getpid())})
    thread.start()
    try:
        yield
    finally:
        del os.environ[EVENTS_VARIABLE], os.environ[FOLLOWER_VARIABLE]
        stopped.set()
        thread.join()
