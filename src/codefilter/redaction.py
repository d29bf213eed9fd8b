"""Recognising credentials, so that they are neither stored nor shown. Every pattern runs in linear time."""

import re

MASK = "[secret]"

_URL_USER = r"(?<=://)[^\s/'\"]{1,2048}@"
_URL_QUERY = r"(://[^\s?'\"]{1,2048})\?[^\s'\"#]*"

# Shapes that are credentials wherever they stand.
_TOKENS = {
    "private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[\s\"'+]|\\n){0,40}[A-Za-z0-9+/=]{20}"
    r"[A-Za-z0-9+/=\s\\]*",
    "AWS key": r"\b(?:AKIA|ASIA)(?![0-9A-Z]{9}EXAMPLE)[0-9A-Z]{16}\b",
    "GitHub token": r"\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,})",
    "GitLab token": r"\bglpat-[\w-]{20,}",
    "Slack token": r"\bxox[abprs]-[A-Za-z0-9-]{20,}|hooks\.slack\.com/services/T\w{8,12}/B\w{8,12}/\w{20,}",
    "Google key": r"\bAIza[\w-]{35}",
    "Hugging Face token": r"\bhf_[A-Za-z0-9]{34,}",
    "Stripe key": r"\b[sr]k_live_[A-Za-z0-9]{20,}",
    "API key": r"\bsk-(?=[\w-]{0,40}\d)[\w-]{32,}",
    "package index token": r"\b(?:pypi-AgE[\w-]{50,}|npm_[A-Za-z0-9]{36})",
    "JSON web token": r"(?<![\w-])eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}",
}
_SECRET_NAME = r"(?i:passw(?:or)?d|secret|token|api[_-]?key|access[_-]?key|private[_-]?key)\w{0,20}"
# In source code, a name alone proves nothing (`token = next(stream)`): the value must look generated.
_ASSIGNED = _SECRET_NAME + r"""["']?\]?(?:: ?\w{1,12})?[ \t]{0,8}[:=][ \t]{0,8}[bru]?["']([^\s"']{12,200})["']"""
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
    for kind, pattern in (("password or key", _ASSIGNED), ("password in a URL", _URL_PASSWORD)):
        if any(_looks_generated(match[1]) for match in re.finditer(pattern, source)):
            return kind
    return None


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
