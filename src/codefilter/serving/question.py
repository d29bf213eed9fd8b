"""What a caller asks, whatever its protocol, and how it is refused."""

from dataclasses import dataclass


class RequestError(Exception):
    """It becomes a reply with this status. The message never quotes the request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Snippet:
    name: str
    text: str


@dataclass(frozen=True)
class Question:
    """Its text has the caller's line ends."""

    prefix: str
    suffix: str = ""
    path: str = ""
    snippets: tuple[Snippet, ...] = ()
    names_are_cut: bool = False  # found in a prompt, where an editor gives only the end of a path
    retrieves: bool = True  # otherwise the snippets are the candidates, whole and in their order
    repositories: tuple[str, ...] = ()  # those that the file may be in


@dataclass(frozen=True)
class Limits:
    """Where a completion ends."""

    max_tokens: int
    stops: tuple[str, ...] = ()
    indent: int = 0  # before a line that is indented less
    seconds: float | None = None  # at the first line end this long after the first token
    lines: int | None = None  # after this many lines that are not blank
