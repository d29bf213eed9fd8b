"""Assigning repositories to train, validation and test: forks stay together, and earlier assignments stay put."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from codefilter.errors import InputError
from codefilter.params.schema import SPLITS, Split, SplitParams
from codefilter.runtime.storage import read_json, uniform, write_json

Forks = Mapping[str, Sequence[str]]  # each repository's direct forks, in both directions


@dataclass
class Splits:
    shares: dict[Split, float]
    # A repository that is set aside keeps its assignment, if it had one, so that it cannot come back elsewhere.
    assignments: dict[str, Split] = field(default_factory=dict)
    clusters: dict[str, str] = field(default_factory=dict)
    set_aside: dict[str, str] = field(default_factory=dict)  # with the reason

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
    """Each name's split by hash, and the moves that then fill the empty splits from the fullest."""
    drawn = {name: hashed_split(name, shares) for name in sorted(names)}
    sizes = Counter([*filled, *drawn.values()])
    moved: dict[str, Split] = {}
    for split in wanted_splits(shares):
        spare = [name for name in drawn if name not in moved and sizes[drawn[name]] > 1]
        if spare and not sizes[split]:
            name = max(spare, key=lambda name: sizes[drawn[name]])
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
                found = unseen.intersection(forks.get(member, ()))
                unseen -= found
                cluster += found
            yield sorted(cluster)


def assign_splits(
    pins: Mapping[str, Split | None], forks: Forks, shares: SplitParams, earlier: Splits | None
) -> Splits:
    """Assign each repository in `pins`. A pin outranks an earlier assignment, and that outranks the hash."""
    splits = Splits({split: getattr(shares, split) for split in SPLITS})
    before = earlier.assignments if earlier and earlier.shares == splits.shares else {}
    homes: dict[str, Split] = {}  # of each known repository's cluster
    for cluster in clusters_of(pins.keys() & before.keys(), forks):
        homes |= dict.fromkeys(cluster, _settle({name: pins[name] for name in cluster}, before, splits))

    free: dict[str, list[str]] = {}
    for cluster in clusters_of(pins.keys() - before.keys(), forks):
        joined = {homes[fork]: fork for name in cluster for fork in forks.get(name, ()) if fork in homes}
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
            free[cluster[0]] = cluster
    drawn, moved = draw_splits(free, filter(None, map(splits.split_of, pins)), shares)
    splits.assignments.update({name: split for first, split in (drawn | moved).items() for name in free[first]})

    for cluster in clusters_of([name for name in pins if splits.split_of(name)], forks):
        splits.clusters.update(dict.fromkeys(cluster, cluster[0]))
    _require_filled(splits, shares)
    return splits


def too_small(count: int, what: str, shares: SplitParams) -> InputError:
    wanted = wanted_splits(shares)
    return InputError(
        f"The corpus is too small to split: it needs at least {len(wanted)} repositories that are not forks of each "
        f"other, one each for {', '.join(wanted)}, and has {count} {what}. Add {len(wanted) - count} more to "
        "data/sources.yaml."
    )


def _settle(cluster: Mapping[str, Split | None], before: Mapping[str, Split], splits: Splits) -> Split:
    """Keep known repositories where they were, unless a pin has moved them or an edit has made them forks."""
    claims = {name: pin for name, pin in cluster.items() if pin}
    if all(pin == before[name] for name, pin in claims.items()):
        claims = {name: before[name] for name in cluster}
    # Train wins: a model may have learned from that copy already, which spoils the others for evaluation.
    anchor = min(claims, key=lambda name: SPLITS.index(claims[name]))
    for name in cluster:
        splits.assignments[name] = claims.get(name, claims[anchor])
        if splits.assignments[name] != claims[anchor]:
            splits.set_aside[name] = f"in {splits.assignments[name]}, but a fork of {anchor} ({claims[anchor]})"
    return claims[anchor]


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
