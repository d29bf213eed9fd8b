"""Reading string literals in any language, closed or still being typed."""

import re
from collections.abc import Iterator
from itertools import chain, count, islice

from codefilter.secrets.values import JUDGED_CHARS, Evidence, Span, is_secret, looks_generated

QUOTE = r"""(?:[bruflBRUFL@$]{1,2}|u8)?\\?["'`]"""
# Indentation, and what a diff, a traceback or a log puts before a line of code, such as `+`, `E`, `> 12 |` or a time.
_MARGIN = r"""(?:[\w\[][^\s"'`(,]{0,80}+(?=[ ][ |]))?+[-+>*|.:;%?│❱ \t\d]{0,200}+"""
# A comment that holds words, and not a literal or an argument.
_COMMENT = rf"(?:\#|//)(?![ \t]{{0,80}}+(?:{QUOTE}|[\w.]{{1,40}}+,\r?\n))[^\n]{{0,200}}+"
# What may stand between two tokens of code, which may itself be commented out: spaces, comments and line breaks.
GAP = (
    rf"[ \t]{{0,120}}+(?:/\*[^\n*]{{0,80}}+\*/[ ]?)?"
    rf"(?:(?:{_COMMENT}|[\\│?])?\r?\n{_MARGIN}){{0,6}}(?:(?:\#|//)[ \t]{{0,80}}+)?"
)
_STRING = r"""(?:"[^"\n]{0,200}+"|'[^'\n]{0,200}+')"""
_BRACKETED = r"[(\[{](?:[^()\[\]{}]|[(\[{][^()\[\]{}]{0,100}+[)\]}]){0,200}+[)\]}]"
_ITEM = re.compile(rf"""{GAP}(?:{_STRING}|{_BRACKETED}|[^\n"',()\[\]{{}}]){{0,80}}+,""")
_TO_ITEM_LITERAL = re.compile(rf"{GAP}(?P<key>(?:{_STRING}|:?\w{{1,40}}+)[ ]?(?:=>|:)[ ]?)?(?:Some\()?(?={QUOTE})")
_OPENING = re.compile(r"""(?:[bruflBRUFL@$]{1,2}|u8)??(R"\(|\"\"\"|'''|\\?["'`])""")
_BODIES = {
    **{quote: re.compile(rf"(?:[^{quote}\\\r\n]|\\[^\r\n]?)*+") for quote in "\"'`"},
    **{"\\" + quote: re.compile(rf"(?:[^{quote}\\\r\n]|\\(?!{quote}))*+") for quote in "\"'`"},
    **{quote * 3: re.compile(rf"(?:(?!{quote * 3})[^\r\n])*+") for quote in "\"'"},
    'R"(': re.compile(r"""(?:(?!\)")[^\r\n])*+"""),
}
_LINE_BREAK = re.compile(r"\\?\r?\n[ \t]{0,200}+")
_NEXT_LINE = re.compile(r"""\\?\r?\n[ \t]{0,200}+([\w+/=.-]{4,}+)(?=["'`\\\r\n]|\Z)""")
_JOINT = re.compile(rf"(?:[ ]?[+.]{{1,2}})?{GAP}(?={QUOTE})(?!\"\"\"|''')")
_IS_KEY = re.compile(r"""["'`] ?[:=]""")
_STRINGS = re.compile(r"""(?:[^"'`\\]|\\.|(?<=\w\w)'(?=[a-z])|(["'`])(?:(?!\1)[^\\]|\\.)*+\1)*+""")
_MAX_LOOKBACK = 200


def literal_spans(source: str, start: int, evidence: Evidence, name: str = "") -> list[Span]:
    """The contents of the literal at `start` and of those joined to it, if together they are a secret."""
    pieces = _pieces(source, start)
    first_pieces = list(islice(pieces, 4))
    value = "".join(source[first : min(last, first + JUDGED_CHARS)] for first, last in first_pieces)
    if value[:1].isspace() or not is_secret(value, evidence, name):
        return []
    return [(first, last) for first, last in chain(first_pieces, pieces) if first < last]


def item_spans(source: str, start: int, evidence: Evidence, position: int | None = None) -> list[Span]:
    """The secrets in the list, mapping or arguments that open at `start`; or only the one at `position`."""
    spans: list[Span] = []
    for index in count() if position is None else range(position + 1):
        link = _TO_ITEM_LITERAL.match(source, start)
        if link and (position is None or (index == position and not link["key"])):
            spans += literal_spans(source, link.end(), evidence, "password")
        # Giving up early keeps the time linear.
        if not (item := _ITEM.match(source, start)) or (index > 3 and not spans):
            break
        start = item.end()
    return spans


def block_lines(source: str, end: int) -> Iterator[Span]:
    """The lines of a long value that goes on after `end`."""
    while (line := _NEXT_LINE.match(source, end)) and (len(line[1]) < 12 or looks_generated(line[1][:JUDGED_CHARS])):
        yield line.span(1)
        end = line.end()


def line_before(source: str, position: int) -> str:
    """The text between its line's start and `position`, or the end of that text in a long line."""
    return source[max(position - _MAX_LOOKBACK, 0) : position].rpartition("\n")[2]


def open_quote(line: str) -> str:
    """The quote of the string in which `line` ends, if it ends in one."""
    return line[len(matched(_STRINGS, line)) :][:1].strip("\\")


def matched(pattern: re.Pattern[str], text: str, start: int = 0) -> str:
    """The text that `pattern` matches at `start`, which may be none."""
    return match[0] if (match := pattern.match(text, start)) else ""


def _pieces(source: str, start: int) -> Iterator[Span]:
    """The contents of the literal at `start`, and of those that are concatenated to it."""
    is_first = True
    while opening := _OPENING.match(source, start):
        quote, start = opening[1], opening.end()
        is_multiline = len(quote) == 3 or quote == "`"
        if is_multiline and (line_break := _LINE_BREAK.match(source, start)):
            start = line_break.end()
        end = start + len(matched(_BODIES[quote], source, start))
        if not is_first and _IS_KEY.match(source, end):
            return
        yield start, end
        closing = ')"' if quote == 'R"(' else quote
        if not source.startswith(closing, end):
            if is_multiline or source[end - 1] == "\\":
                yield from block_lines(source, end)
            return
        if not (joint := _JOINT.match(source, end + len(closing))):
            return
        start, is_first = joint.end(), False
