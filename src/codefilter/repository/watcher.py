"""Keeping the fingerprints of some working copies in step with their files."""

import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from pathlib import Path

from codefilter.errors import InputError
from codefilter.languages import language_name
from codefilter.params.schema import IngestParams
from codefilter.repository.fingerprints import BLOCK_BYTES, FingerprintTable
from codefilter.repository.git_rules import repository_top
from codefilter.repository.index_store import IndexStore
from codefilter.repository.private_text import KnownFiles, PrivateTextError, TextMatch
from codefilter.repository.selection import Listing
from codefilter.repository.working_copy import Stamp, WorkingCopy, stamp

BULK_SAMPLING = 4
# A poll is followed by a pause of so many times its duration, so that large folders cost little.
PAUSE_FACTOR, BULK_PAUSE_FACTOR = 4, 50
# Between polls, a request looks for a change in so many of the shallowest small private files.
QUICK_CHECKS, THOROUGH_CHECKS = 8, 2000
SMALL_FILE_FINGERPRINTS = 2000
PUBLIC_FINGERPRINTS = "fingerprints"  # Those of private files are never stored.

_PACKAGE_FOLDERS = frozenset({"node_modules", "site-packages", "dist-packages", "bower_components"})
_FOLDER_OF_COPIES = re.compile(r"/(?:build|dist|\.history|\.?worktrees)/")
_HISTORY_TIME = re.compile(r"_\d{8,}(?=\.\w+$)")
# What pytest, grep and compilers put before a line that they quote, beside the margins that fingerprints ignore.
_MARGIN = re.compile(r"^ *(?:E |(?:\S{1,200}?-)?\d+[- ])", re.MULTILINE)
# An editor's backup of a private file is often not ignored, and must not make its text public.
_BACKUP = re.compile(r"(?:~|#|\.(?:bak|backup|old|orig|save|tmp))$")


class FileWatcher:
    """Any thread may call it. `known` is replaced whole, so it is read without a lock."""

    def __init__(
        self, working_copies: Callable[[], Sequence[WorkingCopy]], stores: Mapping[Path, IndexStore] | None = None
    ) -> None:
        """`stores` keep the public files' fingerprints for the next start, by the root of their working copy."""
        self._working_copies, stores = working_copies, stores or {}
        self._enclosing: dict[Path, WorkingCopy] = {}
        self._bulk_paths: list[str] = []
        self._small_files: list[tuple[str, Stamp]] = []
        self._listings: list[tuple[WorkingCopy, Listing]] = []
        self._lock = threading.Lock()
        self._due = self._bulk_due = 0.0
        parts = {root: part for root, store in stores.items() if (part := store.load(PUBLIC_FINGERPRINTS))}
        stored = FingerprintTable.from_parts(parts)
        self.known = KnownFiles(stored, FingerprintTable(keeps_history=True), None)
        self.refresh()
        for root, store in stores.items() if self.known.public is not stored else ():
            earlier, part = parts.get(root), self.known.public.part(root)
            if part and not (earlier and (earlier.paths, earlier.keys) == (part.paths, part.keys)):
                store.save(PUBLIC_FINGERPRINTS, part)

    def is_stale(self, thorough: bool) -> bool:
        """Whether a private file was saved since the last refresh. A thorough look also finds new files."""
        files = self._small_files if thorough else self._small_files[:QUICK_CHECKS]
        if any(stamp(path) != earlier for path, earlier in files):
            return True
        return thorough and not all(copy.is_current() and copy.listing is listing for copy, listing in self._listings)

    def refresh(self) -> None:
        with self._lock:
            started, known = time.monotonic(), self.known
            copies = self._refreshed_copies()
            listings = [(copy, copy.listing) for copy in copies]
            public, private = self._paths(copies)
            public_names, folders = {path.rpartition("/")[2] for path in public}, list[str]()
            is_bulk = {path: _is_bulk(path, public_names, copies) for path in _files_in(private, folders)}
            files = [path for path in is_bulk if not is_bulk[path]]
            tables = known.public.updated(_source_first(public)), known.private.updated(_source_first(files))
            if tables != (known.public, known.private):
                self.known = KnownFiles(*tables, known.bulk)
            read = self.known.private.files
            small = [(path, read[path][0]) for path in files if path in read and _is_small_text(path, read[path][1])]
            self._small_files = small[:THOROUGH_CHECKS] + [(path, stamp(path)) for path in folders[:THOROUGH_CHECKS]]
            self._bulk_paths, self._listings = [path for path in is_bulk if is_bulk[path]], listings
            self._due = time.monotonic() + PAUSE_FACTOR * (time.monotonic() - started)

    def poll(self) -> None:
        if time.monotonic() >= self._due:
            with suppress(InputError, OSError):  # The index reports a folder that cannot be read.
                self.refresh()

    def poll_bulk(self) -> None:
        """Packages and large files are slow to read and seldom change, so they are polled apart."""
        if (started := time.monotonic()) >= self._bulk_due:
            self._bulk_due = float("inf")
            table = self.known.bulk or FingerprintTable(BULK_SAMPLING)
            table = table.updated(_source_first(_files_in(self._bulk_paths, None)))
            with self._lock:
                if table is not self.known.bulk:
                    self.known = KnownFiles(self.known.public, self.known.private, table)
            self._bulk_due = time.monotonic() + BULK_PAUSE_FACTOR * (time.monotonic() - started)

    def _refreshed_copies(self) -> list[WorkingCopy]:
        """The watched copies, and the repositories around them, whose files an editor has open too."""
        copies = list(self._working_copies())
        for copy in copies:
            copy.refresh()
            if (top := copy.top) and top != copy.root and top not in self._enclosing:
                self._enclosing[top] = _whole(top)
        for copy in self._enclosing.values():
            copy.refresh()
        return [*copies, *self._enclosing.values()]

    def _paths(self, copies: Sequence[WorkingCopy]) -> tuple[list[str], list[str]]:
        """The absolute public and private paths. Inside a watched copy, its own rules decide."""
        public, private = list[str](), list[str]()
        roots = tuple(f"{copy.root}/" for copy in copies if copy not in self._enclosing.values())
        for copy in copies:
            skipped = roots if copy in self._enclosing.values() else ()
            for paths, found in ((copy.public_paths(), public), (copy.private_paths(), private)):
                found += [full for path in paths if not (full := f"{copy.root}/{path}").startswith(skipped)]
            private += copy.git_settings()
        return [path for path in public if not _BACKUP.search(path)], private


