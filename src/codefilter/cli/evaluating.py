"""`eval` and `metrics`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from codefilter.api import evaluating
from codefilter.cli.options import AsJson, Model, Settings
from codefilter.cli.output import print_arms, print_evaluation, print_json, print_table, print_text

if TYPE_CHECKING:
    from codefilter.bundle.evaluation import JudgeMetrics
    from codefilter.evaluation.overlap import Overlap

commands = Typer()

PROFILES = "repoeval, repoformer or crosscodeeval"

OVERLAPS_SHOWN = 5


@commands.command("eval")
def evaluate(
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A benchmark's records. By default the workspace's split.")
    ] = None,
    model: Model = None,
    generator: Annotated[
        str | None, Option(metavar="ID", help="A Hugging Face id or a folder. By default the labels' generator.")
    ] = None,
    repo: Annotated[Path | None, Option(metavar="DIR", help="Sample tasks from this folder, 100 by default.")] = None,
    repos: Annotated[Path | None, Option(metavar="DIR", help="Holds a folder for each repository.")] = None,
    profile: Annotated[str | None, Option(metavar="P", help=f"{PROFILES}. By default the benchmark's own.")] = None,
    limit: Annotated[int | None, Option(metavar="N", help="A fixed sample of N tasks.")] = None,
    labels: Annotated[bool, Option(help="Score each candidate, for the oracles and the tasks with a negative.")] = True,
    tests: Annotated[
        str | None, Option(metavar="COMMAND", help="Judge function tasks by this command, run in a sandbox.")
    ] = None,
    test_seconds: Annotated[float, Option(min=1, help="For one run of the tests.")] = 120,
    test_memory_mb: Annotated[int, Option(min=16, max=2**24, help="For one run of the tests.")] = 4096,
    predictions: Annotated[Path | None, Option(metavar="DIR", help="Write each arm's predictions here.")] = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Compare a filter with the other ways of choosing context."""
    result = evaluating.evaluate(
        *(file, model, generator, repos, profile, limit, labels),
        *(tests, test_seconds, test_memory_mb, predictions, settings or (), repo),
    )
    if as_json:
        print_json(result)
        return
    from codefilter.bundle.evaluation import Evaluation
    from codefilter.evaluation.conclusions import conclusions
    from codefilter.evaluation.overlap import Overlap

    summary = Evaluation.model_validate(result)
    source = result["benchmark"] or result["repository"] or f"the {summary.split} split"
    print_text(
        f"{summary.tasks} tasks ({', '.join(result['kinds'])}) of {source}. Repositories: {summary.repositories}.\n"
        f"Generator {summary.generator.model}; metric profile {summary.profile}; "
        f"intervals resampled by {summary.resampled_by}.\n"
    )
    print_evaluation(result)
    if summary.tasks_with_a_negative:
        print_text("\nOnly the tasks that have a negative chunk:\n")
        print_arms(result["tasks_with_a_negative"])
    notes = [*_notes(result, summary.judges[summary.judge]), *_overlap_notes(Overlap(**result["overlap"]))]
    print_text("\n".join(["", *conclusions(summary), "", *notes]))


@commands.command()
def metrics(
    file: Annotated[Path, Argument(metavar="FILE", help="A line a task: {prediction, groundtruth, prompt?}.")],
    profile: Annotated[str, Option(metavar="P", help=f"{PROFILES}.")],
    language: Annotated[str | None, Option(help="Of the lines that state none. By default Python.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score predictions as a benchmark's own scorer does."""
    result = evaluating.metrics(file, profile, language)
    if as_json:
        print_json(result)
        return
    names = {"em": "Exact match, %", "es": "Edit sim., %", "id_em": "Id. match, %", "id_f1": "Id. F1, %"}
    shown = {name: f"{result[key]:.2f}" for key, name in names.items() if key in result}
    print_table(("Profile", "n", *shown), [(profile, result["n"], *shown.values())])
    if count := result["without_prompt"]:
        print_text(f"Lines without a prompt, cut without parsing and so not quite as published: {count:,}.")
    if count := result["without_truth"]:
        print_text(f"Lines left out, since their groundtruth is blank or a comment: {count:,}.")


def _notes(result: Mapping[str, Any], judge: "JudgeMetrics") -> Iterator[str]:
    if given := result["candidates"]["given"]:
        yield f"Tasks whose candidates are the record's, not the filter's retriever's: {given:,}."
    if skipped := sum(result["skipped"].values()):
        yield f"Tasks left out: {skipped:,}."
    if fallbacks := judge.outcomes["fallback"]:
        reasons = "; ".join(judge.fallback_reasons)
        yield f"Tasks in which the filter fell back to the in-file context: {fallbacks:,} ({reasons})."
    if not result["labelled_for_generator"]:
        yield "The filter was labelled for another generator. Any oracles here are this generator's own."
    if tests := result["tests"]:
        yield f"Functions judged by tests: {tests['judged']:,}. Not run by any test: {len(tests['not_covered']):,}."


def _overlap_notes(overlap: "Overlap") -> Iterator[str]:
    for name in overlap.repositories:
        learned = overlap.same_code.get(name)
        how = f"its code, as {learned}" if learned else "it, a namesake or a fork"
        yield f"Overlap with {name}: the filter was trained or calibrated on {how}."
    if files := overlap.files:
        yield f"Overlap: training files that hold this benchmark's code: {len(files):,}."
        yield from (f"  {file['repository']}/{file['path']}: {file['benchmark']}" for file in files[:OVERLAPS_SHOWN])
        yield "Add the benchmark's file and snapshots to leakage.benchmarks, and train anew."
    sketched = max(overlap.compared - overlap.by_file, 0)
    if overlap.not_compared:
        yield f"Overlap is not ruled out. Training repositories compared by name only: {overlap.not_compared:,}."
    elif not overlap.repositories and not files:
        found = "training repository" if sketched else "overlap with the filter's training data"
        yield f"No {found} was found. The generator's own training data is unknown."
    if sketched:
        yield f"Training repositories compared by their sketches, which would miss a single copied file: {sketched:,}."
