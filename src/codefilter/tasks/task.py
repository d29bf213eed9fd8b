"""A completion task, and the tables that hold tasks."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import pyarrow as pa

from codefilter.repository.cursor import Cursor
from codefilter.runtime.storage import read_rows, write_table


@dataclass(frozen=True)
class Task:
    """A completion task. `prefix + target + suffix` is the whole file."""

    id: str
    repository: str
    split: str
    kind: str
    path: str
    prefix: str
    target: str
    suffix: str
    labelled: bool = True

    @property
    def cursor(self) -> Cursor:
        return Cursor(self.prefix, self.suffix, self.path, self.repository)

    @property
    def line(self) -> int:
        return self.prefix.count("\n") + 1


TEXT_COLUMNS = ("id", "repository", "split", "kind", "path", "prefix", "target", "suffix")
SCHEMA = pa.schema([*((name, pa.string()) for name in TEXT_COLUMNS), ("labelled", pa.bool_())])


def write_tasks(path: Path, tasks: Iterable[Task]) -> None:
    write_table(path, SCHEMA, map(asdict, tasks))


def read_tasks(path: Path) -> list[Task]:
    return [Task(**row) for row in read_rows(path)]
