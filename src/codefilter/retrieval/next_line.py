"""Could this line of another file be the one at the cursor? Evidence beyond the match of the lines above the two."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from codefilter.languages import IDENTIFIER, split_imports
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.files import MAX_LINE_CHARACTERS
from codefilter.retrieval.lines import words

FILE_CHARACTERS = 20_000  # of the prefix, searched for the names that the file knows
RECENT_LINES = 12
ENCLOSING_LINES = 80  # searched for the lines that open the blocks around one
BLOCKS = 4


class Expectation:
    """What a prefix says about the line that continues it."""

    def __init__(self, cursor: Cursor) -> None:
        self._language = cursor.language
        *lines, self.typed = cursor.prefix[-FILE_CHARACTERS:].split("\n")
        self.above = [line[:MAX_LINE_CHARACTERS] for line in lines if line.strip()]
        self._follows_blank = bool(lines) and not lines[-1].strip()
        self._imported, code = split_imports(cursor.prefix, cursor.language)
        used = set(IDENTIFIER.findall(code[-FILE_CHARACTERS:]))
        self._known, self._unused = used | self._imported | cursor.language.keywords, self._imported - used
        self._recent = _names_in([*self.above[-RECENT_LINES:], self.typed])
        self._just_written = set(map(str.strip, self.above[-RECENT_LINES:]))
        self._openers = _block_names(self.above[-ENCLOSING_LINES:]) - cursor.language.keywords
        self._ending = words(self.typed[-MAX_LINE_CHARACTERS:])[-2:]

    def evidence(self, line: str, above: Sequence[str], follows_blank: bool) -> dict[str, float]:
        """`above` holds the lines before `line` in its own file."""
        text, own, names = line.strip(), words(line), _names(line)
        around = _names_in(above[-RECENT_LINES:])
        openers = _block_names(above) - self._language.keywords
        theirs, ours = (lines[-1] if lines else "" for lines in (above, self.above))
        unknown, pairs = names - self._known, list(pairwise(own))
        return {
            "same_names_around": _jaccard(around, self._recent),
            "same_blocks_around": _jaccard(openers, self._openers),
            "same_indent_above": _indent(theirs) == _indent(ours),
            "same_ending_above": theirs.rstrip()[-1:] == ours.rstrip()[-1:],
            "same_gap_above": follows_blank == self._follows_blank,
            "starts_as_typed": bool(self.typed.strip()) and text.startswith(self.typed.strip()),
            "holds_last_word": bool(self._ending) and self._ending[-1] in own[:-1],
            "holds_last_pair": tuple(self._ending) in pairs[:-1],
            "known_share": 1 - (len(unknown) + 1) / (len(names) + 1),
            "recent_share": len(names & self._recent) / (len(names) + 1),
            "unknown_names": math.log1p(len(unknown)),
            "strangers_locals": math.log1p(len(unknown & around)),
            "uses_import": not names.isdisjoint(self._imported),
            "uses_unused_import": not names.isdisjoint(self._unused),
            "just_written": text in self._just_written,
            "length": math.log1p(len(text)),
            "one_word": len(own) < 2,
            "calls": "(" in text,
            "is_comment": text.startswith((self._language.line_comment, '"""', "*", "/*")),
            "is_import": bool(re.match(self._language.import_line, text)),
            "prose_share": sum(first.isalpha() and second.isalpha() for first, second in pairs) / (len(own) + 1),
        }


def _block_names(above: Sequence[str]) -> frozenset[str]:
    """In the last line, and in those that open the blocks around it: its loop, its function, its class."""
    openers: list[str] = []
    indent = math.inf
    for line in reversed(above):
        # A bracket that opens a line stands level with the line that has the name.
        if _indent(line) < indent and not line.lstrip().startswith((")", "]", "}", "{")):
            indent = _indent(line)
            openers.append(line)
    return _names_in(openers[:BLOCKS])


@lru_cache(maxsize=4096)  # places lie close together, and the next keystroke finds them again
def _names(line: str) -> frozenset[str]:
    return frozenset(filter(IDENTIFIER.match, words(line)))


def _names_in(lines: Sequence[str]) -> frozenset[str]:
    return frozenset().union(*map(_names, lines))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _jaccard(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / (len(first | second) + 1)
