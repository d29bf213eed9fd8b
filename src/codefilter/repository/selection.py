"""Which files of a repository are its own source, judged by path and size alone, before any is read."""

import hashlib
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from codefilter.errors import InputError
from codefilter.languages import LANGUAGES, language_name, with_relatives
from codefilter.params.schema import IngestParams
from codefilter.repository.git_rules import Attributes, GitRules
from codefilter.repository.patterns import Location, Pattern, Patterns, lineage, parent

MAX_FILES = 200_000  # This counts the source files of one repository.

IGNORED, DENIED, EXCLUDED = "ignored", "denied", "excluded by ingest.exclude"
VENDORED, GENERATED, HIDDEN, BUILD_OUTPUT = "vendored", "generated", "hidden folder", "build output"
UNSUPPORTED, UNCONFIGURED = "unsupported language", "not in ingest.languages"

_FOLDER_NAMES = {
    VENDORED: re.compile(
        r"(?:^|/)(?:_?vendor(?:ed)?|_?third[_-]?party|3rd[_-]?party|node_modules|bower_components|venv"
        r"|(?:site|dist)-packages|__pypackages__)/$",
        re.IGNORECASE,
    ),
    HIDDEN: re.compile(r"(?:^|/)\.[^/]+/$"),
    BUILD_OUTPUT: re.compile(r"(?:^(?:build|dist)|/build/(?:lib|bdist)\b[^/]*|(?:^|/)__pycache__|\.egg-info)/$"),
}
_GENERATED_NAME = re.compile(r"(?:_pb2(?:_grpc)?|\.pb|\.min|[._]generated)\.\w+$|\.(?:[Dd]esigner|g|g\.i)\.cs$")
# An attribute that is unset lifts these objections.
_LIFTED_BY = {VENDORED: (VENDORED, BUILD_OUTPUT), GENERATED: (GENERATED, BUILD_OUTPUT)}


@dataclass(frozen=True, order=True)
class Dropped:
    path: str  # A folder's path ends with a slash.
    reason: str


@dataclass(frozen=True)
class Listing:
    """A repository's regular files, wherever they are kept."""

    sizes: Mapping[str, int]
    read: Callable[[Sequence[str]], Iterable[bytes]]
    dropped: Sequence[Dropped] = field(default_factory=list)
    is_built: bool = False  # A wheel holds no build output, though its package may be called `build`.
    foreign: Collection[str] = ()  # These folders hold an environment or another repository.
    # Without it, the listed .gitattributes files are read.
    attributes: Callable[[Collection[str]], Attributes] | None = None
    unlisted: Collection[str] = ()  # These are the private paths, and the folders that were not entered.

    def exists(self, path: str) -> bool:
        return path in self.sizes or any(listed.startswith(f"{path}/") for listed in self.sizes)


@dataclass(frozen=True)
class FileSelection:
    """The files that are worth reading, sorted, and those left out."""

    paths: list[str]
    dropped: list[Dropped]
    wanted: frozenset[str]  # These paths are kept even if their text looks generated.


class PathRules:
    """The settings, as they apply to one repository."""

    def __init__(self, params: IngestParams, location: Location, deny: Sequence[str] = ()) -> None:
        self.params = params
        languages = with_relatives(params.languages)
        self.extensions = tuple(extension for name in languages for extension in LANGUAGES[name].extensions)
        self._denied = Patterns("--deny", deny, location, is_denial=True)
        self._excluded = Patterns("ingest.exclude", params.exclude, location)
        self._included = Patterns("ingest.include", params.include, location)
        self._folders: dict[str, tuple[Dropped, ...]] = {"": ()}

    def denial_reason(self, path: str) -> str | None:
        """Why the user keeps out this file, or this folder with a final slash. Nothing brings it back."""
        if self._denied.matches(path):
            return DENIED
        return EXCLUDED if self._excluded.matches(path) else None

    def left_out_folders(self, folder: str) -> tuple[Dropped, ...]:
        """Those of `folder` and the folders above it that are left out by name, outermost first."""
        if folder not in self._folders:
            places = lineage(folder)
            self._folders[folder] = tuple(
                Dropped(place, reason)
                for place in places
                for reason, name in _FOLDER_NAMES.items()
                if name.search(place)
            )
        return self._folders[folder]

    def including(self, path: str, left_out: str) -> list[Pattern]:
        """The patterns that bring back a file, or may bring back part of a folder, from the left-out path around it."""
        if not self._included.patterns or self._included.is_exception(path):
            return []
        covers = Pattern.reaches if path.endswith("/") else Pattern.covers
        return [
            pattern for pattern in self._included.patterns if not pattern.is_negated and covers(pattern, path, left_out)
        ]

    def unignores(self, path: str, ignored: str) -> bool:
        """Whether `ingest.include` brings back `path`, which is or lies in `ignored`.

        A pattern for `app/` does not open `app/local.py`. One for an ignored folder opens its source, not its `.env`.
        """
        is_source = path.endswith(("/", *self.extensions))
        return any(_names(pattern, ignored if is_source else path) for pattern in self.including(path, ignored))

    def unmatched(self, listing: Listing) -> list[str]:
        """The patterns that match nothing in the repository."""
        paths = [*listing.sizes, *listing.unlisted]
        denials = [*self._denied.patterns, *self._excluded.patterns]
        unmatched = [pattern for pattern in denials if not pattern.exists and not any(map(pattern.matches, paths))]
        for pattern in self._included.patterns:
            if not any(pattern.covers(path, self._outermost(path)) for path in paths):
                unmatched.append(pattern)
        return list(dict.fromkeys(pattern.typed for pattern in unmatched))

    def _outermost(self, path: str) -> str:
        return next((folder.path for folder in self.left_out_folders(parent(path))), path)


