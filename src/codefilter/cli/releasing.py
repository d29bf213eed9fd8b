"""`models`, `compare`, `promote` and `rollback`."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from typer import Argument, Option, Typer

from codefilter import api
from codefilter.cli.options import AsJson, DryRun, Reason, Settings
from codefilter.cli.output import format_estimate, print_json, print_table, print_text
from codefilter.errors import BlockedError

CHECK_COLUMNS = ("Check", "Verdict", "Detail")

commands = Typer()


@commands.command()
def models(as_json: AsJson = False) -> None:
    """List the versions, and the promotion log."""
    result = api.models()
    if as_json:
        print_json(result)
        return
    if not result["versions"]:
        print_text("No filter is registered yet. Train one with `codefilter run`.")
        return
    rows = [
        (
            version["version"],
            ", ".join([*version["aliases"], "barred"] if version["forgotten"] else version["aliases"]),
            ", ".join([version["generator"], *version["holds_for"]]),
            version["judge"],
            f"{version['exact_match']['n']} {version['split']}",
            format_estimate(version["exact_match"]),
            f"{version['tokens']:.0f}",
        )
        for version in result["versions"]
    ]
    print_text(f"{result['model']}\n")
    print_table(("Version", "Aliases", "Generators", "Judge", "Tasks", "Exact match, %", "Tokens"), rows, left=4)
    print_promotion_log(result["moves"], result["forgets"])


@commands.command()
def compare(
    challenger: Annotated[str, Argument(metavar="A", help="An alias or a version.")],
    champion: Annotated[str, Argument(metavar="[B]", help="The one that it would replace.")] = "champion",
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Show what `promote` would weigh if B were the champion and A the challenger. Nothing is changed."""
    result = api.compare(challenger, champion, settings or ())
    if as_json:
        print_json(result)
        return
    print_table(CHECK_COLUMNS, _check_rows(result), left=3)
    verb = "could" if result["accepted"] else "could not"
    print_text(f"\nOn this evidence, version {result['version']} {verb} replace version {result['against']}.")


@commands.command()
def promote(
    model: Annotated[str | None, Argument(metavar="[REF]", help="By default, the challenger.")] = None,
    dry_run: DryRun = False,
    override: Annotated[str | None, Option(metavar="REASON", help="Go ahead whatever the comparison says.")] = None,
    reason: Reason = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Compare a version with the champion, and promote it if it is no worse. A refusal exits with 3."""
    result = api.promote(model, dry_run, override, settings or (), reason)
    version = result["version"]
    checks = _check_rows(result)
    if as_json:
        print_json(result)
    elif not checks:
        print_text(f"Version {version} is already the champion{', and is barred' if result['forgotten'] else ''}.")
    else:
        print_table(CHECK_COLUMNS, checks, left=3)
        if result["accepted"]:
            how = ", by override" if result["overridden"] else ""
            print_text(f"\nVersion {version} {'would become' if dry_run else 'is now'} the champion{how}.")
    if not result["accepted"]:
        failed = [name for name, verdict, _ in checks if verdict == "fail"]
        unsure = [f"\n  {name}: {detail}" for name, verdict, detail in checks if verdict == "unsure"]
        why = f"it failed on {'; '.join(failed)}." if failed else f"there is too little evidence.{''.join(unsure)}"
        raise BlockedError(f"Version {version} was refused: {why}")


@commands.command()
def rollback(reason: Reason = None, dry_run: DryRun = False, as_json: AsJson = False) -> None:
    """Return to the champion before this one."""
    result = api.rollback(reason, dry_run)
    if as_json:
        print_json(result)
    else:
        verb = "would replace" if dry_run else "replaces"
        print_text(f"Version {result['to']} {verb} {result['from']} as the champion.")


def _check_rows(result: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    return [(check["name"], check["verdict"], check["detail"]) for check in result["checks"]]


def print_promotion_log(entries: Iterable[Mapping[str, Any]], forgets: Iterable[Mapping[str, Any]]) -> None:
    remarks = {"overridden": "by override", "after_a_gap": "after a deleted entry"}
    rows = []
    for entry in entries:
        action = ", ".join([entry["action"], *(remark for key, remark in remarks.items() if entry[key])])
        why = entry["reason"] or (f"It passed {len(entry['checks'])} checks." if entry["checks"] else "")
        rows.append((entry["when"], entry["who"], action, entry["source"] or "", entry["target"] or "", why))
    rows += [
        (entry["when"], entry["who"], f"forget {entry['name']}", "", "", entry["reason"] or "") for entry in forgets
    ]
    rows.sort(key=lambda row: row[0])
    if rows:
        print_text("")
        print_table(("When", "Who", "Move", "From", "To", "Reason"), rows, left=6)
