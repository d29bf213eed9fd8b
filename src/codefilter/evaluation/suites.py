"""The examples that `eval` runs on: a benchmark's records or a workspace's split, with candidates and labels."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath

from codefilter.bundle.bundle import Bundle
from codefilter.corpus.store import Corpus
from codefilter.errors import BlockedError, InputError
from codefilter.evaluation.arms import Arm
from codefilter.evaluation.inference import retrieve_all
from codefilter.evaluation.metrics import has_truth, metric_named
from codefilter.evaluation.sandbox import file_inside
from codefilter.labeling.impact import polarity
from codefilter.labeling.scoring import Scorer, ScoringRequest
from codefilter.labeling.tables import SKIPPED, Example, Label, read_examples
from codefilter.languages import language_of, normalize_newlines, with_relatives
from codefilter.params.schema import IngestParams, LabelParams, Params, RetrieveParams
from codefilter.repository.files import SourceFile, read_folder, read_source_file
from codefilter.retrieval.chunks import Chunk
from codefilter.runtime.storage import digest
from codefilter.tasks.records import Record, read_records
from codefilter.tasks.sampling import draw_spans, task_at
from codefilter.tasks.task import Task
from codefilter.workspace import Workspace

LABELLED = 20  # So many of a working copy's tasks are labelled. Each then costs ten times as much.


@dataclass
class Suite:
    examples: list[Example]
    profile: str = "repoeval"
    jaccard: Arm | None = None  # These are the paper's candidates, if the bundle has another retriever.
    seconds: dict[str, float] = field(default_factory=dict)  # This is each task's retrieval time.
    skipped: Counter[str] = field(default_factory=Counter)  # It counts tasks by reason.
    folders: dict[str, Path] = field(default_factory=dict)  # This is each repository's snapshot.
    located: set[str] = field(default_factory=set)  # These tasks were found in a file of their snapshot.
    given: set[str] = field(default_factory=set)  # These tasks' records hold their candidates.


class _UnusableError(Exception):
    """A record that is left out, and why."""


def benchmark_suite(
    path: Path,
    repos: Path | None,
    bundle: Bundle,
    ingest: IngestParams,
    limit: int | None = None,
    profile: str | None = None,
) -> Suite:
    """The examples of a benchmark's file. `repos` holds a folder for each repository, named as in the records."""
    if repos and not repos.is_dir():
        raise InputError(f"No such folder: {repos}")
    suite, profiles = Suite([]), set()
    read = cache(lambda file: normalize_newlines(read_source_file(file)))
    for number, record in enumerate(read_records(path), 1):
        profiles.add(record.profile)
        try:
            if not has_truth(record.target, metric_named(profile or record.profile), record.cursor.language):
                raise _UnusableError("the target is empty, or only a comment")
            _add_record(suite, record, number, repos, bundle.manifest.languages, read)
        except _UnusableError as reason:
            suite.skipped[str(reason)] += 1
    if not suite.examples:
        reasons = "; ".join(f"{reason} ({count})" for reason, count in suite.skipped.most_common(3))
        raise InputError(f"No task of {path} can be used: {reasons}." if reasons else f"{path} holds no task.")
    suite.profile = profiles.pop() if len(profiles) == 1 else "repoeval"
    suite.examples = _sample(suite.examples, limit)
    ingest = ingest.model_copy(update={"languages": bundle.manifest.languages})
    return _with_candidates(suite, lambda name: read_folder(suite.folders[name], ingest)[0], bundle)


def workspace_suite(
    workspace: Workspace, split: str, bundle: Bundle, limit: int | None = None, leaked: Collection[str] = ()
) -> Suite:
    """A split without the `leaked` repositories. Candidates are retrieved anew, with the bundle's retriever."""
    require_tasks(workspace)
    examples = list(read_examples(workspace, split))
    held_out = [example for example in examples if example.task.repository not in leaked]
    if examples and not held_out:
        raise BlockedError(f"The filter learned from every {split} repository: {', '.join(leaked)}.")
    suite = Suite(_sample(held_out, limit))
    suite.skipped += Counter({"the filter learned from their repository": len(examples) - len(held_out)})
    for example in suite.examples:
        bundle.require_language(example.task.path)
    return _with_candidates(suite, Corpus(workspace.corpus).files, bundle)


def repository_suite(root: Path, bundle: Bundle, params: Params, limit: int) -> Suite:
    """Tasks that are sampled from a working copy, as the pipeline samples a test repository's."""
    files = read_folder(root, params.ingest)[0]
    texts = {file.path: file.text for file in files}
    spans = islice(draw_spans(root.name, files, params.sample), limit)
    tasks = (task_at(root.name, "test", texts[span.path], span, turn < LABELLED) for turn, span in enumerate(spans))
    examples = [Example(task, []) for task in tasks]
    if not examples:
        raise InputError(f"No task could be drawn from {root}: it needs {' or '.join(params.ingest.languages)} code.")
    return _with_candidates(Suite(examples, folders={root.name: root}), lambda _: files, bundle)


