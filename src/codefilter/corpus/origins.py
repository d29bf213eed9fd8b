"""The one place that tells the kinds of source apart: each is opened as the repositories that it holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from codefilter.corpus.git import fetch_commit, list_commit
from codefilter.corpus.records import read_records
from codefilter.corpus.sources import Source, missing, safe_name
from codefilter.corpus.wheels import fetch_wheel, open_wheel
from codefilter.errors import InputError
from codefilter.params.schema import IngestParams
from codefilter.repository.patterns import Location
from codefilter.repository.selection import Listing, PathRules, printable
from codefilter.repository.working_copy import folder_rules, list_folder
from codefilter.runtime.storage import file_digest


@dataclass(frozen=True)
class Opened:
    """A repository whose listing can be read until the next one is drawn."""

    name: str
    listing: Listing
    rules: PathRules
    revision: str = ""
    source_hash: str | None = None  # of the whole source; a folder has none short of reading its files
    member: str | None = None  # its name inside a data set
    licence: str | None = None
    encoding: str | None = None


def open_source(source: Source, params: IngestParams, cache: Path) -> Iterator[Opened]:
    if problem := missing(source):
        raise InputError(problem)
    path = Path(source.location)
    if source.kind == "folder":
        rules = folder_rules(path, params, name=source.name)
        yield Opened(source.name, list_folder(path, rules), rules)
    elif source.kind == "git":
        bare = fetch_commit(source.location, source.revision, cache)
        listing, local = list_commit(bare), unquote(source.location.removeprefix("file://"))
        root = Path(local).resolve() if source.location.startswith("file://") else None
        rules = PathRules(params, Location([source.name], root, listing.exists))
        yield Opened(source.name, listing, rules, bare.name, bare.name)
    elif source.kind == "records":
        source_hash = _hash_of(path)
        for held in read_records(path, source_hash, cache):
            # The rows were decoded by whoever made them, so a coding line in one no longer holds.
            name = safe_name(held.name)
            rules = PathRules(
                params, Location([name, held.name, held.name.rpartition("/")[2]], None, held.listing.exists)
            )
            yield Opened(name, held.listing, rules, held.revision, source_hash, held.name, held.licence, "utf-8-sig")
    else:
        wheel = path if source.kind == "wheel_file" else fetch_wheel(source.location, cache)
        source_hash, version = _hash_of(wheel), wheel.stem.partition("-")[2].partition("-")[0]
        with open_wheel(wheel) as listing:
            rules = PathRules(params, Location([source.name], None, listing.exists))
            yield Opened(source.name, listing, rules, version, source_hash)


def about(source: Source, error: InputError) -> str:
    """The error's message, led by the source that it concerns."""
    return printable(str(error) if str(error).startswith(source.location) else f"{source.location}: {error}")


def _hash_of(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.") from None
