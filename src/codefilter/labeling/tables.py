"""The tables between `retrieve` and `train`: one file per repository, and one row per chunk of a task.

Only the candidates hold source text. Scores and labels name a chunk by its path and lines.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from codefilter.retrieval.chunks import Chunk, Polarity
from codefilter.runtime.storage import read_json, read_rows, read_table
from codefilter.tasks.task import Task, read_tasks
from codefilter.workspace import Workspace

# A retrieved chunk, or one of the two controls.
Role = Literal["candidate", "answer", "placebo"]

_CHUNK = [("task", pa.string()), ("role", pa.string()), ("rank", pa.int32())]
_CHUNK += [("path", pa.string()), ("start_line", pa.int32()), ("end_line", pa.int32())]
CANDIDATES = pa.schema([*_CHUNK, ("similarity", pa.float64()), ("source", pa.string()), ("text", pa.string())])
SCORES = pa.schema(
    [
        *_CHUNK,
        *((name, pa.string()) for name in ("repository", "split", "kind")),
        *((name, pa.int32()) for name in ("chunk_tokens", "target_tokens")),
        *((name, pa.float64()) for name in ("baseline", "log_likelihood")),
    ]
)
LABELS = pa.schema([*SCORES, ("score", pa.float64()), ("polarity", pa.string())])
PROBES = "probes.json"  # A file beside the scores, with the generator's probe log-likelihoods.
SKIPPED = "skipped.json"  # A file beside the scores, with each task that could not be scored and why.


@dataclass(frozen=True)
class Label:
    polarity: Polarity
    gain: float  # The change in the target's log-likelihood, in nats.


@dataclass(frozen=True)
class Example:
    """A task with its candidates in rank order, and their labels if it was scored."""

    task: Task
    candidates: list[Chunk]
    labels: list[Label] | None = None

    def having(self, *polarities: Polarity) -> list[Chunk]:
        pairs = zip(self.candidates, self.labels or [], strict=True)
        return [chunk for chunk, label in pairs if label.polarity in polarities]


def tables(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.parquet"))


def read_columns(folder: Path, schema: pa.Schema, columns: list[str]) -> pa.Table:
    """Some columns of every repository's table."""
    parts = [read_table(path, columns) for path in tables(folder)]
    return pa.concat_tables(parts) if parts else schema.empty_table().select(columns)


def rows_by_task(path: Path) -> dict[str, list[dict[str, Any]]]:
    rows = defaultdict(list)
    for row in read_rows(path):
        rows[row["task"]].append(row)
    return rows


def chunk_of(row: dict[str, Any]) -> Chunk:
    return Chunk(row["path"], row["start_line"], row["end_line"], row["text"], row["similarity"], row["source"])


def read_examples(workspace: Workspace, split: str) -> Iterator[Example]:
    """A split's tasks, repository by repository, without those that `score` skipped."""
    skipped = {entry["task"] for entry in read_json(workspace.labels / SKIPPED)["skipped"]}
    for path in tables(workspace.tasks):
        if read_rows(path, ["split"])[0]["split"] == split:
            yield from examples_in(path, workspace.candidates / path.name, workspace.labels / path.name, skipped)


def examples_in(tasks: Path, candidates: Path, labels: Path, skipped: Container[str]) -> Iterator[Example]:
    """The examples in one repository's three tables."""
    retrieved, labelled = rows_by_task(candidates), rows_by_task(labels)
    for task in read_tasks(tasks):
        if task.id not in skipped:
            chunks = [chunk_of(row) for row in retrieved[task.id] if row["role"] == "candidate"]
            rows = [row for row in labelled[task.id] if row["role"] == "candidate"]
            task_labels = [Label(row["polarity"], row["log_likelihood"] - row["baseline"]) for row in rows]
            yield Example(task, chunks, task_labels or None)


def is_enough(label: Label, labels: Sequence[Label], enough_gain: float) -> bool:
    """Whether <EC> follows this positive. The best one always qualifies, so the stop falls at varied ranks."""
    return label.gain >= enough_gain * max(other.gain for other in labels if other.polarity == "pos")


def positives_until_enough(labels: Sequence[Label], enough_gain: float) -> Iterator[tuple[int, bool]]:
    """The index of each positive that an ideal filter would accept, and whether it would then need more."""
    for index, label in enumerate(labels):
        if label.polarity == "pos":
            needs_more = not is_enough(label, labels, enough_gain)
            yield index, needs_more
            if not needs_more:
                return
