"""Values that are known by the name they are given, in code, in settings and in comments."""

import re
from collections.abc import Iterator

from codefilter.secrets.literals import GAP, QUOTE, item_spans, line_before, literal_spans, matched, open_quote
from codefilter.secrets.names import evidence_of
from codefilter.secrets.unquoted import unquoted_spans
from codefilter.secrets.values import Evidence, Span

# The rest of a name, unless what follows shows at once that it is given no value. These read lower-case text.
_NAME_END = r"""[\w-]{0,40}+(?=
    [ \t]{0,80}+[:=] | \\?["'`>] | \]\ ?= | \[\w{0,20}\]\ ?= | [({]\s{0,80}+\w?["'`] | \?: | \.equals | \r?\n\ +value:
    | (?:,\ \w{1,40}+){1,6}\ :?=
    | [ \t]{1,80}+(?: ["'`\\{?|!] | l" | or\ ["'] | (?:(?:as\ )?string|\[\]byte)\ = | \+= | <-
                  | is:?\ \S{10} | (?![a-z_]{0,11}\W?\s)\S{6} ) )"""
# Every telling name holds one of pass, pw, psk, secret, credential, key, token and auth.
_NAMES = [
    *(re.compile(keyword + _NAME_END, re.VERBOSE) for keyword in ("p(?:ass|w|sk)", "cre[dt]", "ke[yn]")),
    re.compile(r"""uth(?<=auth)(?:orization)?(?=["'\]]{0,2} ?[:=])"""),
]
_REVERSED_NAME = re.compile(r"[\w.-]*")

# Most names such as `key` are given short or computed values, and are passed over at once.
_LONG_VALUE = re.compile(
    rf""".?[^\n"'`]{{0,40}}+{GAP}\w?["'`][^\s"'`]{{10}}|["']?\s{{0,40}}+[:=>]\s{{0,40}}+(?![a-z]*+[_.(\[,)])\S{{12}}"""
)

_TYPE = r"""(?: \??:[ ]?(?:[\w.&'\[\]<>|, ]{1,40}?|Annotated\[[^\n]{1,120}?\])
    | [ ]{1,20}(?:string|\[\]byte|As[ ]String) | \[\w{0,20}\] | [ ]\{[ ]?get;[ \w;]{0,20}\} )"""
_OPERATOR = r"(?:=>|[:?+|!]=|\?\?=|\|\|=|={1,3}|!==|<-|:)"
_NO_KEY = r"""(?!["'][\w -]{1,40}["']:)"""
_WRAPPER = rf"(?:(?:new[ ]|\[\]|&)?(?P<wrapper>[\w.:<>]{{0,40}}+)[({{]{GAP}{_NO_KEY}|ConvertTo-SecureString[ ]){{0,2}}"
_DEFAULT = r"""(?: \bor\b | \|\| | \?\? | \?: | \b(?:default(?:_?[vV]alue)?|fallback)[ ]{0,20}[=:(]
    | \.(?:unwrap_or|orElse|getOrElse|equals)\( | \.unwrap_or_else\(\|_?\| )"""
