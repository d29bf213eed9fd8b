"""Whether a value is a secret, given how much its name or place says."""

import re
from enum import IntEnum
from itertools import pairwise

Span = tuple[int, int]
JUDGED_CHARS = 100  # A longer value is judged by its start.


class Evidence(IntEnum):
    """What a name or a place says about its value."""

    NONE = 0
    WEAK = 1  # The value of `key` or `auth` must look generated.
    TOKEN = 2  # Parsers use `token` too, so a phrase counts and an identifier does not.
    STRONG = 3  # Any value of `password` or `api_key` counts, except a placeholder or a label.


_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
# Each letter, then those that often follow it. These 46% of all pairs make up 97% of those in the words of Python's
# standard library.
_FOLLOWERS = (
    "abcdfgiklmnprstuvwxy baceijlorsuy cacdehiklmorstu dabcdefilnoprstu eabcdefgiklmnopqrstvwxy faefilorstuy "
    "gaeghilnorsu haeiort iabcdefglmnoprstvxz ju keilsw lacdeilnopstuy mabdeilmopstu nacdefgiklnopstuvy "
    "oabcdfgiklmnoprstuvw padefhiloprstuy qu rabcdefgiklmnoprstuvwy sacdefghiklmnoprstuwy tabcdefhilmnoprstuwy "
    "uabcdefgilmnoprst vaeio waehinors xceipt yeimnpst ze"
)
_COMMON_PAIRS = {(letters[0], letter) for letters in _FOLLOWERS.split() for letter in letters[1:]}
_SHORT_WORD = re.compile("a[st]|by|db|i[dfnops]|no|o[fnr]|to|up|8|16|32|64|128|256|512")
# Placeholders, templates, paths, patterns, types, encodings, and words in languages other than English.
_NOT_A_SECRET = re.compile(
    r"""REDACTED | \[secret\] | \$\{[\w.]{2} | \$\([a-z]{2} | \{\{[\s.\w]{2} | \{[a-z_][\w.]+[}\[(:!] | \#\{\w\w
    | %\(\w+\)s | <%= | ^\W?(?:\{\w*\}|%s) | (?:\{\d?\}|%s)\W?$ | [-_:/ ](?:\{\w?\}|%s)[-_:/ ]
    | ^<[\w |/:.-]+>(?:$|@<) | ^\[[\w -]+\]$ | ^\$(?:[A-Z_\d]+|[a-z_]+|env:\w+)$ | ^%\w+%$ | ^__\w+__$ | \.\.\. | \*\*\*
    | (?i: example | placeholder | change[-_ ]?(?:me|this) | replace[-_ ]?(?:me|this|with) | dummy | xxxx | redacted
         | (?<![a-z])your[-_ ] | [-_ ]here$ | ^(?:none|null|undefined|required|optional|string|default|unknown)$ )
    | ^(?:[a-z][a-z+]+://|\.{0,2}/[a-z]{3,}[/.]|~/|[A-Z]:\\\\?[A-Z][a-z]{3}|arn:aws) | \.(?:pem|key|json|txt|ya?ml)$
    | \\[wdsS][+*] | \(\?[:Pi] | a-z | A-Z | 0-9[\]a] | \[\^.{0,12}\][+*] | ^/\^ | (?:\w\|\w+){3} | \\u[\dA-Fa-f]{4}
    | ^(?:Optional|Union|Iterable|Sequence|[Ll]ist|[Dd]ict)\[ | [a-z]->[a-z]{2} | ^<\|\w | ^(.)\1*$
    | ^(?i:utf|latin|iso|cp|windows)[-_\d]{1,8}[a-z]{0,3}$ | ^(?=.*[^ -~])(?:\D{0,11}|\D*[ ]\D*|[^!-~]*)$""",
    re.VERBOSE,
)
_KEYWORD = re.compile(r"passw|passphrase|pwd|secret|token|credential|apikey|\b(?:passe?|keys?|auth\w*)\b")
_PLAIN_WORDS = re.compile(r"[-_.:/$@]{0,2}(?:(?:[A-Z]?[a-z]++|[A-Z]++)\d?[-_.:/ ]{0,2})+")
_MESSAGE = re.compile(r"(?i)[.:?]\s?$|\b(?:must|required|invalid|enter|please|should|cannot|not|field|missing|wrong)\b")
# People make passwords of words, a number and often a symbol.
HUMAN_PASSWORD = re.compile(
    r"(?=.*\d)(?=.*[A-Za-z]{2})(?=.*[!@#$%&*?])[\w!@#$%&*?.+-]+"
    r"|(?:[A-Z][a-z]+[-_.]?)+(?:19|20|12)\d{1,4}(?:[-_.]?[A-Za-z]+)?"
)
_PASSPHRASE = re.compile(r"[A-Za-z]{16,}|[A-Za-z]+(?:-[A-Za-z]+){2,}")
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)


def words_of(text: str) -> list[str]:
    """The words and numbers of a name in any case style, in lower case."""
    return [word.lower() for word in _WORD.findall(text)]


def is_secret(value: str, evidence: Evidence, name: str = "") -> bool:
    value = value[:JUDGED_CHARS]
    if not evidence or len(value) < (6 if evidence is Evidence.STRONG else 10) or _NOT_A_SECRET.search(value):
        return False
    if looks_generated(value) or HUMAN_PASSWORD.fullmatch(value):
        return True
    if evidence is Evidence.WEAK:
        return False
    if not _PLAIN_WORDS.fullmatch(value) and " " not in value:
        return evidence is Evidence.STRONG or len(value) >= 12
    if len(value) < 12 or _is_label(value, name):
        return False
    return evidence is Evidence.STRONG or (bool(_PASSPHRASE.fullmatch(value)) and not mentions_secret(value))


def mentions_secret(text: str) -> bool:
    """Whether it names a secret, as "x-api-key" does. One that boasts, as "super-secret-key" does, is used as one."""
    words = " ".join(words_of(text))
    return bool(_KEYWORD.search(words)) and not re.match("(?:my ?)?(?:super|top|very|strong)|my ?se", words)


def looks_generated(value: str) -> bool:
    """Whether it reads as random characters and not as words."""
    if _UUID.fullmatch(value):
        return True
    if " " in value or not re.search("[A-Za-z]", value):
        return False
    symbols = len(re.findall(r"[^\w./:-]", value))
    if not symbols and not re.search(r"[A-Za-z\d]{6}", value):
        return False
    return symbols + randomness(value) >= max(3, len(value) / 4 if re.search("[-_./:]", value) else len(value) / 5)


def randomness(text: str) -> int:
    """The number of rare pairs of letters, of fragments too short to be words, and of numbers."""
    count = 0
    for word in words_of(text):
        if word.isdigit() or len(word) <= 2:
            count += 0 if _SHORT_WORD.fullmatch(word) else 1 + len(word) // 5
        else:
            count += sum(pair not in _COMMON_PAIRS for pair in pairwise(word))
    return count


def _is_label(value: str, name: str) -> bool:
    """Whether words are a message, or the name of a variable, a header or a setting, and so not a passphrase."""
    words = words_of(value)
    if set(words) <= set(words_of(name)) or re.fullmatch(r"[A-Z\d]*(?:_[A-Z\d]+)+", value):
        return True
    if " " in value:
        return mentions_secret(value) or bool(_MESSAGE.search(value))
    if re.search("[.:/]", value):
        return mentions_secret(value) or not (value.islower() or value.istitle())
    return mentions_secret(value) if len(words) > 1 else bool(_KEYWORD.fullmatch(value.lower()))
