"""Stage `score`: the target's raw log-likelihood, alone and with each chunk. Thresholds are `label`'s business."""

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
        tickets: dict[str, CacheKeys] = {}
        skipped = []
        for task, rows in (entry for path in paths for entry in _read(workspace, path)):
            ticket = scorer.ticket(_question(task, rows), params.sample.max_target_tokens)
            if reason := ticket.skipped or (None if any(row["rank"] for row in rows) else "nothing was retrieved"):
                skipped.append({"task": task.id, "repository": task.repository, "reason": reason})
            elif task.labelled:
                tickets[task.id] = ticket

        waiting = {task for task, ticket in tickets.items() if not scorer.is_answered(ticket)}
        say(f"Tasks to score: {len(waiting):,}. Cached: {len(tickets) - len(waiting):,}. Skipped: {len(skipped):,}.")
        questions = (
            _question(task, rows) for path in paths for task, rows in _read(workspace, path) if task.id in waiting
        )
        scorer.answer(questions, len(waiting))
        write_json(workspace.scores / PROBES, {"probes": scorer.probes()})

        for path in paths:
            scored = ((task, rows, tickets[task.id]) for task, rows in _read(workspace, path) if task.id in tickets)
            write_table(
                workspace.scores / path.name, SCORES, (row for entry in scored for row in _rows(scorer, *entry))
            )
    write_json(workspace.scores / SKIPPED, {"skipped": skipped})


def _read(workspace: Workspace, path: Path) -> Iterator[tuple[Task, list[dict[str, Any]]]]:
    candidates = rows_by_task(workspace.candidates / path.name)
    return ((task, candidates[task.id]) for task in read_tasks(path))


def _question(task: Task, rows: list[dict[str, Any]]) -> ScoringRequest:
    return ScoringRequest(task.cursor, task.target, list(map(chunk_of, rows)))


def _rows(scorer: Scorer, task: Task, rows: list[dict[str, Any]], ticket: CacheKeys) -> Iterator[dict[str, Any]]:
    baseline, *with_chunks = scorer.log_likelihoods(ticket)
    shared = {"repository": task.repository, "split": task.split, "kind": task.kind, "baseline": baseline}
    for row, tokens, log_likelihood in zip(rows, ticket.chunk_tokens, with_chunks, strict=True):
        yield (
            row
            | shared
            | {"chunk_tokens": tokens, "target_tokens": ticket.target_tokens, "log_likelihood": log_likelihood}
        )
