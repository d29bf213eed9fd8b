"""A working copy as it was last saved, and which names in it a request may use."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from codefilter.corpus.files import SourceFile, screen
from codefilter.corpus.folders import Ignores, ignored, inherited_ignores, list_folder, read_ignores
from codefilter.corpus.selection import Dropped, PathRules, choose, git_patterns
from codefilter.errors import InputError
from codefilter.params.schema import IngestParams

LISTING_SECONDS = 10  # a folder without source is not watched, so its first file waits for the next listing
MAX_PATH_CHARACTERS, MAX_DEPTH = 1000, 50
CLOSED_REASONS = ("ignored", "excluded by ingest.exclude")

Stamp = tuple[int, int, int] | None


class Folder:
    """Looking for a change costs one `stat` a file. Only a change costs a listing, and only changed files are read."""

    def __init__(self, root: Path, ingest: IngestParams, deny: Sequence[str]) -> None:
        self.root = root
        self._params = ingest.model_copy(update={"exclude": [*ingest.exclude, *deny]})
        self.rules, self._denied = PathRules(self._params), git_patterns(deny)
        self._stamps: dict[str, Stamp] = {}
        self._screened: dict[str, SourceFile | Dropped] = {}
        self._listed = 0.0
        self._ignores = lru_cache(maxsize=256)(self.read_ignores)

    def read_if_changed(self) -> "Contents | None":
        stamps = {path: self._stamp(path) for path in self._stamps}  # before reading, so that no save is missed
        if stamps and stamps == self._stamps and time.monotonic() - self._listed < LISTING_SECONDS:
            return None
        earlier, self._stamps = self._stamps, {}  # after a failure, everything is read again
        self._ignores.cache_clear()
        listing = list_folder(self.root, self._params)
        paths, dropped = choose(listing, self._params)
        stamps = {path: stamps.get(path) or self._stamp(path) for path in _watched(paths)}
        changed = [path for path in paths if path not in self._screened or stamps[path] != earlier.get(path)]
        usable, unusable = screen(zip(changed, listing.read(changed), strict=True))
        known = self._screened | {file.path: file for file in usable} | {entry.path: entry for entry in unusable}
        self._screened = {path: known[path] for path in paths}
        self._stamps, self._listed = stamps, time.monotonic()
        return Contents(self, [*self._screened.values(), *dropped])

    def inside(self, name: str) -> str | None:
        """`name` from the root, unless it leads out of the folder, by a link or otherwise."""
        name = name.replace("\\", "/")
        if "\0" in name or (os.name != "nt" and PureWindowsPath(name).drive) or name.startswith(("~/", "file:")):
            return None
        if len(name) > MAX_PATH_CHARACTERS or name.count("/") > MAX_DEPTH:
            return None
        place = Path(os.path.realpath(self.root / name))
        return place.relative_to(self.root).as_posix() if self.root in place.parents else None

    def is_private(self, path: str) -> bool:
        """Whether a file of any kind, saved or not, is denied or ignored."""
        if self._denied.match_file(path):
            return True
        file = self.root / path
        folders = [folder for folder in reversed(file.parents) if self.root in folder.parents]
        try:
            is_closed = any(ignored(f"{folder}/", self._ignores(folder.parent)) for folder in folders)
            return is_closed or bool(ignored(str(file), self._ignores(file.parent)))
        except (OSError, InputError):
            return True

    def read_ignores(self, folder: Path) -> Ignores:
        outer = inherited_ignores(folder) if folder == self.root else self._ignores(folder.parent)
        return outer + read_ignores(folder, ".gitignore")

    def _stamp(self, path: str) -> Stamp:
        try:
            status = os.stat(f"{self.root}/{path}")  # noqa: PTH116 - building a Path costs more than the call
        except OSError:
            return None
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size


class Contents:
    def __init__(self, folder: Folder, entries: Sequence[SourceFile | Dropped]) -> None:
        self.folder = folder
        self.files: Mapping[str, SourceFile] = {own.path: own for own in entries if isinstance(own, SourceFile)}
        self._closed = [
            own.path
            for own in entries
            if isinstance(own, Dropped) and own.reason in CLOSED_REASONS and own.path.endswith("/")
        ]
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for entry in entries:
            self._by_name[entry.path.rpartition("/")[2]].append(entry.path)

    def named(self, name: str) -> list[str]:
        """The files that `name` may be, indexed or not: editors give paths from where they were started, or cut."""
        return [path for path in self._by_name.get(name.rpartition("/")[2], ()) if f"/{path}".endswith(f"/{name}")]

    def is_private(self, name: str, is_cut: bool) -> bool:
        """Whether the file being edited may be an ignored or denied one."""
        paths = self.named(name)
        suspects = paths if paths and is_cut else [name, *paths]
        return any(self.folder.is_private(path) for path in suspects if path not in self.files)

    def offered_as(self, name: str, is_cut: bool) -> str | None:
        """The path under which a caller's snippet may be offered. In doubt, it may not."""
        folder = self.folder
        if (path := name if name in self.files else folder.inside(name)) is None:
            return None
        if paths := self.named(path):
            if not all(own in self.files for own in paths):
                return None
            return paths[0] if len(paths) == 1 else path
        # Not a file that the index knows: an unsaved one, unless it lies in a folder that is never entered.
        if not path.endswith(folder.rules.extensions) or folder.rules.reason(path) or (is_cut and self._closed):
            return None
        is_saved = any(os.path.lexists(f"{folder.root}/{closed}{path}") for closed in ("", *self._closed))
        return None if is_saved or folder.is_private(path) else path


def _watched(paths: Iterable[str]) -> set[str]:
    """Files, the folders that would gain or lose one, and the rules that leave some out."""
    paths, folders = set(paths), {""}
    for path in paths:
        while (path := path.rpartition("/")[0]) and f"{path}/" not in folders:
            folders.add(f"{path}/")
    return {*paths, *folders, *(f"{folder}.gitignore" for folder in folders), ".gitattributes", ".git/info/exclude"}
