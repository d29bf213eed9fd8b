"""Reading a workspace's own registry from its SQLite file: importing MLflow takes seconds. MLflow alone writes it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from codefilter.errors import CodeFilterError

BUSY_SECONDS = 60
DELETED = "Deleted_Internal"  # MLflow keeps a deleted version's row, in this stage.


@dataclass(frozen=True)
class Version:
    """The fields of MLflow's `ModelVersion` that are used here."""

    version: int
    run_id: str
    source: str
    creation_timestamp: int
    tags: dict[str, str]


@dataclass(frozen=True)
class LocalReader:
    database: Path

    def versions(self, model: str) -> list[Version]:
        """Oldest first."""
        columns = "version, run_id, source, creation_time"
        with self._reading() as tables:
            query = f"SELECT {columns} FROM model_versions WHERE name = ? AND current_stage != ? ORDER BY version"
            versions = {row[0]: Version(*row, tags={}) for row in tables.execute(query, (model, DELETED))}  # type: ignore[misc]
            for number, key, value in tables.execute(
                "SELECT version, key, value FROM model_version_tags WHERE name = ?", (model,)
            ):
                if number in versions:
                    versions[number].tags[key] = value
        return list(versions.values())

    def aliases(self, model: str) -> dict[str, int]:
        with self._reading() as tables:
            return dict(tables.execute("SELECT alias, version FROM registered_model_aliases WHERE name = ?", (model,)))

    def has_open_run(self) -> bool:
        with self._reading() as tables:
            return bool(tables.execute("SELECT 1 FROM runs WHERE status = 'RUNNING'").fetchone())

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        try:
            # It is not opened as read-only, since it may have to undo what a killed writer left.
            with closing(sqlite3.connect(f"{self.database.as_uri()}?mode=rw", BUSY_SECONDS, uri=True)) as connection:
                connection.execute("BEGIN")  # The queries see one state.
                yield connection
        except sqlite3.Error as error:
            raise CodeFilterError(f"The registry {self.database} cannot be read: {error}.") from error
