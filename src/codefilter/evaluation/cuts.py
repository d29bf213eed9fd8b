"""Where a completion's first statement or its function ends. A generator runs on past both."""

import re
from dataclasses import dataclass
from functools import lru_cache

from codefilter.languages import PYTHON, Language
from codefilter.repository.syntax import captures, parse

STRING = re.compile(r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'""")
_NOT_CODE = re.compile(rf"{STRING.pattern}|#.*")
_COMMENT = r"//.*|/\*(?s:.*?)\*/"
_CONSTRUCTOR_CALL = re.compile(rf"(?>\s|{_COMMENT})*(?:super|this)\s*\(")


def parses(text: str, language: Language) -> bool:
    """Whether the text parses. As in the benchmarks, a token that the parser merely supplies is no error."""
    faulty = [parse(text, language)]
    while faulty:
        if (node := faulty.pop()).is_error:
            return False
        faulty += (child for child in node.children if child.has_error)
    return True


def statement_end(prediction: str, target: str, prefix: str | None, language: Language) -> int | None:
    """Where CrossCodeEval ends the first statement; None if it is not finished."""
    if language is not PYTHON:
        mark = re.search("[;{}]", prediction)
        return mark.end() if mark and mark.start() else None  # Its scorer ignores a mark at the very start.
    for end in (found.start() for found in re.finditer("\n", prediction) if found.start()):
        head = prediction[:end]
        if prefix is None:
            # The brackets that the target closes are those that the missing prompt left open.
            if _depth(head) <= _depth(target) and not head.endswith("\\"):
                return end
        elif _parses_after(prefix, head, language):
            return end
    return None


@dataclass(frozen=True)
class Function:
    """The function that a target lies in. Offsets count bytes."""

    prefix: str  # It starts at the top-level statement, since the rest of the file would only slow each parse.
    start: int
    column: int
    language: Language

    @classmethod
    def around(cls, prefix: str, target: str, language: Language) -> "Function | None":
        """None if there is none, or if it does not parse up to the target's end."""
        cursor = len((prefix + target).encode()) - len(target.lstrip().encode())
        bodies = captures(prefix + target, language).get("body", [])
        functions = [body.parent for body in bodies if body.parent and body.parent.start_byte < cursor < body.end_byte]
        if not functions:
            return None
        top = node = max(functions, key=lambda function: function.start_byte)
        while top.parent and top.parent.parent:
            top = top.parent
        skipped = top.start_byte - top.start_point.column
        head = prefix.encode()[skipped:].decode()
        found = cls(head, node.start_byte - skipped, node.start_point.column, language)
        return found if parses(head + target, language) else None

    def cut(self, completion: str) -> tuple[str, str]:
        """Of the longest start of `completion` that parses: the part inside the function, and the whole body."""
        ends = range(len(completion), 0, -1)
        end = next((end for end in ends if parses(self.prefix + completion[:end], self.language)), 0)
        text = self.prefix + completion[:end].rstrip()
        for body in captures(text, self.language).get("body", []):
            if body.parent and body.parent.start_byte == self.start:
                code = text.encode()[: body.end_byte]
                return code[len(self.prefix.encode()) :].decode(), code[body.start_byte :].decode()
        return "", ""

    def has_ended(self, completion: str) -> bool:
        """Whether the last finished line stands outside the function, so that nothing more can be added to it."""
        *inside, last = ["", *completion.split("\n")[1:-1]]
        code = last.lstrip()
        if not code or code.startswith(self.language.line_comment) or len(last) - len(code) > self.column:
            return False
        return _parses_after(self.prefix, completion.partition("\n")[0] + "\n".join(inside), self.language)


@dataclass(frozen=True)
class BracedFunction:
    """A function that ends at its closing brace. A target may hold either brace, or leave them to its context."""

    lacks_opening: bool  # The prefix ends before the opening brace.
    language: Language

    @classmethod
    def around(cls, prefix: str, target: str, language: Language) -> "BracedFunction":
        return cls(target.lstrip().startswith("{") and not prefix.rstrip().endswith(("{", "}", ";")), language)

    def cut(self, completion: str) -> tuple[str, str]:
        """As `Function.cut`. Both are the part before the closing brace."""
        inside = completion[: self._end(completion)].rstrip()
        return inside, inside

    def has_ended(self, completion: str) -> bool:
        return self._end(completion) is not None

    def first_statement(self, body: str) -> int:
        """The first place that a statement can be put: a constructor's call of another must stay ahead of it."""
        start = body.index("{") + 1 if self.lacks_opening else 0
        call = _CONSTRUCTOR_CALL.match(body, start)
        if call and (closer := _closer(body, call.end(), "()", self.language)) is not None:
            return closer + 1
        return start

    def _end(self, completion: str) -> int | None:
        return _closer(completion, completion.find("{") + 1 if self.lacks_opening else 0, "{}", self.language)


def _closer(text: str, start: int, pair: str, language: Language) -> int | None:
    """Where the bracket that is open at `start` is closed."""
    depth = 1
    for token in re.compile(rf"{_COMMENT}|{language.string_literal}|[{{}}()]").finditer(text, start):
        depth += (token[0] == pair[0]) - (token[0] == pair[1])
        if not depth:
            return token.start()
    return None


@lru_cache(maxsize=1024)  # A stop condition asks about the same lines after every token.
def _parses_after(prefix: str, text: str, language: Language) -> bool:
    return parses(prefix + text, language)


def _depth(text: str) -> int:
    code = _NOT_CODE.sub("", text)
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
