"""A working copy as it was last saved, and which names in it a request may use."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from codefilter.params.schema import IngestParams
from codefilter.repository.files import SourceFile, screen
from codefilter.repository.patterns import lineage, parent
from codefilter.repository.private_names import PrivateNames
from codefilter.repository.selection import Dropped, Listing, choose
from codefilter.repository.summary import summarize
from codefilter.repository.working_copy import Stamp, WorkingCopy, stamp

MAX_PATH_CHARACTERS, MAX_NAME_CHARACTERS, MAX_DEPTH = 1000, 255, 50

_LOCAL_URI = re.compile(r"file:(?://(?:localhost)?)?(?=/(?!/))", re.IGNORECASE)


class Folder:
    """Looking for a change costs one `stat` a file. Only a change costs a listing, and only changed files are read."""

    def __init__(
        self, root: Path, ingest: IngestParams, deny: Sequence[str] = (), name: str = "", for_editors: bool = True
    ) -> None:
        """Editors send only the end of a path, so `for_editors` also lists the files inside private folders."""
        self._for_editors = for_editors
        self.working_copy = WorkingCopy(root, ingest, deny, name)
        self.root, self.rules = self.working_copy.root, self.working_copy.rules
        self.private_names = PrivateNames(self.root)
        self._private_folders: list[str] = []
        self._stamps: dict[str, Stamp] | None = None
        self._screened: dict[str, SourceFile | Dropped] = {}
        self._wanted: frozenset[str] = frozenset()
        self._listing: Listing | None = None

    def read_if_changed(self) -> "Contents | None":
        earlier, self._stamps = self._stamps, None  # after a failure, everything is read again
        stamps = {path: self._stamp(path) for path in earlier or ()}  # before reading, so that no save is missed
        self.working_copy.refresh(force=stamps != earlier)
        if (listing := self.working_copy.listing) is self._listing:
            self.private_names.refresh(self._private_folders)
            self._stamps = stamps
            return None
        chosen, private = choose(listing, self.rules), self.working_copy.private_paths()
        self._private_folders = [path for path in private if path.endswith("/") and self._for_editors]
        self.private_names.refresh(self._private_folders)
        oversized = [entry.path for entry in chosen.dropped if entry.reason.startswith("oversized")]  # they may shrink
        stamps = {path: stamps.get(path) or self._stamp(path) for path in (*chosen.paths, *oversized)}
        unchanged = {path for path in self._screened if earlier and stamps.get(path) == earlier[path]}
        unchanged -= chosen.wanted ^ self._wanted
        changed = [path for path in chosen.paths if path not in unchanged]
        usable, unusable = screen(zip(changed, listing.read(changed), strict=True), wanted=chosen.wanted)
        known = self._screened | {file.path: file for file in usable} | {entry.path: entry for entry in unusable}
        self._screened = {path: known[path] for path in chosen.paths}
        self._stamps, self._wanted, self._listing = stamps, chosen.wanted, listing
        return Contents(self, [*self._screened.values(), *chosen.dropped], [*listing.sizes, *private], listing.foreign)

    def inside(self, name: str) -> str | None:
        """`name`, a path or a `file:` URI, from the root, unless it leads out of the folder, by a link or otherwise."""
        if uri := _LOCAL_URI.match(name):
            name = unquote(name[uri.end() :], errors="surrogateescape")
        name = name.replace("\\", "/")
        if "\0" in name or (os.name != "nt" and PureWindowsPath(name).drive) or name.startswith(("~/", "file:")):
            return None
        parts = name.split("/")
        if len(name) > MAX_PATH_CHARACTERS or len(parts) > MAX_DEPTH or max(map(len, parts)) > MAX_NAME_CHARACTERS:
            return None
        try:
            place = Path(os.path.realpath(self.root / name))
        except UnicodeError:  # no file can have this name
            return None
        return place.relative_to(self.root).as_posix() if self.root in place.parents else None

    def is_private(self, path: str) -> bool:
        """Whether a file of any kind, saved or not, is ignored, denied or excluded."""
        return self.working_copy.is_private(path)

    def _stamp(self, path: str) -> Stamp:
        return stamp(f"{self.root}/{path}")


class Contents:
    def __init__(
        self,
        folder: Folder,
        entries: Sequence[SourceFile | Dropped],
        paths: Iterable[str] = (),
        foreign: Iterable[str] = (),
    ) -> None:
        """`paths` are all the files and private folders, and `foreign` the environments and nested repositories."""
        self.folder = folder
        self.files: Mapping[str, SourceFile] = {file.path: file for file in entries if isinstance(file, SourceFile)}
        self.dropped = [entry for entry in entries if isinstance(entry, Dropped)]
        self._foreign = frozenset(foreign)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in dict.fromkeys([*paths, *(entry.path for entry in entries)]):
            self._by_name[path.rpartition("/")[2]].append(path)
        left_out = self._by_name.pop("", [])
        self._has_private_folder = any(not self._is_secondary(path) for path in left_out)

    def summary(self) -> str:
        """One line on what is left out of the index, and what is masked in it."""
        return summarize(self.files.values(), self.dropped)

    def named(self, name: str) -> list[str]:
        """The files that `name` may be, indexed or not: editors give paths from where they were started, or cut.

        Environments and build output repeat the project's names, so their files count only if no other fits.
        """
        paths = []
        for spelling in _spellings(name):
            last = spelling.rpartition("/")[2]
            namesakes = [*self._by_name.get(last, ()), *self.folder.private_names.called(last)]
            paths += [path for path in namesakes if f"/{path}".endswith(f"/{spelling}")]
        return [path for path in paths if path == name or not self._is_secondary(path)] or paths

    def is_private(self, name: str, is_cut: bool) -> bool:
        """Whether the file being edited may be an ignored, denied or excluded one."""
        paths = self.named(name)
        suspects = paths if paths and is_cut else [*_spellings(name), *paths]
        return any(self.folder.is_private(path) for path in suspects if path not in self.files)

    def offered_as(self, name: str, is_cut: bool) -> str | None:
        """The path under which a caller's snippet may be offered. In doubt, it may not."""
        folder = self.folder
        if (path := name if name in self.files else folder.inside(name)) is None:
            return None
        if paths := self.named(path):
            if not all(found in self.files for found in paths):
                return None
            return paths[0] if len(paths) == 1 else path
        # No saved file has this name. A cut one may be the end of an unsaved file's path in a private folder.
        if (
            not path.endswith(folder.rules.extensions)
            or self._is_secondary(path)
            or (is_cut and self._has_private_folder)
        ):
            return None
        return None if os.path.lexists(folder.root / path) or self.is_private(path, is_cut) else path

    def _is_secondary(self, path: str) -> bool:
        """Whether `path` is in a folder of other people's code or of build output, and the user has not named it."""
        rules = self.folder.rules
        if path in self.files or rules.barred(path):
            return False
        folder = path if path.endswith("/") else parent(path)
        return bool(rules.left_out_folders(folder)) or not self._foreign.isdisjoint(lineage(path))


def _spellings(name: str) -> list[str]:
    """Some editors cut a name from a URI, and leave its percent-escapes."""
    return list(dict.fromkeys([name, unquote(name, errors="surrogateescape")]))
