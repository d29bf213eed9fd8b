"""Forgetting a repository: keeping it out of later runs, and barring the versions that learned from it."""

import difflib
from collections.abc import Iterator
from typing import Any

from codefilter.audit.recovery import training_sketches
from codefilter.bundle.barred import learned_from
from codefilter.bundle.bundle import PROVENANCE
from codefilter.bundle.provenance import Provenance
from codefilter.corpus.splits import read_splits
from codefilter.corpus.store import Snapshots
from codefilter.errors import InputError
from codefilter.registry.client import BUNDLE_ARTIFACT, CHAMPION, FORGOTTEN_TAG, Registry
from codefilter.registry.store import aliases
from codefilter.repository.forgotten import Forgotten, dropped_as, read_forgotten, write_forgotten
from codefilter.repository.sketches import Sketch, SketchIndex
from codefilter.runtime.storage import digest


def provenances(registry: Registry) -> Iterator[tuple[Any, Provenance]]:
    return ((version, registry.document(version, f"{BUNDLE_ARTIFACT}/{PROVENANCE}")) for version in registry.versions())


def forget(
    registry: Registry, name: str, fork_share: float, dry_run: bool = False
) -> tuple[list[Forgotten], dict[str, Any], list[Provenance]]:
    """The repository and its forks; the versions that are barred; and every version's provenance."""
    workspace, known = registry.workspace, list(provenances(registry))
    listed = read_forgotten(workspace.forgotten)
    family = _family(registry, name, [provenance for _, provenance in known], listed, fork_share)
    barred = {int(version.version): learned_from(provenance, family) for version, provenance in known}
    barred = {number: names for number, names in barred.items() if names}
    if not dry_run:
        write_forgotten(workspace.forgotten, {entry.project: entry for entry in (*listed, *family)}.values())
        for number, names in barred.items():
            for own in names:
                registry.client.set_model_version_tag(
                    registry.model, str(number), FORGOTTEN_TAG + digest(own)[:12], own
                )
    result = {"versions": sorted(barred), "champion_learned_from_it": aliases(registry).get(CHAMPION) in barred}
    return family, result, [provenance for _, provenance in known]


def _family(
    registry: Registry, name: str, past: list[Provenance], listed: list[Forgotten], fork_share: float
) -> list[Forgotten]:
    """Forks are followed through today's corpus and every version's, since they need not have met in one.

    Those that have not, such as a repository before and after it was renamed, are known by their sketches.
    """
    workspace = registry.workspace
    snapshots = Snapshots(workspace.snapshots)
    today = snapshots.repositories() if workspace.snapshots.is_dir() else []
    clusters = read_splits(workspace.splits).clusters if workspace.splits.exists() else {}
    # A repository's name, origin and project, and the cluster that it had in one corpus.
    seen = [(own.name, own.origin, own.project, (-1, clusters.get(own.name, own.name))) for own in today]
    seen += [
        (own["name"], own["origin"], provenance["projects"][own["name"]], (at, own["cluster"]))
        for at, provenance in enumerate(past)
        for own in provenance["repositories"]
    ]
    seen += [(own.name, own.project, own.project, (-2, own.project)) for own in listed]
    projects = {own[2] for own in seen if name in own[1:3]} or {own[2] for own in seen if name == own[0]}
    if len(projects) > 1:
        raise InputError(
            f"{name} has been the name of several sources. Give one of them: {', '.join(sorted(projects))}."
        )
    if not projects:
        close = difflib.get_close_matches(name, {own[0] for own in seen}, n=1)
        raise InputError(f"No run has used a repository {name}{f' (did you mean {close[0]}?)' if close else ''}.")
    # A fork that came after an earlier `forget` was never taken in, but it was downloaded.
    reasons = {dropped_as(own.name) for own in listed if own.project in projects}
    projects |= {own.project for own in today if not own.files and reasons & set(snapshots.dropped_from(own.name))}
    # The latest sketch of each project.
    sketches = {
        provenance["projects"][repository]: sketch
        for provenance in past
        for repository, sketch in training_sketches(provenance, [workspace]).by_name.items()
    }
    parts: dict[str, list[str]] = {}
    already = {entry.project for entry in listed}  # their text may have been deleted since
    for snapshot in today:
        if snapshot.files and snapshot.project not in already:
            parts.setdefault(snapshot.project, []).append(snapshot.name)
    sketches |= {
        project: Sketch.decode(Sketch.of(file.text for part in names for file in snapshots.files(part)).encode())
        for project, names in parts.items()
    }
    index = SketchIndex(sketches)
    while True:
        joined = {own[3] for own in seen if own[2] in projects}
        wider = {own[2] for own in seen if own[3] in joined}
        wider.update(*(index.matches(sketches[project], fork_share) for project in projects & sketches.keys()))
        if wider == projects:
            break
        projects = wider
    entries = {
        project: Forgotten(
            name="", project=project, word_sketch=sketches[project].encode() if project in sketches else ""
        )
        for project in projects
    }
    entries |= {entry.project: entry for entry in listed if entry.has_sketch}
    members = sorted({(own[0], own[2]) for own in seen if own[2] in projects})
    return [entries[project].model_copy(update={"name": member}) for member, project in members]
