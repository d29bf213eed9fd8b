"""Data sets like The Stack: one row per file, with many repositories in any order.

The rows are grouped once, in a SQLite file, so that memory holds one repository at a time.
"""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from codefilter.errors import CodeFilterError, InputError
from codefilter.repository.record import UNKNOWN_LICENCE
from codefilter.repository.selection import Listing, printable
from codefilter.runtime.storage import digest, file_digest, read_json_lines, replacing
from codefilter.secrets.masking import strip_url_credentials

# The column names that The Stack, its derivatives and plain tables use for each field.
FIELDS = {
    "repository": ("max_stars_repo_name", "repo_name", "repository_name", "repository", "repo"),
    "path": ("max_stars_repo_path", "path", "file_path"),
    "content": ("content", "text", "code"),
    "revision": ("max_stars_repo_head_hexsha", "revision_id", "revision", "commit"),
    "licence": ("max_stars_repo_licenses", "detected_licenses", "licenses", "license", "licence"),
}


def read_records(path: Path, content_hash: str, cache: Path) -> Iterator[tuple[str, str, str, Listing]]:
    """Yield each repository's name, revision, licence and files. Of two rows with one path, the later counts."""
    index = cache / "records" / f"{digest(content_hash, file_digest(Path(__file__)))}.sqlite"
    if not index.exists():
        _build_index(path, index)
    with closing(sqlite3.connect(index)) as database:
        query = "SELECT repository, path, size, revision, licence, rowid FROM files ORDER BY repository, path"
        for name, group in groupby(database.execute(query), key=lambda row: row[0]):
            _, paths, sizes, revisions, licences, rows = zip(*group, strict=True)
            row_of = dict(zip(paths, rows, strict=True))

            def read(requested: Sequence[str], row_of: Mapping[str, int] = row_of) -> Iterator[bytes]:
                for path in requested:
                    yield database.execute("SELECT content FROM files WHERE rowid = ?", [row_of[path]]).fetchone()[0]

            licence = ", ".join(sorted(set(licences) - {""})) or UNKNOWN_LICENCE
            yield name, max(revisions), licence, Listing(dict(zip(paths, sizes, strict=True)), read)


def _build_index(path: Path, index: Path) -> None:
    is_parquet = path.suffix.lower() == ".parquet"
    rows = _parquet_rows(path) if is_parquet else read_json_lines(path)
    unit = "row" if is_parquet else "line"
    try:
        with replacing(index) as draft, closing(sqlite3.connect(draft)) as database:
            database.execute("PRAGMA journal_mode = OFF")
            database.execute(
                "CREATE TABLE files (repository, path, size, revision, licence, content, UNIQUE (repository, path))"
            )
            values = (_index_row(record, f"{path}, {unit} {number}") for number, record in rows)
            database.executemany("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", values)
            database.commit()
    except sqlite3.OperationalError as error:
        raise CodeFilterError(f"Cannot index {path} in {index.parent}: {error}.") from None


def _parquet_rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            columns = [name for name in file.schema_arrow.names if any(name in names for names in FIELDS.values())]
            batches = file.iter_batches(256, columns=columns, use_threads=False)
            yield from enumerate((record for batch in batches for record in batch.to_pylist()), 1)
    except (OSError, pa.ArrowException, UnicodeDecodeError):
        raise InputError(f"{path} is damaged, or is not a Parquet file.") from None


def _index_row(record: Mapping[str, Any], location: str) -> tuple[str, str, int, str, str, bytes]:
    values: dict[str, Any] = {
        field: next((record[name] for name in names if record.get(name) is not None), None)
        for field, names in FIELDS.items()
    }
    for field in ("repository", "path", "content"):
        if not isinstance(values[field], str) or not (field == "content" or values[field].strip()):
            raise InputError(f"{location}: needs the {field} as text, under one of {', '.join(FIELDS[field])}.")
    content = values["content"].encode(errors="surrogatepass")
    licence = ", ".join(map(str, values["licence"])) if isinstance(values["licence"], list) else values["licence"]
    path = values["path"].strip().replace("\\", "/").removeprefix("./").lstrip("/")
    repository = printable(strip_url_credentials(values["repository"].strip()))
    revision = printable(str(values["revision"] or ""))
    return repository, printable(path), len(content), revision, printable(str(licence or "").strip()), content
