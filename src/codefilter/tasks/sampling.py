"""Sampling tasks from a corpus.

Each repository lists its tasks in a fixed random order, and they are taken round-robin. So a new repository only
shortens the others' lists, and a larger count only lengthens them: earlier scores stay useful.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import accumulate, islice
from pathlib import Path

from codefilter.corpus.store import Corpus
from codefilter.errors import InputError
from codefilter.params.schema import SPLITS, SampleParams, Split
from codefilter.repository.files import SourceFile
from codefilter.runtime.parallel import map_shards
from codefilter.runtime.storage import digest, uniform
from codefilter.secrets.masking import SOURCE_MASK
from codefilter.tasks.targets import Site, find_sites, inner_columns, is_usable
from codefilter.tasks.task import Task

GOLDEN_RATIO = (math.sqrt(5) - 1) / 2  # Steps of this size fill [0, 1) evenly, so the kinds match their weights.


@dataclass(frozen=True, slots=True)
class Span:
    """A target, as a range of characters in a file."""

    kind: str
    path: str
    start: int
    end: int


def sample_tasks(folder: Path, params: SampleParams, workers: int | None) -> Iterator[tuple[str, list[Task]]]:
    """Yield each repository's name and tasks."""
    corpus = Corpus(folder)
    for split in SPLITS:
        names = [repository.name for repository in corpus.repositories() if repository.split == split]
        drawn = _round_robin(corpus, names, getattr(params.tasks, split), params, workers)
        if not drawn:
            raise InputError(
                f"No task could be drawn from the {split} repositories ({', '.join(names[:5]) or 'there are none'}). "
                "Each split needs a repository with several files of code: add larger ones to data/sources.yaml."
            )
        labelled = params.labelled_test_tasks if split == "test" and params.labelled_test_tasks else len(drawn)
        by_repository: dict[str, list[tuple[Span, bool]]] = {}
        for turn, (name, span) in enumerate(drawn):
            by_repository.setdefault(name, []).append((span, turn < labelled))
        for name, spans in by_repository.items():
            texts = {file.path: file.text for file in corpus.files(name)}
            tasks = [task_at(name, split, texts[span.path], span, is_labelled) for span, is_labelled in spans]
            share = 0 if split == "test" else params.nothing_below
            yield name, [replace(task, suffix="") if uniform("below", task.id) < share else task for task in tasks]


def draw_spans(name: str, files: Sequence[SourceFile], params: SampleParams) -> Iterator[Span]:
    """Yield a repository's targets in its fixed random order. No two share a line."""
    weights = {kind: weight for kind, weight in params.kinds.model_dump().items() if weight}
    queues: dict[str, list[tuple[bytes, str, Site]]] = {kind: [] for kind in weights}
    lines: dict[str, list[str]] = {}
    for file, sites in find_sites(files):
        lines[file.path] = file_lines = file.text.split("\n")
        for site in sites:
            if site.kind in queues:
                # The order depends on content, so an edit elsewhere in the file does not change it.
                above, first_line = file_lines[site.first - 1], file_lines[site.first]
                content = f"{params.seed} {site.kind} {file.path} {above} {first_line} {site.column}"
                queues[site.kind].append((blake2b(content.encode(), digest_size=8).digest(), file.path, site))
    for queue in queues.values():
        queue.sort(key=lambda entry: (entry[0], entry[2].first, entry[2].last), reverse=True)

    used: set[tuple[str, int]] = set()
    point = uniform(params.seed, name)
    while kinds := [kind for kind in weights if queues[kind]]:
        point = (point + GOLDEN_RATIO) % 1
        bounds = list(accumulate(weights[kind] for kind in kinds))
        queue = queues[next(kind for kind, bound in zip(kinds, bounds, strict=True) if point * bounds[-1] <= bound)]
        while queue:
            sort_key, path, site = queue.pop()
            rows = {(path, row) for row in range(site.first, site.last + 1)}
            if used.isdisjoint(rows) and (span := _span(path, lines[path], site, sort_key.hex(), params)):
                used |= rows
                yield span
                break


def _span(path: str, lines: list[str], site: Site, sort_key: str, params: SampleParams) -> Span | None:
    first_line, column = lines[site.first], 0
    if site.kind in ("line", "api") and uniform(sort_key, "inside") < params.inside_line:
        columns = inner_columns(first_line) if site.column is None else [site.column]
        column = columns[int(uniform(sort_key, "column") * len(columns))] if columns else 0
    text = "\n".join(lines[site.first : site.last + 1])
    target = text[column:]
    # No model may learn to write the mask, or to complete it from a cursor inside it.
    if SOURCE_MASK in text or not is_usable(target, params.max_target_tokens):
        return None
    start = sum(map(len, lines[: site.first])) + site.first + column
    return Span(site.kind, path, start, start + len(target))


def _round_robin(
    corpus: Corpus, names: list[str], count: int, params: SampleParams, workers: int | None
) -> list[tuple[str, Span]]:
    names = sorted(names, key=lambda name: digest(params.seed, name))
    requested = 2 * count  # Some repositories have too few, so this grows until there are enough or no more.
    while names:
        batch = names[:requested]
        per_repository = math.ceil(requested / len(batch))
        shards = ((name, corpus.files(name), params, per_repository) for name in batch)
        span_lists = list(map_shards(_first_spans, shards, workers))
        turns = sorted((turn, index) for index, spans in enumerate(span_lists) for turn in range(len(spans)))
        if len(turns) >= count or (batch == names and all(len(spans) < per_repository for spans in span_lists)):
            return [(batch[index], span_lists[index][turn]) for turn, index in turns[:count]]
        requested *= 4
    return []


def _first_spans(shard: tuple[str, list[SourceFile], SampleParams, int]) -> list[Span]:
    name, files, params, count = shard
    return list(islice(draw_spans(name, files, params), count))


def task_at(name: str, split: Split, text: str, span: Span, labelled: bool) -> Task:
    prefix, target, suffix = text[: span.start], text[span.start : span.end], text[span.end :]
    identifier = digest(name, span.path, span.start, target)[:16]
    return Task(identifier, name, split, span.kind, span.path, prefix, target, suffix, labelled)
