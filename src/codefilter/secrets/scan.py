"""Running all the rules over a text."""

from codefilter.secrets.assignments import assignment_spans
from codefilter.secrets.logins import login_spans
from codefilter.secrets.tokens import private_key_spans, token_spans
from codefilter.secrets.values import Span


def scan(source: str) -> list[Span]:
    """The rules' spans in order, with those that touch made one."""
    lowered = source.encode("ascii", "replace").lower().decode()  # unlike `str.lower`, this keeps every offset
    found = [
        *token_spans(source),
        *private_key_spans(source),
        *assignment_spans(source, lowered),
        *login_spans(source, lowered),
    ]
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans
