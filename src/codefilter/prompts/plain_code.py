"""A chunk as plain code. It may be cut inside a docstring or a block comment, which must not swallow the prefix."""

import re

from codefilter.languages import PYTHON

_SHORT_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_LONG_STRING = r"(?P<quotes>{})(?:\\[\s\S]?|[^\\])*?(?:(?P=quotes)|(?P<open>\Z))"
_PYTHON = re.compile("|".join(["#.*", _LONG_STRING.format("\"\"\"|'''"), _SHORT_STRING]))
_BRACED = re.compile(
    "|".join(["//.*", r"/\*[\s\S]*?(?:\*/|(?P<open_comment>\Z))", _LONG_STRING.format('"""|`'), _SHORT_STRING])
)
# What stands before quotes that open a string: an operator, a bracket, a keyword, or a block's first line.
_VALUE_IS_DUE = re.compile(r"(?:[=(\[{,+]|\breturn|:\s*(?:#.*)?\n)\s*\w{0,2}\Z")


def self_contained(code: str, mark: str) -> str:
    """The code with no string or comment left open, and a last comment that says that something else follows."""
    tokens = _PYTHON if mark == PYTHON.line_comment else _BRACED
    first = next((token for token in tokens.finditer(code) if token["quotes"]), None)
    if first and _closes(code[: first.start()], code[first.end("quotes") :]):
        code = f"{first['quotes']}\n{code}"
    for token in tokens.finditer(code):
        if token["open"] is not None:
            code += f"\n{token['quotes']}"
        elif token.lastgroup == "open_comment":
            code += "\n*/"
    return f"{code}\n\n{mark} ...\n\n"


def _closes(before: str, after: str) -> bool:
    """Whether a chunk's first long quotes end a string that began above it. A wrong guess is still balanced."""
    ends_its_line = not after.partition("\n")[0].strip(" ),;")
    return ends_its_line and bool(before.strip()) and not _VALUE_IS_DUE.search(before[-200:])
