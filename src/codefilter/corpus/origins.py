"""Opening a source of any kind as the repositories that it holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from codefilter.corpus.git import fetch_commit, list_commit
from codefilter.corpus.npm import fetch_package, list_package
from codefilter.corpus.records import read_records
from codefilter.corpus.sources import Source, path_problem, safe_name
from codefilter.corpus.wheels import fetch_wheel, open_wheel
from codefilter.errors import InputError
from codefilter.params.schema import IngestParams
from codefilter.repository.patterns import Location
from codefilter.repository.selection import Listing, PathRules, printable
from codefilter.repository.working_copy import folder_rules, list_folder
from codefilter.runtime.storage import file_digest


@dataclass(frozen=True)
class OpenedRepository:
    """A repository of a source. Its listing can be read only until the next repository is yielded."""

    name: str
    listing: Listing
    rules: PathRules
    revision: str = ""
    source_hash: str | None = None  # A folder has none, since its files must be read to hash it.
    member: str | None = None  # Its name inside a data set.
    licence: str | None = None
    encoding: str | None = None


def open_source(source: Source, params: IngestParams, cache: Path) -> Iterator[OpenedRepository]:
    if problem := path_problem(source):
        raise InputError(problem)
    path = Path(source.location)
    if source.kind == "folder":
        rules = folder_rules(path, params, name=source.name)
        yield OpenedRepository(source.name, list_folder(path, rules), rules)
    elif source.kind == "git":
        bare = fetch_commit(source.location, source.revision, cache)
        listing = list_commit(bare)
        is_local = source.location.startswith("file://")
        root = Path(unquote(source.location.removeprefix("file://"))).resolve() if is_local else None
        rules = PathRules(params, Location([source.name], root, listing.exists))
        yield OpenedRepository(source.name, listing, rules, revision=bare.name, source_hash=bare.name)
    elif source.kind == "npm":
        tarball = fetch_package(source.location.removeprefix("npm:"), cache)
        listing = list_package(tarball)
        rules = PathRules(params, Location([source.name], None, listing.exists))
        yield OpenedRepository(source.name, listing, rules, source.location.rpartition("@")[2], _hash_of(tarball))
    elif source.kind == "records":
        source_hash = _hash_of(path)
        for member, revision, licence, listing in read_records(path, source_hash, cache):
            name = safe_name(member)
            rules = PathRules(params, Location([name, member, member.rpartition("/")[2]], None, listing.exists))
            # The rows are already decoded, so a coding line in one no longer applies.
            yield OpenedRepository(name, listing, rules, revision, source_hash, member, licence, "utf-8-sig")
    else:
        wheel = path if source.kind == "wheel_file" else fetch_wheel(source.location, cache)
        source_hash = _hash_of(wheel)
        version = wheel.stem.partition("-")[2].partition("-")[0]
        with open_wheel(wheel) as listing:
            rules = PathRules(params, Location([source.name], None, listing.exists))
            yield OpenedRepository(source.name, listing, rules, version, source_hash)


def source_error(source: Source, error: InputError) -> str:
    """The error's message, starting with the source that it concerns."""
    return printable(str(error) if str(error).startswith(source.location) else f"{source.location}: {error}")


def _hash_of(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.") from None
