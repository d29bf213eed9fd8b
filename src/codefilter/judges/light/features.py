"""The light judge's features of a cursor and its candidates. Each costs microseconds.

They come from the text alone, apart from the retriever's score and rank, which an editor's own snippets lack.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import PurePosixPath

from codefilter.languages import WORD, Language, identifiers, name_parts, split_imports
from codefilter.params.schema import PromptParams
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import Chunk, lines_before

Features = dict[str, float]

CHARS_PER_TOKEN = 3.6  # It estimates what the generator will see, without its tokenizer.
FILE_CHARACTERS = 20_000
LINE_CHARACTERS = 300
LINE_WEIGHTS = (1.0, 0.55, 0.35)
SOURCES = ("jaccard", "aligned", "symbols", "dense")


def ngrams(text: str) -> set[str]:
    """Words and pairs of words: what a generator can copy."""
    words = WORD.findall(text)
    return {*(word for word in set(words) if word[0].isalnum() or word[0] == "_"), *map(" ".join, pairwise(words))}


def _file_ngrams(code: str) -> frozenset[str]:
    """The finished lines are the same at the next keystroke."""
    finished, _, typed = code.rpartition("\n")
    return _cached_ngrams(finished).union(ngrams(" ".join([*WORD.findall(finished.rstrip()[-200:])[-1:], typed])))


@lru_cache(maxsize=64)
def _cached_ngrams(text: str) -> frozenset[str]:
    return frozenset(ngrams(text))


@dataclass(frozen=True)
class Line:
    text: str
    indent: int
    ngrams: frozenset[str]

    @classmethod
    @lru_cache(maxsize=8192)  # Candidates share lines, and the next keystroke finds them again.
    def of(cls, line: str) -> "Line":
        text = line[:LINE_CHARACTERS].strip()
        return cls(text, len(line) - len(line.lstrip()), frozenset(ngrams(text)))


class CursorFeatures:
    """The parts of a cursor that its features and its chunks' features are computed from."""

    def __init__(self, cursor: Cursor, prompt: PromptParams) -> None:
        self.language: Language = cursor.language
        self.path_name = cursor.path
        self.path = PurePosixPath(cursor.path) if cursor.path else None
        self.chunk_characters = int(prompt.chunk_tokens * CHARS_PER_TOKEN)
        room = int(prompt.in_file_tokens * CHARS_PER_TOKEN)
        below = cursor.suffix[: int(room * prompt.suffix_share)] if prompt.mode == "fim" else ""
        self.visible = cursor.prefix[len(below) - room :] + "\n" + below
        self.seen = ngrams(self.visible)
        *above, typed = self.visible[: len(self.visible) - len(below) - 1].split("\n")
        self.typed = Line.of(typed[-LINE_CHARACTERS:])
        self.above = [Line.of(line) for line in reversed(above[-12:]) if line.strip()][: len(LINE_WEIGHTS)]
        self.blank_above = next((count for count, line in enumerate(reversed(above)) if line.strip()), 0)
        self.below = next((Line.of(line) for line in below.split("\n")[1:] if line.strip()), None)
        query = "\n".join(line[-LINE_CHARACTERS:] for line in lines_before(cursor, 10))
        self.names, self.parts = identifiers(query, self.language), name_parts(query)
        imported, code = split_imports(cursor.prefix, self.language)
        self.in_file = _file_ngrams(code[-FILE_CHARACTERS:])
        self.imported, self.unused = imported, imported - self.in_file
        self.row = cursor.prefix.count("\n")

    @cached_property
    def features(self) -> Features:
        typed, last = self.typed.text, self.above[0] if self.above else Line.of("")
        return {
            "typed_words": len(WORD.findall(typed)),
            "typed_dot": typed.endswith((".", "->", "::")),
            "typed_opening": typed.endswith(("(", "[", ",")),
            "typed_equals": typed.endswith("="),
            "typed_name": typed[-1:].isalnum(),
            "last_opens_block": last.text.endswith((":", "{")),
            "last_continues": last.text.endswith((",", "(", "[")),
            "last_closes": last.text.endswith((")", "]", "}", '"""')),
            "last_length": len(last.text),
            "last_indent": last.indent,
            "last_repeats": _jaccard(last.ngrams, self.above[1].ngrams) if len(self.above) > 1 else 0,
            "blank_above": self.blank_above,
            "prefix_lines": math.log1p(self.row),
            "query_names": len(self.names),
            "unused_imports": len(self.unused),
        }


