"""What a request may pass on. The filter, the shadow and the generator get only a request that was cleared here."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from codefilter.errors import InputError
from codefilter.languages import normalize_newlines
from codefilter.repository.egress import clear
from codefilter.repository.fingerprints import FingerprintTable
from codefilter.repository.folder import FolderSnapshot, is_absolute, spellings
from codefilter.repository.private_text import KnownFiles, PrivateTextError, TextMatch
from codefilter.repository.watcher import FileWatcher
from codefilter.retrieval.index import Index
from codefilter.serving.options import MAX_SNIPPETS
from codefilter.serving.requests import EditorRequest, RequestError, Snippet

BULK_WAIT_SECONDS = 2  # The server starts after this long, even if installed packages are still being read.
MAX_CACHED_CHARACTERS = 4_000_000


@dataclass(frozen=True, kw_only=True)
class ClearedRequest(EditorRequest):
    """Its path is resolved, and its text has LF line ends, no secret and no private line."""

    withheld: int  # So many snippets were left out.
    match: TextMatch


class EgressGuard:
    """Refuses an ignored or denied file, by its path or by its text. This holds with the filter off too."""

    def __init__(self, indexes: Callable[[], Mapping[str, Index]]) -> None:
        stores = {index.folder.root: index.folder.store for index in indexes().values()}
        self.watcher = FileWatcher(lambda: [index.folder.working_copy for index in indexes().values()], stores)
        reader = threading.Thread(target=self.watcher.poll_bulk, daemon=True)
        reader.start()
        reader.join(BULK_WAIT_SECONDS)
        self._snippets = _SnippetCache(self.watcher.known, frozenset())

    async def clear(self, request: EditorRequest, indexes: Mapping[str, Index]) -> ClearedRequest:
        folders = {name: indexes[name].snapshot.contents for name in request.repositories}
        pieces = [normalize_newlines(request.prefix), normalize_newlines(request.suffix)]
        known = self.watcher.known
        match = TextMatch(pieces, known)
        snippets = self._clear_snippets(request, folders, known)
        # Text that no known file has may be that of a file which was saved since the last poll.
        is_unknown = match.is_mostly_unsaved or self._snippets.pop_has_unsaved()
        if self.watcher.is_stale(thorough=is_unknown):
            with suppress(InputError, OSError):  # The index reports a folder that cannot be read.
                await asyncio.to_thread(self.watcher.refresh)
        if known is not self.watcher.known:
            known = self.watcher.known
            match, snippets = TextMatch(pieces, known), self._clear_snippets(request, folders, known)
        try:
            path, repositories, is_public = _resolve_path(request, folders, known, match)
            prefix, suffix = clear(pieces, match.private_rows(is_public), self._snippets.secrets)
        except PrivateTextError as error:
            raise RequestError(403, str(error)) from None
        withheld = len(request.snippets) - len(snippets)
        request = replace(request, prefix=prefix, suffix=suffix, path=path, repositories=repositories)
        return ClearedRequest(**vars(replace(request, snippets=snippets)), withheld=withheld, match=match)

    def _clear_snippets(
        self, request: EditorRequest, folders: Mapping[str, FolderSnapshot], known: KnownFiles
    ) -> tuple[Snippet, ...]:
        secrets = frozenset[int]().union(*(contents.secrets for contents in folders.values()))
        cache = self._snippets
        if cache.known is not known or cache.secrets != secrets or cache.size > MAX_CACHED_CHARACTERS:
            cache = self._snippets = _SnippetCache(known, secrets)
        allowed = []
        for snippet in request.snippets[-MAX_SNIPPETS:]:
            is_exact = not request.has_partial_paths and any(
                snippet.name in folder.files for folder in folders.values()
            )
            if (is_exact or not _has_namesake(snippet.name, known.private)) and (text := cache.cleared(snippet.text)):
                allowed.append(Snippet(snippet.name, text))
        return tuple(allowed)


class _SnippetCache:
    """An editor sends the same snippets with every keystroke. Those that are private are kept only as hashes."""

    def __init__(self, known: KnownFiles, secrets: frozenset[int]) -> None:
        self.known, self.secrets = known, secrets
        self.size = 0
        self._has_unsaved = False
        self._texts: dict[int, str] = {}

    def cleared(self, text: str) -> str:
        """What may be sent of a snippet: nothing, if it is a private file's."""
        if (key := hash(text)) not in self._texts:
            pieces = [normalize_newlines(text)]
            match = TextMatch(pieces, self.known)
            self._has_unsaved |= match.is_mostly_unsaved
            self.size += len(text) + 100
            try:
                [self._texts[key]] = clear(pieces, match.private_rows(is_public=False), self.secrets)
            except PrivateTextError:
                self._texts[key] = ""
        return self._texts[key]

    def pop_has_unsaved(self) -> bool:
        """Whether a snippet since the last call was no public file's."""
        has_unsaved, self._has_unsaved = self._has_unsaved, False
        return has_unsaved


def _resolve_path(
    request: EditorRequest, folders: Mapping[str, FolderSnapshot], known: KnownFiles, match: TextMatch
) -> tuple[str, tuple[str, ...], bool]:
    """The edited file's path from the root, the repositories that it may be in, and whether it is surely public."""
    is_partial = request.has_partial_paths
    places = {
        name: path for name, contents in folders.items() if request.path and (path := contents.inside(request.path))
    }
    if not places:
        if request.path and not is_partial:  # A cut name is the editor's choice, and its user cannot correct it.
            raise RequestError(400, "`path` must name a file inside the repository.")
        return "", request.repositories, False
    is_private = any(
        folders[name].is_private(spelling) for name, path in places.items() for spelling in spellings(path)
    )
    found = [(name, path) for name, path in places.items() if path in folders[name].public]
    if is_absolute(request.path) or (found and not is_partial):
        is_public, is_refused = not is_private, is_private and not found
    else:
        # The path may be only the end of a file's, and may fit both public and private files.
        named = [(name, full) for name, path in places.items() for full in folders[name].named(path)]
        found = [(name, path) for name, path in named if path in folders[name].public]
        has_private_namesake = _has_namesake(request.path, known.private)
        is_refused = is_private and not (is_partial and found)
        if is_partial and has_private_namesake:
            found = [(name, path) for name, path in found if match.may_be(f"{folders[name].root}/{path}")]
            is_refused = not found
        is_public = bool(found or not is_partial) and not (
            has_private_namesake or _has_namesake(request.path, known.bulk)
        )
    if is_refused:
        raise PrivateTextError
    names, paths = zip(*(found or places.items()), strict=True)
    # A name that fits several files says nothing: the text will tell.
    return paths[0] if len(set(paths)) == 1 else "", tuple(dict.fromkeys(names)), is_public


def _has_namesake(name: str, table: FingerprintTable | None) -> bool:
    """Whether `name` is the end of the path of a file in the table."""
    return table is not None and any(map(table.ending_in, spellings(name.replace("\\", "/").removeprefix("./"))))
