"""A working copy as it was last saved, and which names in it a request may use."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from codefilter.languages import normalize_newlines
from codefilter.params.schema import IngestParams
from codefilter.repository.egress import wrapped_secrets
from codefilter.repository.files import SourceFile, decode, decode_sources
from codefilter.repository.index_store import IndexStore, Part
from codefilter.repository.patterns import lineage, parent
from codefilter.repository.selection import Dropped, Listing, select_files
from codefilter.repository.summary import summarize
from codefilter.repository.working_copy import Stamp, WorkingCopy, stamp
from codefilter.secrets.masking import SOURCE_MASK

MAX_PATH_CHARACTERS, MAX_NAME_CHARACTERS, MAX_DEPTH = 1000, 255, 50
WITHOUT_SECRETS = "without-secrets"

_LOCAL_URI = re.compile(r"file:(?://(?:localhost)?)?(?=/(?!/))", re.IGNORECASE)
_REVISIONS = count()


class WatchedFolder:
    """Looking for a change costs one `stat` a file. Only a change costs a listing, and only changed files are read."""

    def __init__(self, root: Path, ingest: IngestParams, deny: Sequence[str] = (), name: str = "") -> None:
        self.working_copy = WorkingCopy(root, ingest, deny, name)
        self.root = self.working_copy.root
        self.store = IndexStore(self.root)
        self._secrets: dict[str, set[int]] = {}
        self._stamps: dict[str, Stamp] | None = None
        self._screened: dict[str, SourceFile | Dropped] = {}
        self._wanted: frozenset[str] = frozenset()
        self._listing: Listing | None = None

    def read_if_changed(self) -> "FolderSnapshot | None":
        earlier, self._stamps = self._stamps, None  # After a failure, everything is read again.
        stamps = {path: self._stamp(path) for path in earlier or ()}  # Taken before reading, they miss no save.
        self.working_copy.refresh(force=stamps != earlier)
        if (listing := self.working_copy.listing) is self._listing:
            self._stamps = stamps
            return None
        selected = select_files(listing, self.working_copy.rules)
        oversized = [
            entry.path for entry in selected.dropped if entry.reason.startswith("oversized")
        ]  # They may shrink.
        stamps = {path: stamps.get(path) or self._stamp(path) for path in (*selected.paths, *oversized)}
        unchanged = {path for path in self._screened if earlier and stamps.get(path) == earlier[path]}
        unchanged -= selected.wanted ^ self._wanted
        changed = [path for path in selected.paths if path not in unchanged]
        contents = dict(zip(changed, listing.read(changed), strict=True))
        if self._listing is None or not self._listing.sizes.keys() <= listing.sizes.keys():
            self.store.forget_missing(listing.sizes)
        stored = None if unchanged else self.store.load(WITHOUT_SECRETS)
        clean = set(stored.keys) if stored else ()
        usable, unusable = decode_sources(contents.items(), wanted=selected.wanted, without_secrets=clean)
        if not unchanged:
            self._remember_clean([file for file in usable if SOURCE_MASK not in file.text], stored)
        self._secrets = {path: hashes for path, hashes in self._secrets.items() if path in unchanged}
        for path in (file.path for file in usable if SOURCE_MASK in file.text):
            self._secrets[path] = wrapped_secrets(normalize_newlines(decode(contents[path])))
        known = self._screened | {file.path: file for file in usable} | {entry.path: entry for entry in unusable}
        self._screened = {path: known[path] for path in selected.paths}
        self._stamps, self._wanted, self._listing = stamps, selected.wanted, listing
        secrets = frozenset[int]().union(*self._secrets.values())
        return FolderSnapshot(self.working_copy, [*self._screened.values(), *selected.dropped], listing, secrets)

    def _remember_clean(self, files: Sequence[SourceFile], stored: Part | None) -> None:
        """Looking for secrets is most of the time that reading a repository takes."""
        part = Part([file.path for file in files], [file.digest for file in files], {})
        if part != stored:
            self.store.save(WITHOUT_SECRETS, part)

    def _stamp(self, path: str) -> Stamp:
        return stamp(f"{self.root}/{path}")


class FolderSnapshot:
    """A folder's indexed files at one moment, with the hashes of the wrapped `secrets` that are masked in them."""

    def __init__(
        self,
        working_copy: WorkingCopy,
        entries: Sequence[SourceFile | Dropped] = (),
        listing: Listing | None = None,
        secrets: frozenset[int] = frozenset(),
    ) -> None:
        listing = listing or Listing({}, lambda _: ())
        self.revision = next(_REVISIONS)  # No other snapshot has this number.
        self.root, self.is_private, self.secrets = working_copy.root, working_copy.is_private, secrets
        self.files: Mapping[str, SourceFile] = {file.path: file for file in entries if isinstance(file, SourceFile)}
        self.dropped = [entry for entry in entries if isinstance(entry, Dropped)]
        self.public: Collection[str] = listing.sizes  # These are of any kind, indexed or not.
        self._rules, self._foreign = working_copy.rules, frozenset(listing.foreign)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in dict.fromkeys([*listing.sizes, *listing.unlisted, *(entry.path for entry in entries)]):
            self._by_name[path.rpartition("/")[2]].append(path)
        self._has_private_folder = any(not self._is_secondary(folder) for folder in self._by_name.pop("", []))

    def summary(self) -> str:
        """One line on what is left out of the index, and what is masked in it."""
        return summarize(self.files.values(), self.dropped)

    def inside(self, name: str) -> str | None:
        """`name`, a path or a `file:` URI, from the root, unless it leads out of the folder, by a link or otherwise."""
        if name in self.public:
            return name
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
        except UnicodeError:  # No file can have this name.
            return None
        return place.relative_to(self.root).as_posix() if self.root in place.parents else None

    def named(self, name: str) -> list[str]:
        """The files that `name` may be, indexed or not: editors give paths from where they were started, or cut.

        Environments and build output repeat the project's names, so their files count only if no other fits.
        """
        paths = [
            path
            for spelling in spellings(name)
            for path in self._by_name.get(spelling.rpartition("/")[2], ())
            if f"/{path}".endswith(f"/{spelling}")
        ]
        return [path for path in paths if path == name or not self._is_secondary(path)] or paths

    def offered_as(self, name: str, is_partial: bool) -> str | None:
        """The path under which a caller's snippet may be offered. In doubt, it may not."""
        if (path := self.inside(name)) is None:
            return None
        is_full = is_absolute(name) or (path in self.files and not is_partial)
        if is_full and path in self.files:
            return path
        if not is_full and (paths := self.named(path)):
            if not all(found in self.files for found in paths):
                return None
            return paths[0] if len(paths) == 1 else path
        # No saved file has this name. A cut one may be the end of an unsaved file's path in a private folder.
        is_source = path.endswith(self._rules.extensions) and not self._is_secondary(path)
        if not is_source or (is_partial and self._has_private_folder) or os.path.lexists(self.root / path):
            return None
        return None if any(map(self.is_private, spellings(path))) else path

    def _is_secondary(self, path: str) -> bool:
        """Whether `path` is in a folder of other people's code or of build output, and the user has not named it."""
        if path in self.files or self._rules.denial_reason(path):
            return False
        folder = path if path.endswith("/") else parent(path)
        return bool(self._rules.left_out_folders(folder)) or not self._foreign.isdisjoint(lineage(path))


def is_absolute(name: str) -> bool:
    return bool(_LOCAL_URI.match(name)) or Path(name).is_absolute()


def spellings(name: str) -> list[str]:
    """Some editors cut a name from a URI, and leave its percent-escapes."""
    return list(dict.fromkeys([name, unquote(name, errors="surrogateescape")]))
