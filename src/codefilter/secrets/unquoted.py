"""Values without quotes. The language is unknown, so `password = x` may be a setting, or code that names a variable."""

import re

from codefilter.secrets import values
from codefilter.secrets.literals import block_lines, matched, open_quote
from codefilter.secrets.values import JUDGED_CHARS, Evidence, Span, is_secret, looks_generated, randomness, words_of

_TO_VALUE = re.compile(
    r"""(?: (?P<element>(?:"|[ ]\w+="[^"\n]{0,40}")?>(?:\s{0,80}+<!\[CDATA\[|\s{0,80}+))
    | ["']?(?P<operator>[ \t]{0,40}+(?::[-=]|\?=|=(?!=)|:)[ \t]{0,40}+)
      (?P<block>(?:[|>][-+]?)?(?:\r?\n[ ]{0,80}+\#[^\n]{0,200}+){0,4}\r?\n\#?[ \t]{1,80}+)?
    | (?P<value>\r?\n[ ]{1,80}+value:[ ])
    | (?P<spaced>(?:[ ]is:?)?[ \t]{1,40}+)
    )(?=[^\s"'`]\S{5})""",
    re.VERBOSE,
)
_LINE_START = re.compile(r"""[\s#;/*-]*(?:(?:export|ENV|ARG|set|local|readonly|declare -\w) )?["']?""")
_EXPRESSION = re.compile(
    r"[-*&!~(\[{:]{0,3}[A-Za-z_$][\w$]*+(?:(?:\??\.|->|::)[A-Za-z_#][\w$]*+)*+(?=[(\[<,;:)\]}!]|$)"
)
_PLAIN_CODE = re.compile(
    r"""(?:self|this|settings|config|args|os|process)\.|[A-Za-z_.]{3,}+(?:[(\[](?:[A-Za-z_]{3}|["')]|$)|[,)]+$)"""
    r"""|\w?["']"""
)
# A value runs to a space, to its format's separator, or to the end of the string that holds it.
_STOPS = {"": r"\s", ";": r"[\s;]", "<": r"[\s<]", "}": r"[\s}]", "&": r'[\s"]|\)(?!\w)|&(?:[\w.]{1,40}[=\[]|amp;|\W)'}
_NEXT_FIELD = re.compile(r"[^\s;]{1,200}+;[\w ]{2,30}=")
_LINE_END = re.compile(r"[ \t]{0,80}+(?:[\r\n#]|\Z)")
_IN_COMMENT = re.compile(r"(?:^|\s)(?:#|//|/\*|<!--)")
_PROSE_END = re.compile(rf"""{_LINE_END.pattern}|["'`]| ?(?:-->|\*/)""")
_BITS = re.compile("16|32|64|128|256|512")
_PHRASE = re.compile(r"[a-z]{2,12}(?: [a-z]{2,12}){2,9}(?=[\r\n<;\"']|\Z)")
_STOP_WORD = re.compile(r"\b(?:the|an?|to|of|if|is|in|or|and|for|not)\b")


def unquoted_spans(source: str, end: int, lead: str, name: str, evidence: Evidence) -> list[Span]:
    """The value of the name that ends at `end`, if it is a secret. `lead` stands before the name on its line."""
    if not (link := _TO_VALUE.match(source, end)):
        return []
    start, quote = link.end(), "" if source[end] in "\"'" else open_quote(lead)
    opens_line = bool(_LINE_START.fullmatch(lead))
    separator = _separator(link, lead, quote)
    is_data = separator is not None or _is_data(link, lead, name)
    if not is_data and link["element"]:
        return []
    if not is_data and link["spaced"]:
        if name.lower() in ("pass", "key") or (evidence < Evidence.STRONG and "is" not in link["spaced"]):
            return []
        evidence = Evidence.WEAK
    if evidence is Evidence.STRONG and (opens_line or separator) and (phrase := _PHRASE.match(source, start)):
        return [] if _STOP_WORD.search(phrase[0]) else [phrase.span()]

    run = re.compile(rf"(?:(?!{_STOPS[separator or '']}|{quote or '$'}).)*+")
    value = matched(run, source[start : start + JUDGED_CHARS])
    if not separator and _PLAIN_CODE.match(value) and randomness(value) < 3:
        return []
    if not is_data:
        is_prose = bool(quote or _IN_COMMENT.search(lead))
        is_last = (_PROSE_END if is_prose else _LINE_END).match(source, start + len(value))
        is_setting = (opens_line or is_prose) and bool(is_last) and not name.startswith(("self.", "this."))
        if _is_code(value, evidence, is_setting):
            return []
        if not is_setting and link["operator"] != "=":
            evidence = Evidence.WEAK
    if not is_secret(value, evidence, name):
        return []
    stop = start + len(matched(run, source, start))
    return [(start, stop), *(block_lines(source, stop) if link["block"] else [])]


