"""`init`, `run` and `ui`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from codefilter import api
from codefilter.cli.options import AsJson
from codefilter.cli.output import print_evaluation, print_json, print_text
from codefilter.runtime.interruption import run_interruptibly

commands = Typer()


@commands.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    profile: Annotated[str | None, Option(help="quick (the default), cpu, gpu, paper or starter.")] = None,
    source: Annotated[
        list[str] | None,
        Option(
            metavar="SPEC",
            help="A folder, a git URL, name==version, npm:name@version, a .jsonl or .parquet file, or a list of these.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a workspace."""
    root = api.init(folder, profile, source or ())
    if as_json:
        print_json({"workspace": root})
    else:
        print_text(f"The workspace is ready. Next: cd {shlex.quote(str(folder))} && codefilter run")


@commands.command()
def run(
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Write a value to params.yaml.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Repositories in, a registered filter and its report out."""
    result = run_interruptibly(lambda: api.run(settings=settings or ()))
    if as_json:
        print_json(asdict(result))
        return
    from codefilter.bundle.evaluation import Evaluation
    from codefilter.evaluation.conclusions import conclusions

    summary = Evaluation.model_validate(result.evaluation)
    print_text(f"\nOn {summary.tasks} {summary.split} tasks from {summary.repositories} repositories:\n")
    print_evaluation(result.evaluation)
    print_text("\n".join(["", *conclusions(summary), ""]))
    if not result.ran:
        print_text("There was nothing to redo.")
    state = "registered as" if result.is_new else "still"
    print_text(f"Version {result.version} of {result.model} is {state} the challenger.")
    print_text(f"Report: {result.report}")


@commands.command()
def ui(
    mlflow_port: Annotated[int, Option(min=0, max=65535)] = 5000,
    prefect_port: Annotated[int, Option(min=0, max=65535)] = 4200,
) -> None:
    """Serve MLflow and Prefect for this workspace, and list the report and the Data Docs."""
    api.ui(mlflow_port=mlflow_port, prefect_port=prefect_port)
