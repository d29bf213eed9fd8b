"""Every place that the product has put a repository's text, and deleting it from them."""

import json
import shutil
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from html import escape
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from codefilter.bundle.provenance import TEXT_TABLES, Provenance
from codefilter.corpus.npm import package_folder
from codefilter.corpus.store import Snapshots
from codefilter.errors import InputError
from codefilter.pipeline.dvc_store import dvc_project, remote_objects
from codefilter.repository.forgotten import Forgotten
from codefilter.runtime.storage import digest, read_table
from codefilter.workspace import Workspace

TEXT_COLUMNS = {"text", "prefix", "prediction"}
RESULT_WITH_TEXT = "value LIKE '{%'"  # Scores are numbers; selections and completions are objects.


@dataclass(frozen=True)
class DataLocation:
    place: str
    what: str


def find_data_locations(
    workspace: Workspace, forks: Sequence[Forgotten], provenances: Sequence[Provenance], delete: bool
) -> list[DataLocation]:
    """Where the repositories' text is. With `delete`, each copy is deleted, but never the user's own source."""
    names = {entry.name for entry in forks}
    found = list(_in_dvc(workspace, names, delete))
    for path, what in dict(_files(workspace, forks, provenances)).items():
        if path.exists():
            found.append(DataLocation(str(path), what))
            if delete and path.is_dir():
                shutil.rmtree(path)
            elif delete:
                path.unlink()
    if workspace.results.exists():
        with closing(sqlite3.connect(workspace.results, isolation_level=None)) as database:
            if database.execute(f"SELECT 1 FROM results WHERE {RESULT_WITH_TEXT}").fetchone():
                found.append(
                    DataLocation(str(workspace.results), "cached selections and completions, of any repository")
                )
                if delete:
                    database.executescript(f"DELETE FROM results WHERE {RESULT_WITH_TEXT}; VACUUM;")
    return found


def _files(
    workspace: Workspace, forks: Sequence[Forgotten], provenances: Sequence[Provenance]
) -> Iterator[tuple[Path, str]]:
    indexed = (workspace.snapshots / "repositories.parquet").exists()
    projects = {row.name: row.project for row in Snapshots(workspace.snapshots).repositories()} if indexed else {}
    folders = (workspace.snapshots / "files", workspace.corpus / "files", workspace.tasks, workspace.candidates)
    repositories = [repository for provenance in provenances for repository in provenance.repositories]
    for entry in forks:
        table = f"{entry.name}.parquet"
        for folder in folders:
            if projects.get(entry.name, entry.project) == entry.project and _holds_text(folder / table):
                yield folder / table, "a table of the last run"
        for provenance, kind in product(provenances, TEXT_TABLES):
            if provenance.projects.get(entry.name) == entry.project and table in provenance.data[kind]:
                yield workspace.archive / provenance.data[kind][table], "a version's tasks or candidates"
        yield workspace.cache / "git" / digest(entry.project)[:16], "its git objects"
        yield package_folder(entry.project.removeprefix("npm:"), workspace.cache), "its npm package"
        for wheel in (workspace.cache / "wheels").glob("*"):
            if wheel.name.partition("==")[0] == entry.project:
                yield wheel, "its wheel"
        origins = {repository.origin for repository in repositories if repository.name == entry.name}
        if not origins or any("#" in origin for origin in origins):
            yield workspace.cache / "records", "the indexes of data sets"
    names = {entry.name for entry in forks}
    for path in (workspace.report, workspace.predictions):
        if _is_evaluation_of(path, names):
            yield path, "the last evaluation"


def _in_dvc(workspace: Workspace, names: Collection[str], delete: bool) -> Iterator[DataLocation]:
    """The objects in DVC's cache and remote, which keep each version of each output.

    A folder's listing gives their file names, so a namesake's may go too. DVC can make those again.
    """
    with dvc_project(workspace) as project, remote_objects(project) as remote, TemporaryDirectory() as scratch:
        cache, tables = project.cache.local, {f"{name}.parquet" for name in names}
        stores = {"DVC's cache": cache} | ({} if remote is None else {"the DVC remote": remote})
        stored = {where: set(store.all()) for where, store in stores.items()}

        def readable(md5: str) -> Path:
            if md5 in stored["DVC's cache"]:
                return Path(cache.oid_to_path(md5))
            remote.fs.get_file(remote.oid_to_path(md5), str(Path(scratch, md5)))
            return Path(scratch, md5)

        anywhere = set().union(*stored.values())
        listings = {md5 for md5 in anywhere if md5.endswith(".dir")}
        entries: list[Any] = [entry for md5 in listings for entry in json.loads(readable(md5).read_bytes())]
        named = {entry["md5"] for entry in entries if entry["relpath"].rpartition("/")[2] in tables} & anywhere
        loose = stored["DVC's cache"] - listings - {entry["md5"] for entry in entries}
        found = {md5 for md5 in named if _holds_text(readable(md5))}
        found |= {md5 for md5 in loose if _is_evaluation_of(readable(md5), names)}
        for where, store in stores.items():
            for path in map(store.oid_to_path, sorted(found & stored[where])):
                yield DataLocation(path, f"an object in {where}")
                if delete:
                    store.fs.remove(path)


def _holds_text(path: Path) -> bool:
    with suppress(InputError):
        table = read_table(path)
        return any(table[name].null_count < len(table) for name in TEXT_COLUMNS.intersection(table.column_names))
    return False


def _is_evaluation_of(path: Path, names: Collection[str]) -> bool:
    """Whether this is a report or a table of predictions with one of the repositories in it."""
    with suppress(OSError, InputError), path.open("rb") as file:
        if (start := file.read(200)).startswith(b"PAR1"):
            table = read_table(path)
            return "prediction" in table.column_names and not set(table["repository"].to_pylist()).isdisjoint(names)
        page = file.read() if b"<!doctype html>" in start else b""
        return any(f"<summary>{escape(name)}: ".encode() in page for name in names)
    return False
