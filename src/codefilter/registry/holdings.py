"""Every place that the product has put a repository's text, and deleting it from them."""

import json
import shutil
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from codefilter.bundle.provenance import TEXT_TABLES
from codefilter.corpus.forgotten import Forgotten
from codefilter.errors import InputError
from codefilter.registry.dvc_store import dvc_project, remote_objects
from codefilter.registry.forgetting import Provenance
from codefilter.storage import digest, read_table
from codefilter.workspace import Workspace

TEXT_COLUMNS = {"text", "prefix", "prediction"}
RESULT_WITH_TEXT = "value LIKE '{%'"  # scores are numbers; selections and completions are objects


@dataclass(frozen=True)
class Holding:
    place: str
    what: str


def find_holdings(
    workspace: Workspace, family: Sequence[Forgotten], past: Sequence[Provenance], delete: bool
) -> list[Holding]:
    """With `delete`, each is deleted as it is found. The user's own copy of the source is never touched."""
    names = {entry.name for entry in family}
    found = list(_in_dvc(workspace, names, delete))
    for path, what in dict(_files(workspace, family, past)).items():
        if path.exists():
            found.append(Holding(str(path), what))
            if delete:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    if workspace.results.exists():
        with closing(sqlite3.connect(workspace.results, isolation_level=None)) as database:
            if database.execute(f"SELECT 1 FROM results WHERE {RESULT_WITH_TEXT}").fetchone():
                found.append(Holding(str(workspace.results), "cached selections and completions, of any repository"))
                if delete:
                    database.executescript(f"DELETE FROM results WHERE {RESULT_WITH_TEXT}; VACUUM;")
    return found


def _files(workspace: Workspace, family: Sequence[Forgotten], past: Sequence[Provenance]) -> Iterator[tuple[Path, str]]:
    for entry in family:
        table = f"{entry.name}.parquet"
        for folder in (
            workspace.snapshots / "files",
            workspace.corpus / "files",
            workspace.tasks,
            workspace.candidates,
        ):
            if _holds_text(folder / table):
                yield folder / table, "a table of the last run"
        for sha in {provenance["data"][kind].get(table) for provenance in past for kind in TEXT_TABLES} - {None}:
            yield workspace.archive / sha, "a version's tasks or candidates"
        yield workspace.cache / "git" / digest(entry.project)[:16], "its git objects"
        for wheel in (workspace.cache / "wheels").glob("*"):
            if wheel.name.partition("==")[0] == entry.project:
                yield wheel, "its wheel"
        origins = {
            own["origin"] for provenance in past for own in provenance["repositories"] if own["name"] == entry.name
        }
        if not origins or any("#" in origin for origin in origins):
            yield workspace.cache / "records", "the indexes of data sets"
    names = {entry.name for entry in family}
    for path in (workspace.report, workspace.predictions):
        if _quotes(path, names):
            yield path, "the last evaluation"


def _in_dvc(workspace: Workspace, names: Collection[str], delete: bool) -> Iterator[Holding]:
    """DVC keeps each version of each output. A folder's listing says what its objects were called."""
    with dvc_project(workspace) as project, remote_objects(project) as remote:
        cache, tables = project.cache.local, {f"{name}.parquet" for name in names}
        objects = {md5: Path(cache.oid_to_path(md5)) for md5 in cache.all()}
        entries: list[Any] = [
            entry for md5, path in objects.items() if md5.endswith(".dir") for entry in json.loads(path.read_bytes())
        ]
        named = {entry["md5"] for entry in entries if entry["relpath"].rpartition("/")[2] in tables}
        in_folders = {entry["md5"] for entry in entries}
        for md5, path in sorted(objects.items()):
            if _holds_text(path) if md5 in named else md5 not in in_folders and _quotes(path, names):
                if remote is not None and remote.fs.exists(pushed := remote.oid_to_path(md5)):
                    yield Holding(f"{project.config['core']['remote']}: {md5}", "an object on the DVC remote")
                    if delete:
                        remote.fs.remove(pushed)
                yield Holding(str(path), "an object in DVC's cache")
                if delete:
                    path.unlink()


def _holds_text(path: Path) -> bool:
    with suppress(InputError):
        table = read_table(path)
        return any(table[name].null_count < len(table) for name in TEXT_COLUMNS.intersection(table.column_names))
    return False


def _quotes(path: Path, names: Collection[str]) -> bool:
    """Whether this is a report or a table of predictions with one of the repositories in it."""
    with suppress(OSError, InputError), path.open("rb") as file:
        if (start := file.read(200)).startswith(b"PAR1"):
            table = read_table(path)
            return "prediction" in table.column_names and not set(table["repository"].to_pylist()).isdisjoint(names)
        page = file.read() if b"<!doctype html>" in start else b""
        return any(f"<summary>{escape(name)}: ".encode() in page for name in names)
    return False
