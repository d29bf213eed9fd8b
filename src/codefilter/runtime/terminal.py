"""Text that is safe to show. Source code, file names and other programs' errors may hold a terminal's escape codes."""

import re


def printable(text: str) -> str:
    """Each control character but the tab and the line feed becomes U+FFFD."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text.replace("\r\n", "\n"))
