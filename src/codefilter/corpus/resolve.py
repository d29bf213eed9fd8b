"""Pinning every source and benchmark to its current content, so that no change goes unnoticed.

Every problem with a source is found here, before any later stage's results are touched.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

from codefilter.corpus.benchmarks import benchmark_hash
from codefilter.corpus.licences import find_licence
from codefilter.corpus.origins import open_source, source_error
from codefilter.corpus.parts import find_parts, group_by_part
from codefilter.corpus.sources import Source, local_path, portable_path, project_of, read_sources
from codefilter.corpus.splits import read_splits, too_small, wanted_splits
from codefilter.corpus.wheels import prefetch_wheels
from codefilter.errors import InputError
from codefilter.params.schema import IngestParams, Params
from codefilter.repository.forgotten import read_forgotten
from codefilter.repository.patterns import Location
from codefilter.repository.selection import PathRules, content_hash, select_files
from codefilter.repository.summary import unmatched_warnings
from codefilter.runtime.progress import say, track
from codefilter.runtime.storage import digest, read_json, write_json
from codefilter.workspace import Workspace

CONCURRENT_FETCHES = 4


@dataclass(frozen=True)
class ResolvedSource:
    source: Source  # A git source's revision is now a commit.
    content_hash: str
    repositories: int  # Each part of a divided one counts.
    with_source: int  # The number of those repositories that hold a source file.
    source_bytes: int
    wanted_hash: str = ""  # A hash of the paths that are kept even if they look generated.
    unmatched: Sequence[str] = ()  # The include and exclude patterns that match nothing in it.
    parts: Mapping[str, Sequence[str]] = field(default_factory=dict)  # The folders of each divided repository.


def resolve_corpus(workspace: Workspace, params: Params, origin: Workspace | None = None) -> None:
    """In an experiment's copy of the `origin` workspace, relative paths still start from where they were written."""
    PathRules(params.ingest, Location())  # This reports a bad pattern once, not for each source.
    earlier_parts = read_splits(workspace.splits).parts if workspace.splits.exists() else {}
    forgotten = read_forgotten(workspace.forgotten)
    forgotten_projects = {entry.project for entry in forgotten}
    is_as_in_origin = origin and origin.sources.read_bytes() == workspace.sources.read_bytes()
    listed = read_sources((origin if origin and is_as_in_origin else workspace).sources)
    sources = [source for source in listed if project_of(source) not in forgotten_projects]
    prefetch_wheels([source.location for source in sources if source.kind == "wheel"], workspace.cache)
    resolve = partial(_resolve_or_explain, params=params.ingest, cache=workspace.cache)
    # Threads help only with downloads. ThreadPool's are daemons, so Ctrl-C does not wait for one.
    with ThreadPool(CONCURRENT_FETCHES if any(not source.is_local for source in sources) else 1) as pool:
        outcomes = list(track(pool.imap(resolve, sources), "Resolving sources", len(sources)))
    problems = [outcome for outcome in outcomes if isinstance(outcome, str)]
    benchmarks = []
    for entry in dict.fromkeys(params.leakage.benchmarks):
        path = local_path(entry, (origin or workspace).root)
        try:
            benchmarks.append({"path": _portable(path, workspace), "content_hash": benchmark_hash(path)})
        except InputError as error:
            problems.append(f"leakage.benchmarks: {error}")
    if problems:
        heading = [f"{len(problems)} sources cannot be used:"] if len(problems) > 1 else []
        raise InputError("\n  ".join(heading + problems))

    resolved = [outcome for outcome in outcomes if isinstance(outcome, ResolvedSource)]
    for warning in unmatched_warnings(entry.unmatched for entry in resolved):
        say(warning)
    needed = len(wanted_splits(params.split))
    if (are_too_few := sum(entry.with_source for entry in resolved) < needed) or earlier_parts:
        resolved = [_divided(entry, params, workspace.cache, are_too_few, earlier_parts) for entry in resolved]
    if (count := sum(entry.with_source for entry in resolved)) < needed:
        counting = ", counting parts" if any(entry.parts for entry in resolved) else ""
        raise too_small(count, f"with {' or '.join(params.ingest.languages)} source{counting}", params.split)
    forgotten_hash = digest([entry.model_dump(exclude={"who", "when", "reason"}) for entry in forgotten])
    rows = [asdict(entry) for entry in resolved]
    for row, source in zip(rows, sources, strict=True):
        if source.is_local:
            row["source"]["location"] = _portable(Path(source.location), workspace)
    write_json(workspace.resolved_sources, {"sources": rows, "forgotten": forgotten_hash})
    write_json(workspace.resolved_benchmarks, {"benchmarks": benchmarks})


def read_resolved_sources(workspace: Workspace) -> list[ResolvedSource]:
    resolved = []
    for row in read_json(workspace.resolved_sources)["sources"]:
        source = Source(**row.pop("source"))
        if source.is_local:
            source = replace(source, location=str(local_path(source.location, workspace.root)))
        resolved.append(ResolvedSource(source, **row))
    return resolved


def _resolve_or_explain(source: Source, params: IngestParams, cache: Path) -> ResolvedSource | str:
    try:
        return _resolve(source, params, cache)
    except InputError as error:
        return source_error(source, error)


def _resolve(source: Source, params: IngestParams, cache: Path) -> ResolvedSource:
    sizes, source_hash, forced = [], "", []
    unmatched = [*params.exclude, *params.include]
    for opened in open_source(source, params, cache):
        try:
            chosen = select_files(opened.listing, opened.rules)
        except InputError as error:
            raise InputError(f"{opened.member or ''} {error}".strip()) from None
        paths = chosen.paths
        forced += sorted(chosen.wanted)
        if unmatched:
            unmatched = [pattern for pattern in opened.rules.unmatched(opened.listing) if pattern in unmatched]
        sizes.append(sum(opened.listing.sizes[path] for path in paths))
        source_hash = opened.source_hash or content_hash(zip(paths, opened.listing.read(paths), strict=True))
        if source.kind == "git":
            source = replace(source, revision=opened.revision)
        if source.kind == "folder":  # An edited licence must count as a change too.
            source = replace(source, licence=source.licence or find_licence(opened.listing))
    if not sizes:
        raise InputError("holds no records.")
    with_source = sum(size > 0 for size in sizes)
    return ResolvedSource(source, source_hash, len(sizes), with_source, sum(sizes), digest(forced), unmatched)


def _divided(
    entry: ResolvedSource, params: Params, cache: Path, are_too_few: bool, earlier: Mapping[str, Sequence[str]]
) -> ResolvedSource:
    """Divide the source's repositories if there are too few to split. One that was once divided stays so."""
    source, parts, added = entry.source, {}, 0
    if source.split or not (are_too_few or source.name in earlier or source.kind == "records"):
        return entry
    for opened in open_source(source, params.ingest, cache):
        if are_too_few or opened.name in earlier:
            sizes = {path: opened.listing.sizes[path] for path in select_files(opened.listing, opened.rules).paths}
            known = earlier.get(opened.name, ())
            folders = find_parts(sizes, opened.listing.sizes, len(wanted_splits(params.split)), known)
            if sizes and len(folders) > 1:
                parts[opened.name] = folders
                added += len(group_by_part(sizes, folders)) - 1
    return replace(entry, parts=parts, repositories=entry.repositories + added, with_source=entry.with_source + added)


def _portable(path: Path, workspace: Workspace) -> str:
    root = local_path(".", workspace.root)
    return portable_path(path, root, root)
