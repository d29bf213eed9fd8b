"""Stage `split`: each repository's split, added to those of earlier runs."""

from collections import Counter
from collections.abc import Sequence

from codefilter.corpus.dedup import read_forks
from codefilter.corpus.resolve import read_resolved_sources
from codefilter.corpus.splits import Splits, assign_splits, read_splits, write_splits
from codefilter.corpus.store import Snapshot, Snapshots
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
    splits.parts = {
        name: list(parts) for entry in read_resolved_sources(workspace) for name, parts in entry.parts.items()
    }
    write_splits(workspace.splits, splits)

    if earlier and earlier.shares != splits.shares:
        say("The shares have changed, so the splits were drawn anew: earlier models may have seen the new test data.")
    for name in splits.parts:
        _say_parts(name, [snapshot for snapshot in snapshots if snapshot.whole_name == name], splits)
        if earlier and name in earlier.assignments:
            say(f"{name} was used whole before: earlier models may have seen the new test data.")
    for name, reason in sorted(splits.set_aside.items())[:MAX_LISTED]:
        say(f"Set aside {name}: {reason}.")
    sizes = Counter(splits.split_of(snapshot.name) for snapshot in snapshots)
    say(f"Repositories: {', '.join(f'{sizes[split]:,} {split}' for split in SPLITS)}, {sizes[None]:,} set aside.")


def _say_parts(name: str, parts: Sequence[Snapshot], splits: Splits) -> None:
    say(f"{name} is divided into {len(parts):,} parts, each of which counts as a repository.")
    for split in SPLITS:
        if folders := [part.part for part in parts if splits.split_of(part.name) == split]:
            more = f" and {len(folders) - MAX_LISTED:,} more" if len(folders) > MAX_LISTED else ""
            say(f"  {split}: {', '.join(folders[:MAX_LISTED])}{more}")
