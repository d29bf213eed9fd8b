"""What the pipeline knows about each programming language. A language is an entry here, not a branch elsewhere."""

import builtins
import io
import keyword
import re
from dataclasses import dataclass
from pathlib import PurePosixPath

IDENTIFIER = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True)
class Language:
    name: str
    extensions: tuple[str, ...]
    line_comment: str
    keywords: frozenset[str]
    builtins: frozenset[str]  # a call to one of these names is not taken for the repository's own API
    grammar: str  # the module of its tree-sitter grammar
    # A tree-sitter query. @body, @call and @statement are possible targets; @defined and @callee tell the
    # repository's own APIs from others; nothing inside @prose or @import is a target.
    query: str


PYTHON = Language(
    name="python",
    extensions=(".py",),
    line_comment="#",
    keywords=frozenset(keyword.kwlist),
    builtins=frozenset(name for owner in (builtins, str, list, dict, set, io.StringIO) for name in dir(owner)),
    grammar="tree_sitter_python",
    query="""
        (function_definition name: (identifier) @defined body: (block) @body)
        (class_definition name: (identifier) @defined)
        (call function: [(identifier) @callee (attribute attribute: (identifier) @callee)]) @call
        (block (_) @statement)
        (module (_) @statement)
        (comment) @prose
        (expression_statement . (string) .) @prose
        [(import_statement) (import_from_statement) (future_import_statement)] @import
    """,
)

LANGUAGES = {language.name: language for language in (PYTHON,)}


def language_of(path: str) -> Language | None:
    extension = PurePosixPath(path).suffix
    return next((language for language in LANGUAGES.values() if extension in language.extensions), None)


def identifiers(text: str, language: Language) -> set[str]:
    return set(IDENTIFIER.findall(text)) - language.keywords


def normalize_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def split_lines(text: str) -> list[str]:
    """Lines without their ends, as a parser counts them: `str.splitlines` would also break at a form feed."""
    return text.removesuffix("\n").split("\n") if text else []