def require_tasks(workspace: Workspace) -> None:
    if not (workspace.labels / SKIPPED).is_file():
        raise InputError("This workspace has no tasks yet. Run `codefilter run`, or name a benchmark's file.")


def with_labels(examples: Sequence[Example], scorer: Scorer, params: LabelParams) -> list[Example]:
    """The examples, labelled by the scorer's generator. A task that it cannot score stays without labels."""
    wanted = [example for example in examples if example.task.labelled]
    labels: dict[str, list[Label]] = {example.task.id: [] for example in wanted if not example.candidates}
    wanted = [example for example in wanted if example.candidates]
    requests = [ScoringRequest(example.task.cursor, example.task.target, example.candidates) for example in wanted]
    for example, (keys, values) in zip(wanted, scorer.score(requests), strict=True):
        found = [Label(kind, value - values[0]) for value in values[1:] if (kind := polarity(values[0], value, params))]
        if not keys.skipped and len(found) == len(example.candidates):
            labels[example.task.id] = found
    return [replace(example, labels=labels.get(example.task.id)) for example in examples]


def _add_record(
    suite: Suite, record: Record, number: int, repos: Path | None, languages: list[str], read: Callable[[Path], str]
) -> None:
    cursor = record.cursor
    extension, language = PurePosixPath(cursor.path).suffix, language_of(cursor.path)
    if extension and not (language and language.name in with_relatives(languages)):
        raise _UnusableError(f"the filter was labelled for {', '.join(languages)}, not for {extension} files")
    # RepoEval's ids repeat, so the record's number is part of each.
    identifier, kind = f"{record.task_id or cursor.repository}#{number}", record.kind or "line"
    task = Task(identifier, cursor.repository, "test", kind, cursor.path, cursor.prefix, record.target, cursor.suffix)

    folder = _snapshot(repos, cursor.repository)
    if folder is None and not record.has_candidates:
        if repos:
            raise _UnusableError(f"{repos} has no folder {cursor.repository!r}")
        raise _UnusableError("the record holds no candidates, so name the folder of its snapshots with --repos")
    if folder:
        suite.folders[cursor.repository] = folder
        if whole := _in_snapshot(task, record.line, folder, read):
            task = whole
            suite.located.add(task.id)
        elif record.line is not None:
            raise _UnusableError(f"the target is not at its line in {folder}, which must be another revision")
    if record.has_candidates:
        suite.given.add(task.id)
    chunks = [Chunk.given(chunk.path, chunk.text) for chunk in record.chunks if chunk.text.strip()]
    suite.examples.append(Example(task, chunks))


def _snapshot(repos: Path | None, repository: str) -> Path | None:
    if repos is None or not repository:
        return None
    if repository.startswith("/") or {".", ".."} & set(repository.split("/")):
        raise InputError(f"The repository name {repository!r} leads out of {repos}.")
    # Unlike Path.is_dir, it accepts a name that is too long.
    return (repos / repository).resolve() if os.path.isdir(repos / repository) else None  # noqa: PTH112


def _in_snapshot(task: Task, line: int | None, folder: Path, read: Callable[[Path], str]) -> Task | None:
    """The task with its whole file around the target, if the snapshot has the target there."""
    if not os.path.isfile(folder / task.path):  # noqa: PTH113
        return None
    text = read(file_inside(folder, task.path))
    prefix = task.prefix if line is None else "".join(f"{row}\n" for row in text.split("\n")[:line])
    if not (text + "\n").startswith(prefix + task.target):
        return None
    return replace(task, prefix=prefix, suffix=text[len(prefix) + len(task.target) :])


def _sample(examples: list[Example], limit: int | None) -> list[Example]:
    """A sample that takes labelled tasks first and is part of every larger one, sorted by repository."""
    drawn = sorted(examples, key=lambda example: (not example.task.labelled, digest(example.task.id)))[:limit]
    ids = {example.task.id for example in drawn}
    sample = [example for example in examples if example.task.id in ids]
    return sorted(sample, key=lambda example: example.task.repository)


def _with_candidates(suite: Suite, files: Callable[[str], Iterable[SourceFile]], bundle: Bundle) -> Suite:
    pending = [example for example in suite.examples if example.task.id not in suite.given]
    given = {example.task.id: example.candidates for example in suite.examples if example.task.id in suite.given}
    found, seconds = retrieve_all(files, pending, bundle.manifest.retrieve, bundle.renderer.window)
    if pending and not bundle.manifest.has_paper_candidates:
        suite.jaccard = given | retrieve_all(files, pending, RetrieveParams())[0]
    candidates = given | found
    suite.examples = [Example(example.task, candidates[example.task.id]) for example in suite.examples]
    suite.seconds = dict.fromkeys(given, 0.0) | seconds
    return suite
