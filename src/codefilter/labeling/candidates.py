"""The chunks that a task is scored with: its candidates and, for some tasks, two controls."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from codefilter.labeling.tables import Role
from codefilter.languages import identifiers, split_lines
from codefilter.params.schema import ControlParams, RetrieveParams
from codefilter.prompts.renderer import Renderer
from codefilter.repository.files import SourceFile
from codefilter.retrieval.chunks import Chunk, lines_before
from codefilter.retrieval.retrievers import build_retriever
from codefilter.runtime.storage import uniform
from codefilter.tasks.task import Task

MAX_PLACEBO_ATTEMPTS = 200
MIN_PLACEBO_NAMES = 5


@dataclass(frozen=True)
class RetrievalShard:
    files: list[SourceFile]
    tasks: list[Task]
    retrieve: RetrieveParams
    controls: ControlParams
    renderer: Renderer


def candidate_rows(shard: RetrievalShard) -> list[dict[str, Any]]:
    retriever = build_retriever(shard.files, shard.retrieve, shard.renderer.window)
    rows = []
    for task in shard.tasks:
        rows += [_row(task, "candidate", rank, chunk) for rank, chunk in enumerate(retriever.retrieve(task.cursor), 1)]
        if task.labelled and uniform("control", task.id) < shard.controls.share:
            rows.append(
                _row(task, "answer", 0, answer_chunk(task, shard.retrieve.window, shard.renderer.params.chunk_tokens))
            )
            if placebo := placebo_chunk(task, shard.files, shard.retrieve):
                rows.append(_row(task, "placebo", 0, placebo))
    return rows


def answer_chunk(task: Task, window: int, chunk_tokens: int) -> Chunk:
    """The positive control: the target and the lines before it. If this does not help, the scoring is broken."""
    before = task.prefix.rsplit("\n", window // 2 + 1)[-(window // 2 + 1) :]
    # A long chunk would lose its end, where the answer is. Tokens average more than two characters.
    while len(text := "\n".join(before) + task.target) + len(task.path) > 2 * chunk_tokens and len(before) > 1:
        before = before[1:]
    start = task.line - len(before) + 1
    return Chunk(task.path, start, start + text.count("\n"), text)


def placebo_chunk(task: Task, files: Sequence[SourceFile], params: RetrieveParams) -> Chunk | None:
    """The negative control: a window that shares no name with the query or the target, so its effect is noise.

    It comes from the task's own repository, so that no table holds another repository's text.
    """
    language, rng = task.cursor.language, random.Random(task.id)
    related = identifiers("\n".join([*lines_before(task.cursor, params.query_lines), task.target]), language)
    others = [file for file in files if file.path != task.path]
    if not others:
        return None
    for _ in range(MAX_PLACEBO_ATTEMPTS):
        file = rng.choice(others)
        lines = split_lines(file.text)
        start = rng.randrange(max(len(lines) - params.window, 0) + 1)
        window = lines[start : start + params.window]
        names = identifiers("\n".join(window), language)
        if len(names) >= MIN_PLACEBO_NAMES and names.isdisjoint(related):
            return Chunk(file.path, start + 1, start + len(window), "\n".join(window))
    return None


def _row(task: Task, role: Role, rank: int, chunk: Chunk) -> dict[str, Any]:
    location = {"path": chunk.path, "start_line": chunk.start_line, "end_line": chunk.end_line}
    retrieved = {"similarity": chunk.score, "source": chunk.source, "text": chunk.text}
    return {"task": task.id, "role": role, "rank": rank, **location, **retrieved}
