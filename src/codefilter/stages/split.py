"""Stage `split`: each repository's split, added to those of earlier runs."""

from collections import Counter

from codefilter.corpus.dedup import read_forks
from codefilter.corpus.splits import assign_splits, read_splits, write_splits
from codefilter.corpus.store import Snapshots
from codefilter.params.schema import SPLITS, Params
from codefilter.runtime.progress import say
from codefilter.workspace import Workspace

MAX_LISTED = 10


def run(workspace: Workspace, params: Params) -> None:
    snapshots = Snapshots(workspace.snapshots).repositories()
    earlier = read_splits(workspace.splits) if workspace.splits.exists() else None
    pins = {snapshot.name: snapshot.pinned for snapshot in snapshots if snapshot.files}
    splits = assign_splits(pins, read_forks(workspace.duplicates), params.split, earlier)
    splits.set_aside.update({snapshot.name: "it has no usable file" for snapshot in snapshots if not snapshot.files})
    write_splits(workspace.splits, splits)

    if earlier and earlier.shares != splits.shares:
        say("The shares have changed, so the splits were drawn anew: earlier models may have seen the new test data.")
    for name, reason in sorted(splits.set_aside.items())[:MAX_LISTED]:
        say(f"Set aside {name}: {reason}.")
    sizes = Counter(splits.split_of(snapshot.name) for snapshot in snapshots)
    say(f"Repositories: {', '.join(f'{sizes[split]:,} {split}' for split in SPLITS)}, {sizes[None]:,} set aside.")
