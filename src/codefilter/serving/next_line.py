"""Noticing that a completion repeats the line below the cursor, whatever its spacing, quotes and comment."""

import re

from codefilter.serving.brackets import CLOSERS, WINDOW, TypedClosers, indentation, scan

COMMENT_LINE = re.compile(r"\s*(#(?!include|define|pragma|if|else|endif|\[)|//|/\*|\*(\s|/|$)|--\s)")
# After an operand, `//` is Python's division unless plain words follow.
CODE = re.compile(r"""(?:"[^"]*"|'[^']*'|(?!\s\#|/\*|(?<=[;,{}:])\s*//|\s//[^()\[\]=\d]*$).)*""")
# A new block may start as the next one does, so only the lines under such a header tell the two apart.
DECORATOR = re.compile(r"\s*(@|/\*\*?$)")
BLOCK_HEADER = re.compile(
    r"""\s*(?: (?:async\ )? (?:try|for|while|if|with|do|switch|match) \b .* [:{(]
    | (?:if|for|while|switch) \ ? \( .* \)
    | (?:await\ )? [\w.]* [(\[{]+ )$""",
    re.VERBOSE,
)


class NextLine:
    """The first line of `below`, and the first that is no comment. `line_start` precedes the cursor on its line."""

    def __init__(self, below: str, line_start: str, closers: TypedClosers, is_fim: bool) -> None:
        self._line_start, self._closers, self._is_fim = line_start, closers, is_fim
        lines = [line.rstrip() for line in below[:WINDOW].split("\n") if line.strip()]
        self._targets = [lines, [line for line in lines if not COMMENT_LINE.match(line)]]

    def is_repeated(self, lines: list[str], number: int, finished: bool, is_truncated: bool) -> bool | None:
        """Whether a completion's `lines` repeat it from line `number` on; None until that is known."""
        if not lines[number].strip():
            return False
        verdicts = [self._matches(target, lines, number, finished, is_truncated) for target in self._targets if target]
        if all(verdict is False for verdict in verdicts):
            return False
        text = "\n".join(lines[: number + 1])
        start = len(text) - len(lines[number].lstrip())
        closes_own_bracket = any(end == start for _, end in scan(text, self._closers.stack).nested)
        if closes_own_bracket and text.startswith(CLOSERS, start):
            return False
        return any(verdicts) or None

    def _matches(
        self, target: list[str], lines: list[str], number: int, finished: bool, is_truncated: bool
    ) -> bool | None:
        # A model may indent again where the cursor already stands after the indentation.
        indents_again = not self._line_start.strip() and indentation(lines[0]) == indentation(target[0]) > 0
        rows = (row for row in range(number, len(lines)) if lines[row].strip())
        for row, expected in zip(rows, target, strict=False):
            line = lines[row] if row or indents_again else self._line_start + lines[0]
            if indentation(line) > indentation(expected):
                return False
            is_last, written, wanted = row == len(lines) - 1, _squeeze(line), _squeeze(_code(expected))
            if is_last and not finished:
                return None if wanted.startswith(written) or written.startswith(wanted) else False
            if _squeeze(_code(line)) != wanted:
                return is_last and is_truncated and wanted.startswith(written)
            if not (DECORATOR.match(expected) or self._may_open_block(expected, lines[:number])):
                return True
        return True if finished or len(target) <= sum(map(bool, map(str.strip, lines[number:-1]))) else None

    def _may_open_block(self, line: str, lines_above: list[str]) -> bool:
        """A model that has not seen the suffix, and reaches its header after other code, is guessing that block."""
        follows_code = any(above.strip() and not COMMENT_LINE.match(above) for above in lines_above)
        return bool(BLOCK_HEADER.match(_code(line))) and (self._is_fim or not follows_code)


def _code(line: str) -> str:
    """The line without a trailing comment, comma or semicolon."""
    code = None if COMMENT_LINE.match(line) else CODE.match(line)
    return (code[0] if code else line).rstrip().rstrip(";,")


def _squeeze(line: str) -> str:
    return "".join(line.split()).replace("'", '"')
