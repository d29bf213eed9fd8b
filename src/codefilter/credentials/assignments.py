"""Values that are known by the name they are given, in code, in settings and in comments."""

import re
from collections.abc import Iterator

from codefilter.credentials.literals import (
    QUOTE,
    block_lines,
    line_before,
    list_spans,
    literal_spans,
    matched,
    open_quote,
)
from codefilter.credentials.names import evidence_of
from codefilter.credentials.values import (
    JUDGED_CHARS,
    Evidence,
    Span,
    is_human_password,
    is_secret,
    looks_generated,
    mentions_secret,
    oddness,
    words_of,
)

# The rest of a name, unless what follows shows at once that it is given no value. These read lower-case text.
_NAME_END = r"""[\w-]{0,40}+(?=
    [ \t]{0,80}+[:=] | \\?["'`>] | \]\ ?= | \[\w{0,20}\]\ ?= | \(\s{0,80}+\w?["'`] | \?: | \.equals | \r?\n\ +value:
    | [ \t]{1,80}+(?: ["'`\\{?|!] | l" | or\ ["'] | (?:string|\[\]byte)\ = | \+= | <-
                  | is:?\ \S{10} | (?![a-z_]{0,11}\W?\s)\S{6} ) )"""
_NAMES = [
    *(re.compile(keyword + _NAME_END, re.VERBOSE) for keyword in ("p(?:ass|w|sk)", "cre[dt]", "ke[yn]")),
    re.compile(r"""uth(?<=auth)(?:orization)?(?=["'\]]{0,2} ?[:=])"""),
]
_NAME_START = re.compile(r"[\w.-]*")  # matched against reversed text

# Most names such as `key` are given short or computed values, and are passed over at once.
_LONG_VALUE = re.compile(
    r""".?[^\n"'`]{0,40}+(?:\n\s{0,80}+)?["'`][^\s"'`]{10}|["']?\s{0,40}+[:=>]\s{0,40}+(?![a-z]*+_)[\w+/-]{12}"""
)

_SPACE = r"(?:[ \t]{0,80}+(?:\\?\r?\n[ \t]{0,80}+)?)"
_COMMENT = r"(?:[ \t]{1,8}+(?:\#|//)[^\n]{0,120}+(?=\n))?"
_TYPE = r"(?:\??:[ ]?[\w.&'\[\]<>|, ]{1,40}?|[ ]{1,20}(?:string|\[\]byte)|\[\w{0,20}\]|[ ]\{[ ]?get;[ \w;]{0,20}\})"
_OPERATOR = r"(?:=>|[:?+|!]=|\?\?=|\|\|=|={1,3}|!==|<-|:)"
_WRAPPER = rf"(?:(?:new[ ]|\[\]|&)?(?P<wrapper>[\w.:<>]{{0,40}}+)[({{]{_COMMENT}{_SPACE}){{0,2}}"
_DEFAULT = r"(?:\bor\b|\|\||\?\?|\?:|\bdefault(?:_?[vV]alue)?[ ]?[=:(]|\.(?:unwrap_or|orElse|getOrElse|equals)\()"
_CLOSER = r"""(?:\\?["'`])?\]{0,2}"""
# What may stand between a name and its literal.
_TO_LITERAL = re.compile(
    rf"""(?:
      (?P<assigned> {_CLOSER} {_TYPE}?? [ \t]{{0,80}}+ {_OPERATOR} {_COMMENT} {_SPACE} {_WRAPPER} )
    | {_CLOSER} \)? (?:\.ok\(\))? {_SPACE} {_DEFAULT} {_SPACE}
    | ["'] (?:[ ]+[\w:]+="[^"\n]{{0,40}}")?? \s{{1,80}}+ (?i:value|content|default(?:value)?)=
    | ["']?,? \s{{1,80}}+ ["']?value["']?: [ ]?
    | ["'], [^\n()]{{0,80}}? {_SPACE} \bdefault[ ]?[=:][ ]?
    | (?P<argument> ["'`], {_SPACE} )
    | (?P<call> \( {_SPACE} )
    | (?P<spaced> (?:[ ]is)? [ \t]{{1,80}}+ (?:\\\r?\n[ \t]{{0,80}}+)? )
    | (?P<listed> {_CLOSER} {_TYPE}?? [ ]?[=:][ ]? \[ {_SPACE} )
    )(?={QUOTE})""",
    re.VERBOSE,
)
# `password = env("DB", "...")` and `password = given or "..."`.
_TO_FALLBACK = re.compile(
    rf"""{_CLOSER} {_TYPE}?? [ ]?[=:][ ]? (?:
      [\w.]{{0,40}}?(?i:env|get|config|property)\w{{0,20}}\( {_SPACE} ["'][\w.-]{{1,60}}+["'], {_SPACE}
    | [^\n;,]{{1,100}}? (?:,[ ])? {_DEFAULT} {_SPACE}
    )(?={QUOTE})""",
    re.VERBOSE,
)
_TO_BARE = re.compile(
    r"""(?: (?P<element>(?:[ ]\w+="[^"\n]{0,40}")?>(?:\s{0,80}+<!\[CDATA\[|\s{0,80}+))
    | ["']?(?P<operator>[ \t]{0,40}+(?::[-=]|\?=|[=:])[ \t]{0,40}+)
      (?P<block>(?:[|>][-+]?)?\r?\n[ \t]{1,80}+)?
    | (?P<value>\r?\n[ ]{1,80}+value:[ ])
    | (?P<spaced>(?:[ ]is:?)?[ \t]{1,40}+)
    )(?=[^\s"'`]\S{5})""",
    re.VERBOSE,
)
_JOINED = re.compile(rf". ?\+ ?(?={QUOTE})")
_SETTER = re.compile(r"(?i)(?:env|get|set|put|add|def|config|header|propert|fetch|param|value)\w*\(\s*[\"'`]\Z")
_LINE_START = re.compile(r"""[\s#;/*-]*(?:(?:export|ENV|ARG|set|local|readonly|declare -\w) )?["']?""")
_EXPRESSION = re.compile(
    r"[-*&!~(\[{:]{0,3}[A-Za-z_$][\w$]*+(?:(?:\??\.|->|::)[A-Za-z_#][\w$]*+)*+(?=[(\[<,;:)\]}!]|$)"
)
_PLAIN_CODE = re.compile(r"""[A-Za-z_.]{3,}+(?:[(\[](?:[A-Za-z_]{3}|["')]|$)|[,)]+$)|\w?["']|0x[\dA-Fa-f]{1,16}\b""")
_RUNS = {
    separator + quote: re.compile(rf"[^\s{separator}{quote}]*+")
    for separator in ("", ";", "&#)", "<", "}")
    for quote in ("", '"', "'", "`")
}
_NEXT_FIELD = re.compile(r"[^\s;]{1,200}+;[\w ]{2,30}=")
_LINE_END = re.compile(r"[ \t]{0,80}+(?:[\r\n#]|\Z)")
_PHRASE = re.compile(r"[a-z]{2,12}(?: [a-z]{2,12}){2,9}(?=[\r\n<;\"']|\Z)")