def _separator(link: re.Match[str], lead: str, quote: str) -> str | None:
    """What ends a value in XML, a shell's default, a query or a connection string. None if it is in none of them."""
    if link["element"]:
        return "<" if re.search(r'(?<![\w:])<(?:\w+:|\w+ (?:key|name)=")?$', lead) else None
    if lead.endswith("${"):
        return "}"
    if link["operator"] != "=":
        return None
    if re.search(r"(?:[?&]|&amp;|\w#)$", lead):
        return "&"
    if quote or re.search(r"=[^=]*;[\w ]{0,20}$", lead):
        return ";" if ";" in lead or _NEXT_FIELD.match(link.string, link.end()) else ""
    return None


def _is_data(link: re.Match[str], lead: str, name: str) -> bool:
    """Whether it is an option or an environment variable, whose value cannot be code."""
    if link["spaced"]:
        return name.startswith("--") or name == "requirepass" or bool(re.search(r"\b(?:ENV|login \S+) $", lead))
    if link["operator"] == "=":
        return name.startswith("-") or (name.isupper() and "(" not in lead)
    return bool(link["value"])


def _is_code(value: str, evidence: Evidence, is_setting: bool) -> bool:
    """Whether it is a number, an expression or a type. `is_setting`: it is its line's only value, as in YAML."""
    if re.match(r"0x[\dA-Fa-f]{1,16}[uUlL]*\b|[-+]?[\d.e-]{1,11}[uUlL]*[,;)]*$", value):
        return True
    if values.HUMAN_PASSWORD.fullmatch(value if is_setting else value.rstrip(",;")):
        return False
    if identifier := re.fullmatch(r"([A-Za-z_]\w*)([,;:.)]*)", value):
        return _is_identifier(identifier[1], evidence, is_setting and not identifier[2], bool(identifier[2]))
    is_telling = is_setting and evidence > Evidence.WEAK
    if is_telling and re.search(r"[A-Za-z\d][!?~\\]+[A-Za-z\d]|[@#$%^]", value[1:]):
        return bool(re.search(r"""[(\[]\w?["']""", value))
    if _EXPRESSION.match(value) or re.search(r"""[(\[{]\w?["'`]|^\w?["']|^[(\[{]""", value):
        return not (is_telling and _is_garbled(value))
    return not is_setting and bool(re.search(r"[(\[{=<>|]\w|\w\.\w", value)) and not _is_garbled(value)


def _is_identifier(word: str, evidence: Evidence, is_setting: bool, is_punctuated: bool) -> bool:
    """Whether a programmer chose it, rather than a generator or someone making up a password."""
    if re.fullmatch(r"[A-Za-z]+\d{2,}[A-Za-z]*|[A-Z][a-z]{3,}\d[A-Z][a-z]+", word) and not _BITS.search(word):
        return not is_setting
    if looks_generated(word) and ("_" not in word or (is_setting and randomness(word) > 4)):
        return is_punctuated and word.isalpha() and randomness(word) < 5
    count = len(words_of(word))
    is_passphrase = len(word) >= 16 and (count >= 4 if "_" in word else count != 2)
    return not (is_setting and evidence is Evidence.STRONG and is_passphrase) or values.mentions_secret(word)


def _is_garbled(value: str) -> bool:
    """Whether it is too random to be code, even with short names."""
    return randomness(value) >= max(3, len(value) / 4) and not re.search(r"[a-z]{5}|\(\)|\w\[[\w:-]+\]|[\"']", value)
