"""Finding the sites in a repository's code that can be targets."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from codefilter.languages import WORD, Language, language_of
from codefilter.repository.files import SourceFile
from codefilter.repository.syntax import captures, last_row, node_text

MIN_PREFIX_LINES = 3
MAX_CHUNK_LINES = 6
MIN_TARGET_WORDS = 2
# Sampling must not depend on a generator, so a target's token count is estimated.
ESTIMATED_TOKEN = re.compile(r"[A-Z]?[a-z]{1,7}|[A-Z]{1,3}|\n\s*|[^\w\s]{1,2}|\w")


@dataclass(frozen=True, slots=True)
class Site:
    """A range of whole lines, from 0. `column` is the cursor's position in the first line, if that is fixed."""

    kind: str
    first: int
    last: int
    column: int | None = None
    callee: str = ""


def find_sites(files: Sequence[SourceFile]) -> Iterator[tuple[SourceFile, list[Site]]]:
    """Yield each file's sites. A call is an API site only if another file of the repository defines its name."""
    parsed = [
        (file, *_parse_sites(file.text, language))
        for file in files
        if (language := language_of(file.path)) and not file.path.endswith(language.stubs)
    ]
    definitions = Counter(name for _, _, defined in parsed for name in defined)
    for file, sites, defined in parsed:
        local_only = {name for name in defined if definitions[name] == 1}
        apis = {site.callee for site in sites if site.callee in definitions} - local_only
        yield file, [site for site in sites if not site.callee or site.callee in apis]


def inner_columns(line: str) -> list[int]:
    """Where a cursor can stand between the words of a line, with some of it typed and enough of it left."""
    return [word.start() for word in WORD.finditer(line)][1 : -MIN_TARGET_WORDS + 1]


def is_usable(target: str, max_tokens: int) -> bool:
    if len(target) > 20 * max_tokens or not re.search(r"\w", target):
        return False
    return len(WORD.findall(target)) >= MIN_TARGET_WORDS and len(ESTIMATED_TOKEN.findall(target)) < max_tokens


def _parse_sites(text: str, language: Language) -> tuple[list[Site], set[str]]:
    nodes = captures(text, language)
    lines = text.split("\n")

    def starts_line(node: Node) -> bool:
        line = lines[node.start_point.row]
        return node.start_point.column <= len(line) - len(line.lstrip())

    prose = {node.id for node in nodes.get("prose", [])}
    excluded_rows = set(range(MIN_PREFIX_LINES))
    for node in (*nodes.get("prose", []), *nodes.get("import", [])):
        excluded_rows.update(range(node.start_point.row, last_row(node) + 1))

    sites = [Site("line", row, row) for row, line in enumerate(lines) if line.strip()]
    calls = {node.id for node in nodes.get("call", [])}
    for callee in nodes.get("callee", []):
        call, name = callee.parent, node_text(callee)
        while call is not None and call.id not in calls:
            call = call.parent
        if call is not None and name not in language.builtins:
            row = callee.start_point.row
            column = len(lines[row].encode()[: callee.start_point.column].decode())
            sites.append(Site("api", row, last_row(call), column, name))
    for statement in filter(starts_line, nodes.get("statement", [])):
        first, last = statement.start_point.row, last_row(statement)
        if last == first and (following := statement.next_named_sibling):
            last = last_row(following)
        if 0 < last - first < MAX_CHUNK_LINES:
            sites.append(Site("chunk", first, last))
    for body in nodes.get("body", []):
        code = [child for child in body.named_children if child.id not in prose]
        if code and starts_line(code[0]):
            sites.append(Site("function", code[0].start_point.row, last_row(code[-1])))

    def is_code(site: Site) -> bool:
        # A function's body may hold comments; any other target is code throughout.
        return excluded_rows.isdisjoint([site.first] if site.kind == "function" else range(site.first, site.last + 1))

    return list(filter(is_code, sites)), set(map(node_text, nodes.get("defined", [])))
