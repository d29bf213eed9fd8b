"""Values that are known by the name they are given, in code, in settings and in comments."""

import re
from collections.abc import Iterator

from codefilter.secrets.literals import QUOTE, line_before, list_spans, literal_spans, matched, open_quote
from codefilter.secrets.names import evidence_of
from codefilter.secrets.unquoted import unquoted_spans
from codefilter.secrets.values import Evidence, Span

# The rest of a name, unless what follows shows at once that it is given no value. These read lower-case text.
_NAME_END = r"""[\w-]{0,40}+(?=
    [ \t]{0,80}+[:=] | \\?["'`>] | \]\ ?= | \[\w{0,20}\]\ ?= | [({]\s{0,80}+\w?["'`] | \?: | \.equals | \r?\n\ +value:
    | [ \t]{1,80}+(?: ["'`\\{?|!] | l" | or\ ["'] | (?:string|\[\]byte)\ = | \+= | <-
                  | is:?\ \S{10} | (?![a-z_]{0,11}\W?\s)\S{6} ) )"""
# The keywords are those of pass, pw, psk, secret, credential, key, token and auth.
_NAMES = [
    *(re.compile(keyword + _NAME_END, re.VERBOSE) for keyword in ("p(?:ass|w|sk)", "cre[dt]", "ke[yn]")),
    re.compile(r"""uth(?<=auth)(?:orization)?(?=["'\]]{0,2} ?[:=])"""),
]
_NAME_START = re.compile(r"[\w.-]*")  # matched against reversed text

# Most names such as `key` are given short or computed values, and are passed over at once.
_LONG_VALUE = re.compile(
    r""".?[^\n"'`]{0,40}+(?:\n\s{0,80}+)?["'`][^\s"'`]{10}|["']?\s{0,40}+[:=>]\s{0,40}+(?![a-z]*+[_.(\[,)])\S{12}"""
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
    | {_CLOSER} (?:,[ ](?:None|null|""|''))? \){{0,2}} (?:\.ok\(\))? {_SPACE} {_DEFAULT} {_SPACE}
    | ["']\)[ ]\{{[ ]?
    | ["'] (?:[ ]+[\w:]+="[^"\n]{{0,40}}")?? \s{{1,80}}+ (?i:value|content|default(?:value)?)=
    | ["']?,? \s{{1,80}}+ ["']?value["']?: [ ]?
    | ["'], [^\n()]{{0,80}}? {_SPACE} \bdefault[ ]?[=:][ ]?
    | (?P<argument> ["'`], {_SPACE} )
    | (?P<call> [({{] {_SPACE} )
    | (?P<spaced> (?:[ ]is)? [ \t]{{1,80}}+ (?:\\\r?\n[ \t]{{0,80}}+)? )
    | (?P<listed> {_CLOSER} {_TYPE}?? [ ]?[=:][ ]? \[ {_SPACE} )
    )(?={QUOTE})""",
    re.VERBOSE,
)
# `password = env("DB", "...")` and `password = given or "..."`.
_TO_FALLBACK = re.compile(
    rf"""{_CLOSER} {_TYPE}?? [ ]?[=:][ ]? (?:
      [\w.]{{0,40}}?(?i:env|get|config|property)\w{{0,20}}\( {_SPACE} ["'][\w.-]{{1,60}}+["'], {_SPACE}
    | [^\n;,]{{1,100}}? (?:,[ ])? (?:{_DEFAULT}|[ ]else\b|[ ]\?(?:[ ][^\n;,:"']{{1,60}}:)?) {_SPACE}
    )(?={QUOTE})""",
    re.VERBOSE,
)
_TO_LAST_OF_TUPLE = re.compile(rf""" :?= \(?(?:["'][^\n"']{{0,100}}+["'], ){{1,4}}(?={QUOTE})""")
_JOINED = re.compile(rf". ?\+ ?(?={QUOTE})")
_SETTER = re.compile(r"(?i)(?:env|get|set|put|add|def|config|header|propert|fetch|param|value)\w*\(\s*[\"'`]\Z")


def assignment_spans(source: str, lowered: str) -> Iterator[Span]:
    """Each name is found by its keyword. `end` is where it ends, and `lead` is what stands before it on its line."""
    done = 0
    for end in sorted({name.end() for pattern in _NAMES for name in pattern.finditer(lowered)}):
        if end <= done:
            continue
        name = matched(_NAME_START, source[max(end - 80, 0) : end][::-1])[::-1]
        evidence = evidence_of(name)
        if evidence > Evidence.WEAK or (evidence and _LONG_VALUE.match(source, end)):
            lead = line_before(source, end - len(name))
            spans = _quoted_spans(source, end, lead, name, evidence) or unquoted_spans(
                source, end, lead, name, evidence
            )
            if spans:
                yield from spans
                done = spans[-1][1]


def _quoted_spans(source: str, end: int, lead: str, name: str, evidence: Evidence) -> list[Span]:
    if link := _TO_LITERAL.match(source, end):
        start = link.end()
        if source[end] not in "\"'`" and source[start] == open_quote(lead):  # as in `print("password: " + text)`
            joined = _JOINED.match(source, start)
            return literal_spans(source, joined.end(), evidence, name) if joined else []
        if link["listed"]:
            return list_spans(source, start)
        if spans := literal_spans(source, start, min(evidence, _syntax_evidence(source, link, lead, name)), name):
            return spans
    if evidence > Evidence.WEAK and (link := _TO_FALLBACK.match(source, end)):
        return literal_spans(source, link.end(), evidence, name)
    if evidence > Evidence.WEAK and lead.endswith(", ") and (link := _TO_LAST_OF_TUPLE.match(source, end)):
        return literal_spans(source, link.end(), evidence, name) if "(" not in lead else []
    return []


def _syntax_evidence(source: str, link: re.Match[str], lead: str, name: str) -> Evidence:
    """How far the syntax between a name and a literal shows that the literal is the name's value."""
    if link["argument"]:
        before = source[max(link.start() - len(name) - 120, 0) : link.start() - len(name)]
        is_value = bool(_SETTER.search(before))
        if not is_value and evidence_of(name) is Evidence.WEAK:
            return Evidence.NONE
    elif link["call"]:
        is_value = not re.search(r"(?i)(?:get|read|load|fetch|find|ask|prompt|has|is|delete|require)[^.]*$", name)
    elif link["spaced"]:
        is_declared = bool(re.search(r"(?i)(?:define|env|with|setx)\s+$", lead))
        is_value = is_declared or name.startswith("-") or "is" in link["spaced"]
        if not is_value and name.lower() == "pass":  # the verb
            return Evidence.NONE
    else:
        is_value = not link["wrapper"] or bool(re.search("(?i)str|secret|byte|from|some|of$|code$", link["wrapper"]))
    return Evidence.STRONG if is_value else Evidence.WEAK
