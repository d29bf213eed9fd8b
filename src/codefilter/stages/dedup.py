"""Stage `dedup`: snapshots in, their copied files and forks out."""

from codefilter.corpus.dedup import find_duplicates, link_projects, write_duplicates
from codefilter.corpus.shards import workers_for
from codefilter.corpus.store import Snapshots
from codefilter.params.schema import Params
from codefilter.runtime.progress import say, track
from codefilter.runtime.storage import replacing_folder
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    snapshots = Snapshots(workspace.snapshots)
    listed = snapshots.repositories()
    progress = track(listed, "Finding copies", len(listed))
    repositories = ((snapshot.name, snapshots.files(snapshot.name)) for snapshot in progress)
    workers = workers_for(sum(snapshot.characters for snapshot in listed), params.runtime.workers)
    duplicates = link_projects(find_duplicates(repositories, params.dedup, workers, workspace.cache), listed)
    with replacing_folder(workspace.duplicates) as draft:
        write_duplicates(draft, duplicates)
    copies = sum(map(len, duplicates.copies.values()))
    say(f"Files with a copy: {copies:,}. Repositories with a fork: {len(duplicates.forks):,}.")
