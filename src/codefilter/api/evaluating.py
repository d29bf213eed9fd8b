"""Evaluating a filter on a benchmark or on the workspace's split, and scoring predictions made elsewhere."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from codefilter.api.settings import PathName, current_params, generator_for
from codefilter.errors import InputError
from codefilter.installation import require_libraries
from codefilter.params.file import with_settings
from codefilter.params.schema import Params
from codefilter.repository.cursor import repository_root
from codefilter.runtime.progress import say
from codefilter.runtime.storage import write_text
from codefilter.workspace import Workspace

if TYPE_CHECKING:
    from codefilter.bundle.bundle import Bundle
    from codefilter.evaluation.execution import UnitTests
    from codefilter.evaluation.overlap import Overlap
    from codefilter.evaluation.suites import Suite
    from codefilter.evaluation.summary import Prediction
    from codefilter.tasks.task import Task

REPOSITORY_TASKS = 100
FUNCTION_TOKENS = 256  # Repoformer gives a function's body this many.


def metrics(file: PathName, profile: str, language: str | None = None) -> dict[str, Any]:
    """Score a JSON Lines file of `{prediction, groundtruth, prompt?}`: `{n, em, es, profile}`, in per cent.

    The `crosscodeeval` profile adds `id_em` and `id_f1`. `language` is that of the lines that state none, by default
    Python. `without_prompt` counts the lines whose cut the profile would have made by parsing, had they held their
    prompt. `without_truth` counts those that are left out, since their truth holds nothing to compare with.
    """
    require_libraries("`metrics`")
    from codefilter.evaluation.dialects import scored_language, stated_language
    from codefilter.evaluation.metrics import NO_CONTEXT, TaskContext, has_truth, metric_named
    from codefilter.tasks.records import read_predictions

    metric, matches, without_prompt, without_truth = metric_named(profile), [], 0, 0
    with_semicolon = []  # This has an entry for each line that is merely assumed to be Python.
    for record in read_predictions(Path(file)):
        name, is_function = stated_language(record) or language, record.kind == "function"
        is_parsed = profile == "crosscodeeval" or (profile == "repoformer" and is_function)  # The others count lines.
        context = (
            TaskContext(record.prefix, scored_language(name or "python"), is_function) if is_parsed else NO_CONTEXT
        )
        if not has_truth(record.target, metric, context.language):
            without_truth += 1
            continue
        if is_parsed and record.prefix is None and (profile == "repoformer" or context.language.name == "python"):
            without_prompt += 1
        if is_parsed and not name:
            with_semicolon.append(bool(re.search(r"(?m);[ \t]*$", record.target)))
        matches.append(metric(record.prediction, record.target, context))
    if not matches:
        whose = " whose groundtruth is more than blank or a comment" if without_truth else ""
        raise InputError(f"{file} holds no prediction{whose}.")
    if 2 * sum(with_semicolon) > len(with_semicolon):
        raise InputError(f"Most truths of {file} end in a semicolon, unlike Python's. Name their --language.")
    names = {"em": "exact", "es": "similarity", "id_em": "identifier_match", "id_f1": "identifier_f1"}
    columns = {key: [getattr(match, name) for match in matches] for key, name in names.items()}
    figures = {key: round(fmean(values), 2) for key, values in columns.items() if None not in values}
    counts = {"without_prompt": without_prompt, "without_truth": without_truth}
    return {"n": len(matches), **figures, "profile": profile, **counts}


def evaluate(
    file: PathName | None = None,
    model: str | None = None,
    generator: str | None = None,
    repos: PathName | None = None,
    profile: str | None = None,
    limit: int | None = None,
    labels: bool = True,
    tests: str | Sequence[str] | None = None,
    test_seconds: float = 120,
    test_memory_mb: int = 4096,
    predictions: PathName | None = None,
    settings: Sequence[str] = (),
    repo: PathName | None = None,
) -> dict[str, Any]:
    """Run every arm on a benchmark's `file`, on tasks from the folder `repo`, or else on the workspace's split.

    `model` is an alias, a version number or a bundle's folder; `generator` is by default the one that made its labels.
    `repos` holds a snapshot of each repository, for records without candidates and for `tests`, a command that judges
    function tasks. Without `labels` nothing is scored, and there are no oracles. `predictions` is a folder that gets
    a file for each arm. It starts worker processes, so a script needs the usual `if __name__ == "__main__":`.
    """
    require_libraries("`eval`")
    from codefilter.evaluation import evaluate as evaluation
    from codefilter.evaluation.execution import UnitTests
    from codefilter.evaluation.metrics import metric_named
    from codefilter.evaluation.sandbox import Limits
    from codefilter.evaluation.suites import with_labels
    from codefilter.evaluation.summary import summarize_predictions
    from codefilter.labeling.scoring import Scorer
    from codefilter.registry.store import find_bundle
    from codefilter.runtime.cache import open_cache

    if limit is not None and limit < 1:
        raise InputError("--limit must be at least 1.")
    if (repos or tests is not None) and not (file and repos):
        raise InputError("--repos goes with a benchmark's file, and --tests with both.")
    if file and repo:
        raise InputError("Name either a benchmark's file or --repo.")
    root = repository_root(repo) if repo else None
    workspace = Workspace.around() if file or repo else Workspace.find()
    bundle = find_bundle(model)
    if bundle.is_starter:
        bundle = bundle.fitted_to(generator_for(bundle, generator, settings, must_score=labels), settings)
    params = _params(bundle, settings)
    suite, overlap = _suite(file, repos, root, bundle, params, limit, profile)
    metric = metric_named(profile or suite.profile)
    if file and any(example.task.kind == "function" for example in suite.examples):
        max_new_tokens = max(params.max_new_tokens, FUNCTION_TOKENS)
        params = _params(bundle, [f"evaluate.max_new_tokens={max_new_tokens}", *settings])
    if predictions:
        Path(predictions).mkdir(parents=True, exist_ok=True)
    identity = generator_for(bundle, generator, settings, must_score=labels)
    # This comes before any generation, so that a missing sandbox or a wrong command costs no time.
    unit_tests = None if tests is None else UnitTests(suite.folders, tests, Limits(test_seconds, test_memory_mb))
    covered, coverage = _covered(suite, unit_tests) if unit_tests else ([], None)

    with open_cache(workspace.results if workspace else None) as cache:
        examples = suite.examples
        if labels:
            examples = with_labels(examples, Scorer(identity, params.prompt, params.runtime, cache), params.label)
        result = evaluation.evaluate(
            examples,
            bundle,
            identity,
            params,
            cache,
            suite.seconds,
            suite.jaccard,
            metric,
            bool(covered),
            brief=bool(root),
        )
    summary, results = result.summary, result.predictions
    if unit_tests:
        results = unit_tests.judged(covered, results)
        summary = summary.model_copy(update=summarize_predictions(examples, results))
    if predictions:
        _write_predictions(Path(predictions), [example.task for example in examples], results)
    served = summary.arms["filter"]
    return summary.as_json() | {
        "benchmark": Path(file).name if file else None,
        "repository": root and root.name,
        "split": None if file or root else params.evaluate.split,
        "kinds": sorted({example.task.kind for example in examples}),
        "max_new_tokens": params.max_new_tokens,
        "candidates": {"given": len(suite.given & suite.seconds.keys()), "retriever": params.retrieve.retriever},
        "labelled_for_generator": bundle.is_labelled_for(identity),
        "skipped": dict(suite.skipped),
        "overlap": asdict(overlap),
        "forgotten": list(bundle.forgotten),
        "tests": coverage,
        "metrics": {"n": served.n, "em": served.exact_match.value, "es": served.edit_similarity.value},
    }


def _params(bundle: "Bundle", settings: Sequence[str]) -> Params:
    """The current parameters, with the sections that the bundle was made with, and then the settings."""
    recorded = bundle.provenance.params
    made = bundle.adapt(current_params().model_copy(update={"label": recorded.label, "sample": recorded.sample}), ())
    params = with_settings(made, settings)
    if changed := [name for name in ("retrieve", "prompt", "filter") if getattr(params, name) != getattr(made, name)]:
        raise InputError(f"A filter is evaluated as it was made, so --set cannot change {changed[0]}: train anew.")
    return params


def _suite(
    file: PathName | None,
    repos: PathName | None,
    root: Path | None,
    bundle: "Bundle",
    params: Params,
    limit: int | None,
    profile: str | None,
) -> tuple["Suite", "Overlap"]:
    """The tasks, and their overlap with what the bundle was trained on."""
    from codefilter.audit.recovery import training_sketches
    from codefilter.bundle.barred import workspaces_around
    from codefilter.evaluation.overlap import benchmark_overlap, split_overlap
    from codefilter.evaluation.suites import benchmark_suite, repository_suite, require_tasks, workspace_suite

    sketches = training_sketches(bundle.provenance, workspaces_around(bundle))
    if file:
        suite = benchmark_suite(Path(file), Path(repos) if repos else None, bundle, params.ingest, limit, profile)
        overlap = benchmark_overlap(bundle, suite, Path(file), sketches)
    elif root:
        suite = repository_suite(root, bundle, params, limit or REPOSITORY_TASKS)
        overlap = benchmark_overlap(bundle, suite, root, sketches)
    else:
        workspace, split = Workspace.find(), params.evaluate.split
        require_tasks(workspace)
        overlap = split_overlap(bundle, workspace, split, sketches)
        # Whoever asks for another split than the test split knows that it is not held out.
        suite = workspace_suite(workspace, split, bundle, limit, overlap.repositories if split == "test" else ())
    for reason, count in suite.skipped.most_common():
        say(f"Tasks left out, because {reason}: {count:,}.")
    return suite, overlap


def _covered(suite: "Suite", tests: "UnitTests") -> tuple[list["Task"], dict[str, Any]]:
    """The function tasks that the tests can judge, and a record of those that they cannot."""
    located = [example.task for example in suite.examples if example.task.id in suite.located]
    functions = [task for task in located if task.kind == "function"]
    if not functions:
        raise InputError("--tests judges function tasks that match a file under --repos, and there is none.")
    covered = tests.covered(functions)
    if not covered:
        raise InputError(
            "The tests pass even with each function broken. They must run the repository's own files, "
            "not an installed copy of them."
        )
    return covered, {"judged": len(covered), "not_covered": [task.id for task in functions if task not in covered]}


def _write_predictions(folder: Path, tasks: Sequence["Task"], predictions: Sequence["Prediction"]) -> None:
    """Write a file for each arm, in the form that `metrics` reads."""
    by_id, lines = {task.id: task for task in tasks}, dict[str, list[str]]()
    for result in predictions:
        task = by_id[result.task]
        line = {"task_id": task.id, "prediction": result.prediction, "groundtruth": task.target}
        context = {"passed": result.passed, "kind": task.kind, "path": task.path, "prompt": task.prefix}
        lines.setdefault(result.arm, []).append(json.dumps(line | context) + "\n")
    for arm in lines:
        write_text(folder / f"{arm}.jsonl", "".join(lines[arm]))
