"""The brackets and quotes that are open at a cursor, and which of them the text after it already closes.

Editors often send no path and only a window of the file, so one lenient scanner reads every language.
"""

import re
from dataclasses import dataclass, field, replace
from functools import cache

WINDOW = 8000  # Characters that are read on each side of the cursor.
HIDDEN = "\0"
CLOSER_OF = {"(": ")", "[": "]", "{": "}"}
CLOSERS = tuple(CLOSER_OF.values())
MULTILINE_ENDS = ('"""', "'''", "`", "*/")
CODE_TOKEN = re.compile(
    r"""[()\[\]{}`] | \"\"\" | ''' | " | /\*
    | (?: (?<![\w&<]) | (?<=\b[rbfuRBFUL]) | (?<=\b[rbfRBF]{2}) ) '  # Not an apostrophe, nor a Rust lifetime.
    | (?P<comment> (?<!\S)\#(?=[\s\#]) | (?:^|(?<=[;,{}]))[ \t]*// )  # Elsewhere, they may be operators.
    """,
    re.VERBOSE | re.MULTILINE,
)
INDENTATION = re.compile(r"[ \t]*")


@dataclass(frozen=True)
class Opener:
    """The opener of a bracket, a string or a comment."""

    closer: str  # A line comment's is the line end.
    start: int  # It is -1 for an opener before the scanned text.
    end: int
    indent: int  # That of the line on which its statement starts.

    @property
    def is_bracket(self) -> bool:
        return self.closer in CLOSERS


@dataclass
class Scan:
    stack: list[Opener]  # What is still open, the innermost last.
    closed: list[int] = field(default_factory=list)  # Where the text closes what was open before it.
    stray: list[int] = field(default_factory=list)  # Where a closer matches nothing.
    nested: list[tuple[int, int]] = field(default_factory=list)  # The spans inside the text's own pairs.

    @property
    def unclosed(self) -> list[Opener]:
        """What the scanned text itself leaves open."""
        return [opener for opener in self.stack if opener.start >= 0]


def scan(text: str, stack: list[Opener]) -> Scan:
    """Read `text`, before which `stack` is open."""
    result, at = Scan([replace(opener, start=-1) for opener in stack]), 0
    stack, line, indent = result.stack, -1, 0
    while True:
        inner = stack[-1] if stack and not stack[-1].is_bracket else None
        if not (token := (_end_pattern(inner.closer) if inner else CODE_TOKEN).search(text, at)):
            return result
        if line < 0 or text.find("\n", at, token.start()) >= 0 or text[at - 1] == "\n":
            line = text.rfind("\n", 0, token.start()) + 1
            indent = indentation(text, line)
        word, at = token[0], token.end()
        if word.startswith("\\"):
            continue
        if inner or (stack and word == stack[-1].closer):
            opener = stack.pop()
            if opener.start >= 0:
                result.nested.append((opener.end, token.start()))
            elif word != "\n":  # A line end finishes a comment, or a string that was never closed.
                result.closed.append(token.start())
            indent = min(indent, opener.indent)
        elif word in CLOSERS:
            result.stray.append(token.start())
        elif not _ends_unseen_docstring(text, token):
            closer = "\n" if token["comment"] else {**CLOSER_OF, "/*": "*/"}.get(word, word)
            stack.append(Opener(closer, token.start(), at, indent))


def top_level(text: str, stack: list[Opener]) -> str:
    """`text` with each character inside its own brackets, strings and comments replaced by HIDDEN."""
    result, characters = scan(text, stack), list(text)
    for start, end in (*result.nested, *((opener.end, len(text)) for opener in result.unclosed)):
        characters[start:end] = HIDDEN * (end - start)
    return "".join(characters)


def indentation(text: str, line_start: int = 0) -> int:
    match = INDENTATION.match(text, line_start)
    return len(match[0]) if match else 0


