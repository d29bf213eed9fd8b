"""Parsing source with tree-sitter, by a language's entry."""

import pkgutil
from functools import cache

import tree_sitter

from codefilter.languages import Language


def parse(text: str, language: Language) -> tree_sitter.Node:
    return tree_sitter.Parser(_grammar(language)).parse(text.encode()).root_node


def captures(text: str, language: Language) -> dict[str, list[tree_sitter.Node]]:
    """The nodes that the language's query captures, by name. Their columns count bytes."""
    return tree_sitter.QueryCursor(_query(language)).captures(parse(text, language))


def last_row(node: tree_sitter.Node) -> int:
    row, column = node.end_point
    return row - 1 if column == 0 and row > node.start_point.row else row


def node_text(node: tree_sitter.Node) -> str:
    return (node.text or b"").decode()


@cache
def _grammar(language: Language) -> tree_sitter.Language:
    return tree_sitter.Language(pkgutil.resolve_name(language.grammar)())


@cache
def _query(language: Language) -> tree_sitter.Query:
    return tree_sitter.Query(_grammar(language), language.query)
