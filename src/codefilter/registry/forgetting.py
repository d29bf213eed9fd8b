"""Forgetting a repository: keeping it out of later runs, and barring the versions that learned from it."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any

from codefilter.bundle.bundle import PROVENANCE
from codefilter.corpus.forgotten import Forgotten, dropped_as, read_forgotten, sketch_of, write_forgotten
from codefilter.corpus.splits import read_splits
from codefilter.corpus.store import Snapshots
from codefilter.errors import InputError
from codefilter.registry.store import BUNDLE_ARTIFACT, CHAMPION, FORGOTTEN_TAG, Registry, forgotten_in
from codefilter.storage import digest

Provenance = Mapping[str, Any]


def provenances(registry: Registry) -> Iterator[tuple[Any, Provenance]]:
    return ((version, registry.document(version, f"{BUNDLE_ARTIFACT}/{PROVENANCE}")) for version in registry.versions())


def uses_of(project: str, provenance: Provenance, by_name: bool = False) -> list[dict[str, Any]]:
    """A version's repositories of this project, and their forks. `by_name` takes a name or an origin too."""
    repositories, projects = provenance["repositories"], provenance["projects"]
    named = (
        own
        for own in repositories
        if project == projects[own["name"]] or (by_name and project in (own["name"], own["origin"]))
    )
    clusters = {own["cluster"] for own in named}
    return [own for own in repositories if own["cluster"] in clusters]


def forgotten_but_learned(registry: Registry, version: Any, provenance: Provenance) -> list[str]:
    """By the version's marks, and by this workspace's list, which may be newer than they are."""
    listed = read_forgotten(registry.workspace.forgotten)
    learned = {
        entry.name for entry in listed if any(own["split"] != "test" for own in uses_of(entry.project, provenance))
    }
    return sorted({*forgotten_in(version), *learned})


def forget(
    registry: Registry, name: str, dry_run: bool = False
) -> tuple[list[Forgotten], dict[str, Any], list[Provenance]]:
    """The repository and its forks; the versions that are barred; and every version's provenance."""
    workspace, known = registry.workspace, list(provenances(registry))
    listed = read_forgotten(workspace.forgotten)
    family = _family(registry, name, [provenance for _, provenance in known], listed)
    barred = {
        int(version.version): sorted(
            {own["name"] for entry in family for own in uses_of(entry.project, provenance) if own["split"] != "test"}
        )
        for version, provenance in known
    }
    barred = {number: names for number, names in barred.items() if names}
    if not dry_run:
        by_project = {entry.project: entry for entry in (*family, *(own for own in listed if own.sketch))}
        write_forgotten(workspace.forgotten, ({entry.project: entry for entry in listed} | by_project).values())
        for number, names in barred.items():
            for own in names:
                registry.client.set_model_version_tag(
                    registry.model, str(number), FORGOTTEN_TAG + digest(own)[:12], own
                )
    result = {"versions": sorted(barred), "champion_learned_from_it": registry.aliases().get(CHAMPION) in barred}
    sketched = {own.project: own for own in listed if own.sketch}
    family = [sketched.get(own.project, own).model_copy(update={"name": own.name}) for own in family]
    return family, result, [provenance for _, provenance in known]


def _family(registry: Registry, name: str, past: list[Provenance], listed: list[Forgotten]) -> list[Forgotten]:
    """Forks are followed through today's corpus and every version's, since they need not have met in one."""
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
    while True:
        joined = {own[3] for own in seen if own[2] in projects}
        if (wider := {own[2] for own in seen if own[3] in joined}) == projects:
            break
        projects = wider
    already = {own.project for own in listed}  # their text may have been deleted since
    sketches = {
        own.project: sketch_of(snapshots.files(own.name))
        for own in today
        if own.project in projects - already and own.files
    }
    members = sorted({(own[0], own[2]) for own in seen if own[2] in projects})
    return [Forgotten(name=own, project=project, sketch=sketches.get(project, "")) for own, project in members]
