"""The one check on text that is bound for a generator or a remote judge: nothing private, and no secret."""

from collections.abc import Sequence, Set
from itertools import accumulate, pairwise

from codefilter.secrets.masking import SOURCE_MASK, secret_spans

MIN_WRAPPED_SECRET = 8  # A shorter value may well be something else in another place.


def clear(pieces: Sequence[str], private_rows: Sequence[int] = (), secrets: Set[int] = frozenset()) -> list[str]:
    """Consecutive pieces of one file, such as a prefix and a suffix, as they may be sent. Their line ends are LF.

    The `private_rows` of the joined pieces are emptied. Secrets are masked, also one that spans two pieces, and so are
    the values in `secrets`, which come from `wrapped_secrets`.
    """
    if private_rows:
        starts = list(accumulate((len(line) + 1 for line in "".join(pieces).split("\n")), initial=0))
        pieces = _replaced(pieces, [(starts[row], starts[row + 1] - 1) for row in private_rows], "")
    if secrets and (spans := _spans_of_values("".join(pieces), secrets)):
        pieces = _replaced(pieces, spans, SOURCE_MASK)
    return _replaced(pieces, secret_spans("".join(pieces), cursor=len("".join(pieces[:-1]))), SOURCE_MASK)


def wrapped_secrets(text: str) -> set[int]:
    """Hashes of the secrets that only another line gives away. A window on the file may lack that line."""
    hashes = set()
    for start, end in secret_spans(text):
        line = text[max(start - 200, 0) : start].rpartition("\n")[2] + text[start : end + 200].partition("\n")[0]
        if end - start >= MIN_WRAPPED_SECRET and not secret_spans(line):
            hashes.add(hash(text[start:end].strip()))
    return hashes


def _spans_of_values(text: str, secrets: Set[int]) -> list[tuple[int, int]]:
    """A wrapped value is all that stands between two quotes, or on a line."""
    fields = text.replace('"', "\n").replace("'", "\n").replace("`", "\n").replace("\\n", "\n\n").split("\n")
    if secrets.isdisjoint(map(hash, map(str.strip, fields))):
        return []
    starts = accumulate((len(field) + 1 for field in fields), initial=0)
    return [
        (start + len(field) - len(field.lstrip()), start + len(field.rstrip()))
        for start, field in zip(starts, fields, strict=False)
        if hash(field.strip()) in secrets
    ]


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
