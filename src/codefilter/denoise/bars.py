"""Progress bars, which draw each frame over the last after a carriage return or backspaces."""

import re

_FRAME = r"([^\r\x08]*+)([\r\x08][\r\x08 ]*(?<! )|$)"
_BAR = (
    r"\d ?%|\d ?/ ?\d|\d ?[kKMG]i?B\b|\d(?:it|[kKM]) |[=#█━.]{4}|\bETA\b|^\s*+[-\\|/⠀-⣿]?\s*$|^\s*[⠀-⣿] "
    r"|\d:\d\d:\d\d +[\d-]"
)
_MESSAGE_WORDS = ("err", "fail", "warn", "exception", "assert", "expect", "passed", "skip", "nan")
_MESSAGE = rf"(?<![/_-])(?:{'|'.join(_MESSAGE_WORDS)}\b)"
_MAX_FRAME_CHARS = 400


def without_redraws(line: str) -> str:
    """Drop a frame only if it is a bar and another bar is drawn over it, so each bar's last state stays."""
    looks_like_bar, has_message = re.compile(_BAR).search, re.compile(_MESSAGE).search
    # Most bars hold no message at all, and then no frame needs to be searched for one.
    may_hold_message = any(map(line.lower().__contains__, _MESSAGE_WORDS))
    kept = []
    pending = ""
    for match in re.finditer(_FRAME, line):
        frame = match[1]
        if not frame.strip():
            continue
        is_message = may_hold_message and has_message(frame.lower())
        if len(frame) < _MAX_FRAME_CHARS and looks_like_bar(frame) and not is_message:
            pending = match[0]
        else:
            kept += [pending, match[0]]
            pending = ""
    return "".join(kept) + pending
