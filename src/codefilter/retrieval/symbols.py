"""Definitions and signatures of what the code at the cursor imports and uses."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

from codefilter.languages import Language, identifiers, name_parts, split_imports
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor
from codefilter.repository.syntax import captures, last_row, node_text
from codefilter.retrieval.chunks import Chunk, distinct, lines_before
from codefilter.retrieval.files import MAX_LINE_CHARACTERS, Files

RECENT_LINES = 30
FILE_CHARACTERS = 40_000  # of the prefix, searched for what the file has used so far
MAX_SIGNATURE_LINES = 12
MAX_ALIKE = 300  # definitions of one name, or in one owner, that are looked at


@dataclass(frozen=True, slots=True)
class Definition:
    name: str
    owner: str  # the class around it, if any
    first: int
    signature_end: int
    last: int


class SymbolRetriever:
    def __init__(self, files: Files, params: RetrieveParams) -> None:
        self._files, self._params = files, params
        self._modules = [_module(file.path) for file in files.sources]
        self._named: dict[str, list[tuple[int, Definition]]] = defaultdict(list)
        self._owned: dict[str, list[tuple[int, Definition]]] = defaultdict(list)
        for number, (file, language) in enumerate(zip(files.sources, files.languages, strict=True)):
            for definition in _definitions(file.text, language):
                self._named[definition.name].append((number, definition))
                self._owned[definition.owner or self._modules[number]].append((number, definition))

    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        language, hidden = cursor.language, self._files.hidden_from(cursor)
        lines = [line[-MAX_LINE_CHARACTERS:] for line in lines_before(cursor, RECENT_LINES)]
        recent = {
            name: 0.85 ** (len(lines) - at) for at, line in enumerate(lines, 1) for name in identifiers(line, language)
        }
        imported, code = split_imports(cursor.prefix, language)
        used = identifiers(code[-FILE_CHARACTERS:], language)
        parts = name_parts("\n".join(lines[-6:]))
        receiver, begun = _being_typed(cursor.prefix)
        open_call = _open_call("\n".join(lines[-8:]))

        def score(number: int, definition: Definition) -> float:
            name, owner = definition.name, definition.owner or self._modules[number]
            own_parts = name_parts(name)
            fitting = len(own_parts & parts) / (len(own_parts) + 1)
            # An import that the file has not used yet is about to be.
            wanted = 0.5 * recent.get(name, 0) + (name in imported) * (0.15 if name in used else 0.35 + 0.3 * fitting)
            member = 0.6 if owner == receiver else 0.3 * recent.get(owner, 0) + 0.15 * (owner in imported)
            wanted += member * (0.3 + fitting) * (not name.startswith("__")) + 0.6 * (name == open_call)
            wanted *= 1 if not begun else 2 if name.startswith(begun) else 0.5
            is_reached = self._modules[number] in imported or owner in imported or owner in used
            return math.tanh(wanted / (1 if is_reached else 1 + math.log(len(self._named[name]))))

        found = {
            entry
            for name in {*recent, *imported}
            for index in (self._named, self._owned)
            for entry in index.get(name, ())[:MAX_ALIKE]
            if entry[0] not in hidden
        }
        scored = sorted((-round(score(*entry), 5), entry[0], entry[1].first, entry[1].name, entry) for entry in found)
        best = scored[: 3 * self._params.top_k]
        return distinct((self._shown(*entry, -cost) for cost, *_, entry in best if cost), self._params.top_k)

    def _shown(self, number: int, definition: Definition, score: float) -> Chunk:
        end = max(definition.first + self._params.lines_after, definition.signature_end + 1)
        end = min(end, definition.first + MAX_SIGNATURE_LINES, definition.last + 1, len(self._files.lines[number]))
        return self._files.chunk(number, definition.first, end, score, "symbols")


def _module(path: str) -> str:
    place = PurePosixPath(path)
    return place.parent.name if place.stem in ("__init__", "index") else place.stem


def _being_typed(prefix: str) -> tuple[str, str]:
    """`("a", "b")` for a prefix that ends in `a.b`."""
    backwards = re.match(r"(\w*)(?:(?:\.|>-|::)(\w+))?", prefix[:-MAX_LINE_CHARACTERS:-1])
    assert backwards is not None
    return (backwards[2] or "")[::-1], backwards[1][::-1]


def _open_call(text: str) -> str | None:
    """The name before the innermost bracket that is still open."""
    calls: list[str] = []
    for name, bracket in re.findall(r"(\w{0,80})([()])", text):
        calls = [*calls, name] if bracket == "(" else calls[:-1]
    return calls[-1] if calls else None


@lru_cache(maxsize=4096)  # a server indexes again after each save, and most files have not changed
def _definitions(text: str, language: Language) -> tuple[Definition, ...]:
    return tuple(dict.fromkeys(sorted(_read_definitions(text, language), key=lambda own: (own.first, own.name))))


def _read_definitions(text: str, language: Language) -> Iterator[Definition]:
    nodes = captures(text, language)
    whole = {node.id for node in nodes.get("definition", [])}
    named = {}
    for name in nodes.get("defined", []):
        node = name.parent
        while node is not None and node.id not in whole:
            node = node.parent
        if node is not None:
            named[node.id] = node, name
    for node, name in named.values():
        outer = node.parent
        while outer is not None and outer.id not in named:
            outer = outer.parent
        body = node.child_by_field_name("body")
        signature_end = last_row(body.prev_sibling if body and body.prev_sibling else node)
        owner = node_text(named[outer.id][1]) if outer else ""
        yield Definition(node_text(name), owner, name.start_point.row, signature_end, last_row(node))
