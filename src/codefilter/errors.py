"""The errors that users see as one message and an exit status, never as a traceback."""


class CodeFilterError(Exception):
    """The work failed."""

    exit_status = 1


class InputError(CodeFilterError):
    """Something that the user gave is wrong; the message says what to change."""

    exit_status = 2


class BlockedError(CodeFilterError):
    """A gate refused the data."""

    exit_status = 3


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote in a message."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
