"""Duplicate files, and the forks that they reveal."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from codefilter.corpus.copies import NO_GROUP, Copies, IntArray, find_copies
from codefilter.corpus.sources import local_path
from codefilter.corpus.splits import clusters_of
from codefilter.corpus.store import Snapshot
from codefilter.errors import InputError
from codefilter.params.schema import DedupParams, Params
from codefilter.repository.files import SourceFile, read_folder
from codefilter.runtime.storage import read_rows, write_table

COPIES = pa.schema([("path", pa.string()), ("group", pa.int64()), ("variant", pa.int64())])
FORKS = pa.schema([("repository", pa.string()), ("forks", pa.list_(pa.string()))])
REPOSITORIES_PER_BLOCK = 256  # Without blocks, a file that every repository has would make a dense square matrix.


@dataclass(frozen=True)
class Duplicates:
    # By repository, the path, group and variant of each file that has a copy anywhere (see `Copies`).
    copies: dict[str, list[tuple[str, int, int]]]
    forks: dict[str, list[str]]


def find_duplicates(
    repositories: Iterable[tuple[str, Sequence[SourceFile]]],
    params: DedupParams,
    workers: int | None = 1,
    scratch: Path | None = None,
) -> Duplicates:
    paths: dict[str, list[str]] = {}

    def texts() -> Iterator[str]:
        for name, files in repositories:
            paths[name] = [file.path for file in files]
            yield from (file.text for file in files)

    clustered = find_copies(texts(), params.file_similarity, workers, scratch)
    names = list(paths)
    owners = np.repeat(np.arange(len(names)), [len(paths[name]) for name in names]).astype(np.int64)
    flat_paths = [path for name in names for path in paths[name]]
    copies: dict[str, list[tuple[str, int, int]]] = {name: [] for name in names}
    has_copy = (np.bincount(clustered.groups + 1)[clustered.groups + 1] > 1) & (clustered.groups != NO_GROUP)
    for file in np.flatnonzero(has_copy):
        group, variant = int(clustered.groups[file]), int(clustered.variants[file])
        copies[names[owners[file]]].append((flat_paths[file], group, variant))
    forks: dict[str, set[str]] = {}
    for first, second in _fork_pairs(clustered, owners, len(names), params.fork_share):
        forks.setdefault(names[first], set()).add(names[second])
        forks.setdefault(names[second], set()).add(names[first])
    return Duplicates(copies, {name: sorted(forks[name]) for name in sorted(forks)})


def link_projects(duplicates: Duplicates, snapshots: Iterable[Snapshot]) -> Duplicates:
    """Count a project's revisions, and its rows in several data sets, as forks, however little code they share."""
    projects: dict[str, list[Snapshot]] = {}
    for snapshot in snapshots:
        projects.setdefault(snapshot.project, []).append(snapshot)
    forks = dict(duplicates.forks)
    for members in projects.values():
        for member in members:
            if others := {other.name for other in members if other is not member and other.overlaps(member)}:
                forks[member.name] = sorted(others.union(forks.get(member.name, ())))
    return Duplicates(duplicates.copies, dict(sorted(forks.items())))


def cluster_folders(folders: Iterable[Path | str], params: Params) -> list[list[str]]:
    """Group folders that are forks of each other. Folders that share a name are listed by their paths."""
    as_typed = {local_path(str(folder), Path()): str(folder) for folder in folders}
    if missing := [text for path, text in as_typed.items() if not path.is_dir()]:
        raise InputError(f"No such folder: {', '.join(missing)}")
    names = [path.name for path in as_typed]
    roots = {path.name if names.count(path.name) == 1 else text: path for path, text in as_typed.items()}
    repositories = ((name, read_folder(root, params.ingest)[0]) for name, root in roots.items())
    return list(clusters_of(roots, find_duplicates(repositories, params.dedup).forks))


def write_duplicates(folder: Path, duplicates: Duplicates) -> None:
    for name, copies in duplicates.copies.items():
        if copies:
            rows = (dict(zip(COPIES.names, copy, strict=True)) for copy in copies)
            write_table(folder / "files" / f"{name}.parquet", COPIES, rows)
    forks = ({"repository": name, "forks": others} for name, others in duplicates.forks.items())
    write_table(folder / "forks.parquet", FORKS, forks)


def read_forks(folder: Path) -> dict[str, list[str]]:
    return {row["repository"]: row["forks"] for row in read_rows(folder / "forks.parquet")}


def read_duplicates(folder: Path) -> Duplicates:
    copies = {
        table.stem: [(row["path"], row["group"], row["variant"]) for row in read_rows(table)]
        for table in sorted((folder / "files").glob("*.parquet"))
    }
    return Duplicates(copies, read_forks(folder))


def _fork_pairs(copies: Copies, owners: IntArray, count: int, share: float) -> Iterator[tuple[int, int]]:
    """Yield pairs in which the second repository has copies of `share` of the first, by files and by amount of code.

    Either measure alone is misled: by many small boilerplate files, or by one large borrowed file.
    """
    compared = copies.groups != NO_GROUP
    if not compared.any():
        return
    cells, shape = (owners[compared], copies.groups[compared]), (count, copies.groups.max() + 1)
    files = csr_array((np.ones(compared.sum()), cells), shape)
    code = csr_array((copies.sizes[compared].astype(float), cells), shape)
    group_owners = files.sign().T.tocsr()
    for start in range(0, count, REPOSITORIES_PER_BLOCK):
        enough = []
        for amounts in (files[start : start + REPOSITORIES_PER_BLOCK], code[start : start + REPOSITORIES_PER_BLOCK]):
            shared = amounts @ group_owners
            shared.data = shared.data >= share * np.repeat(amounts.sum(axis=1), np.diff(shared.indptr))
            shared.eliminate_zeros()
            enough.append(shared)
        for row, second in zip(*enough[0].multiply(enough[1]).nonzero(), strict=True):
            if start + row != second:
                yield start + row, second
