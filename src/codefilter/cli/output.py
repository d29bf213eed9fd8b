"""Standard output: JSON, or tables and text for a person."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from codefilter.runtime.terminal import printable

PIPED_WIDTH = 200


def print_json(document: Any) -> None:
    print(json.dumps(document, default=str))


def print_text(text: str) -> None:
    print(printable(text))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns are text, and the others numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, heading in enumerate(headings):
        table.add_column(printable(heading), justify="left" if number < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else PIPED_WIDTH).print(table)


def print_arms(summary: Mapping[str, Any]) -> None:
    from codefilter.evaluation.arms import title
    from codefilter.evaluation.intervals import show

    rows = [
        (
            title(name),
            arm["n"],
            show(arm["exact_match"]),
            f"{arm['edit_similarity']['value']:.1f}",
            f"{arm['tokens']:.0f}",
        )
        for name, arm in summary["arms"].items()
    ]
    print_table(("Arm", "n", "Exact match, % [95% interval]", "Edit sim.", "Tokens"), rows)
