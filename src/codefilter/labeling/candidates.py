"""The chunks that a task is scored with: its candidates and, for some tasks, two controls."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from codefilter.labeling.tables import Role
from codefilter.languages import identifiers, split_lines
from codefilter.params.schema import ControlParams, RetrieveParams
from codefilter.repository.files import SourceFile
from codefilter.retrieval.chunks import Chunk, lines_before
from codefilter.retrieval.retrievers import build_retriever
from codefilter.runtime.storage import uniform
from codefilter.tasks.task import Task

PLACEBO_DRAWS = 200
MIN_PLACEBO_NAMES = 5


@dataclass(frozen=True)
class RepositoryWork:
    files: list[SourceFile]
    tasks: list[Task]
    retrieve: RetrieveParams
    controls: ControlParams
    chunk_tokens: int


def candidate_rows(work: RepositoryWork) -> list[dict[str, Any]]:
    retriever = build_retriever(work.files, work.retrieve)
    rows = []
    for task in work.tasks:
        rows += [_row(task, "candidate", rank, chunk) for rank, chunk in enumerate(retriever.retrieve(task.cursor), 1)]
        if task.labelled and uniform("control", task.id) < work.controls.share:
            rows.append(_row(task, "answer", 0, answer_chunk(task, work.retrieve.window, work.chunk_tokens)))
            if placebo := placebo_chunk(task, work.files, work.retrieve):
                rows.append(_row(task, "placebo", 0, placebo))
    return rows


def answer_chunk(task: Task, window: int, chunk_tokens: int) -> Chunk:
    """The target and the lines before it. If this does not help, the scoring is broken."""
    before = task.prefix.rsplit("\n", window // 2 + 1)[-(window // 2 + 1) :]
    # A long chunk is cut at its end, which is where the answer is. Few tokenizers need a token for two characters.
    while len(text := "\n".join(before) + task.target) + len(task.path) > 2 * chunk_tokens and len(before) > 1:
        before = before[1:]
    start = task.line - len(before) + 1
    return Chunk(task.path, start, start + text.count("\n"), text)


def placebo_chunk(task: Task, files: Sequence[SourceFile], params: RetrieveParams) -> Chunk | None:
    """A window that shares no name with the query or the target: whatever it does to the likelihood is noise.

    It comes from the task's own repository, so that no table holds another repository's text.
    """
    language, draws = task.cursor.language, random.Random(task.id)
    related = identifiers("\n".join([*lines_before(task.cursor, params.query_lines), task.target]), language)
    others = [file for file in files if file.path != task.path]
    for _ in range(PLACEBO_DRAWS if others else 0):
        file = draws.choice(others)
        lines = split_lines(file.text)
        start = draws.randrange(max(len(lines) - params.window, 0) + 1)
        shown = lines[start : start + params.window]
        names = identifiers("\n".join(shown), language)
        if len(names) >= MIN_PLACEBO_NAMES and names.isdisjoint(related):
            return Chunk(file.path, start + 1, start + len(shown), "\n".join(shown))
    return None


def _row(task: Task, role: Role, rank: int, chunk: Chunk) -> dict[str, Any]:
    place = {"path": chunk.path, "start_line": chunk.start_line, "end_line": chunk.end_line}
    found = {"similarity": chunk.score, "source": chunk.source, "text": chunk.text}
    return {"task": task.id, "role": role, "rank": rank, **place, **found}