def lines_of_ignored_files(lines: Sequence[str], folder: Path) -> set[str]:
    """Those of a log's lines that quote an ignored file of the working copy around `folder`."""
    root = repository_top(folder) or folder
    if not any(os.path.lexists(root / name) for name in (".git", ".gitignore")):
        return set()
    copy = _whole(root)
    known = FileWatcher(lambda: [copy]).known
    if known.private.unread:
        raise PrivateTextError("the ignored files are too large to tell the log from them")
    text = "\n".join(lines)
    readings = text, _MARGIN.sub("", text)
    return {lines[row] for reading in readings for row in TextMatch([reading], known).matching_rows()}


def _whole(root: Path) -> WorkingCopy:
    """A working copy that is not indexed, so that no limit on its source applies."""
    return WorkingCopy(root, IngestParams(max_file_bytes=1))


def _files_in(paths: Iterable[str], entered: list[str] | None) -> Iterator[str]:
    """The files among these paths and in these folders, shallowest first. Links are followed once.

    With a list for the folders `entered`, a folder of packages or a cache is given whole instead, with a final slash.
    """
    pending, seen = deque(sorted(paths, key=lambda path: path.count("/"))), set()
    while pending:
        path = pending.popleft()
        if not path.endswith("/") or (entered is not None and _holds_packages(path)):
            yield path
        else:
            with suppress(OSError), os.scandir(path) as entries:
                if (identity := os.stat(path)[1:3]) not in seen:  # noqa: PTH116 - The inode and the device.
                    seen.add(identity)
                    pending += filter(None, map(_path_of, entries))
                    if entered is not None:
                        entered.append(path)


def _path_of(entry: os.DirEntry[str]) -> str | None:
    with suppress(OSError):
        if entry.is_dir():
            return None if entry.name in ("__pycache__", ".git") else f"{entry.path}/"
        if entry.is_file():  # Reading a pipe would block.
            return entry.path
    return None


def _holds_packages(folder: str) -> bool:
    return folder.split("/")[-2] in _PACKAGE_FOLDERS or os.path.lexists(f"{folder}CACHEDIR.TAG")


def _is_bulk(path: str, public_names: Collection[str], copies: Iterable[WorkingCopy]) -> bool:
    if path.endswith("/") or (stamp(path) or (0, 0, 0))[2] > BLOCK_BYTES:
        return True
    if not (language_name(path) and _HISTORY_TIME.sub("", path.rpartition("/")[2]) in public_names):
        return False
    roots = (f"{copy.root}/" for copy in copies)
    return any(path.startswith(root) and _FOLDER_OF_COPIES.search(path, len(root) - 1) for root in roots)


def _is_small_text(path: str, hashes: Sized) -> bool:
    """A log changes all the time, so it is left to the polls."""
    return 0 < len(hashes) <= SMALL_FILE_FINGERPRINTS and not path.endswith(".log")


def _source_first(paths: Iterable[str]) -> list[str]:
    """Data must not crowd source out of a table."""
    return sorted(paths, key=lambda path: language_name(path) is None)
