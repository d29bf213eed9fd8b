"""Standard output: JSON, or tables and text for a person."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from codefilter.runtime.progress import stop_working
from codefilter.runtime.terminal import printable

PIPED_WIDTH = 200
SCORE_COLUMNS = {"edit_similarity": "Edit sim.", "identifier_match": "Id. match", "identifier_f1": "Id. F1"}


def print_json(document: Any) -> None:
    stop_working()
    print(json.dumps(document, default=str))


def print_text(text: str) -> None:
    stop_working()
    print(printable(text))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns are text, and the others numbers."""
    stop_working()
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, heading in enumerate(headings):
        table.add_column(printable(heading), justify="left" if number < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else PIPED_WIDTH).print(table)


def chunk_location(chunk: Mapping[str, Any]) -> str:
    return f"{chunk['path']}:{chunk['start_line']}-{chunk['end_line']}"


def print_evaluation(evaluation: Mapping[str, Any]) -> None:
    """Only arms that ran on the same tasks share a table."""
    arms, labelled = evaluation["arms"], evaluation["labelled_tasks"]
    print_arms({name: arm for name, arm in arms.items() if arm["n"] == arms["filter"]["n"] or name not in labelled})
    if labelled:
        print_text("\nOnly the labelled tasks, on which every arm runs:\n")
        print_arms(labelled)


def print_arms(arms: Mapping[str, Any]) -> None:
    """Print the `arms` of a command's result."""
    from codefilter.bundle.evaluation import ArmMetrics
    from codefilter.evaluation.arms import title
    from codefilter.evaluation.intervals import show

    metrics = {name: ArmMetrics.model_validate(arm) for name, arm in arms.items()}
    served = metrics["filter"]
    columns = {key: heading for key, heading in SCORE_COLUMNS.items() if getattr(served, key)}
    rows = []
    for name, arm in metrics.items():
        row = [title(name), arm.n, show(arm.exact_match), *(f"{getattr(arm, key).value:.1f}" for key in columns)]
        if served.passed:
            row.append(show(arm.passed) if arm.passed else "n/a")
        rows.append([*row, f"{arm.tokens:.0f}"])
    tested = ["Tests passed, %"] if served.passed else []
    print_table(("Arm", "n", "Exact match, % [95% interval]", *columns.values(), *tested, "Tokens"), rows)


def format_estimate(estimate: Mapping[str, Any], signed: bool = False, digits: int = 1) -> str:
    """An estimate in a command's result, with its interval."""
    from codefilter.bundle.evaluation import Estimate
    from codefilter.evaluation.intervals import show

    return show(Estimate(**estimate), signed, digits)
