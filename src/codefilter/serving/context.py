"""From a cleared request to the chunks that are kept: its file, its candidates, and the admission loop."""

import heapq
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from codefilter.filtering.loop import Selection
from codefilter.languages import identifiers, language_family, language_name, language_of, with_relatives
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor
from codefilter.repository.folder import FolderSnapshot
from codefilter.repository.language_detection import could_be
from codefilter.retrieval.chunks import Chunk, lines_before
from codefilter.retrieval.edited_file import spliced
from codefilter.retrieval.index import NoIndexError
from codefilter.retrieval.retrievers import Pool
from codefilter.serving.egress_guard import ClearedRequest
from codefilter.serving.releases import Release

# Why a request went on with the in-file context. Any other reason is a fault.
OFF, DEADLINE, NO_INDEX, OTHER_LANGUAGE = "switched off", "deadline", "no index", "language not labelled"
OVERLOADED = "overloaded"


@dataclass
class ContextResult:
    """`withheld` counts the snippets that were private, in an unrelated language, or from the edited file."""

    cursor: Cursor
    selection: Selection = field(default_factory=Selection)
    candidates: int = 0
    withheld: int = 0
    language: str = "unknown"
    is_reused: bool = False  # The selection was made for an earlier keystroke on the same line.

    @classmethod
    def unfiltered(cls, request: ClearedRequest, reason: str | None) -> "ContextResult":
        repository = request.repositories[0] if len(request.repositories) == 1 else ""
        cursor = Cursor(request.prefix, request.suffix, request.path, repository)
        return cls(cursor, Selection(reason=reason), language=_language([request.path]))


def select_context(release: Release, request: ClearedRequest, deadline: float | None) -> ContextResult:
    """Run the filter. It blocks."""
    result = ContextResult.unfiltered(request, DEADLINE)
    if deadline is not None and time.monotonic() > deadline:
        return result
    snapshots = {name: release.indexes[name].snapshot for name in request.repositories}
    # A path settles which file this is, unless several repositories may have it, or an editor cut it to nothing known.
    is_unknown = request.has_partial_paths and not any(
        request.path in snapshot.contents.files for snapshot in snapshots.values()
    )
    sought = replace(result.cursor, path="") if is_unknown or len(snapshots) > 1 else result.cursor
    found = {name: snapshot.recognise(sought) for name, snapshot in snapshots.items()}
    repository = result.cursor.repository or _best(
        {name: max(counts.values()) for name, counts in found.items() if counts}
    )
    edited, snapshot = found.get(repository, {}), snapshots.get(repository)
    # A judge learned on cursors that had a path, and some prompts show it.
    cursor = result.cursor = replace(result.cursor, path=request.path or _best(edited), repository=repository)
    if release.filter.params.retrieve.edited_file and snapshot and (saved := snapshot.contents.files.get(cursor.path)):
        cursor = spliced(cursor, saved.text)  # It widens the search. The prompt shows only what was sent.
    hidden, result.language = {*edited, cursor.path} - {""}, _language([cursor.path, *edited])
    # Text that no indexed file has may be a saved file's in another language.
    path = cursor.path or next(iter(edited), "") or request.match.public_file()
    language = replace(cursor, path=path).language_name
    labelled = with_relatives(release.filter.bundle.manifest.languages)
    # Text that shows no language is given chunks only in those that it could be.
    possible = [language] if language else [name for name in labelled if could_be(name, cursor.prefix, cursor.suffix)]
    if set(possible).isdisjoint(labelled):
        result.selection.reason = OTHER_LANGUAGE
        return result

    def candidates(_: Cursor) -> Sequence[Chunk]:
        folders = [snapshot.contents] if snapshot else [other.contents for other in snapshots.values()]
        chunks = _related(_allowed(request, folders, hidden), possible)
        result.withheld = request.withheld + len(request.snippets) - len(chunks)
        if request.retrieves:
            window, params = release.filter.window(result.cursor), release.filter.bundle.manifest.retrieve
            if snapshot:
                retrieved = _related(snapshot.retrieve(cursor, hidden, window), possible)
            else:
                retrieved = Pool(None, params).best([], cursor, window) if window else []
                if not retrieved and not chunks:
                    raise NoIndexError(NO_INDEX)
            chunks = _merged(retrieved, chunks, cursor, params)
        result.candidates = len(chunks)
        return chunks

    if snapshot:
        release.indexes[repository].used = time.monotonic()
    result.selection = release.filter.select(cursor, candidates=candidates, deadline=deadline)
    if result.selection.reason == TimeoutError.__name__:
        result.selection.reason = DEADLINE
    return result


def _allowed(request: ClearedRequest, folders: Sequence[FolderSnapshot], hidden: Collection[str]) -> list[Chunk]:
    """The snippets that every possible repository allows."""
    chunks = []
    for snippet in request.snippets:
        if snippet.name:
            paths = [contents.offered_as(snippet.name, request.has_partial_paths) for contents in folders]
        else:
            paths = [None if request.has_partial_paths else ""]  # An editor's clipboard may hold anything.
        if None in paths or any(f"/{path}".endswith(f"/{paths[0]}") for path in hidden):
            continue
        if snippet.text.strip():
            chunks.append(Chunk.given(paths[0], snippet.text))
    return chunks


def _related(chunks: list[Chunk], languages: Sequence[str]) -> list[Chunk]:
    families = {"", *map(language_family, languages)}
    return [chunk for chunk in chunks if language_family(language_name(chunk.path) or "") in families]


def _merged(retrieved: list[Chunk], given: list[Chunk], cursor: Cursor, params: RetrieveParams) -> list[Chunk]:
    """The loop stops early, so rank matters: snippets stand among the retrieved chunks by similarity to the query."""
    if not given:
        return retrieved
    query = identifiers("\n".join(lines_before(cursor, params.query_lines)), cursor.language)

    def distance(text: str) -> float:
        names = identifiers(text, cursor.language)
        return -len(names & query) / (len(names | query) or 1)

    def best_part(chunk: Chunk) -> Chunk:
        """The window that matches best, with what follows it. Editors' snippets run to 64 lines."""
        lines, length = chunk.text.split("\n"), params.window + params.stride
        if len(lines) <= length:
            return chunk
        starts = range(0, len(lines) - params.window, params.stride)
        start = min(starts, key=lambda at: distance("\n".join(lines[at : at + params.window])))
        shown = lines[start : start + length]
        return replace(chunk, start_line=start + 1, end_line=start + len(shown), text="\n".join(shown))

    seen = {chunk.text.strip() for chunk in retrieved}
    parts = {part.text.strip(): part for part in map(best_part, given) if part.text.strip() not in seen}
    best = sorted(parts.values(), key=lambda chunk: distance(chunk.text))[: params.top_k]
    return list(heapq.merge(retrieved, best, key=lambda chunk: distance(chunk.text)))


def _best(counts: Mapping[str, int]) -> str:
    """The one name with the highest count, or none."""
    most = max(counts.values(), default=0)
    best = [name for name, count in counts.items() if count == most]
    return best[0] if len(best) == 1 else ""


def _language(paths: Sequence[str]) -> str:
    language = language_of(next(filter(None, paths), ""))
    return language.name if language else "unknown"
