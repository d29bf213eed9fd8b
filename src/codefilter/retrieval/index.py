"""A repository's index, which follows saved files.

Indexing a large repository takes seconds, so saved files go into a small second index and are hidden in the first.
The two become one again in a quiet moment. Until then, a retriever that weighs words by rarity ranks approximately.
The first is kept on disk, so building it again scans only the files that changed.
"""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from codefilter.errors import CodeFilterError, InputError
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor, Window
from codefilter.repository.files import SourceFile
from codefilter.repository.folder import FolderSnapshot, WatchedFolder
from codefilter.repository.index_store import IndexStore
from codefilter.retrieval.chunks import Chunk
from codefilter.retrieval.files import Files
from codefilter.retrieval.own_file import ResolvedCursor
from codefilter.retrieval.retrievers import Pool, create_retriever

QUICK_CHARACTERS = 1_000_000  # Any retriever but `dense` indexes so much within about a second.
QUIET_SECONDS = 30


class NoIndexError(CodeFilterError):
    """There is nothing to retrieve from."""


class Segment:
    def __init__(self, files: Iterable[SourceFile], params: RetrieveParams, store: IndexStore | None = None) -> None:
        self.files = Files(files, store)
        self.own_file = self.files.own_file
        self.by_path = {file.path: file for file in self.files.sources}
        self.retriever = create_retriever(params.retriever, self.files, params)
        self.pool = Pool(self.files, params)


@dataclass(frozen=True)
class Snapshot:
    """One state of an index. It never changes, so requests read it without a lock."""

    contents: FolderSnapshot
    params: RetrieveParams
    base: Segment | None = None  # It is None while the folder cannot be read, and while it is first indexed.
    stale: frozenset[str] = frozenset()  # These files of the base have changed, gone or become private.
    recent: Segment | None = None
    is_building: bool = False

    @property
    def is_readable(self) -> bool:
        return self.is_building or self.base is not None

    def recognise(self, cursor: Cursor) -> dict[str, int]:
        """The paths that may be the cursor's own file or a copy, each with the count of lines that it was known by."""
        found: dict[str, int] = {}
        for segment in filter(None, (self.base, self.recent)):
            for number, count in segment.own_file.recognise(cursor).items():
                path = segment.files.sources[number].path
                found[path] = max(count, found.get(path, 0))
        return found

    def retrieve(
        self, cursor: Cursor, hidden: Iterable[str] | None = None, window: Window | None = None
    ) -> list[Chunk]:
        """`hidden` are the paths not to offer; by default, the cursor's own file and its copies.

        `window` is what the cursor's prompt shows. It is needed with `params.edited_file`.
        """
        if self.is_building:
            return Pool(None, self.params).best([], cursor, window) if window else []
        if self.base is None:
            raise NoIndexError("no index")
        hidden = frozenset(self.recognise(cursor) if hidden is None else hidden)
        screened = ResolvedCursor(cursor.prefix, cursor.suffix, cursor.path, cursor.repository, hidden)
        chunks = self.base.retriever.retrieve(replace(screened, hidden=screened.hidden | self.stale))
        if self.recent:
            chunks += self.recent.retriever.retrieve(screened)
            chunks = sorted(chunks, key=lambda chunk: (-chunk.score, chunk.path, chunk.start_line))[: self.params.top_k]
        if not self.params.edited_file:
            return chunks
        assert window is not None
        return self.base.pool.best(chunks, cursor, window)


class Index:
    def __init__(self, folder: WatchedFolder, params: RetrieveParams, wait: bool = True) -> None:
        """Without `wait`, a large repository is only read now, and `build` indexes it."""
        self.folder, self._params = folder, params
        self.used = 0.0  # This is when a request last read it, or a file was saved.
        self._lock = threading.Lock()
        try:
            contents = folder.read_if_changed()
            assert contents is not None
            self.snapshot = Snapshot(contents, params, is_building=True)
            if wait or _size(contents.files) <= QUICK_CHARACTERS:
                self._rebuild(contents)
        except InputError as error:
            raise InputError(f"{folder.root}: {error}") from None

    def build(self) -> None:
        """`refresh` may go on meanwhile, so a file that becomes private is known to be."""
        with self._failing_closed():
            base = Segment(self.snapshot.contents.files.values(), self._params, self.folder.store)
            with self._lock:
                self.folder.store.forget_missing(self.snapshot.contents.public)
                if self.snapshot.is_building:
                    self._follow(base, self.snapshot.contents)

    def refresh(self) -> None:
        with self._lock, self._failing_closed():
            if contents := self.folder.read_if_changed():
                self._take(contents)
            if (self.snapshot.recent or self.snapshot.stale) and time.monotonic() - self.used > QUIET_SECONDS:
                self._rebuild(self.snapshot.contents)

    @contextmanager
    def _failing_closed(self) -> Iterator[None]:
        """After a failure nothing is offered: what was allowed may no longer be."""
        try:
            yield
        except Exception:
            self.snapshot = Snapshot(FolderSnapshot(self.folder.working_copy), self._params)
            raise

    def _take(self, contents: FolderSnapshot) -> None:
        base = self.snapshot.base
        if self.snapshot.is_building or (base and contents.files == self.snapshot.contents.files):
            self.snapshot = replace(self.snapshot, contents=contents)
        elif base is None or _size(contents.files) <= QUICK_CHARACTERS:
            self._rebuild(contents)
        else:
            self._follow(base, contents)

    def _follow(self, base: Segment, contents: FolderSnapshot) -> None:
        """Serve `contents` from `base` and a second index of what differs."""
        self.used, files = time.monotonic(), contents.files
        stale = frozenset(path for path, file in base.by_path.items() if files.get(path) != file)
        saved = {path: file for path, file in files.items() if base.by_path.get(path) != file}
        is_small = 0 < _size(saved) <= QUICK_CHARACTERS
        recent = Segment(saved.values(), self._params) if is_small else None
        self.snapshot = Snapshot(contents, self._params, base, stale, recent)
        if saved and not is_small:  # After a change of branch, the unchanged files serve meanwhile.
            self._rebuild(contents)

    def _rebuild(self, contents: FolderSnapshot) -> None:
        base = Segment(contents.files.values(), self._params, self.folder.store)
        self.snapshot = Snapshot(contents, self._params, base)


def _size(files: Mapping[str, SourceFile]) -> int:
    return sum(len(file.text) for file in files.values())
