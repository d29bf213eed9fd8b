"""Output that is still arriving. It is saved as it comes, and delivered when the command ends or goes quiet."""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from codefilter.denoise import store
from codefilter.denoise.answers import is_answer
from codefilter.denoise.api import Denoised
from codefilter.denoise.render import Origin
from codefilter.denoise.settings import MIN_MAX_CHARS, Settings

# An unfinished line that ends so is taken for a question, and waits only this share of `quiet_after`.
_PROMPT = rb"(?i)(?:[?:>]|[\[(]\w+(?:/\w+)+[\])])(?:\s|\x1b\[[\d;?]*[a-z])*\Z"
_PROMPT_WAIT = 1 / 6
# A server that writes a line now and then never goes quiet. Its lines wait this many times `quiet_after`.
_TRICKLE_WAIT = 5
# Once a log has proved long, even a short part of it is worth cutting.
_MIN_PART_CHARS = 1_000

# This shortens and prints a part, given the exit status if it is known, and where the part is saved if it is.
Deliver = Callable[[bytes, int | None, Settings, Origin | None], Denoised]


class Stream:
    """Unless `in_parts`, all comes at the end. Past `flush_after` or `max_bytes`, the rest goes to `overflow`."""

    def __init__(
        self,
        deliver: Deliver,
        overflow: BinaryIO,
        settings: Settings,
        flush_after: float | None = None,
        *,
        in_parts: bool = True,
        saves: bool = True,
    ) -> None:
        self.deliver, self.overflow, self.settings = deliver, overflow, settings
        self.flush_after, self.in_parts, self.saves = flush_after, in_parts, saves
        self.pending = bytearray()
        self.live_log: tuple[Path, BinaryIO] | None = None
        self.is_passing_on = self.has_given_path = self.is_document = False
        self.bytes_delivered = self.lines_delivered = self.chars_printed = 0
        self.started: float | None = None
        self.last_output = 0.0
        # When the latest stretch of output began, and how much has come since.
        self.stretch_start, self.stretch_bytes = 0.0, 0

    def advance(self, chunk: bytes, now: float) -> None:
        """Take what has arrived by `now`, which may be nothing."""
        self.started = now if self.started is None else self.started
        if self.is_passing_on:
            self.overflow.write(chunk)
            self.overflow.flush()
            return
        if chunk:
            self._save(chunk)
            if not self.pending or self.stretch_bytes >= self.settings.min_test_length:
                self.stretch_start, self.stretch_bytes = now, 0
            self.stretch_bytes += len(chunk)
            self.last_output = now
            self.pending += chunk
        if not self.in_parts:
            return
        settings = self.settings
        is_late = self.flush_after is not None and now - self.started > self.flush_after
        # What is passed on cannot be cut, so under `max_chars` only the limit on all saved logs ends the wait.
        is_full = len(self.pending) > max(settings.max_bytes, settings.keep_bytes if settings.max_chars else 0)
        if is_full or (is_late and not settings.max_chars):
            self.finish(None)
            self.is_passing_on = True
        elif self.pending and (is_late or (not chunk and self._has_waited(now))):
            self._deliver_early(is_urgent=not chunk and (is_late or self._ends_in_prompt()))

    def finish(self, status: int | None) -> None:
        if self.is_passing_on:
            return
        if self.pending or not self.bytes_delivered:
            room = self.settings.max_chars and self.settings.max_chars - self.chars_printed
            # A log that is delivered in one piece is saved under the name of its content.
            self._deliver(status, room, self._origin() if self.bytes_delivered else None)
        self._close_live_log()

    def _has_waited(self, now: float) -> bool:
        wait, silence = self.settings.quiet_after, now - self.last_output
        if not wait:
            return False
        if silence >= wait or now - self.stretch_start >= wait * _TRICKLE_WAIT:
            return True
        return silence >= wait * _PROMPT_WAIT and self._ends_in_prompt()

    def _ends_in_prompt(self) -> bool:
        return not self.pending.endswith(b"\n") and bool(re.search(_PROMPT, self.pending[-200:]))

    def _deliver_early(self, is_urgent: bool) -> None:
        room = 0
        if limit := self.settings.max_chars:
            # Half of the limit is held for the end of the run, which matters most. No part takes all that is left.
            # A question, or a command that is about to be given up on, may draw on that half.
            room = limit - max(limit // (4 if is_urgent else 2), MIN_MAX_CHARS) - self.chars_printed
            if len(self.pending) > room:
                room //= 2
                if room < MIN_MAX_CHARS:
                    return
        self._deliver(None, room, self._origin())
        if self.bytes_delivered > self.settings.keep_bytes:
            # A file that is still growing never expires, so a server would fill the disk.
            self._close_live_log()

    def _deliver(self, status: int | None, max_chars: int, origin: Origin | None) -> None:
        part = bytes(self.pending)
        self.pending.clear()
        settings = self.settings._replace(max_chars=max_chars)
        if self.is_document:
            # A later part of a diff or of JSON does not show what it belongs to, so it is treated as too large to read.
            settings = settings._replace(max_bytes=0)
        elif self.bytes_delivered >= settings.min_generic_length:
            shortest = min(_MIN_PART_CHARS, settings.min_test_length)
            settings = settings._replace(min_test_length=shortest, min_generic_length=shortest)
        result = self.deliver(part, status, settings, origin)
        self.has_given_path |= bool(origin and origin.path.stem in result.text)
        self.is_document |= not self.bytes_delivered and is_answer("", part[:4_000].decode(errors="replace"))
        self.bytes_delivered += len(part)
        self.lines_delivered += part.count(b"\n")
        self.chars_printed += len(result.text)

    def _origin(self) -> Origin | None:
        return Origin(self.live_log[0], self.lines_delivered, self.has_given_path) if self.live_log else None

    def _save(self, chunk: bytes) -> None:
        if not self.saves:
            return
        try:
            self.live_log = self.live_log or store.create_live_log()
            view = memoryview(chunk)
            while view:
                view = view[self.live_log[1].write(view) :]
        except OSError:
            # From here on each part is saved by itself, or delivered whole if that fails too.
            self._close_live_log()

    def _close_live_log(self) -> None:
        """The file stays only if a marker points into it."""
        if self.live_log:
            path, file = self.live_log
            with contextlib.suppress(OSError):
                file.close()
                if self.has_given_path:
                    store.expire(path.parent, self.settings)
                else:
                    path.unlink()
        self.live_log, self.saves = None, False
