"""Reads the output of a command or a pipe, and passes signals and the exit status on."""

import contextlib
import os
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator

from codefilter.denoise.stream import Stream

_FORWARDED_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
_READ_BYTES = 2**20
_POLL_SECONDS = 0.1
# How long to wait for the rest of the output once its writer should have ended.
_DRAIN_SECONDS = 0.3
_LATE_READS = 2


def filter_input(stream: Stream) -> int:
    """Return 0, or minus the signal that interrupted the pipeline."""
    received: list[int] = []
    with handling_signals((signal.SIGINT, signal.SIGTERM, signal.SIGHUP), received.append):
        _collect(sys.stdin.fileno(), stream, lambda: -received[0] if received else None, is_command=False)
    return -received[0] if received else 0


def run_command(arguments: list[str], stream: Stream) -> int:
    """Run a command with its two output streams joined, in order. Return its status, or minus the signal."""
    import subprocess

    child = None
    pending_signals: list[int] = []

    def forward(number: int) -> None:
        if child is None:
            pending_signals.append(number)
        elif number not in (signal.SIGINT, signal.SIGQUIT) or not _terminal_signals_the_child():
            child.send_signal(number)

    with handling_signals(_FORWARDED_SIGNALS, forward):
        try:
            # Descriptors that the caller handed down, such as make's job server, stay open.
            child = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, close_fds=False)
        except OSError as error:
            print(f"codefilter: cannot run {arguments[0]}: {error.strerror}", file=sys.stderr)
            return 127 if isinstance(error, FileNotFoundError) else 126
        assert child.stdout
        for number in pending_signals:
            child.send_signal(number)
        with child.stdout:
            if not _collect(child.stdout.fileno(), stream, child.poll, is_command=True):
                # The command left a process in the background. Its output goes on without holding us up.
                subprocess.Popen(["cat"], stdin=child.stdout, stdout=stream.overflow)
        return child.wait()


def exit_like(status: int) -> int:
    """Return the command's status, or re-raise the signal that ended it, so that the shell sees the same."""
    if status >= 0:
        return status
    with contextlib.suppress(OSError):
        signal.signal(-status, signal.SIG_DFL)
    os.kill(os.getpid(), -status)
    return 128 - status


def _collect(source: int, stream: Stream, poll: Callable[[], int | None], *, is_command: bool) -> bool:
    """Read until the output ends (True) or its writer has ended without closing it (False)."""
    deadline = float("inf")
    closed = False
    # On a busy machine the deadline may pass between two reads, with the end of the output still in the pipe.
    late_reads = 0
    while not closed and late_reads < _LATE_READS:
        late_reads += time.monotonic() >= deadline
        chunk = b""
        if select.select([source], [], [], _POLL_SECONDS)[0]:
            chunk = os.read(source, _READ_BYTES)
            closed = not chunk
        if not closed:
            stream.advance(chunk, time.monotonic())
        if poll() is not None:
            deadline = min(deadline, time.monotonic() + _DRAIN_SECONDS)
    # A command may close its output and run on, as a server does that turns to a log file.
    pause = _POLL_SECONDS / 256
    while is_command and poll() is None:
        time.sleep(pause := min(2 * pause, _POLL_SECONDS))
        stream.advance(b"", time.monotonic())
    stream.finish(poll() if is_command else None)
    return closed


@contextlib.contextmanager
def handling_signals(numbers: tuple[int, ...], handler: Callable[[int], None]) -> Iterator[None]:
    # A signal that the caller ignores, as nohup does, stays ignored for the command too.
    wanted = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, lambda number, _: handler(number)) for number in wanted}
    try:
        yield
    finally:
        for number, old_handler in previous.items():
            signal.signal(number, old_handler)


def _terminal_signals_the_child() -> bool:
    """Whether Ctrl-C reaches the command directly. A second one would cut short its clean-up."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False
