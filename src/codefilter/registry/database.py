"""The SQLite file of a workspace's own MLflow: creating it, and following the workspace when it moves."""

import logging
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from filelock import FileLock

from codefilter.runtime.progress import say
from codefilter.runtime.storage import replacing, write_text
from codefilter.workspace import Workspace

# MLflow stores absolute paths in these columns.
LOCATIONS = {"experiments": "artifact_location", "runs": "artifact_uri", "model_versions": "storage_location"}


def local_database(workspace: Workspace) -> Path:
    database, record = workspace.mlflow / "mlflow.db", workspace.mlflow / "location"
    location = workspace.mlflow.as_uri()
    previous = record.read_text(encoding="utf-8") if record.exists() else None
    if previous and not database.exists():
        _adopt_stray_database(previous, database)
    if previous and previous != location and database.exists():  # The workspace was moved or copied.
        with closing(sqlite3.connect(database)) as connection, connection:
            for table, column in LOCATIONS.items():
                connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (previous, location))
    if previous != location:
        write_text(record, location)
    if not database.exists():
        _create(database, f"{location}/artifacts")
    return database


def may_hold_versions(workspace: Workspace) -> bool:
    """False only if nothing was ever registered here. It needs no MLflow."""
    database = workspace.mlflow / "mlflow.db"
    if not database.exists():
        return (workspace.mlflow / "location").exists()
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
        return bool(connection.execute("SELECT 1 FROM model_versions LIMIT 1").fetchone())
    return True


def tracking_uri_of(database: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(database)).render_as_string()


def _create(database: Path, artifacts: str) -> None:
    """Left to itself, MLflow pastes the current folder into SQL, and cannot go on from half of its tables."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    with FileLock(database.with_suffix(".lock")):
        if not database.exists():
            with replacing(database) as draft:
                SqlAlchemyStore(tracking_uri_of(draft), artifacts).engine.dispose()


def _adopt_stray_database(location: str, database: Path) -> None:
    """A path with `?` or `%2F` that went unescaped into the URI put the registry outside the workspace."""
    from sqlalchemy import make_url

    intended = f"{unquote(urlsplit(location).path)}/{database.name}"
    stray = Path(make_url(f"sqlite:///{intended}").database or "")
    if str(stray) == intended or not stray.is_file():
        return
    with closing(sqlite3.connect(f"{stray.as_uri()}?mode=ro", uri=True)) as source:
        try:
            locations = source.execute("SELECT artifact_location FROM experiments").fetchall()
        except sqlite3.DatabaseError:  # It is some other file.
            return
        if (f"{location}/artifacts",) in locations:
            with replacing(database) as draft, closing(sqlite3.connect(draft)) as copy:
                source.backup(copy)
            say(f"The registry was in {stray}, and has been copied into the workspace.")
