"""Atomic writes, files with a format version, and hashes."""

import gzip
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codefilter.errors import BlockedError, CodeFilterError, InputError

if TYPE_CHECKING:
    import pyarrow as pa  # The slim distribution lacks it, so only the functions for tables import it.

FORMAT_VERSION = 1
NEARLY_FULL_BYTES = 2_000_000


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which atomically replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, which replaces `folder` if the block succeeds, so that no stale file stays."""
    draft = folder.with_name(f".{folder.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def as_user_error(folder: Path, *others: Path) -> Iterator[None]:
    """Turn a full disk, which each library reports in its own way, and other OS errors into one message."""
    try:
        yield
    except (InputError, BlockedError, BrokenPipeError):
        raise
    except Exception as error:
        is_full = any(shutil.disk_usage(path).free < NEARLY_FULL_BYTES for path in (folder, *others) if path.exists())
        if is_full or "No space left on device" in str(error):
            raise CodeFilterError("The disk is full. Free some space and run again: finished work is kept.") from error
        if isinstance(error, OSError) and error.strerror:
            message = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
            raise CodeFilterError(message) from error
        raise


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, document: Mapping[str, Any]) -> None:
    """A path that ends in `.gz` is compressed, with no date, so that the same document gives the same bytes."""
    document, is_compressed = {"format_version": FORMAT_VERSION, **document}, path.suffix == ".gz"
    content = json.dumps(document, indent=None if is_compressed else 2, allow_nan=False).encode() + b"\n"
    with replacing(path) as draft:
        draft.write_bytes(gzip.compress(content, mtime=0) if is_compressed else content)


def read_json(path: Path) -> dict[str, Any]:
    """Read a document that `write_json` wrote."""
    with _reading(path):
        document = json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
    check_version(path, document.pop("format_version", None) if isinstance(document, dict) else None)
    return document


def write_table(path: Path, schema: "pa.Schema", rows: Iterable[Mapping[str, Any]]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.Table.from_pylist(list(rows), schema.with_metadata({"format_version": str(FORMAT_VERSION)}))
    with replacing(path) as draft:
        pq.write_table(table, draft, compression="zstd")


def read_table(path: Path, columns: list[str] | None = None) -> "pa.Table":
    """Read a table that `write_table` wrote."""
    import pyarrow.parquet as pq

    with _reading(path), pq.ParquetFile(path) as file:
        check_version(path, (file.schema_arrow.metadata or {}).get(b"format_version", b"").decode())
        return file.read(columns, use_threads=False)


def read_rows(path: Path, columns: list[str] | None = None) -> list[dict[str, Any]]:
    return read_table(path, columns).to_pylist()


def read_user_text(path: Path) -> str:
    """Read a file that a person wrote, with or without a byte-order mark."""
    with _reading(path):
        return path.read_text(encoding="utf-8-sig")


def read_json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object of a user's JSON Lines file with its line number. Errors never quote the line."""
    with _reading(path), path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except json.JSONDecodeError as error:
                raise InputError(f"{path}, line {number}: not JSON ({error.msg}, column {error.colno})") from None
            except (RecursionError, ValueError):
                raise InputError(f"{path}, line {number}: nested too deeply, or a number is too long") from None
            if not isinstance(record, dict):
                raise InputError(f"{path}, line {number}: expected one JSON object on each line")
            yield number, record


def digest(*parts: Any) -> str:
    """SHA-256 of JSON values. As a sort key, it gives a seeded order that does not depend on the other items."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def uniform(*parts: Any) -> float:
    """A number in [0, 1) that depends on `parts` alone."""
    return int(digest(*parts)[:13], 16) / 16**13


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def folder_digests(folder: Path, algorithm: str = "sha256") -> dict[str, str]:
    """The hash of each file below `folder`, by relative path."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): file_digest(path, algorithm) for path in files}


def check_version(path: Path | str, version: object) -> None:
    if str(version) != str(FORMAT_VERSION):
        raise InputError(f"{path} has format version {version or 'none'}; this release reads {FORMAT_VERSION}.")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"Cannot read {path}: it is not UTF-8; save it as UTF-8") from error
    except (OSError, ValueError) as error:  # JSON's and Arrow's parsing errors are ValueErrors.
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise InputError(f"Cannot read {path}: {reason}") from error
