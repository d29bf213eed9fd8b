"""`models`, `promote` and `rollback`."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from typer import Argument, Option, Typer

from codefilter import api
from codefilter.cli.options import AsJson, DryRun, Settings
from codefilter.cli.output import print_json, print_table, print_text
from codefilter.errors import BlockedError

commands = Typer()


@commands.command()
def models(as_json: AsJson = False) -> None:
    """List the versions, and the champion's moves."""
    result = api.models()
    if as_json:
        print_json(result)
        return
    if not result["versions"]:
        print_text("No filter is registered yet. Train one with `codefilter run`.")
        return
    from codefilter.evaluation.intervals import show

    rows = [
        (
            own["version"],
            ", ".join([*own["aliases"], *["barred"] * bool(own["forgotten"])]),
            ", ".join([own["generator"], *own["holds_for"]]),
            own["judge"],
            f"{own['exact_match']['n']} {own['split']}",
            show(own["exact_match"]),
            f"{own['tokens']:.0f}",
        )
        for own in result["versions"]
    ]
    print_text(f"{result['model']}\n")
    print_table(("Version", "Aliases", "Generators", "Judge", "Tasks", "Exact match, %", "Tokens"), rows, left=4)
    print_moves(result["moves"])


@commands.command()
def promote(
    model: Annotated[str | None, Argument(metavar="[REF]", help="By default, the challenger.")] = None,
    dry_run: DryRun = False,
    override: Annotated[str | None, Option(metavar="REASON", help="Go ahead whatever the comparison says.")] = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Compare a version with the champion, and promote it if it is no worse. A refusal exits with 3."""
    result = api.promote(model, dry_run, override, settings or ())
    version = result["version"]
    if as_json:
        print_json(result)
    elif not result["checks"]:
        print_text(f"Version {version} is already the champion{', and is barred' * bool(result['forgotten'])}.")
    else:
        print_table(
            ("Check", "Verdict", "Detail"),
            [(own["name"], own["verdict"], own["detail"]) for own in result["checks"]],
            left=3,
        )
        if result["accepted"]:
            how = ", by override" * result["overridden"]
            print_text(f"\nVersion {version} {'would become' if dry_run else 'is now'} the champion{how}.")
    if not result["accepted"]:
        failed = [own["name"] for own in result["checks"] if own["verdict"] == "fail"]
        unsure = [f"\n  {own['name']}: {own['detail']}" for own in result["checks"] if own["verdict"] == "unsure"]
        why = f"it failed on {'; '.join(failed)}." if failed else f"there is too little evidence.{''.join(unsure)}"
        raise BlockedError(f"Version {version} was refused: {why}")


@commands.command()
def rollback(
    reason: Annotated[str | None, Option(help="For the log.")] = None, dry_run: DryRun = False, as_json: AsJson = False
) -> None:
    """Return to the champion before this one."""
    result = api.rollback(reason, dry_run)
    if as_json:
        print_json(result)
    else:
        print_text(
            f"Version {result['to']} {'would replace' if dry_run else 'replaces'} {result['from']} as the champion."
        )


def print_moves(moves: Iterable[Mapping[str, Any]]) -> None:
    rows = [
        (
            own["when"],
            own["who"],
            own["action"] + ", by override" * own["overridden"] + ", after a deleted entry" * own["after_a_gap"],
            own["source"] or "",
            own["target"] or "",
            own["reason"] or "",
        )
        for own in moves
    ]
    if rows:
        print_text("")
        print_table(("When", "Who", "Move", "From", "To", "Reason"), rows, left=6)