def printable(text: str) -> str:
    """`text` with its control characters and undecodable bytes spelled out, so that a terminal obeys none."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def select_files(listing: Listing, rules: PathRules) -> FileSelection:
    """Sort a repository's source files into those to read and those left out. Refuses an oversized repository."""
    sources = sorted(path for path in listing.sizes if path.endswith(rules.extensions) or language_name(path))
    usable = [path for path in sources if path.endswith(rules.extensions) and _is_usable(path)]
    attributes = listing.attributes(usable) if listing.attributes else _listed_attributes(listing, usable, rules.params)
    paths, wanted, dropped = [], set(), {}
    for path in sources:
        objection = next(iter(_objections(path, listing, rules, attributes.get(path, {}))), None)
        including = rules.including(path, objection.path if objection else path)
        if reason := rules.denial_reason(path):
            dropped[path] = Dropped(path, reason)
        elif objection and not including:
            dropped[path] = objection
        elif reason := _unusable(path, listing.sizes[path], rules, including):
            dropped[path] = Dropped(path, reason)
        else:
            paths.append(path)
            if including or attributes.get(path, {}).get(GENERATED) is False:
                wanted.add(path)
    check_limits(len(paths), sum(listing.sizes[path] for path in paths), rules.params)
    # A folder is named once, unless a part of it is kept.
    in_use = {place for folder in set(map(parent, paths)) for place in lineage(folder)}
    named = {Dropped(path, entry.reason) if entry.path in in_use else entry for path, entry in dropped.items()}
    entries = sorted(Dropped(printable(entry.path), entry.reason) for entry in {*named, *listing.dropped})
    return FileSelection(paths, entries, frozenset(wanted))


def check_limits(files: int, size: int, params: IngestParams) -> None:
    if size > params.max_repository_bytes:
        raise InputError(
            f"holds more than {params.max_repository_bytes:,} bytes of source. "
            "Leave some out with ingest.exclude, or raise ingest.max_repository_bytes."
        )
    if files > MAX_FILES:
        raise InputError(f"holds more than {MAX_FILES:,} source files. Leave some out with ingest.exclude.")


def content_hash(contents: Iterable[tuple[str, bytes]]) -> str:
    total = hashlib.sha256()
    for path, content in contents:
        total.update(f"{path}\0{len(content)}\0".encode())
        total.update(content)
    return total.hexdigest()


def _objections(path: str, listing: Listing, rules: PathRules, attributes: Mapping[str, bool]) -> list[Dropped]:
    """What makes a file look like no source of the repository's own, each with the path that it concerns."""
    lifted = {reason for attribute, is_set in attributes.items() if not is_set for reason in _LIFTED_BY[attribute]}
    if listing.is_built:
        lifted.add(BUILD_OUTPUT)
    found = list(rules.left_out_folders(parent(path)))
    if _GENERATED_NAME.search(path) or _is_compiled(path, listing):
        found.append(Dropped(path, GENERATED))
    found = [entry for entry in found if entry.reason not in lifted]
    found += [Dropped(path, attribute) for attribute, is_set in attributes.items() if is_set]
    if listing.foreign:
        found += [Dropped(folder, VENDORED) for folder in lineage(path) if folder in listing.foreign]
    return sorted(found, key=lambda entry: len(entry.path))


def _is_compiled(path: str, listing: Listing) -> bool:
    """Whether it is JavaScript beside the TypeScript of the same name, whose answers it would give away."""
    return path.endswith(".js") and any(path.removesuffix(".js") + typed in listing.sizes for typed in (".ts", ".tsx"))


def _unusable(path: str, size: int, rules: PathRules, including: Sequence[Pattern]) -> str | None:
    if not path.endswith(rules.extensions):
        name = language_name(path)
        return f"{UNCONFIGURED if name in LANGUAGES else UNSUPPORTED}: {name}"
    if size > rules.params.max_file_bytes and not any(_names(pattern, path) for pattern in including):
        return f"oversized: more than {rules.params.max_file_bytes:,} bytes"
    return None if _is_usable(path) else "unusable path"


def _names(pattern: Pattern, path: str) -> bool:
    """Whether a pattern that covers `path` is about it, and not about a folder above."""
    return not (parent(path) and pattern.matches(parent(path)))


def _is_usable(path: str) -> bool:
    return path.isprintable() and {"", ".", ".."}.isdisjoint(path.split("/"))


def _listed_attributes(listing: Listing, paths: Collection[str], params: IngestParams) -> Attributes:
    """What git makes of the .gitattributes files of a commit, a wheel or a data set."""
    small = (path for path, size in listing.sizes.items() if size <= params.max_file_bytes)
    names = [path for path in small if f"/{path}".endswith("/.gitattributes") and _is_usable(path)]
    contents = dict(zip(names, listing.read(names), strict=True))
    if not any(b"linguist-" in content for content in contents.values()):
        return {}
    with tempfile.TemporaryDirectory(prefix="codefilter-") as scratch:
        for name, content in contents.items():
            try:
                Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch, name).write_bytes(content)
            except OSError as error:
                raise InputError(f"{name} cannot be read: {error.strerror}.") from None
        return GitRules(Path(scratch), standalone=True).attributes(paths)