class TypedClosers:
    """The closers after a cursor, which an editor or the user has typed, and a completion must not write again."""

    def __init__(self, prefix: str, suffix: str) -> None:
        prefix, suffix = prefix[-WINDOW:], suffix[:WINDOW]
        self.stack, self._inner = scan(prefix, []).stack, None
        rest = suffix.partition("\n")[0]
        if self.stack and not self.stack[-1].is_bracket and rest.lstrip().startswith(CLOSERS):
            # Editors also close brackets inside strings and comments, as in f"{|}".
            quoted = prefix[self.stack[-1].end :]
            if scan(quoted, []).unclosed:
                self._inner = TypedClosers(quoted, rest)
        self._missing, self._typed_at = self._count_missing(suffix)
        # Whether the first typed closer stands on the cursor's line.
        self.on_line: bool = self._inner is not None or (self._typed_at is not None and self._typed_at < len(rest))
        # The rest of the cursor's line, up to that closer.
        self.gap: str = self._inner.gap if self._inner else rest[: self._typed_at]
        self._typed = "" if self._typed_at is None else suffix[self._typed_at]

    def find(self, completion: str) -> int | None:
        """Where `completion` first writes a closer that is already typed."""
        found = [] if self._inner is None else [self._inner.find(completion)]
        if self._typed:
            result = scan(completion, self.stack)
            found += result.closed[self._missing : self._missing + 1]
            found += [at for at in result.stray if self.on_line or (completion[at] == self._typed and not self.stack)]
        return min((at for at in found if at is not None), default=None)

    def balances(self, completion: str, rest: str) -> bool:
        """Whether the line, which ends with `rest`, is no less balanced with `completion` than without it."""
        if self._inner and not self._inner.balances(completion, rest):
            return False
        before, after = scan(rest, self.stack), scan(completion + rest, self.stack)
        closes_enough = len(after.unclosed) <= len(before.unclosed) and len(after.closed) >= len(before.closed)
        closes_more = len(after.closed) > len(before.closed) + self._missing or len(after.stray) > len(before.stray)
        return closes_enough and not closes_more

    def _count_missing(self, suffix: str) -> tuple[int, int | None]:
        """How many of the innermost openers the suffix leaves to the completion, and where it closes the next one."""
        missing, brackets = 0, [opener for opener in self.stack if opener.is_bracket]
        if self.stack and not self.stack[-1].is_bracket:
            quote = self.stack[-1]
            result = scan(suffix if quote.closer in MULTILINE_ENDS else suffix.partition("\n")[0], [quote])
            if result.closed and not any(opener.closer == quote.closer for opener in result.stack):
                return 0, result.closed[0]
            if quote.closer == "\n":
                suffix = " " * len(suffix.partition("\n")[0]) + "".join(suffix.partition("\n")[1:])
            else:
                missing = 1
        closers = scan(suffix, []).stray
        while brackets:
            # The suffix may be cut off or lack a closer, so indentation says whose closers it holds.
            indent = brackets[-1].indent
            end = _end_of_block(suffix, indent)
            typed = [at for at in closers if at < end]
            siblings = [opener for opener in brackets if opener.indent >= indent]
            brackets = [opener for opener in brackets if opener.indent < indent]
            if typed:
                return missing + max(len(siblings) - len(typed), 0), typed[0]
            missing += len(siblings)
        return missing, next(iter(closers), None)


def _end_of_block(suffix: str, indent: int) -> int:
    """Where the lines end that can close an opener at `indent`: the deeper ones, and one that starts with a closer."""
    for line in re.finditer(r"\n([ \t]*)([^\s#].*)", suffix):
        if len(line[1]) <= indent:
            return line.end() if len(line[1]) == indent and line[2].startswith(CLOSERS) else line.start()
    return len(suffix)


def _ends_unseen_docstring(text: str, token: re.Match[str]) -> bool:
    """A window of a file may start inside a docstring, whose closing quotes then open nothing."""
    if len(token[0]) != 3 or not text.startswith("\n", token.end()) or text.find(token[0]) < token.start():
        return False
    before = text[: token.start()]
    return "\n" in before and not re.search(r"(?:[:=(\[{,+\\]|\breturn|\b[rbfuRBFU]{1,2}|#.*|^)\s*\Z", before[-200:])


@cache
def _end_pattern(closer: str) -> re.Pattern[str]:
    if closer in ("\n", "*/"):
        return re.compile(re.escape(closer))
    return re.compile(r"\\.|" + closer + ("" if closer in MULTILINE_ENDS else r"|\n"), re.DOTALL)
