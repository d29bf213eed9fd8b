"""`agree` and `schedule`."""

from typing import Annotated

from typer import Option, Typer

from codefilter import api
from codefilter.cli.options import AsJson, Model, Settings
from codefilter.cli.output import format_estimate, print_arms, print_json, print_table, print_text
from codefilter.errors import BlockedError, InputError
from codefilter.runtime.interruption import run_interruptibly

commands = Typer()


@commands.command()
def agree(
    generator: Annotated[str | None, Option(metavar="ID", help="By default, the workspace's generator.")] = None,
    model: Model = None,
    tasks: Annotated[int | None, Option(min=1, help="By default, retrain.tasks.")] = None,
    check: Annotated[bool, Option("--check", help="Exit with 3 unless the filter holds.")] = False,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Measure a new generator against a filter's labels."""
    result = api.agree(generator, model, [*(settings or ()), *([f"retrain.tasks={tasks}"] if tasks else [])])
    if as_json:
        print_json(result)
    else:
        old, new = result["labelled_by"]["model"], result["generator"]["model"]
        print_text(f"{result['labels']:,} labels of {result['tasks']} tasks, by {old} and by {new}:\n")
        confusion = result["confusion"]
        rows = [(name, *row.values()) for name, row in confusion.items()]
        print_table(("Was", *(f"Now {name}" for name in confusion)), rows)
        print_text(
            f"\nThey agree on {result['agreement']:.0%}; kappa is {format_estimate(result['kappa'], digits=2)}.\n"
        )
        print_arms(result["arms"])
        cost = format_estimate(result["cost_of_keeping"]["exact_match"], signed=True)
        print_text(f"\nThe new generator's own oracle is {cost} points from this filter.")
        verdict = "holds for it" if result["holds"] else "was not shown to hold for it"
        needed = f"{result['min_tasks']} tasks, and kappa above {result['min_kappa']}"
        print_text(f"The filter {verdict}: that takes {needed}.")
    if check and not result["holds"]:
        raise BlockedError("Retrain the filter for this generator.")


@commands.command()
def schedule(
    cron: Annotated[str | None, Option(help="Such as '0 3 * * *', in UTC. Without it, on demand only.")] = None,
    once: Annotated[bool, Option("--once", help="Run one check now, and exit.")] = False,
    port: Annotated[int, Option(min=0, max=65535, help="Of the workspace's own Prefect server.")] = 4200,
    as_json: AsJson = False,
) -> None:
    """Retrain when the generator changes. Outcomes are posted to CODEFILTER_WEBHOOK_URL, if that is set."""
    if once and cron:
        raise InputError("Give --once or --cron, not both.")
    if not once:
        api.schedule(cron=cron, port=port)
        return
    result = run_interruptibly(api.retrain)
    if as_json:
        print_json(result)
    else:
        print_text(result["text"])
