"""Running filters and generators over tasks. Every result is cached, so nothing is done twice, even after a crash."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any

from codefilter.bundle.bundle import Bundle
from codefilter.dependencies import code_digest
from codefilter.evaluation.arms import Arm
from codefilter.evaluation.metrics import Metric, stop_for
from codefilter.filtering.filter import Filter, map_with_filter
from codefilter.filtering.loop import Selection
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.decoding import has_lines
from codefilter.generators.interface import Completion, Generator, Request
from codefilter.generators.loading import map_with_generator
from codefilter.labeling.tables import Example
from codefilter.params.schema import JudgeName, Params, Policy, RetrieveParams, RuntimeParams
from codefilter.repository.cursor import WindowOf
from codefilter.repository.files import SourceFile
from codefilter.retrieval.retrievers import build_retriever
from codefilter.runtime.cache import ResultCache
from codefilter.runtime.progress import track
from codefilter.runtime.storage import digest
from codefilter.tasks.task import Task

PROMPTS_PER_SHARD = 32


def retrieve_all(
    files: Callable[[str], Iterable[SourceFile]],
    examples: Iterable[Example],
    params: RetrieveParams,
    window_of: WindowOf | None = None,
) -> tuple[Arm, dict[str, float]]:
    """Each task's candidates, and the seconds that they took from an index that was already built, as a server's is."""
    candidates, seconds = {}, {}
    for repository, group in groupby(examples, lambda example: example.task.repository):
        retriever = build_retriever(files(repository), params, window_of)
        for example in group:
            started = time.perf_counter()
            candidates[example.task.id] = retriever.retrieve(example.task.cursor)
            seconds[example.task.id] = time.perf_counter() - started
    return candidates, seconds


def select_all(
    examples: Sequence[Example],
    bundle: Bundle,
    runtime: RuntimeParams,
    cache: ResultCache,
    judge: JudgeName | None = None,
    policy: Policy | None = None,
) -> dict[str, Selection]:
    """Run the admission loop on each task's candidates, by default with the bundle's own judge and policy."""
    judge = judge or bundle.manifest.judge
    policy = policy or bundle.policy(judge)
    salt = digest(
        bundle.hash,
        bundle.manifest.prompt.model_dump(),
        judge,
        policy.model_dump(),
        runtime.device,
        code_digest("evaluate"),
    )
    keys = [digest(salt, asdict(example.task.cursor), list(map(asdict, example.candidates))) for example in examples]
    by_key = dict(zip(keys, examples, strict=True))
    faults = {}
    if missing := cache.missing(keys):
        selections = map_with_filter(select_example, (by_key[key] for key in missing), bundle, judge, policy, runtime)
        for selection, key in zip(track(selections, f"Filtering with {judge}", len(missing)), missing, strict=True):
            if selection.outcome == "fallback":  # A fault may not happen again, so it is not cached.
                faults[key] = selection
            else:
                cache.put({key: selection.as_json()})
    return {
        example.task.id: faults.get(key) or Selection.from_json(cache.get(key))
        for key, example in zip(keys, examples, strict=True)
    }


def generate_all(
    tasks: Mapping[str, Task],
    arms: Mapping[str, Arm],
    builder: RequestBuilder,
    params: Params,
    cache: ResultCache,
    metric: Metric,
    whole_functions: bool,
) -> dict[str, dict[str, Completion]]:
    """Each arm's completion of each of its tasks. Arms that agree on a prompt share one completion."""
    salt = digest(builder.model.fingerprint, builder.model.backend, code_digest("evaluate"))
    keys: dict[str, dict[str, str]] = {name: {} for name in arms}
    pending: dict[str, Request] = {}
    stops = {task: stop_for(tasks[task], metric, whole_functions) for task in set().union(*arms.values())}
    for name, arm in arms.items():
        for task, chunks in arm.items():
            stop, target = stops[task], tasks[task].target
            request = builder.request(tasks[task].cursor, chunks, params.max_new_tokens, stop, target)
            # The target alone says where a count of lines stops; the other stops parse the whole prefix.
            stop_key = [] if stop.func is has_lines else [stop.func.__name__, tasks[task].prefix]
            keys[name][task] = key = digest(salt, repr(replace(request, watch=None)), target, *stop_key)
            if cache.get(key) is None:
                pending[key] = request
    # Prompts of like length are decoded together. The longest go first, so that all workers finish together.
    order = sorted(pending, key=lambda key: -len(pending[key].prompt.ids))
    starts = range(0, len(order), PROMPTS_PER_SHARD)
    if shards := [{key: pending[key] for key in order[start : start + PROMPTS_PER_SHARD]} for start in starts]:
        results = map_with_generator(_complete, shards, builder.model, params.runtime)
        for completions in track(results, "Generating", len(shards)):
            cache.put(completions)
    return {name: {task: Completion(**cache.get(key)) for task, key in keys[name].items()} for name in arms}


def _complete(generator: Generator, requests: dict[str, Request]) -> dict[str, dict[str, Any]]:
    return dict(zip(requests, map(asdict, generator.complete(list(requests.values()))), strict=True))


def select_example(context_filter: Filter, example: Example) -> Selection:
    return context_filter.select(example.task.cursor, candidates=example.candidates)
