"""Results that are costly to compute, kept under a hash of everything that they depend on.

The cache lies outside DVC's outputs, so it survives a crash. A changed input gives another key, so nothing is stale.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from codefilter.errors import CodeFilterError


class ResultCache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, key: str) -> Any:
        """The stored JSON value, or None."""
        row = self._database.execute("SELECT value FROM results WHERE key = ?", (key,)).fetchone()
        return None if row is None else json.loads(row[0])

    def missing(self, keys: Iterable[str]) -> list[str]:
        return [key for key in dict.fromkeys(keys) if self.get(key) is None]

    def put(self, results: Mapping[str, Any]) -> None:
        """Store the results in one transaction. A key that is already stored keeps its value."""
        with self._database:
            rows = [(key, json.dumps(value)) for key, value in results.items()]
            self._database.executemany("INSERT OR IGNORE INTO results VALUES (?, ?)", rows)


@contextmanager
def open_cache(path: Path | None) -> Iterator[ResultCache]:
    """Without a path, the cache lasts only as long as the block."""
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path or ":memory:", timeout=60)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID")
            yield ResultCache(database)
    except sqlite3.OperationalError as error:
        raise CodeFilterError(f"Cannot use the cache {path}: {error}. What it holds is safe.") from error
    except sqlite3.DatabaseError as error:
        raise CodeFilterError(f"The cache {path} is damaged ({error}). Delete it and run again.") from error