def assignment_spans(source: str, lowered: str) -> Iterator[Span]:
    done = 0
    for end in sorted({name.end() for pattern in _NAMES for name in pattern.finditer(lowered)}):
        if end <= done:
            continue
        name = matched(_NAME_START, source[max(end - 80, 0) : end][::-1])[::-1]
        evidence = evidence_of(name)
        if evidence > Evidence.WEAK or (evidence and _LONG_VALUE.match(source, end)):
            lead = line_before(source, end - len(name))
            spans = _quoted(source, end, lead, name, evidence) or _unquoted(source, end, lead, name, evidence)
            if spans:
                yield from spans
                done = spans[-1][1]


def _quoted(source: str, end: int, lead: str, name: str, evidence: Evidence) -> list[Span]:
    if link := _TO_LITERAL.match(source, end):
        start = link.end()
        if source[end] not in "\"'`" and source[start] == open_quote(lead):  # as in `print("password: " + text)`
            joined = _JOINED.match(source, start)
            return literal_spans(source, joined.end(), evidence, name) if joined else []
        if link["listed"]:
            return list_spans(source, start)
        if spans := literal_spans(source, start, min(evidence, _limit(source, link, lead, name)), name):
            return spans
    if evidence > Evidence.WEAK and (link := _TO_FALLBACK.match(source, end)):
        return literal_spans(source, link.end(), evidence, name)
    return []


def _limit(source: str, link: re.Match[str], lead: str, name: str) -> Evidence:
    """How far the syntax between a name and a literal shows that the literal is the name's value."""
    if link["argument"]:
        before = source[max(link.start() - len(name) - 120, 0) : link.start() - len(name)]
        is_value = bool(_SETTER.search(before))
        if not is_value and evidence_of(name) is Evidence.WEAK:
            return Evidence.NONE
    elif link["call"]:
        is_value = not re.search(r"(?i)(?:get|read|load|fetch|find|ask|prompt|has|is|delete|require)[^.]*$", name)
    elif link["spaced"]:
        is_value = (
            name.startswith("-") or "is" in link["spaced"] or bool(re.search(r"(?i)(?:define|env|with)\s+$", lead))
        )
    else:
        is_value = not link["wrapper"] or bool(re.search("(?i)str|secret|byte|from|some|of$|code$", link["wrapper"]))
    return Evidence.STRONG if is_value else Evidence.WEAK


