"""`dedup` and `score`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from codefilter import api
from codefilter.cli.options import AsJson, Settings
from codefilter.cli.output import print_json, print_table, print_text

commands = Typer()


@commands.command()
def dedup(
    folders: Annotated[list[Path], Argument(metavar="DIR...")], settings: Settings = None, as_json: AsJson = False
) -> None:
    """Find forks and copies. Each DIR is one repository."""
    result = api.dedup(folders, settings or ())
    if as_json:
        print_json(result)
        return
    forks = [cluster for cluster in result["clusters"] if len(cluster) > 1]
    for cluster in forks:
        print_text(f"Forks of each other: {', '.join(cluster)}")
    print_text(f"Repositories without a fork: {len(result['clusters']) - len(forks)}")


@commands.command()
def score(
    tasks: Annotated[Path, Argument(metavar="TASKS.jsonl")],
    generator: Annotated[str | None, Option(metavar="ID", help="A Hugging Face id or a folder.")] = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Measure what each chunk does to a generator's likelihood of the target."""
    results = api.score(tasks, generator, settings or ())
    if as_json:
        for result in results:
            print_json(result)
        return
    rows: list[tuple[object, ...]] = []
    for number, result in enumerate(results, 1):
        baseline = f"skipped: {result['skipped']}" if "skipped" in result else f"{result['baseline']:.3f}"
        rows.append((number, "none", baseline))
        for rank, chunk in enumerate(result["chunks"], 1):
            rows.append(("", rank, f"{chunk['log_likelihood']:.3f}", f"{chunk['score']:+.3f}", chunk["polarity"]))
    print_table(("Task", "Chunk", "Log-likelihood", "Score", "Polarity"), rows, left=2)
