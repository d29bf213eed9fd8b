"""Stage `score`: the target's raw log-likelihood, alone and with each chunk. `label` applies the thresholds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from codefilter.generators.identity import ModelIdentity
from codefilter.labeling.scoring import CacheKeys, Scorer, ScoringRequest
from codefilter.labeling.tables import PROBES, SCORES, SKIPPED, chunk_of, rows_by_task, tables
from codefilter.params.schema import Params
from codefilter.runtime.cache import open_cache
from codefilter.runtime.progress import say
from codefilter.runtime.storage import write_json, write_table
from codefilter.tasks.task import Task, read_tasks
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    generator, paths = ModelIdentity.read(workspace.resolved_generator), tables(workspace.tasks)
    with open_cache(workspace.results) as cache:
        scorer = Scorer(generator, params.prompt, params.runtime, cache)
        keys: dict[str, CacheKeys] = {}
        skipped = []
        for task, rows in _tasks_with_chunks(workspace, *paths):
            task_keys = scorer.cache_keys(_request(task, rows), params.sample.max_target_tokens)
            has_candidates = any(row["role"] == "candidate" for row in rows)
            if task_keys.skipped or not has_candidates:
                reason = task_keys.skipped or "nothing was retrieved"
                skipped.append({"task": task.id, "repository": task.repository, "reason": reason})
            elif task.labelled:
                keys[task.id] = task_keys

        uncached = {task_id for task_id in keys if not scorer.is_cached(keys[task_id])}
        say(f"Tasks to score: {len(uncached):,}. Cached: {len(keys) - len(uncached):,}. Skipped: {len(skipped):,}.")
        requests = (_request(task, rows) for task, rows in _tasks_with_chunks(workspace, *paths) if task.id in uncached)
        scorer.fill_cache(requests, len(uncached))
        write_json(workspace.scores / PROBES, {"probes": scorer.probes()})

        for path in paths:
            scored: list[dict[str, Any]] = []
            for task, rows in _tasks_with_chunks(workspace, path):
                if task.id in keys:
                    scored += _score_rows(scorer, task, rows, keys[task.id])
            write_table(workspace.scores / path.name, SCORES, scored)
    write_json(workspace.scores / SKIPPED, {"skipped": skipped})


def _tasks_with_chunks(workspace: Workspace, *paths: Path) -> Iterator[tuple[Task, list[dict[str, Any]]]]:
    for path in paths:
        candidates = rows_by_task(workspace.candidates / path.name)
        yield from ((task, candidates[task.id]) for task in read_tasks(path))


def _request(task: Task, rows: list[dict[str, Any]]) -> ScoringRequest:
    return ScoringRequest(task.cursor, task.target, list(map(chunk_of, rows)))


def _score_rows(scorer: Scorer, task: Task, rows: list[dict[str, Any]], keys: CacheKeys) -> Iterator[dict[str, Any]]:
    baseline, *with_chunks = scorer.log_likelihoods(keys)
    shared = {"repository": task.repository, "split": task.split, "kind": task.kind, "baseline": baseline}
    for row, tokens, score in zip(rows, keys.chunk_tokens, with_chunks, strict=True):
        yield {**row, **shared, "chunk_tokens": tokens, "target_tokens": keys.target_tokens, "log_likelihood": score}
