"""Shortens a tool's result to the length past which its host would cut it blindly."""

from typing import Any, NamedTuple

from codefilter.denoise.answers import is_answer
from codefilter.denoise.api import Denoised
from codefilter.denoise.hooks import savings
from codefilter.denoise.hooks.transcript import shorten_for
from codefilter.denoise.ranking import Request
from codefilter.denoise.settings import MIN_MAX_CHARS, Settings

# A hook's reply, or None to change nothing; and a problem to report.
Response = tuple[dict[str, Any] | None, str | None]


class Limit(NamedTuple):
    host: str
    length: int
    # A host in JavaScript counts UTF-16 units, and any other counts bytes.
    in_bytes: bool = False

    def measure(self, text: str) -> int:
        return len(text.encode(errors="replace")) if self.in_bytes else len(text.encode("utf-16-le", "replace")) // 2


def shorten_within(limit: Limit, log: str | bytes, request: Request, transcript: str = "") -> Denoised:
    """The user's own `max_chars` comes before the host's limit. Output that is no log is left to the host.

    After a failure nothing is, since the host's cut might take the error.
    """
    settings = Settings.from_environment()
    start = log[:4_000] if isinstance(log, str) else log[:4_000].decode(errors="replace")
    is_limited = not settings.max_chars and (bool(request.exit_code) or not is_answer(request.command, start))
    max_chars = max(limit.length, MIN_MAX_CHARS) if is_limited else settings.max_chars
    while True:
        result = shorten_for(transcript, log, request, settings._replace(max_chars=max_chars))
        size = limit.measure(result.text)
        if not is_limited or size <= limit.length or len(result.text) > max_chars or max_chars == MIN_MAX_CHARS:
            break
        max_chars = max(int(0.98 * len(result.text) * limit.length / size), MIN_MAX_CHARS)
    savings.record(limit.host, log, result)
    return result
