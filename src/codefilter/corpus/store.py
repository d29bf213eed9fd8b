"""Snapshots and the corpus on disk: an index, and one table per repository with its kept and dropped files."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import pyarrow as pa

from codefilter.params.schema import Split
from codefilter.repository.files import Dropped, SourceFile
from codefilter.repository.record import Origin, Repository
from codefilter.runtime.storage import read_rows, write_table

_ORIGIN = [(name, pa.string()) for name in ("name", "origin", "revision", "content_hash", "licence", "part")]
SNAPSHOTS = pa.schema(
    [*_ORIGIN, ("project", pa.string()), ("pinned", pa.string()), ("files", pa.int64()), ("characters", pa.int64())]
)
REPOSITORIES = pa.schema([*_ORIGIN, ("split", pa.string()), ("cluster", pa.string()), ("files", pa.int64())])
# A kept file has a text, and a dropped one has a reason.
FILES = pa.schema([("path", pa.string()), ("text", pa.string()), ("reason", pa.string())])


@dataclass(frozen=True)
class Snapshot(Origin):
    project: str  # A repository's revisions, its parts, and its rows in several data files share it.
    pinned: Split | None
    files: int
    characters: int


class _Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._index = folder / "repositories.parquet"

    def files(self, name: str) -> list[SourceFile]:
        """The repository's files, sorted by path."""
        rows = read_rows(self._table(name), ["path", "text"])
        return [SourceFile(**row) for row in rows if row["text"] is not None]

    def dropped_from(self, name: str) -> list[Dropped]:
        return [Dropped(**row) for row in read_rows(self._table(name), ["path", "reason"]) if row["reason"]]

    def dropped(self) -> list[dict[str, str]]:
        """Rows of repository, path and reason. An empty path stands for the whole repository."""
        names = sorted(table.stem for table in (self.folder / "files").glob("*.parquet"))
        return [{"repository": name, **vars(dropped)} for name in names for dropped in self.dropped_from(name)]

    def write_files(self, name: str, files: Iterable[SourceFile], dropped: Iterable[Dropped]) -> None:
        write_table(self._table(name), FILES, [*map(vars, files), *map(vars, sorted(dropped))])

    def _table(self, name: str) -> Path:
        return self.folder / "files" / f"{name}.parquet"


class Snapshots(_Store):
    """Every repository as it was ingested."""

    def repositories(self) -> list[Snapshot]:
        return [Snapshot(**row) for row in read_rows(self._index)]

    def write_index(self, snapshots: Iterable[Snapshot]) -> None:
        write_table(self._index, SNAPSHOTS, map(asdict, sorted(snapshots, key=lambda snapshot: snapshot.name)))


class Corpus(_Store):
    """The repositories and files that may be used for training and evaluation."""

    def repositories(self) -> list[Repository]:
        """The repositories that have a split and at least one file, sorted by name."""
        return [Repository(**row) for row in read_rows(self._index)]

    def write_index(self, repositories: Iterable[Repository]) -> None:
        write_table(self._index, REPOSITORIES, map(asdict, repositories))
