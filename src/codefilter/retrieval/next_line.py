"""Features for whether a line of another file could be the line at the cursor."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from codefilter.languages import IDENTIFIER, split_imports
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.files import MAX_LINE_CHARACTERS
from codefilter.retrieval.lines import words

MAX_PREFIX_CHARACTERS = 20_000  # This much of the prefix is searched for the names that the file knows.
RECENT_LINES = 12
ENCLOSING_LINES = 80  # This many lines are searched for those that open the enclosing blocks.
MAX_BLOCKS = 4


class NextLineFeatures:
    """Compares candidate lines with what the prefix says about the line that continues it."""

    def __init__(self, cursor: Cursor) -> None:
        self._language = cursor.language
        *lines, self.typed = cursor.prefix[-MAX_PREFIX_CHARACTERS:].split("\n")
        self.above = [line[:MAX_LINE_CHARACTERS] for line in lines if line.strip()]
        self._follows_blank = bool(lines) and not lines[-1].strip()
        self._imported, code = split_imports(cursor.prefix, cursor.language)
        used = set(IDENTIFIER.findall(code[-MAX_PREFIX_CHARACTERS:]))
        self._known, self._unused = used | self._imported | cursor.language.keywords, self._imported - used
        self._recent = _names_in([*self.above[-RECENT_LINES:], self.typed])
        self._just_written = set(map(str.strip, self.above[-RECENT_LINES:]))
        self._openers = _block_names(self.above[-ENCLOSING_LINES:]) - cursor.language.keywords
        self._ending = words(self.typed[-MAX_LINE_CHARACTERS:])[-2:]

    def features(self, line: str, above: Sequence[str], follows_blank: bool) -> dict[str, float]:
        """The features of `line`. `above` holds the lines before it in its file."""
        text, line_words, names = line.strip(), words(line), _names(line)
        around = _names_in(above[-RECENT_LINES:])
        openers = _block_names(above) - self._language.keywords
        above_line = above[-1] if above else ""
        above_cursor = self.above[-1] if self.above else ""
        unknown, pairs = names - self._known, list(pairwise(line_words))
        return {
            "same_names_around": _jaccard(around, self._recent),
            "same_blocks_around": _jaccard(openers, self._openers),
            "same_indent_above": _indent(above_line) == _indent(above_cursor),
            "same_ending_above": above_line.rstrip()[-1:] == above_cursor.rstrip()[-1:],
            "same_gap_above": follows_blank == self._follows_blank,
            "starts_as_typed": bool(self.typed.strip()) and text.startswith(self.typed.strip()),
            "holds_last_word": bool(self._ending) and self._ending[-1] in line_words[:-1],
            "holds_last_pair": tuple(self._ending) in pairs[:-1],
            "known_share": 1 - (len(unknown) + 1) / (len(names) + 1),
            "recent_share": len(names & self._recent) / (len(names) + 1),
            "unknown_names": math.log1p(len(unknown)),
            "foreign_locals": math.log1p(len(unknown & around)),
            "uses_import": not names.isdisjoint(self._imported),
            "uses_unused_import": not names.isdisjoint(self._unused),
            "just_written": text in self._just_written,
            "length": math.log1p(len(text)),
            "one_word": len(line_words) < 2,
            "calls": "(" in text,
            "is_comment": text.startswith((self._language.line_comment, '"""', "*", "/*")),
            "is_import": bool(re.match(self._language.import_line, text)),
            "prose_share": sum(first.isalpha() and second.isalpha() for first, second in pairs) / (len(line_words) + 1),
        }


def _block_names(above: Sequence[str]) -> frozenset[str]:
    """The names in the last line and in the lines that open its enclosing blocks: its loop, function and class."""
    openers: list[str] = []
    indent = math.inf
    for line in reversed(above):
        # A line that starts with a bracket has the same indent as the line with the block's name.
        if _indent(line) < indent and not line.lstrip().startswith((")", "]", "}", "{")):
            indent = _indent(line)
            openers.append(line)
    return _names_in(openers[:MAX_BLOCKS])


@lru_cache(maxsize=4096)  # Candidates share lines, and the next keystroke finds them again.
def _names(line: str) -> frozenset[str]:
    return frozenset(filter(IDENTIFIER.match, words(line)))


def _names_in(lines: Sequence[str]) -> frozenset[str]:
    return frozenset().union(*map(_names, lines))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _jaccard(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / (len(first | second) + 1)
