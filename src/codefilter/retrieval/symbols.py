"""Definitions and signatures of what the code at the cursor imports and uses."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import pairwise
from operator import attrgetter
from pathlib import PurePosixPath

import numpy as np
from tree_sitter import Node

from codefilter.languages import Language, identifiers, name_parts, split_imports
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor
from codefilter.repository.files import SourceFile
from codefilter.repository.index_store import Arrays
from codefilter.repository.syntax import captures, last_row, node_text
from codefilter.retrieval.chunks import Chunk, distinct, lines_before
from codefilter.retrieval.files import Files
from codefilter.retrieval.terms import MAX_LINE_CHARACTERS

RECENT_LINES = 30
MAX_PREFIX_CHARACTERS = 40_000  # This much of the prefix is searched for the names used so far.
MAX_SIGNATURE_LINES = 12
MAX_DEFINITIONS_PER_NAME = 300  # At most this many with one name, or one owner, are scored.


@dataclass(frozen=True, slots=True, order=True)
class Definition:
    name: str
    owner: str  # The enclosing class, if any.
    first: int
    signature_end: int
    last: int


class SymbolRetriever:
    def __init__(self, files: Files, params: RetrieveParams) -> None:
        self._files, self._params = files, params
        self._modules = [_module(file.path) for file in files.sources]
        self._by_name: dict[str, list[tuple[int, Definition]]] = defaultdict(list)
        self._by_owner: dict[str, list[tuple[int, Definition]]] = defaultdict(list)
        arrays = files.indexed("symbols", _scan, lambda _: {})
        for file_id, (start, end) in enumerate(pairwise(arrays["definitions offsets"])):
            for definition in (Definition(*row) for row in json.loads(arrays["definitions"][start:end].tobytes())):
                self._by_name[definition.name].append((file_id, definition))
                self._by_owner[definition.owner or self._modules[file_id]].append((file_id, definition))

    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        language, hidden = cursor.language, self._files.hidden_from(cursor)
        lines = [line[-MAX_LINE_CHARACTERS:] for line in lines_before(cursor, RECENT_LINES)]
        recent: dict[str, float] = {}  # A weight for each recent name, which decays with its distance from the cursor.
        for row, line in enumerate(lines, 1):
            recent |= dict.fromkeys(identifiers(line, language), 0.85 ** (len(lines) - row))
        imported, code = split_imports(cursor.prefix, language)
        used = identifiers(code[-MAX_PREFIX_CHARACTERS:], language)
        recent_parts = name_parts("\n".join(lines[-6:]))
        receiver, typed_name = _being_typed(cursor.prefix)
        open_call = _open_call("\n".join(lines[-8:]))

        def score(file_id: int, definition: Definition) -> float:
            name, owner = definition.name, definition.owner or self._modules[file_id]
            definition_parts = name_parts(name)
            similarity = len(definition_parts & recent_parts) / (len(definition_parts) + 1)
            relevance = 0.5 * recent.get(name, 0)
            if name in imported:
                # An import that the file has not used yet is likely to be used next.
                relevance += 0.15 if name in used else 0.35 + 0.3 * similarity
            if not name.startswith("__"):
                owner_weight = 0.3 * recent.get(owner, 0) + (0.15 if owner in imported else 0)
                relevance += (0.6 if owner == receiver else owner_weight) * (0.3 + similarity)
            if name == open_call:
                relevance += 0.6
            if typed_name:
                relevance *= 2 if name.startswith(typed_name) else 0.5
            is_in_scope = self._modules[file_id] in imported or owner in imported or owner in used
            return math.tanh(relevance / (1 if is_in_scope else 1 + math.log(len(self._by_name[name]))))

        candidates = {
            entry
            for name in {*recent, *imported}
            for index in (self._by_name, self._by_owner)
            for entry in index.get(name, ())[:MAX_DEFINITIONS_PER_NAME]
            if not hidden[entry[0]]
        }
        scores = {entry: round(score(*entry), 5) for entry in candidates}
        ranked = sorted(scores, key=lambda entry: (-scores[entry], entry[0], entry[1].first, entry[1]))
        best = ranked[: 3 * self._params.top_k]
        return distinct((self._chunk_of(*entry, scores[entry]) for entry in best if scores[entry]), self._params.top_k)

    def _chunk_of(self, file_id: int, definition: Definition, score: float) -> Chunk:
        end = max(definition.first + self._params.lines_after, definition.signature_end + 1)
        end = min(end, definition.first + MAX_SIGNATURE_LINES, definition.last + 1, len(self._files.lines(file_id)))
        return self._files.chunk(file_id, definition.first, end, score, "symbols")


def _module(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem in ("__init__", "index") else file.stem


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


def _scan(files: Sequence[SourceFile]) -> list[Arrays]:
    """Each file's definitions, as JSON."""
    found = (sorted(_read_definitions(file.text, file.language), key=attrgetter("first", "name")) for file in files)
    documents = (json.dumps(list(map(astuple, dict.fromkeys(definitions)))) for definitions in found)
    return [{"definitions": np.frombuffer(document.encode(), np.uint8)} for document in documents]


def _read_definitions(text: str, language: Language) -> Iterator[Definition]:
    nodes = captures(text, language)
    definition_ids = {node.id for node in nodes.get("definition", [])}
    named = {}
    for name in nodes.get("defined", []):
        if node := _ancestor(name, definition_ids):
            named[node.id] = node, name
    for node, name in named.values():
        outer = _ancestor(node, named)
        body = node.child_by_field_name("body")
        signature_end = last_row(body.prev_sibling if body and body.prev_sibling else node)
        owner = node_text(named[outer.id][1]) if outer else ""
        yield Definition(node_text(name), owner, name.start_point.row, signature_end, last_row(node))


def _ancestor(node: Node, ids: Container[int]) -> Node | None:
    parent = node.parent
    while parent is not None and parent.id not in ids:
        parent = parent.parent
    return parent
