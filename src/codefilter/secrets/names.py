"""What the name of a variable, a setting or a function says about its value."""

import re
from functools import lru_cache

from codefilter.secrets.values import Evidence, words_of

# These are matched against a name's words, joined by spaces.
_STRONG = re.compile(
    r"(?:pass ?(?:word|wd|phrase|code)|\b(?:db|pg|ssh|user|admin|root|smtp|mail|store|key|mysql|redis|ftp)?pass"
    r"|pwd|\bpw|\bpsk|(?:api|access|secret|private|priv|account|app|auth|client|consumer|crypto|encryption|hmac"
    r"|jwt|licen[sc]e|master|service|shared|signing|subscription|aes|fernet|admin|write|deploy|stripe|open ?ai|gemini"
    r"|anthropic|aws|azure|google|maps|firebase|supabase|send ?grid|mailgun|twilio|algolia|datadog|sentry|django) ?key"
    r"|(?:api|access|auth|bearer|bot|refresh|secret|security|session|github|gitlab|slack|hf|admin|private) ?token"
    r"|secret)s?\b"
)
_TOKEN = re.compile(r"token\b|\bcredentials?\b|\bcreds\b")
_WEAK = re.compile(r"\b(?:keys?|tokens|o?auth|authorization|sig)\b")
# A word after the keyword that shows the value to be something about the secret.
_METADATA = re.compile(
    r"\b(?:name|ids?|url|uri|path|file(?:name)?|dir|type|kind|field|label|prompt|message|msg|error|text|hint|header"
    r"|param(?:eter)?|env|var|re|regexp?|pattern|format|fmt|template|prefix|suffix|len|length|size|class|method|mode"
    r"|endpoint|chars|alphabet|hash(?:es|ers?)?|digest|algorithm|arn|ref|index|map|usage|oid|at|version|code)s?\b"
)
_QUALIFIERS = re.compile(
    r"(?: (?:\d+|v|value|val|str|string|bytes|b|base|hex|raw|plain|prod|production|dev|test|staging|live|local|old|new"
    r"|default|admin|root|db|primary|secondary|for \w+))*"
)
_NOT_SECRET = re.compile(
    r"\b(?:(?:public|pub|publishable|primary|foreign|sort|cache|partition|idempotency|row|object|map) keys?"
    r"|(?:[be]os|pad|unk|sep|cls|mask|image|video|audio|start|end|special|next|page|continuation|key) tokens?"
    r"|(?:first|second|render|compiler|forward|backward|low|high|band|per|on|to) pass|redacted secret)\b"
)


@lru_cache(maxsize=4096)
def evidence_of(name: str) -> Evidence:
    """The evidence of its strongest keyword, or one level less if unknown words follow that."""
    words = " ".join(words_of(name))
    if _NOT_SECRET.search(words):
        return Evidence.NONE
    best = Evidence.NONE
    for pattern, evidence in ((_STRONG, Evidence.STRONG), (_TOKEN, Evidence.TOKEN), (_WEAK, Evidence.WEAK)):
        for keyword in pattern.finditer(words):
            if _QUALIFIERS.fullmatch(words, keyword.end()):
                return evidence
            if not _METADATA.search(words, keyword.end()):
                best = max(best, Evidence(evidence - 1))
    return best
