"""The one check on text that is bound for a generator or a remote judge: nothing private, and no secret."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Protocol

from codefilter.secrets.masking import SOURCE_MASK, secret_spans


class PrivateLines(Protocol):
    def private_rows(self, pieces: Sequence[str], is_public: bool) -> list[int]:
        """Which lines of the joined pieces only private files have. It refuses text that is such a file's."""


def clear(pieces: Sequence[str], known: PrivateLines | None = None, is_public: bool = False) -> list[str]:
    """Consecutive pieces of one file, such as a prefix and a suffix, as they may be sent. Their line ends are LF.

    Secrets are masked, also one that spans two pieces. The text of a `known` private file raises PrivateTextError; in
    other text, a line that only private files have is emptied. `is_public` says that the caller named a public file.
    """
    if known and (rows := known.private_rows(pieces, is_public)):
        starts = list(accumulate((len(line) + 1 for line in "".join(pieces).split("\n")), initial=0))
        pieces = _replaced(pieces, [(starts[row], starts[row + 1] - 1) for row in rows], "")
    return _replaced(pieces, secret_spans("".join(pieces)), SOURCE_MASK)


def _replaced(pieces: Sequence[str], spans: Sequence[tuple[int, int]], substitute: str) -> list[str]:
    """The spans count from the first piece's start. Each one's substitute goes into the piece where it starts."""
    text, results = "".join(pieces), []
    for first, last in pairwise(accumulate(map(len, pieces), initial=0)):
        parts, done = [], first
        for start, end in spans:
            if first <= start < last:
                parts += [text[done:start], substitute]
            if start < last and end > first:
                done = min(end, last)
        results.append("".join([*parts, text[done:last]]))
    return results
