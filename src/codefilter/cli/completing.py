"""`retrieve`, `select` and `complete`."""

from typing import Annotated, Any

from typer import Option, Typer

from codefilter import api
from codefilter.cli.options import AsJson, Column, File, Line, Model, Repo, Settings
from codefilter.cli.output import chunk_location, print_json, print_table, print_text
from codefilter.runtime.progress import say

commands = Typer()


@commands.command()
def retrieve(
    repo: Repo,
    file: File,
    line: Line,
    column: Column = 1,
    retriever: Annotated[str | None, Option(metavar="R", help="By default, retrieve.retriever.")] = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Show a cursor's candidates. It needs no model."""
    result = api.retrieve(repo, file, line, column, retriever, settings or ())
    if as_json:
        print_json(result)
        return
    shown = [f"{chunk_location(chunk)}  score {chunk['score']:.3f}\n{chunk['text']}\n" for chunk in result["chunks"]]
    print_text("\n".join(shown) or "Nothing in the other files matches the lines before the cursor.")


@commands.command()
def select(
    repo: Repo,
    file: File,
    line: Line,
    column: Column = 1,
    model: Model = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Run the filter on a cursor's candidates."""
    result = api.select(repo, file, line, column, model, settings or ())
    if as_json:
        print_json(result)
        return
    rows = []
    for chunk in result["chunks"]:
        decision = "kept" if chunk["kept"] else "dropped"
        rows.append((chunk_location(chunk), chunk["polarity"], decision, f"{chunk['probabilities']['pos']:.2f}"))
    if rows:
        print_table(("Chunk", "Polarity", "Decision", "P(pos)"), rows, left=3)
    print_text(_outcome(result))


@commands.command()
def complete(
    repo: Repo,
    file: File,
    line: Line,
    column: Column = 1,
    model: Model = None,
    generator: Annotated[
        str | None, Option(metavar="ID", help="Another generator, or `self` for the filter's own model.")
    ] = None,
    lines: Annotated[int, Option(min=1, help="How many lines to write.")] = 1,
    max_new_tokens: Annotated[int, Option(min=1)] = 64,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Filter, then generate."""
    result = api.complete(repo, file, line, column, model, generator, lines, max_new_tokens, settings or ())
    if as_json:
        print_json(result)
    else:
        say(_outcome(result))
        print_text(result["completion"])


def _outcome(result: dict[str, Any]) -> str:
    kept = sum(chunk["kept"] for chunk in result["chunks"])
    return f"Outcome: {result['outcome']}. Kept {kept} of {len(result['chunks'])} judged, {result['tokens']} tokens."
