"""Which files of a working copy count. Git says what is ignored. Private folders and links are not entered."""

import os
import posixpath
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from codefilter.errors import InputError
from codefilter.languages import language_name
from codefilter.params.schema import IngestParams
from codefilter.repository.git_rules import Attributes, GitRules
from codefilter.repository.patterns import Location, lineage, parent
from codefilter.repository.selection import HIDDEN, IGNORED, VENDORED, Dropped, Listing, PathRules, check_limits

RELIST_SECONDS = 120  # Some changes show in no time stamp.
MAX_CACHED_PATHS = 4096
UNREADABLE = "unreadable"

Stamp = tuple[int, int, int] | None


def stamp(path: str) -> Stamp:
    """What changes when a file is saved, or a folder gains or loses an entry."""
    try:
        status = os.stat(path)  # noqa: PTH116 - Building a Path costs more than the call.
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size


def folder_rules(root: Path, params: IngestParams, deny: Sequence[str] = (), name: str = "") -> PathRules:
    real = Path(os.path.realpath(root))
    names = [name for name in (name, root.name) if name]
    return PathRules(params, Location(names, real, lambda path: bool(path) and os.path.lexists(real / path)), deny)


def list_folder(root: Path, rules: PathRules) -> Listing:
    return _Walk(Path(os.path.realpath(root)), rules, is_watched=False).listing


class WorkingCopy:
    """A folder's private and public files, of any kind, as of the last `refresh`. Paths are relative to its root.

    A private path is one that is ignored, denied or excluded. Call `refresh` from one thread, and the rest from any.
    """

    def __init__(self, root: Path, params: IngestParams, deny: Sequence[str] = (), name: str = "") -> None:
        self.root = Path(os.path.realpath(root))
        self.rules = folder_rules(root, params, deny, name)
        self._walk: _Walk | None = None

    def refresh(self, force: bool = False) -> bool:
        """List the folder again if a path or a rule may have changed, and say whether it did. Idle, it runs no git."""
        if not force and self.is_current():
            return False
        try:
            self._walk = _Walk(self.root, self.rules, is_watched=True)
        except BaseException:
            self._walk = None  # What was public may no longer be.
            raise
        return True

    def is_current(self) -> bool:
        return (walk := self._walk) is not None and walk.is_current()

    @property
    def top(self) -> Path | None:
        """The top of the git repository that the folder is a part of."""
        return self._current().git[""].top

    def git_settings(self) -> list[str]:
        """The absolute paths of the repositories' `config` files."""
        return [str(rules.settings_file) for rules in self._current().git.values() if rules.settings_file]

    @property
    def listing(self) -> Listing:
        return self._current().listing

    def require_public(self, path: str) -> None:
        if self.is_private(path):
            raise InputError(
                f"{path} is ignored or excluded, so it is not sent to a model. "
                "ingest.include brings an ignored file back."
            )

    def is_private(self, path: str) -> bool:
        """Whether a file, saved or not, is private. In doubt, it is."""
        try:
            return self._current().is_private(posixpath.normpath(path))
        except (InputError, OSError, ValueError):
            return True

    def private_paths(self) -> list[str]:
        """A wholly private folder is given once, with a final slash. Git's own `.git` folders are not given."""
        return sorted(self._current().private)

    def public_paths(self) -> list[str]:
        """Every other regular file, indexed or not."""
        return sorted(self.listing.sizes)

    def unmatched_patterns(self) -> list[str]:
        return self.rules.unmatched(self.listing)

    def _current(self) -> "_Walk":
        if (walk := self._walk) is None:
            walk = self._walk = _Walk(self.root, self.rules, is_watched=True)
        return walk


@dataclass(frozen=True)
class _Scope:
    """What decides whether the entries of a folder are ignored."""

    repositories: tuple[str, ...]  # The rules of these folders hold here, innermost first.
    ignored: str | None = None  # This ignored folder around it was entered for `ingest.include`.


