"""An editor's request, whatever its protocol, and the error that refuses it."""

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
class EditorRequest:
    """Its text has the caller's line ends."""

    prefix: str
    suffix: str = ""
    path: str = ""
    snippets: tuple[Snippet, ...] = ()
    has_partial_paths: bool = False  # In a prompt, an editor gives only the end of a path.
    retrieves: bool = True  # Otherwise the snippets are the candidates, whole and in their order.
    repositories: tuple[str, ...] = ()  # The file may be in any of these.


@dataclass(frozen=True)
class CompletionLimits:
    """Where a completion ends."""

    max_tokens: int
    stops: tuple[str, ...] = ()
    indent: int = 0  # It ends before a line that is indented less.
    seconds: float | None = None  # It ends at the first line end this long after the first token.
    lines: int | None = None  # It ends after this many lines that are not blank.
