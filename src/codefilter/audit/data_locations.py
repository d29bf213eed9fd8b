"""Every place that the product has put a repository's text, and deleting it from them."""

import json
import shutil
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from codefilter.bundle.provenance import TEXT_TABLES, Provenance
from codefilter.corpus.store import Snapshots
from codefilter.errors import InputError
from codefilter.pipeline.dvc_store import dvc_project, remote_objects
from codefilter.repository.forgotten import Forgotten
from codefilter.runtime.storage import digest, read_table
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
    indexed = (workspace.snapshots / "repositories.parquet").exists()
    today = {own.name: own.project for own in Snapshots(workspace.snapshots).repositories()} if indexed else {}
    for entry in family:
        table = f"{entry.name}.parquet"
        for folder in (
            workspace.snapshots / "files",
            workspace.corpus / "files",
            workspace.tasks,
            workspace.candidates,
        ):
            if today.get(entry.name, entry.project) == entry.project and _holds_text(folder / table):
                yield folder / table, "a table of the last run"
        own_past = [provenance for provenance in past if provenance["projects"].get(entry.name) == entry.project]
        for sha in {provenance["data"][kind].get(table) for provenance in own_past for kind in TEXT_TABLES} - {None}:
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
    """DVC keeps each version of each output. A folder's listing says what its objects were called.

    They are found by name, so a namesake's may go too. DVC can make those again.
    """
    with dvc_project(workspace) as project, remote_objects(project) as remote, TemporaryDirectory() as scratch:
        cache, tables = project.cache.local, {f"{name}.parquet" for name in names}
        stores = {"DVC's cache": cache} | ({} if remote is None else {"the DVC remote": remote})
        held = {where: set(store.all()) for where, store in stores.items()}

        def readable(md5: str) -> Path:
            if md5 in held["DVC's cache"]:
                return Path(cache.oid_to_path(md5))
            remote.fs.get_file(remote.oid_to_path(md5), str(Path(scratch, md5)))
            return Path(scratch, md5)

        anywhere = set().union(*held.values())
        listings = {md5 for md5 in anywhere if md5.endswith(".dir")}
        entries: list[Any] = [entry for md5 in listings for entry in json.loads(readable(md5).read_bytes())]
        named = {entry["md5"] for entry in entries if entry["relpath"].rpartition("/")[2] in tables} & anywhere
        loose = held["DVC's cache"] - listings - {entry["md5"] for entry in entries}
        found = {md5 for md5 in named if _holds_text(readable(md5))} | {
            md5 for md5 in loose if _quotes(readable(md5), names)
        }
        for where, store in stores.items():
            for path in map(store.oid_to_path, sorted(found & held[where])):
                yield Holding(path, f"an object in {where}")
                if delete:
                    store.fs.remove(path)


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
