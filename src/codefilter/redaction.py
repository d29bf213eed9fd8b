"""Recognising credentials, so that they are neither stored nor shown. Every pattern runs in linear time."""

import re

MASK = "[secret]"
SOURCE_MASK = "<REDACTED_SECRET>"  # unlike MASK, it is valid in no language, so a completion can be ended at it

_URL_USER = r"(?<=://)[^\s/'\"]{1,2048}@"
_URL_QUERY = r"(://[^\s?'\"]{1,2048})\?[^\s'\"#]*"

# Shapes that are credentials wherever they stand. Each opens with a literal, which `re` finds many times faster than
# a word boundary, and then looks behind for the boundary.
_TOKENS = {
    "private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:[\s\"'+]|\\[nr]|(?:Proc-Type|DEK-Info|Version|Comment): [\w ,.-]{1,80}+){0,60}+[A-Za-z0-9+/=]{20}"
    r"[A-Za-z0-9+/=\s\\]*",
    "AWS key": r"A(?<!\wA)[KS]IA(?![0-9A-Z]{9}EXAMPLE)[0-9A-Z]{16}\b",
    "GitHub token": r"g(?:h[pousr]_(?<!\w....)[A-Za-z0-9]{30,}|ithub_pat_\w{40,})",
    "GitLab token": r"glpat-[\w-]{20,}",
    "Slack token": r"xox[abprs]-[A-Za-z0-9-]{20,}",
    "Slack webhook": r"hooks\.slack\.com/services/T\w{8,12}/B\w{8,12}/\w{20,}",
    "Google key": r"AIza(?<!\w....)[\w-]{35,}",
    "Hugging Face token": r"hf_(?<!\w...)[A-Za-z0-9]{34,}",
    "Stripe key": r"sk_live_[A-Za-z0-9]{20,}",
    "restricted Stripe key": r"rk_live_[A-Za-z0-9]{20,}",
    "API key": r"sk-(?<!\w...)(?=[\w-]{0,40}\d)[\w-]{32,}",
    "Python package index token": r"pypi-AgE[\w-]{50,}",
    "npm token": r"npm_(?<!\w....)[A-Za-z0-9]{36,}",
    "JSON web token": r"eyJ(?<![\w-]...)[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}",
}
_NAMES = ("passw(?:or)?d", "secret", "token", "api[_-]?key", "access[_-]?key", "private[_-]?key")
_SECRET_NAME = rf"(?i:{'|'.join(_NAMES)})\w{{0,20}}"
# In source code, a name alone proves nothing (`token = next(stream)`): the value must look generated.
_ASSIGNED = r"""\w{0,20}+["']?\]?(?:: ?\w{1,12})?[ \t]{0,8}[:=][ \t]{0,8}[bru]?["']([^\s"']{12,200})["']"""
_URL_PASSWORD = r"://[^\s/:@'\"]{1,100}:([^\s/@'\"]{8,200})@"
# In a log, masking too much costs little.
_NAMED = (
    rf"""((?:{_SECRET_NAME}["']?[ \t]{{0,8}}[:=]|--{_SECRET_NAME}(?= )|(?i:authorization: \w{{1,12}}|\bbearer)(?= ))"""
    r"""[ \t]{0,8})("[^"\n]{1,500}"|'[^'\n]{1,500}'|[^\s"']+)"""
)


def find_secret(source: str) -> str | None:
    """The kind of the first credential in source code, if it holds one."""
    for kind, pattern in _TOKENS.items():
        if re.search(pattern, source):
            return kind
    lowered = source.lower()  # one name at a time in lower case is far faster than all of them in any case
    if any(_looks_generated(value) for name in _NAMES for value in re.findall(name + _ASSIGNED, lowered)):
        return "password or key"
    return "password in a URL" if any(map(_looks_generated, re.findall(_URL_PASSWORD, source))) else None


def secret_spans(source: str) -> list[tuple[int, int]]:
    """Where the credentials in source code start and end. The spans are in order, and each lies within one line."""
    tokens = re.finditer("|".join(_TOKENS.values()), source)
    return [
        (token.start() + line.start(), token.start() + line.end())
        for token in tokens
        for line in re.finditer(r"[^\r\n]+", token[0])
    ]


def mask_source(source: str) -> str:
    """Source code with each credential replaced by SOURCE_MASK. Its lines keep their numbers."""
    for start, end in reversed(secret_spans(source)):
        source = source[:start] + SOURCE_MASK + source[end:]
    return source


def strip_url_credentials(text: str) -> str:
    """Remove the user, password and query from every URL in `text`."""
    return re.sub(_URL_QUERY, r"\1", re.sub(_URL_USER, "", text))


def mask_secrets(text: str) -> str:
    """Hide whatever may be a credential, in text that is about to be shown or sent."""
    text = re.sub(_URL_USER, MASK + "@", text)
    for pattern in _TOKENS.values():
        text = re.sub(pattern, MASK, text)
    return re.sub(_NAMED, rf"\1{MASK}", text)


def _looks_generated(value: str) -> bool:
    if re.search(r"[{}<>]|://|%[s(]|(?i:example|placeholder|changeme|dummy|xxxx)", value):
        return False
    letter_digit_changes = len(re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])", value))
    return letter_digit_changes >= 3 and len(set(value)) >= 8