_CLOSER = r"""(?:\\?["'`])?\]{0,2}"""
# What may stand between a name and its literal.
_TO_LITERAL = re.compile(
    rf"""(?:
      (?P<assigned> {_CLOSER} {_TYPE}?? [ \t]{{0,80}}+ (?!:\s+\w?(?:\"\"\"|''')) {_OPERATOR} {GAP} {_WRAPPER} )
    | {_CLOSER} (?:,[ ](?:None|null|""|''))? \){{0,2}} (?:\.ok\(\))? [\s\\]{{0,80}}+ {_DEFAULT} {GAP}
    | ["']\)[ ]\{{[ ]?
    | ["'] (?:[ ]+[\w:]+="[^"\n]{{0,40}}")?? \s{{1,80}}+ (?i:value|content|default(?:value)?)=
    | ["']?,? \s{{1,80}}+ ["']?value["']?: [ ]?
    | ["'] (?:,[^()"']{{0,200}}?|,[^\n()]{{0,80}}?|[ ]\{{[^{{}}]{{0,200}}?) \b(?:default|fallback)[ ]{{0,20}}[=:][ ]?
    | (?P<argument> ["'`], {GAP} )
    | (?P<call> [({{] {GAP} )
    | (?P<spaced> (?:[ ]is)? [ \t]{{1,80}}+ (?:\\\r?\n[ \t]{{0,80}}+)? )
    )(?={QUOTE})""",
    re.VERBOSE,
)
# This matches `password = env("DB", "...")` and `password = given or "..."`.
_TO_FALLBACK = re.compile(
    rf"""{_CLOSER} {_TYPE}?? [ ]?[=:][ ]? (?:
      [\w.]{{0,40}}?(?i:env|get|config|property)\w{{0,20}}\( {GAP} ["'][\w.-]{{1,60}}+["'], {GAP}
    | [^\n;,]{{1,100}}? (?:,[ ])? (?:{_DEFAULT}|[ ]else\b|[ ]\?(?:[ ][^\n;,:"']{{1,60}}:)?) {GAP}
    )(?={QUOTE})""",
    re.VERBOSE,
)
_TO_ITEMS = re.compile(rf"{_CLOSER} {_TYPE}?? [ ]?[=:][ ]? (?P<bracket>[\[({{])", re.VERBOSE)
_TO_UNPACKED = re.compile(r"(?:, \w+){0,6} :?= \(?")
_JOINED = re.compile(rf". ?\+ ?(?={QUOTE})")
_SETTER = re.compile(
    r"(?i)(?:env|get|set|put|add|def|config|header|propert|fetch|param|value|pop|flag|fill)[\w.]*"
    r"(?:(?<=attr)\(\w+,|\()[\s#/>+]*[\"'`]#?\Z"
)


def assignment_spans(source: str, lowered: str) -> Iterator[Span]:
    """The values of telling names. Below, `end` is where a name ends, and `lead` is the text before it on its line."""
    done = 0
    for end in sorted({name.end() for pattern in _NAMES for name in pattern.finditer(lowered)}):
        if end <= done:
            continue
        name = matched(_REVERSED_NAME, source[max(end - 80, 0) : end][::-1])[::-1]
        evidence = evidence_of(name)
        if evidence > Evidence.WEAK or (evidence and _LONG_VALUE.match(source, end)):
            lead = line_before(source, end - len(name))
            spans = _quoted_spans(source, end, lead, name, evidence)
            for span in spans or unquoted_spans(source, end, lead, name, evidence):
                yield span
                done = span[1]


def _quoted_spans(source: str, end: int, lead: str, name: str, evidence: Evidence) -> list[Span]:
    if (link := _TO_ITEMS.match(source, end)) and (link["bracket"] == "[" or evidence > Evidence.WEAK):
        # `PASSWORDS` holds passwords, while `password` may hold a schema.
        is_plural = evidence > Evidence.WEAK and re.search("(?i)[^s]s$", name)
        if spans := item_spans(source, link.end(), Evidence.TOKEN if is_plural else Evidence.WEAK):
            return spans
    if (link := _TO_UNPACKED.match(source, end)) and "," in lead + link[0] and re.fullmatch(r"\s*(?:[\w.]+, )*", lead):
        return item_spans(source, link.end(), evidence, lead.count(","))
    if link := _TO_LITERAL.match(source, end):
        start = link.end()
        # In `print("password: " + text)`, the quote closes a string.
        if source[end] not in "\"'`" and source[start] == open_quote(lead):
            joined = _JOINED.match(source, start)
            return literal_spans(source, joined.end(), evidence, name) if joined else []
        if spans := literal_spans(source, start, min(evidence, _syntax_evidence(source, link, lead, name)), name):
            return spans
    link = _TO_FALLBACK.match(source, end) if evidence > Evidence.WEAK else None
    return literal_spans(source, link.end(), evidence, name) if link else []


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
        is_declared = bool(re.search(r"(?i)(?:define|def|env|with|setx)\s+$", lead))
        is_value = is_declared or name.startswith("-") or "is" in link["spaced"]
        if not is_value and name.lower() == "pass":  # This is the verb.
            return Evidence.NONE
    else:
        is_value = bool(re.search("(?i)^$|str|secret|byte|from|some|of$|code$|^field$", link["wrapper"] or ""))
    return Evidence.STRONG if is_value else Evidence.WEAK
