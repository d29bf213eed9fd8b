"""Reading string literals in any language, closed or still being typed."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from codefilter.secrets.values import JUDGED_CHARS, Evidence, Span, is_secret, looks_generated

QUOTE = r"""(?:[bruflBRUFL@$]{1,2}|u8)?\\?["'`]"""  # a literal's start
_OPENING = re.compile(r"""(?:[bruflBRUFL@$]{1,2}|u8)??(R"\(|\"\"\"|'''|\\?["'`])""")
_BODIES = {
    **{quote: re.compile(rf"(?:[^{quote}\\\r\n]|\\[^\r\n]?)*+") for quote in "\"'`"},
    **{"\\" + quote: re.compile(rf"(?:[^{quote}\\\r\n]|\\(?!{quote}))*+") for quote in "\"'`"},
    **{quote * 3: re.compile(rf"(?:(?!{quote * 3})[^\r\n])*+") for quote in "\"'"},
    'R"(': re.compile(r"""(?:(?!\)")[^\r\n])*+"""),
}
_LINE_BREAK = re.compile(r"\\?\r?\n[ \t]{0,200}+")
_NEXT_LINE = re.compile(r"""\\?\r?\n[ \t]{0,200}+([\w+/=.-]{4,}+)(?=["'`\\\r\n]|\Z)""")
_JOINT = re.compile(rf"\s{{0,200}}+(?:(?:[+\\]|\.\.?)\s{{0,200}}+)?(?={QUOTE})(?!\"\"\"|''')")
_NEXT_ITEM = re.compile(rf"""["'`],\s{{0,200}}+(?={QUOTE})""")
_IS_KEY = re.compile(r"""["'`] ?[:=]""")
_STRINGS = re.compile(r"""(?:[^"'`\\]|\\.|(?<=\w\w)'(?=[a-z])|(["'`])(?:(?!\1)[^\\]|\\.)*+\1)*+""")
_LOOKBACK = 200


def literal_spans(source: str, start: int, evidence: Evidence, name: str = "") -> list[Span]:
    """The contents of the literal at `start` and of those joined to it, if together they are a secret."""
    pieces = _pieces(source, start)
    first_pieces = list(islice(pieces, 4))
    value = "".join(source[first : min(last, first + JUDGED_CHARS)] for first, last in first_pieces)
    if value[:1].isspace() or not is_secret(value, evidence, name):
        return []
    return [(first, last) for first, last in chain(first_pieces, pieces) if first < last]


def list_spans(source: str, start: int) -> list[Span]:
    """The literals of the list whose first item is at `start`, for as long as they look generated."""
    spans: list[Span] = []
    while (item := literal_spans(source, start, Evidence.WEAK)) and not _IS_KEY.match(source, item[-1][1]):
        spans += item
        if not (comma := _NEXT_ITEM.match(source, item[-1][1])):
            break
        start = comma.end()
    return spans


def block_lines(source: str, end: int) -> Iterator[Span]:
    """The lines of a long value that goes on after `end`."""
    while (line := _NEXT_LINE.match(source, end)) and (len(line[1]) < 12 or looks_generated(line[1][:JUDGED_CHARS])):
        yield line.span(1)
        end = line.end()


def line_before(source: str, position: int) -> str:
    """The text between its line's start and `position`, or the end of that text in a long line."""
    return source[max(position - _LOOKBACK, 0) : position].rpartition("\n")[2]


def open_quote(line: str) -> str:
    """The quote of the string in which `line` ends, if it ends in one."""
    return line[len(matched(_STRINGS, line)) :][:1].strip("\\")


def matched(pattern: re.Pattern[str], text: str, start: int = 0) -> str:
    """The text that `pattern` matches at `start`, which may be none."""
    return match[0] if (match := pattern.match(text, start)) else ""


def _pieces(source: str, start: int) -> Iterator[Span]:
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