def _unquoted(source: str, end: int, lead: str, name: str, evidence: Evidence) -> list[Span]:
    if not (link := _TO_BARE.match(source, end)):
        return []
    start, quote = link.end(), "" if source[end] in "\"'" else open_quote(lead)
    opens_line = bool(_LINE_START.fullmatch(lead))
    is_tight = link["operator"] == "="
    separator, may_be_code = "", False
    if link["element"]:
        if not re.search(r"(?<!\w)<(?:\w+:)?$", lead):
            return []
        separator = "<"
    elif lead.endswith("${"):
        separator = "}"
    elif is_tight and re.search(r"(?:[?&]|&amp;|\w#)$", lead):
        separator = "&#)"
        quote = quote or '"'
    elif is_tight and not opens_line and (quote or re.search(r"=[^=]*;[\w ]{0,20}$", lead)):
        separator = ";" if ";" in lead or _NEXT_FIELD.match(source, start) else ""
    elif link["spaced"]:
        if name.lower() in ("pass", "key"):  # verbs and nouns of ordinary comments
            return []
        if not (name.startswith("--") or re.search(r"\b(?:ENV|login \S+) $", lead) or name == "requirepass"):
            if evidence < Evidence.STRONG and "is" not in link["spaced"]:
                return []
            evidence, may_be_code = Evidence.WEAK, True
    else:
        may_be_code = not (
            link["value"] or (is_tight and (name.startswith("-") or (name.isupper() and "(" not in lead)))
        )

    run = _RUNS[separator + quote]
    head = matched(run, source[start : start + JUDGED_CHARS])
    if evidence is Evidence.STRONG and (opens_line or separator) and (phrase := _PHRASE.match(source, start)):
        return [phrase.span()] if not re.search(r"\b(?:the|an?|to|of|if|is|in|or|and|for|not)\b", phrase[0]) else []
    if _PLAIN_CODE.match(head) and not separator and oddness(head) < 3:
        return []
    if may_be_code:
        ends_line = _LINE_END.match(source, start + len(head))
        is_setting = opens_line and bool(ends_line) and not name.startswith(("self.", "this."))
        if _is_code(head, evidence, is_setting):
            return []
        if not is_setting and not is_tight:
            evidence = Evidence.WEAK
    if not is_secret(head, evidence, name):
        return []
    stop = start + len(matched(run, source, start))
    return [(start, stop), *(block_lines(source, stop) if link["block"] else [])]


def _is_code(value: str, evidence: Evidence, is_setting: bool) -> bool:
    """Whether text without quotes is an expression or a type. `is_setting`: it is a line's only value, as in YAML."""
    if re.fullmatch(r"[-+]?(?:0x[\da-fA-F]+|[\d.e-]{1,11})[uUlL]*[,;)]*", value):
        return True
    if is_setting and is_human_password(value):
        return False
    if identifier := re.fullmatch(r"([A-Za-z_]\w*)[,;:.)]*", value):
        word = identifier[1]
        if re.fullmatch(r"[A-Za-z]+\d{2,}[A-Za-z]*", word) and not re.search("16|32|64|128|256|512", word):
            return not (is_setting and word == value)
        if looks_generated(word) and ("_" not in word or (is_setting and oddness(word) > 4)):
            return not is_setting and word != value and not re.search(r"\d", word)
        is_phrase = len(word) >= 16 and len(words_of(word)) != 2 and "_" not in word and not mentions_secret(word)
        return not (is_setting and word == value and evidence is Evidence.STRONG and is_phrase)
    if is_setting and evidence > Evidence.WEAK and re.search(r"[A-Za-z\d][!@#$%^?~\\]+[A-Za-z\d]|[@#$%^]", value[1:]):
        return bool(re.search(r"""[(\[]\w?["']""", value))
    if _EXPRESSION.match(value) or re.search(r"""[(\[{]\w?["'`]|^\w?["']|^[(\[{]""", value):
        return not (is_setting and evidence > Evidence.WEAK and _is_garbled(value))
    return not is_setting and bool(re.search(r"[(\[{=<>|]\w|\w\.\w", value)) and not _is_garbled(value)


def _is_garbled(value: str) -> bool:
    """Whether it is too random to be code, even with short names."""
    return oddness(value) >= max(3, len(value) / 4) and not re.search(r"[a-z]{5}|\(\)|\w\[[\w:-]+\]|[\"']", value)
