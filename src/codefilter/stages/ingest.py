"""Stage `ingest`: resolved sources in, snapshots of their source files out."""

from dataclasses import replace

from codefilter.corpus.ingest import take_snapshots
from codefilter.corpus.resolve import read_resolved_sources
from codefilter.corpus.store import Snapshots
from codefilter.params.schema import Params
from codefilter.repository.forgotten import dropped_as, forgotten_as, read_forgotten
from codefilter.repository.summary import Tally
from codefilter.runtime.progress import say, track
from codefilter.runtime.storage import replacing_folder
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    sources = read_resolved_sources(workspace)
    ingested = take_snapshots(sources, params.ingest, workspace.cache, params.runtime.workers)
    forgotten = read_forgotten(workspace.forgotten)
    index, tally = [], Tally()
    with replacing_folder(workspace.snapshots) as draft:
        snapshots = Snapshots(draft)
        for snapshot, files, dropped in track(ingested, "Ingesting", sum(source.repositories for source in sources)):
            if name := forgotten_as(snapshot.project, files, forgotten, params.dedup.fork_share):
                snapshot, files = replace(snapshot, files=0, characters=0), []
                dropped = [dropped_as(name)]
            snapshots.write_files(snapshot.name, files, dropped)
            index.append(snapshot)
            tally.add(files, dropped)
        snapshots.write_index(index)
    say(f"Ingested {sum(snapshot.files for snapshot in index):,} files of {len(index):,} repositories. {tally}")
