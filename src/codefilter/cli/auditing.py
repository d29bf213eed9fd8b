"""`trace`, `verify`, `card` and `forget`."""

from collections.abc import Mapping
from typing import Annotated, Any

from typer import Argument, Option, Typer

from codefilter import api
from codefilter.cli.options import AsJson, DryRun, Reason, Settings
from codefilter.cli.output import chunk_location, print_json, print_table, print_text
from codefilter.cli.releasing import print_promotion_log
from codefilter.errors import CodeFilterError

Reference = Annotated[str | None, Argument(metavar="[REF]", help="An alias, a version or a bundle's folder.")]

commands = Typer()


@commands.command()
def trace(
    model: Reference = None,
    repo: Annotated[
        str | None, Option(metavar="NAME", help="With REF, its label rows; alone, the versions that used it.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Follow a version to its labels and repositories."""
    result = api.trace(model, repo)
    if as_json:
        print_json(result)
    elif "rows" in result:
        rows = []
        for row in result["rows"]:
            scores = (f"{row[name]:.3f}" for name in ("baseline", "log_likelihood", "score"))
            rows.append((row["task"], row["role"], chunk_location(row), row["polarity"], *scores))
        print_table(("Task", "Role", "Chunk", "Label", "Without it", "With it", "Score"), rows, left=4)
    elif "versions" not in result:
        _print_lineage(result)
    elif result["versions"]:
        rows = []
        for use in result["versions"]:
            version = f"{use['version']}, barred" if use["forgotten"] else use["version"]
            rows.append((version, use["name"], use["split"], "yes" if use["learned"] else "no"))
        print_table(("Version", "Repository or fork", "Split", "Learned from it"), rows, left=4)
    else:
        print_text(f"No version has used {repo}.")


@commands.command()
def verify(
    model: Reference = None,
    rescore: Annotated[int, Option(metavar="N", min=0, help="Run the generator again on N tasks.")] = 0,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Check a version's weights, scores and labels. A fault exits with 1."""
    result = api.verify(model, rescore, settings or ())
    if as_json:
        print_json(result)
    elif result["ok"]:
        checked = result["checked"]
        print_text(
            f"{checked['bundle_files']} files of the bundle and {checked['tables']} tables have their recorded SHA-256."
        )
        if absent := " and ".join(result["not_checked"]):
            print_text(f"Its {absent} were NOT checked: a bundle does not hold them, and no copy is here.")
        else:
            print_text(f"{checked['labels']:,} labels follow from their raw scores.")
        if again := result.get("rescored"):
            print_text(f"{again['scores']} scores came out again within {again['largest_difference']:.2g} nats.")
    else:
        print_text("\n".join(result["problems"]))
    if not result["ok"]:
        raise CodeFilterError("It does not verify.")


@commands.command()
def card(
    model: Reference = None,
    card_format: Annotated[str, Option("--format", help="markdown, or cyclonedx for an ML-BOM.")] = "markdown",
    as_json: AsJson = False,
) -> None:
    """Print a version's model card."""
    text = api.card(model, card_format)
    if as_json and card_format == "markdown":  # An ML-BOM is JSON already.
        print_json({"card": text})
    else:
        print_text(text.rstrip())


@commands.command()
def forget(
    repo: Annotated[str, Argument(metavar="REPO", help="Its name, as `trace` shows it, or its origin.")],
    delete: Annotated[bool, Option("--delete", help="Also delete its text from the places listed.")] = False,
    reason: Reason = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Keep a repository and its forks out of later runs, and bar the versions that learned from it."""
    result = api.forget(repo, delete, dry_run, reason)
    if as_json:
        print_json(result)
        return
    names = ", ".join(fork["name"] for fork in result["repositories"])
    print_text(f"{'Would be kept' if dry_run else 'Kept'} out of later runs: {names}.")
    if versions := ", ".join(map(str, result["versions"])):
        print_text(f"Versions that learned from it, {'to be' if dry_run else 'now'} barred: {versions}.")
        print_text("Their weights have not unlearned it, and may reproduce it.")
    if result["champion_learned_from_it"]:
        print_text(
            "The champion is among them: it is now used only where it is named, or by a running server. "
            "Run again and promote the new version, or roll back."
        )
    if unseen := ", ".join(fork["name"] for fork in result["repositories"] if not fork["has_sketch"]):
        print_text(f"No code or sketch of {unseen} is left here, so a fork that is added later will not be recognised.")
    if result["holdings"]:
        print_text(f"\nIts text {'was deleted from' if result['deleted'] else 'is still in (--delete removes it)'}:")
        print_table(("What", "Where"), [(found["what"], found["place"]) for found in result["holdings"]], left=2)
    sources = ", ".join(fork["source"] for fork in result["repositories"])
    print_text(f"\nNever touched: the source itself ({sources}), and other copies of this workspace.")


def _print_lineage(lineage: Mapping[str, Any]) -> None:
    generator, label = lineage["generator"], lineage["params"]["label"]
    facts = {
        "Version": lineage["version"]
        and " ".join([f"{lineage['version']} of {lineage['model']}", *(f"@{alias}" for alias in lineage["aliases"])]),
        "Run": lineage.get("run"),
        "Bundle": f"{lineage['bundle']['sha256']}, serving {lineage['bundle']['judge']}",
        "Code": f"codefilter {lineage['code']['version']}, {lineage['code']['sha256']}",
        "Generator": f"{generator['model']} at {generator['revision']}, {generator['precision']}",
        "Labels": f"pos above {label['positive']}, neg below {label['negative']}, floor {label['floor']} nats",
        "Gates": ", ".join(
            f"{name} {'passed' if gate['passed'] else 'failed'} {len(gate['checks'])}"
            for name, gate in lineage["gates"].items()
        ),
        **lineage.get("kept", {}),
        "Barred": lineage["forgotten"] and f"it learned from {', '.join(lineage['forgotten'])}, now forgotten",
    }
    print_text("\n".join(f"{name:<12}{value}" for name, value in facts.items() if value) + "\n")
    rows = []
    for row in lineage["repositories"]:
        revision, labels = (
            row["revision"] or row["content_hash"],
            lineage["files"]["labels"].get(f"{row['name']}.parquet", ""),
        )
        rows.append((row["name"], row["split"], row["licence"], row["origin"], revision[:12], labels[:12]))
    print_table(("Repository", "Split", "Licence", "Origin", "Revision", "Labels' SHA-256"), rows, left=6)
    print_promotion_log(lineage.get("moves", []), lineage.get("forgets", []))