class ChunkFeatures:
    """A chunk beside a cursor: where it lines up with the lines before the cursor, and what it says comes next."""

    def __init__(self, chunk: Chunk, cursor: CursorFeatures) -> None:
        self.chunk, self._cursor = chunk, cursor
        self.text = chunk.text[: cursor.chunk_characters]
        self.lines = [Line.of(line) for line in self.text.split("\n") if line.strip()] or [Line.of("")]
        self.ngrams = frozenset().union(*(line.ngrams for line in self.lines))
        self.new = self.ngrams - cursor.seen
        self.fit, self.position = max((self._alignment(position), -position) for position in range(len(self.lines)))
        self.position = -self.position
        self.next = self.lines[self.position]

    def features(self) -> Features:
        cursor, position, following, language = self._cursor, self.position, self.next, self._cursor.language
        names, next_names = identifiers(self.text, language), identifiers(following.text, language)
        last, typed = cursor.above[0] if cursor.above else Line.of(""), cursor.typed
        before = self.lines[position - 1] if position else None
        unseen, path = following.ngrams - cursor.seen, PurePosixPath(self.chunk.path)
        has_paths = bool(cursor.path and self.chunk.path)
        ending = WORD.findall(typed.text)[-2:]
        is_edited = self.chunk.source != "given" and self.chunk.path == cursor.path_name
        distance = self.chunk.start_line + position - 1 - cursor.row
        return {
            "fit": self.fit,
            **{f"line_{back}_alike": self._line_similarity(position, back) for back in range(1, len(LINE_WEIGHTS) + 1)},
            "last_line_equal": bool(before and before.text == last.text),
            "last_line_anywhere": max(_jaccard(last.ngrams, line.ngrams) for line in self.lines),
            "lines_after_fit": len(self.lines) - position,
            "typed_held": _share(typed.ngrams, following.ngrams),
            "typed_starts_line": bool(typed.text) and any(line.text.startswith(typed.text) for line in self.lines),
            "typed_ending_held": len(ending) == 2 and " ".join(ending) in self.ngrams,
            "below_alike": _jaccard(cursor.below.ngrams, self.lines[position + 1].ngrams)
            if cursor.below and position + 1 < len(self.lines)
            else 0,
            "next_length": len(following.text),
            "next_unseen": len(unseen),
            "next_seen_share": _share(following.ngrams, cursor.seen),
            "next_unseen_in_file": _share(unseen, cursor.in_file),
            "next_names_known": _share(next_names, (next_names & cursor.in_file) | cursor.imported),
            "next_unused_imports": len(next_names & cursor.unused),
            "next_is_prose": following.text.startswith((language.line_comment, '"""', "*", "/*")),
            "next_is_visible": following.text in cursor.visible,
            "next_indent_change": following.indent - before.indent if before else 0,
            "indent_gap": abs(before.indent - last.indent) if before else 16,
            "names_jaccard": _jaccard(names, cursor.names),
            "query_names_held": _share(cursor.names, names),
            "parts_jaccard": _jaccard(name_parts(self.text), cursor.parts),
            "seen_share": _share(self.ngrams, cursor.seen),
            "new_grams": len(self.new),
            "new_in_file": len(self.new & cursor.in_file),
            "new_in_file_share": _share(self.new, cursor.in_file),
            "new_imported": len(self.new & cursor.imported),
            "unused_imports_held": len(names & cursor.unused),
            "lines": len(self.lines),
            "characters": math.log1p(len(self.text)),
            "calls": self.text.count("("),
            "import_share": sum("import " in line.text for line in self.lines) / len(self.lines),
            "has_paths": has_paths,
            "module_imported": path.stem in cursor.imported,
            "same_folder": has_paths and cursor.path is not None and path.parent == cursor.path.parent,
            "same_file_name": has_paths and cursor.path is not None and path.name == cursor.path.name,
            **{f"{name}_score": self.chunk.score * (self.chunk.source == name) for name in SOURCES},
            "is_given": self.chunk.source not in SOURCES,
            "is_above": is_edited and distance < 0,
            "is_below": is_edited and distance >= 0,
            "distance": math.log1p(abs(distance)) if is_edited else 0,
        }

    def redundancy(self, kept: Sequence["ChunkFeatures"]) -> Features:
        """Features of how much the kept chunks already hold of this one."""
        held = frozenset().union(*(other.ngrams for other in kept))
        return {
            "kept": len(kept),
            "kept_holds_new": _share(self.new, held),
            "kept_holds_next": _share(self.next.ngrams - self._cursor.seen, held),
            "kept_fit_lead": max((other.fit - self.fit for other in kept), default=0),
        }

    def _line_similarity(self, position: int, back: int) -> float:
        if back > min(position, len(self._cursor.above)):
            return 0.0
        return _jaccard(self._cursor.above[back - 1].ngrams, self.lines[position - back].ngrams)

    def _alignment(self, position: int) -> float:
        typed = self._cursor.typed.ngrams
        lined_up = sum(weight * self._line_similarity(position, back) for back, weight in enumerate(LINE_WEIGHTS, 1))
        return lined_up + len(typed & self.lines[position].ngrams) / (len(typed) + 1)


def candidate_features(cursor: CursorFeatures, chunks: Sequence[ChunkFeatures]) -> list[Features]:
    """Each candidate on its own, and among the others: several that continue alike are likely to be right."""
    votes = Counter(gram for chunk in chunks for gram in chunk.next.ngrams - cursor.seen)
    best_fit = max((chunk.fit for chunk in chunks), default=0)
    best_score = max((chunk.chunk.score for chunk in chunks), default=0) or 1
    rows = []
    for rank, chunk in enumerate(chunks):
        unseen = chunk.next.ngrams - cursor.seen
        relative = {
            "rank": rank,
            "fit_behind_best": best_fit - chunk.fit,
            "score_of_best": chunk.chunk.score / best_score,
            "next_votes": sum(votes[gram] - 1 for gram in unseen) / (len(unseen) + 1),
        }
        rows.append(cursor.features | chunk.features() | relative)
    return rows


def _share(part: frozenset[str] | set[str], whole: frozenset[str] | set[str]) -> float:
    return len(part & whole) / len(part) if part else 0.0


def _jaccard(first: frozenset[str] | set[str], second: frozenset[str] | set[str]) -> float:
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared) if shared else 0.0
