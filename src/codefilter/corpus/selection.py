"""Which files of a repository are its own source, judged by path and size alone, before any is read."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pathspec import GitIgnoreSpec

from codefilter.errors import InputError
from codefilter.languages import LANGUAGES
from codefilter.params.schema import IngestParams

MAX_FILES = 200_000  # source files in one repository

_VENDORED = re.compile(
    r"(?:^|/)(?:_?vendor(?:ed)?|_?third[_-]?party|3rd[_-]?party|node_modules|bower_components|venv"
    r"|(?:site|dist)-packages|__pypackages__)/",
    re.IGNORECASE,
)
_HIDDEN = re.compile(r"(?:^|/)\.[^/]+/")
_BUILD_OUTPUT = re.compile(r"^(?:build|dist)/|/build/(?:lib|bdist)\b[^/]*/|(?:^|/)__pycache__/|\.egg-info/")
_GENERATED_NAME = re.compile(r"(?:_pb2(?:_grpc)?|\.pb|\.min|[._]generated)\.\w+$")
_MARK = re.compile(r"([!-]?)linguist-(vendored|generated)(=false)?")


@dataclass(frozen=True, order=True)
class Dropped:
    path: str  # a folder's ends with a slash
    reason: str


@dataclass(frozen=True)
class Listing:
    """A repository's regular files, wherever they are kept."""

    sizes: Mapping[str, int]
    read: Callable[[Sequence[str]], Iterable[bytes]]
    dropped: Sequence[Dropped] = field(default_factory=list)
    is_built: bool = False  # a wheel holds no build output, though its package may be called `build`


class PathRules:
    def __init__(self, params: IngestParams) -> None:
        self.extensions = tuple(extension for name in params.languages for extension in LANGUAGES[name].extensions)
        try:
            self._excluded = GitIgnoreSpec.from_lines(params.exclude)
        except (ValueError, re.error) as error:
            raise InputError(f"ingest.exclude: {error}") from None

    def reason(self, path: str, is_built: bool = False) -> str | None:
        """Why this file, or this folder with a final slash, is left out."""
        if _VENDORED.search(path):
            return "vendored"
        if _HIDDEN.search(path):
            return "hidden folder"
        if not is_built and _BUILD_OUTPUT.search(path):
            return "build output"
        if _GENERATED_NAME.search(path):
            return "generated"
        return "excluded by ingest.exclude" if self._excluded.match_file(path) else None


def git_patterns(lines: Iterable[str]) -> GitIgnoreSpec:
    """Patterns as git reads them: a malformed one matches nothing."""
    spec = GitIgnoreSpec([])
    for line in lines:
        with suppress(ValueError, re.error):
            spec += GitIgnoreSpec.from_lines([line])
    return spec


def printable(path: str) -> str:
    return path.encode(errors="backslashreplace").decode()


def choose(listing: Listing, params: IngestParams) -> tuple[list[str], list[Dropped]]:
    """The sorted paths that are worth reading, and the source files that are not. Refuses an oversized repository."""
    rules, marks = PathRules(params), _linguist_marks(listing, params)
    chosen, dropped = [], list(listing.dropped)
    for path in sorted(path for path in listing.sizes if path.endswith(rules.extensions)):
        reason = rules.reason(path, listing.is_built) or next((m for m in marks if marks[m].match_file(path)), None)
        if not reason and listing.sizes[path] > params.max_file_bytes:
            reason = f"oversized: more than {params.max_file_bytes:,} bytes"
        if not reason and (not path.isprintable() or not {"", ".", ".."}.isdisjoint(path.split("/"))):
            reason = "unusable path"
        if reason:
            dropped.append(Dropped(printable(path), reason))
        else:
            chosen.append(path)
    check_limits(len(chosen), sum(listing.sizes[path] for path in chosen), params)
    return chosen, dropped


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


def _linguist_marks(listing: Listing, params: IngestParams) -> dict[str, GitIgnoreSpec]:
    """The paths that the repository's own .gitattributes calls vendored or generated."""
    if not 0 < listing.sizes.get(".gitattributes", 0) <= params.max_file_bytes:
        return {}
    (content,) = listing.read([".gitattributes"])
    patterns: dict[str, list[str]] = {}
    for words in map(str.split, content.decode("utf-8-sig", "replace").split("\n")):
        for mark in filter(None, map(_MARK.fullmatch, words[1:])):
            if not words[0].startswith("#"):
                patterns.setdefault(mark[2], []).append("!" + words[0] if mark[1] or mark[3] else words[0])
    return {reason: git_patterns(lines) for reason, lines in patterns.items()}
