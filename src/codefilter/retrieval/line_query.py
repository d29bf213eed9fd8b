"""What `aligned` asks of an index at a cursor. It is the same for every index, so it is worked out once."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from codefilter.languages import IDENTIFIER, WORD, Language, split_imports
from codefilter.retrieval.terms import MAX_LINE_CHARACTERS, ScannedText

MAX_PREFIX_CHARACTERS = 20_000  # This much of the prefix is searched for the names that the file knows.
RECENT_LINES = 12
ENCLOSING_LINES = 80  # This many lines are searched for those that open the enclosing blocks.
MAX_BLOCKS = 4
NEARBY_LINES = 4
# A query's parts are this many lines above the cursor, the nearest first; what is typed; and the words nearby.
ABOVE = 6
TYPED, NEARBY = ABOVE, ABOVE + 1
# What the prefix says of a name, as bits.
KEYWORD, KNOWN, RECENT, OPENER, IMPORTED, UNUSED = (1 << bit for bit in range(6))


class LineQuery:
    def __init__(self, prefix: str, language: Language) -> None:
        self.language = language
        *lines, typed = prefix[-MAX_PREFIX_CHARACTERS:].split("\n")
        above = [line[:MAX_LINE_CHARACTERS] for line in lines if line.strip()][-ENCLOSING_LINES:]
        self.typed, self.follows_blank = typed.strip(), bool(lines) and not lines[-1].strip()
        self.ending = WORD.findall(typed[-MAX_LINE_CHARACTERS:])[-2:]
        self.just_written = set(map(str.strip, above[-RECENT_LINES:]))
        last = above[-1] if above else ""
        self.last_indent, self.last_ending = _indent(last), ord(last.rstrip()[-1:] or "\0")

        parts = [*above[::-1][:ABOVE], *[""] * ABOVE][:ABOVE]
        scanned = ScannedText("\n".join(map(str.strip, [*parts, typed])))
        term_lines, terms = scanned.terms()
        self.terms, numbers = np.unique(terms, return_inverse=True)
        self.holds_TQ = np.zeros((len(self.terms), NEARBY + 1), bool)
        self.holds_TQ[numbers, scanned.rows[term_lines]] = True
        word_parts = scanned.rows[scanned.word_lines]
        nearby = scanned.words[(word_parts < NEARBY_LINES) | (word_parts == TYPED)]
        self.holds_TQ[self.terms.searchsorted(nearby), NEARBY] = True

        imported, code = split_imports(prefix, language)
        finished, _, unfinished = code[-MAX_PREFIX_CHARACTERS:].rpartition("\n")
        used = _used_names(finished).union(IDENTIFIER.findall(unfinished))
        recent, openers = _names([*above[-RECENT_LINES:], typed]), _names(_openers(above)) - language.keywords
        self.recent_count, self.opener_count = len(recent), len(openers)
        flags = dict.fromkeys(used | imported | language.keywords, KNOWN)
        groups = {KEYWORD: language.keywords, RECENT: recent, OPENER: openers, IMPORTED: imported}
        for flag, names in (groups | {UNUSED: imported - used}).items():
            for name in names:
                flags[name] = flags.get(name, 0) | flag
        scanned = ScannedText("\n".join(flags))
        order = scanned.words.argsort()
        # The last entry is for a name that the prefix lacks.
        self.names = scanned.words[order]
        self.flags = np.append(np.array(list(flags.values()), np.uint8)[scanned.rows[scanned.word_lines][order]], 0)


line_query = lru_cache(maxsize=8)(LineQuery)


@lru_cache(maxsize=64)  # The next keystroke has the same finished lines.
def _used_names(code: str) -> frozenset[str]:
    return frozenset(IDENTIFIER.findall(code))


def _openers(above: Sequence[str]) -> list[str]:
    """The last line, and the lines that open its enclosing blocks: its loop, function and class."""
    openers: list[str] = []
    indent = math.inf
    for line in reversed(above):
        # A line that starts with a bracket has the same indent as the line with the block's name.
        if _indent(line) < indent and not line.lstrip().startswith((")", "]", "}", "{")):
            indent = _indent(line)
            openers.append(line)
    return openers[:MAX_BLOCKS]


def _names(lines: Sequence[str]) -> set[str]:
    return set(filter(IDENTIFIER.match, WORD.findall("\n".join(line.strip()[:MAX_LINE_CHARACTERS] for line in lines))))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
