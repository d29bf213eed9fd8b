"""Snapshots of resolved sources: each repository's source text, and where it came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from codefilter.corpus.licences import find_licence
from codefilter.corpus.origins import open_source, source_error
from codefilter.corpus.parts import ROOT, group_by_part
from codefilter.corpus.resolve import ResolvedSource
from codefilter.corpus.shards import batches, workers_for
from codefilter.corpus.sources import project_of, safe_name, unused_name
from codefilter.corpus.store import Snapshot
from codefilter.errors import InputError
from codefilter.params.schema import IngestParams
from codefilter.repository.files import Dropped, SourceFile, decode_sources
from codefilter.repository.record import PART_MARK
from codefilter.repository.selection import content_hash, select_files
from codefilter.runtime.parallel import map_shards

Contents = list[tuple[str, bytes]]


@dataclass(frozen=True)
class RawShard:
    """Some or all of one repository's files, as bytes."""

    snapshot: Snapshot  # Its counts are filled in later.
    encoding: str | None
    contents: Contents
    dropped: list[Dropped]
    forced: frozenset[str]  # These paths are kept even if they look generated.


def take_snapshots(
    sources: Sequence[ResolvedSource], params: IngestParams, cache: Path, workers: int | None
) -> Iterator[tuple[Snapshot, list[SourceFile], list[Dropped]]]:
    workers = workers_for(sum(resolved.source_bytes for resolved in sources), workers)
    screened = map_shards(screen_shard, _raw_shards(sources, params, cache), workers)
    for snapshot, group in groupby(screened, key=lambda shard: shard[0]):
        shards = list(group)
        files = [file for _, kept, _ in shards for file in kept]
        counted = replace(snapshot, files=len(files), characters=sum(len(file.text) for file in files))
        yield counted, files, [entry for _, _, dropped in shards for entry in dropped]


def screen_shard(shard: RawShard) -> tuple[Snapshot, list[SourceFile], list[Dropped]]:
    files, dropped = decode_sources(shard.contents, shard.encoding, shard.forced)
    return shard.snapshot, files, shard.dropped + dropped


def _raw_shards(sources: Sequence[ResolvedSource], params: IngestParams, cache: Path) -> Iterator[RawShard]:
    used_names = {resolved.source.name.casefold() for resolved in sources if resolved.source.kind != "records"}
    for resolved in sources:
        try:
            yield from _shards_of(resolved, params, cache, used_names)
        except InputError as error:
            raise InputError(source_error(resolved.source, error)) from None


def _shards_of(resolved: ResolvedSource, params: IngestParams, cache: Path, used_names: set[str]) -> Iterator[RawShard]:
    source = resolved.source
    for opened in open_source(source, params, cache):
        chosen = select_files(opened.listing, opened.rules)
        contents = list(zip(chosen.paths, opened.listing.read(chosen.paths), strict=True))
        files_hash = content_hash(contents)
        if (opened.source_hash or files_hash) != resolved.content_hash:
            raise InputError("changed after it was resolved. Run again.")
        snapshot = Snapshot(
            name=unused_name(opened.name, (source.name, opened.member), used_names) if opened.member else opened.name,
            origin=f"{source.location}#{opened.member}" if opened.member else source.location,
            revision=opened.revision,
            content_hash=files_hash,
            licence=source.licence or opened.licence or find_licence(opened.listing),
            project=opened.member or project_of(source),
            pinned=source.split,
            files=0,
            characters=0,
        )
        dropped = chosen.dropped  # Only the first shard reports them.
        for part, files in _parts_of(snapshot, contents, resolved.parts.get(opened.name), used_names):
            for batch in batches(files, lambda file: len(file[1])):
                forced = chosen.wanted.intersection(path for path, _ in batch)
                yield RawShard(part, opened.encoding, batch, dropped, forced)
                dropped = []


def _parts_of(
    whole: Snapshot, contents: Contents, parts: Sequence[str] | None, used_names: set[str]
) -> Iterator[tuple[Snapshot, Contents]]:
    """Each part as a repository of its own. Paths still start at the whole one's root, as they do in an editor."""
    if not parts:
        yield whole, contents
        return
    by_path = dict(contents)
    for folder, paths in group_by_part(by_path, parts).items():
        name = whole.name + PART_MARK + safe_name("root" if folder == ROOT else folder)
        files = [(path, by_path[path]) for path in paths]
        name = unused_name(name, folder, used_names)
        yield replace(whole, name=name, content_hash=content_hash(files), part=folder), files
