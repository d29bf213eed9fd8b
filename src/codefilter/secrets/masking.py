"""Masking credentials, so that they are neither stored nor shown. The other modules here hold the rules."""

import re

MASK = "[secret]"
# Unlike MASK, this is valid in no language, so a completion can be ended at it.
SOURCE_MASK = "<REDACTED_SECRET>"

_URL_USER = r"(?<=://)[^\s/'\"]{1,2048}@"
_URL_QUERY = r"(://[^\s?'\"]{1,2048})\?[^\s'\"#]*"

# In a log, masking too much costs little, so any value of a telling name goes.
_SECRET_NAME = r"(?i:passw(?:or)?d|secret|token|(?:api|access|private)[_-]?key)\w{0,20}"
_NAMED_VALUE = (
    rf"""((?:{_SECRET_NAME}["']?[ \t]{{0,8}}[:=]|--{_SECRET_NAME}(?= )|(?i:authorization: \w{{1,12}}|\bbearer)(?= ))"""
    r"""[ \t]{0,8})("[^"\n]{1,500}"|'[^'\n]{1,500}'|[^\s"']+)"""
)


def secret_spans(source: str, cursor: int = 0) -> list[tuple[int, int]]:
    """Where the credentials in source code start and end. The spans are in order, apart, and each within one line."""
    # The rules take a while to compile, and most runs of the denoiser never need them.
    from codefilter.secrets import assignments, logins, tokens

    lowered = source.encode("ascii", "replace").lower().decode()  # Unlike `str.lower`, this keeps every offset.
    found = [*tokens.token_spans(source), *tokens.private_key_spans(source)]
    found += [*assignments.assignment_spans(source, lowered), *logins.login_spans(source, lowered)]
    # A URL's credential may be typed right before its host, with no `@` yet.
    found += logins.login_spans(source[:cursor], lowered[:cursor], lowered.rfind("\n", 0, cursor) + 1)
    spans: list[tuple[int, int]] = []
    for start, end in sorted(found):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def mask_source(source: str) -> str:
    """Source code with each credential replaced by SOURCE_MASK. Its lines keep their numbers."""
    return _replace_secrets(source, SOURCE_MASK)


def strip_url_credentials(text: str) -> str:
    """Remove the user, password and query from every URL in `text`."""
    return re.sub(_URL_QUERY, r"\1", re.sub(_URL_USER, "", text))


def mask_secrets(text: str) -> str:
    """Hide whatever may be a credential, in text that is about to be shown or sent."""
    text = re.sub(_URL_USER, MASK + "@", _replace_secrets(text, MASK))
    return re.sub(_NAMED_VALUE, rf"\1{MASK}", text)


def _replace_secrets(text: str, mask: str) -> str:
    bounds = [0, *(bound for span in secret_spans(text) for bound in span), len(text)]
    return mask.join(text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True))
