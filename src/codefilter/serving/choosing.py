"""From a cleared question to the chunks that are kept: its file, its candidates, and the admission loop."""

import heapq
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from codefilter.filtering.loop import Selection
from codefilter.languages import identifiers, language_family, language_name, language_of
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor
from codefilter.repository.folder import Contents
from codefilter.repository.language_detection import could_be
from codefilter.retrieval.chunks import Chunk, lines_before
from codefilter.retrieval.index import NoIndexError
from codefilter.serving.clearing import ClearedQuestion
from codefilter.serving.releases import Release

# Why a request went on with the in-file context. Any other reason is a fault.
OFF, DEADLINE, NO_INDEX, OTHER_LANGUAGE = "switched off", "deadline", "no index", "language not labelled"


@dataclass
class Choice:
    cursor: Cursor
    selection: Selection = field(default_factory=Selection)
    candidates: int = 0
    withheld: int = 0  # of the caller's snippets, unjudged: private, in an unrelated language, or from the edited file
    language: str = "unknown"

    @classmethod
    def unfiltered(cls, question: ClearedQuestion, reason: str | None) -> "Choice":
        repository = question.repositories[0] if len(question.repositories) == 1 else ""
        cursor = Cursor(question.prefix, question.suffix, question.path, repository)
        return cls(cursor, Selection(reason=reason), language=_language([question.path]))


def choose(release: Release, question: ClearedQuestion, deadline: float | None) -> Choice:
    """Run the filter. It blocks."""
    choice = Choice.unfiltered(question, DEADLINE)
    if deadline is not None and time.monotonic() > deadline:
        return choice
    snapshots = {name: release.indexes[name].snapshot for name in question.repositories}
    # A path settles which file this is, unless several repositories may have it, or an editor cut it to nothing known.
    is_unknown = question.names_are_cut and not any(question.path in one.contents.files for one in snapshots.values())
    sought = replace(choice.cursor, path="") if is_unknown or len(snapshots) > 1 else choice.cursor
    found = {name: snapshot.recognise(sought) for name, snapshot in snapshots.items()}
    repository = choice.cursor.repository or _best({name: max(own.values()) for name, own in found.items() if own})
    own, snapshot = found.get(repository, {}), snapshots.get(repository)
    # A judge learned on cursors that had a path, and some prompts show it.
    cursor = choice.cursor = replace(choice.cursor, path=question.path or _best(own), repository=repository)
    hidden, choice.language = {*own, cursor.path} - {""}, _language([cursor.path, *own])
    # Text that no indexed file has may be a saved file's in another language.
    path = cursor.path or next(iter(own), "") or question.match.public_file()
    language = replace(cursor, path=path).language_name
    labelled = release.filter.bundle.manifest.languages
    # Text that shows no language is given chunks only in those that it could be.
    possible = [language] if language else [name for name in labelled if could_be(name, cursor.prefix, cursor.suffix)]
    if set(possible).isdisjoint(labelled):
        choice.selection.reason = OTHER_LANGUAGE
        return choice

    def candidates(_: Cursor) -> Sequence[Chunk]:
        chunks = _allowed(question, [one.contents for one in ([snapshot] if snapshot else snapshots.values())], hidden)
        chunks = _related(chunks, possible)
        choice.withheld = question.withheld + len(question.snippets) - len(chunks)
        if question.retrieves:
            if snapshot is None and not chunks:
                raise NoIndexError(NO_INDEX)
            retrieved = _related(snapshot.retrieve(cursor, hidden), possible) if snapshot else []
            chunks = _merged(retrieved, chunks, cursor, release.filter.bundle.manifest.retrieve)
        choice.candidates = len(chunks)
        return chunks

    if snapshot:
        release.indexes[repository].used = time.monotonic()
    choice.selection = release.filter.select(cursor, candidates=candidates, deadline=deadline)
    if choice.selection.reason == TimeoutError.__name__:
        choice.selection.reason = DEADLINE
    return choice


def _allowed(question: ClearedQuestion, folders: Sequence[Contents], hidden: Collection[str]) -> list[Chunk]:
    """The snippets that every repository in question allows."""
    chunks = []
    for snippet in question.snippets:
        if snippet.name:
            paths = [contents.offered_as(snippet.name, question.names_are_cut) for contents in folders]
        else:
            paths = [None if question.names_are_cut else ""]  # an editor's clipboard may hold anything
        if None in paths or any(f"/{own}".endswith(f"/{paths[0]}") for own in hidden):
            continue
        if snippet.text.strip():
            chunks.append(Chunk.given(paths[0], snippet.text))
    return chunks


def _related(chunks: list[Chunk], languages: Sequence[str]) -> list[Chunk]:
    families = {"", *map(language_family, languages)}
    return [chunk for chunk in chunks if language_family(language_name(chunk.path) or "") in families]


def _merged(retrieved: list[Chunk], given: list[Chunk], cursor: Cursor, params: RetrieveParams) -> list[Chunk]:
    """The loop stops early, so rank matters: snippets stand among the retrieved chunks by likeness to the query."""
    if not given:
        return retrieved
    query = identifiers("\n".join(lines_before(cursor, params.query_lines)), cursor.language)

    def unlikeness(text: str) -> float:
        names = identifiers(text, cursor.language)
        return -len(names & query) / (len(names | query) or 1)

    def best_part(chunk: Chunk) -> Chunk:
        """The window that matches best, with what follows it. Editors' snippets run to 64 lines."""
        lines, length = chunk.text.split("\n"), params.window + params.stride
        if len(lines) <= length:
            return chunk
        starts = range(0, len(lines) - params.window, params.stride)
        start = min(starts, key=lambda at: unlikeness("\n".join(lines[at : at + params.window])))
        shown = lines[start : start + length]
        return replace(chunk, start_line=start + 1, end_line=start + len(shown), text="\n".join(shown))

    seen = {chunk.text.strip() for chunk in retrieved}
    parts = {part.text.strip(): part for part in map(best_part, given) if part.text.strip() not in seen}
    best = sorted(parts.values(), key=lambda chunk: unlikeness(chunk.text))[: params.top_k]
    return list(heapq.merge(retrieved, best, key=lambda chunk: unlikeness(chunk.text)))


def _best(counts: Mapping[str, int]) -> str:
    """The one name with the highest count, or none."""
    most = max(counts.values(), default=0)
    best = [name for name, count in counts.items() if count == most]
    return best[0] if len(best) == 1 else ""


def _language(paths: Sequence[str]) -> str:
    language = language_of(next(filter(None, paths), ""))
    return language.name if language else "unknown"
