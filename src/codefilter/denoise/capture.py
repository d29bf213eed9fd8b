"""Collects output from standard input or a command, without ever holding back more, or longer, than allowed."""

import contextlib
import os
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
_CHUNK = 2**20
_POLL_SECONDS = 0.1
# How long to wait for the rest of the output once its writer should have ended.
_DRAIN_SECONDS = 0.5


class Sink(NamedTuple):
    """`deliver` gets the collected bytes and the exit status, if known. What comes after that goes to `overflow`."""

    deliver: Callable[[bytes, int | None], None]
    overflow: BinaryIO
    max_bytes: int
    flush_after: float | None


def filter_input(sink: Sink) -> int:
    """Return 0, or minus the signal that interrupted the pipeline."""
    received: list[int] = []
    with handling((signal.SIGINT, signal.SIGTERM, signal.SIGHUP), received.append):
        _collect(sys.stdin.fileno(), sink, lambda: -received[0] if received else None, lambda: None)
    return -received[0] if received else 0


def run_command(arguments: list[str], sink: Sink) -> int:
    """Run a command with its two output streams joined, in order. Return its status, or minus the signal."""
    import subprocess

    child = None
    early: list[int] = []

    def pass_on(number: int) -> None:
        if child is None:
            early.append(number)
        elif number not in (signal.SIGINT, signal.SIGQUIT) or not _terminal_signals_the_child():
            child.send_signal(number)

    with handling(_PASSED_ON, pass_on):
        try:
            # Descriptors that the caller handed down, such as make's job server, stay open.
            child = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, close_fds=False)
        except OSError as error:
            print(f"codefilter: cannot run {arguments[0]}: {error.strerror}", file=sys.stderr)
            return 127 if isinstance(error, FileNotFoundError) else 126
        assert child.stdout
        for number in early:
            child.send_signal(number)
        with child.stdout:
            if not _collect(child.stdout.fileno(), sink, child.poll, child.wait):
                # The command left a process in the background. Its output goes on without holding us up.
                subprocess.Popen(["cat"], stdin=child.stdout, stdout=sink.overflow)
        return child.wait()


def exit_like(status: int) -> int:
    """Die of the same signal as the command did, so that a calling shell sees the same."""
    if status >= 0:
        return status
    with contextlib.suppress(OSError):
        signal.signal(-status, signal.SIG_DFL)
    os.kill(os.getpid(), -status)
    return 128 - status


def _collect(source: int, sink: Sink, poll: Callable[[], int | None], wait: Callable[[], int | None]) -> bool:
    """Read until the output ends (True) or its writer has ended without closing it (False)."""
    held: bytearray | None = bytearray()
    flush_at = time.monotonic() + (float("inf") if sink.flush_after is None else sink.flush_after)
    give_up_at = float("inf")
    closed = False
    while not closed and time.monotonic() < give_up_at:
        if select.select([source], [], [], _POLL_SECONDS)[0]:
            chunk = os.read(source, _CHUNK)
            closed = not chunk
            if held is None:
                sink.overflow.write(chunk)
                sink.overflow.flush()
            else:
                held += chunk
        if held is not None and (len(held) > sink.max_bytes or time.monotonic() > flush_at):
            sink.deliver(bytes(held), None)
            held = None
        if poll() is not None:
            give_up_at = min(give_up_at, time.monotonic() + _DRAIN_SECONDS)
    if held is not None:
        sink.deliver(bytes(held), wait())
    return closed


@contextlib.contextmanager
def handling(numbers: tuple[int, ...], handler: Callable[[int], None]) -> Iterator[None]:
    # A signal that the caller ignores, as nohup does, stays ignored for the command too.
    wanted = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, lambda number, _: handler(number)) for number in wanted}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


def _terminal_signals_the_child() -> bool:
    """Ctrl-C reaches the whole foreground group, and a second one would cut short the command's clean-up."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False