class _Walk:
    """One pass over a folder, a level at a time, so that git is asked once a level.

    A walk that is watched also lists hidden folders, environments and nested repositories, and records time stamps.
    """

    def __init__(self, root: Path, rules: PathRules, is_watched: bool) -> None:
        self._root, self._rules, self._is_watched = root, rules, is_watched
        self._started = time.monotonic()
        self._stamps: dict[str, Stamp] = {}
        self.git: dict[str, GitRules] = {}
        self._scopes: dict[str, _Scope] = {}
        self._sizes: dict[str, int] = {}
        self._dropped: list[Dropped] = []
        self._foreign: set[str] = set()
        self._source_files = self._source_bytes = 0
        self.private: set[str] = set()
        self._is_unlisted_private_cached = lru_cache(MAX_CACHED_PATHS)(self._is_unlisted_private)
        level = {"": _Scope(())}
        while level:
            level = self._list_level(level)
        unlisted = {*self.private, *(entry.path for entry in self._dropped)}
        self.listing = Listing(self._sizes, self._read, self._dropped, False, self._foreign, self._attributes, unlisted)

    def is_current(self) -> bool:
        is_recent = time.monotonic() - self._started < RELIST_SECONDS
        return is_recent and all(stamp(path) == earlier for path, earlier in self._stamps.items())

    def is_private(self, path: str) -> bool:
        return path not in self._sizes and self._is_unlisted_private_cached(path)

    def _is_unlisted_private(self, path: str) -> bool:
        real = Path(os.path.realpath(self._root / path))
        if self._root not in real.parents or ".git" in path.lower().split("/"):
            return True
        if (target := real.relative_to(self._root).as_posix()) != path and self.is_private(target):
            return True
        places = lineage(path)
        if self._rules.denial_reason(path) or not self.private.isdisjoint([*places, f"{path}/"]):
            return True
        # Git answers for nothing beyond a link, and the target has been judged.
        if target != path:
            return False
        folder = max((place for place in ("", *places) if place in self._scopes), key=len)
        scope = self._scopes[folder]
        ignored = self._ignored({place: scope for place in places if len(place) > len(folder)})
        return bool(self._private_reason(path, min(ignored, key=len, default=scope.ignored)))

    def _private_reason(self, path: str, ignored: str | None) -> str | None:
        is_ignored = ignored and not self._rules.unignores(path, ignored)
        return self._rules.denial_reason(path) or (IGNORED if is_ignored else None)

    def _ignored(self, scopes: dict[str, _Scope]) -> set[str]:
        """What a nested repository does not track is subject to the rules around it, too."""
        asked: dict[str, list[str]] = {}
        for path, scope in scopes.items():
            for folder in scope.repositories:
                if self.git[folder].tracks(path.removeprefix(folder)):
                    break
                asked.setdefault(folder, []).append(path.removeprefix(folder))
        return {folder + path for folder, paths in asked.items() for path in self.git[folder].ignored(paths)}

    def _list_level(self, level: dict[str, _Scope]) -> dict[str, _Scope]:
        entries: dict[str, os.DirEntry[str]] = {}
        for folder, scope in level.items():
            try:
                entries |= self._enter(folder, scope)
            except (OSError, InputError) as error:
                if not folder:
                    message = f"cannot be read: {error.strerror}." if isinstance(error, OSError) else str(error)
                    raise InputError(message) from None
                self.private.add(folder)  # Its rules are unknown.
                self._dropped.append(Dropped(folder, UNREADABLE))
        scopes = {path: self._scopes[parent(path)] for path in entries}
        ignored, below = self._ignored(scopes), {}
        for path, entry in entries.items():
            scope = _Scope((), path) if path in ignored else scopes[path]
            # To git a link is a file, but one to a private folder stands for that folder.
            is_linked_folder = entry.is_symlink() and os.path.isdir(entry.path)  # noqa: PTH112 - It survives loops.
            as_listed = f"{path}/" if is_linked_folder else path
            if reason := self._private_reason(path, scope.ignored) or self._rules.denial_reason(as_listed):
                if as_listed.endswith("/") or os.path.isfile(entry.path):  # noqa: PTH113
                    self.private.add(as_listed)
                if path.endswith("/") or language_name(path):
                    self._dropped.append(Dropped(path, reason))
            elif path.endswith("/"):
                below[path] = scope
            else:
                self._add_file(path, entry)
        return below

    def _enter(self, folder: str, scope: _Scope) -> dict[str, os.DirEntry[str]]:
        """The folder's entries by path, unless it is passed over."""
        place = f"{self._root}/{folder}"
        self._watch(place)
        with os.scandir(place) as scan:
            entries = {entry.name: entry for entry in scan}
        if folder and not entries.keys().isdisjoint(("pyvenv.cfg", "conda-meta", ".git")):
            self._foreign.add(folder)
        if reason := self._passed_over(folder):
            self._dropped.append(Dropped(folder, reason))
            return {}
        for name in entries.keys() & {".gitignore", ".gitattributes"}:
            self._watch(place + name)
            if entries[name].is_file() and not os.access(place + name, os.R_OK):  # Git would warn, and go on.
                raise InputError(f"{name} cannot be read.")
        if entries.pop(".git", None) or not folder:
            self.git[folder] = GitRules(Path(place), watch=self._watch if self._is_watched else None)
            scope = replace(scope, repositories=(folder, *scope.repositories))
        self._scopes[folder] = scope
        return {
            f"{folder}{name}/" if entry.is_dir(follow_symlinks=False) else folder + name: entry
            for name, entry in entries.items()
        }

    def _passed_over(self, folder: str) -> str | None:
        """Why no source can come from this folder. One that is merely named `vendor` may be marked as first-party."""
        named = {entry.reason for entry in self._rules.left_out_folders(folder) if entry.path == folder}
        if (
            self._is_watched
            or not (HIDDEN in named or folder in self._foreign)
            or self._rules.including(folder, folder)
        ):
            return None
        return HIDDEN if HIDDEN in named else VENDORED

    def _add_file(self, path: str, entry: os.DirEntry[str]) -> None:
        rules = self._rules
        is_source = path.endswith(rules.extensions)
        if entry.is_symlink():
            if is_source or os.path.isdir(entry.path):  # noqa: PTH112 - It survives loops.
                inside = Path(os.path.realpath(entry.path)).is_relative_to(self._root)
                self._dropped.append(Dropped(path, "link" if inside else "link out of the folder"))
        elif is_source and not (entry.is_file() and os.access(entry.path, os.R_OK)):
            self._dropped.append(Dropped(path, UNREADABLE))
        elif entry.is_file():
            # Only the sizes of source and of the licence are needed, and each costs a system call.
            size = self._sizes[path] = _size(entry) if is_source or "/" not in path else 0
            is_foreign = bool(self._foreign) and not self._foreign.isdisjoint(lineage(path))
            if (
                is_source
                and size <= rules.params.max_file_bytes
                and not (is_foreign or rules.left_out_folders(parent(path)))
            ):
                self._source_files, self._source_bytes = self._source_files + 1, self._source_bytes + size
                check_limits(self._source_files, self._source_bytes, rules.params)  # A whole disk is refused early.

    def _watch(self, path: str | Path) -> None:
        if self._is_watched:
            self._stamps.setdefault(str(path), stamp(str(path)))

    def _attributes(self, paths: Collection[str]) -> Attributes:
        by_repository: dict[str, list[str]] = {}
        for path in paths:
            folder = max((place for place in ("", *lineage(path)) if place in self.git), key=len)
            by_repository.setdefault(folder, []).append(path.removeprefix(folder))
        has_attributes = any(path.endswith(".gitattributes") for path in (*self._sizes, *self.private))
        return {
            folder + path: attributes
            for folder, inner in by_repository.items()
            if has_attributes or self.git[folder].top
            for path, attributes in self.git[folder].attributes(inner).items()
        }

    def _read(self, paths: Sequence[str]) -> Iterator[bytes]:
        for path in paths:
            try:
                yield (self._root / path).read_bytes()
            except FileNotFoundError:
                yield b""  # It was deleted after it was listed.
            except OSError as error:
                raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def _size(entry: os.DirEntry[str]) -> int:
    try:
        return entry.stat().st_size
    except OSError:
        return 0
