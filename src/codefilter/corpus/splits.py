"""Assigning repositories to train, validation and test: forks stay together, and earlier assignments stay put."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from codefilter.errors import InputError
from codefilter.params.schema import SPLITS, Split, SplitParams
from codefilter.runtime.storage import read_json, uniform, write_json

Forks = Mapping[str, Sequence[str]]  # Each repository's direct forks, in both directions.


@dataclass
class Splits:
    shares: dict[Split, float]
    # A repository that is set aside keeps its assignment, if it had one, so that it cannot come back elsewhere.
    assignments: dict[str, Split] = field(default_factory=dict)
    clusters: dict[str, str] = field(default_factory=dict)
    set_aside: dict[str, str] = field(default_factory=dict)  # The reason, by repository.
    parts: dict[str, list[str]] = field(default_factory=dict)  # The folders of each divided repository.

    def split_of(self, name: str) -> Split | None:
        return None if name in self.set_aside else self.assignments.get(name)


def read_splits(path: Path) -> Splits:
    advice = "Restore it from git, or delete it to draw the splits anew."
    try:
        return TypeAdapter(Splits).validate_python(read_json(path))
    except InputError as error:
        raise InputError(f"{str(error).removesuffix('.')}. {advice}") from None
    except ValidationError:
        raise InputError(f"{path} does not hold valid splits. {advice}") from None


def write_splits(path: Path, splits: Splits) -> None:
    write_json(path, {key: dict(sorted(value.items())) for key, value in asdict(splits).items()})


def wanted_splits(shares: SplitParams) -> list[Split]:
    return [split for split in SPLITS if getattr(shares, split) > 0]


def hashed_split(name: str, shares: SplitParams) -> Split:
    position = uniform("split", name)
    for split in wanted_splits(shares):
        position -= getattr(shares, split)
        if position < 0:
            break
    return split


def draw_splits(
    names: Iterable[str], filled: Iterable[Split], shares: SplitParams
) -> tuple[dict[str, Split], dict[str, Split]]:
    """Return each name's split by hash, and the moves that then fill the empty splits from the fullest."""
    drawn = {name: hashed_split(name, shares) for name in sorted(names)}
    sizes = Counter([*filled, *drawn.values()])
    moved: dict[str, Split] = {}
    for split in wanted_splits(shares):
        movable = [name for name in drawn if name not in moved and sizes[drawn[name]] > 1]
        if movable and not sizes[split]:
            name = max(movable, key=lambda name: sizes[drawn[name]])
            sizes[drawn[name]] -= 1
            moved[name] = split
    return drawn, moved


def clusters_of(names: Collection[str], forks: Forks) -> Iterator[list[str]]:
    """The sorted groups of `names` that forks connect, without passing through any other repository."""
    unseen = set(names)
    for name in sorted(names):
        if name in unseen:
            unseen.remove(name)
            cluster = [name]
            for member in cluster:
                neighbours = unseen.intersection(forks.get(member, ()))
                unseen -= neighbours
                cluster += neighbours
            yield sorted(cluster)


def assign_splits(
    pins: Mapping[str, Split | None], forks: Forks, shares: SplitParams, earlier: Splits | None
) -> Splits:
    """Assign each repository in `pins`. A pin outranks an earlier assignment, and that outranks the hash."""
    splits = Splits({split: getattr(shares, split) for split in SPLITS})
    previous = earlier.assignments if earlier and earlier.shares == splits.shares else {}
    known_splits: dict[str, Split] = {}  # By known repository, the split of its cluster.
    for cluster in clusters_of(pins.keys() & previous.keys(), forks):
        split = _keep_known_cluster({name: pins[name] for name in cluster}, previous, splits)
        known_splits |= dict.fromkeys(cluster, split)

    unassigned: dict[str, list[str]] = {}
    for cluster in clusters_of(pins.keys() - previous.keys(), forks):
        joined = {known_splits[fork]: fork for name in cluster for fork in forks.get(name, ()) if fork in known_splits}
        if len(joined) > 1:
            bridged = " and ".join(f"{fork} ({split})" for split, fork in sorted(joined.items()))
            splits.set_aside.update(dict.fromkeys(cluster, f"it bridges {bridged}"))
        elif anchors := joined or {pin: name for name in reversed(cluster) if (pin := pins[name])}:
            split = min(anchors, key=SPLITS.index)
            for name in cluster:
                if pins[name] in (None, split):
                    splits.assignments[name] = split
                else:
                    splits.set_aside[name] = f"pinned to {pins[name]}, but a fork of {anchors[split]} ({split})"
        else:
            unassigned[cluster[0]] = cluster
    drawn, moved = draw_splits(unassigned, filter(None, map(splits.split_of, pins)), shares)
    splits.assignments.update({name: split for first, split in (drawn | moved).items() for name in unassigned[first]})

    for cluster in clusters_of([name for name in pins if splits.split_of(name)], forks):
        splits.clusters.update(dict.fromkeys(cluster, cluster[0]))
    _require_filled(splits, shares)
    return splits


def too_small(count: int, qualifier: str, shares: SplitParams) -> InputError:
    needed = wanted_splits(shares)
    return InputError(
        f"The corpus is too small to split: it needs at least {len(needed)} repositories that are not forks of each "
        f"other, one each for {', '.join(needed)}, and has {count} {qualifier}. Add {len(needed) - count} more to "
        f"data/sources.yaml. Fewer will do if they hold {len(needed)} packages or folders of several source files "
        "each. Or skip training: outside a workspace, `codefilter serve` uses the starter filter."
    )


def _keep_known_cluster(cluster: Mapping[str, Split | None], previous: Mapping[str, Split], splits: Splits) -> Split:
    """Return the cluster's split. Its members stay put, unless a pin has moved them or an edit has made them forks."""
    claimed = {name: pin for name, pin in cluster.items() if pin}
    if all(pin == previous[name] for name, pin in claimed.items()):
        claimed = {name: previous[name] for name in cluster}
    # Train wins: a model may have learned from that copy already, which spoils the others for evaluation.
    anchor = min(claimed, key=lambda name: SPLITS.index(claimed[name]))
    for name in cluster:
        splits.assignments[name] = claimed.get(name, claimed[anchor])
        if splits.assignments[name] != claimed[anchor]:
            splits.set_aside[name] = f"in {splits.assignments[name]}, but a fork of {anchor} ({claimed[anchor]})"
    return claimed[anchor]


def _require_filled(splits: Splits, shares: SplitParams) -> None:
    filled = {splits.assignments[name] for name in splits.clusters}
    if empty := [split for split in wanted_splits(shares) if split not in filled]:
        count = len(set(splits.clusters.values()))
        if count < len(wanted_splits(shares)):
            raise too_small(count, "once forks count as one", shares)
        raise InputError(
            f"No repository is left for {' or '.join(empty)}: the others are pinned, or keep their earlier split. "
            f"In data/sources.yaml, add a source, or give one `split: {empty[0]}`."
        )
