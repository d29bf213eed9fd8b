"""Forgetting a repository: keeping it out of later runs, and barring the versions that learned from it."""

import difflib
import json
from typing import Any, NamedTuple

from codefilter.audit.recovery import training_sketches
from codefilter.bundle.barred import learned_from
from codefilter.bundle.provenance import Provenance
from codefilter.corpus.splits import read_splits
from codefilter.corpus.store import Snapshots
from codefilter.errors import InputError
from codefilter.registry.client import CHAMPION, FORGET_TAG, FORGOTTEN_TAG, Registry
from codefilter.registry.promotion_log import check_reason, signature
from codefilter.registry.store import aliases
from codefilter.repository.forgotten import Forgotten, dropped_as, read_forgotten, write_forgotten
from codefilter.repository.record import whole_name
from codefilter.repository.sketches import Sketch, SketchIndex
from codefilter.runtime.storage import digest
from codefilter.workspace import Workspace


class _Occurrence(NamedTuple):
    """A repository, as one corpus or the list of forgotten ones has it."""

    name: str
    origin: str
    project: str
    cluster: tuple[str | int, str]  # Clusters of different corpora are distinct, so this names the corpus too.


def forget(
    registry: Registry, name: str, fork_share: float, dry_run: bool = False, reason: str | None = None
) -> tuple[list[Forgotten], dict[str, Any], list[Provenance]]:
    """Return the repository and its forks; the versions that are barred; and every version's provenance."""
    check_reason(reason)
    workspace, listed = registry.workspace, read_forgotten(registry.workspace.forgotten)
    provenances = {int(version.version): registry.provenance(version) for version in registry.versions()}
    forks = _with_forks(workspace, name, list(provenances.values()), listed, fork_share)
    # Forgetting it again, as to delete its text, leaves the record of the first time.
    first = {entry.project: entry.model_dump(include={"who", "when", "reason"}) for entry in listed if entry.who}
    forks = [entry.model_copy(update=first.get(entry.project) or signature() | {"reason": reason}) for entry in forks]
    barred = {number: names for number in provenances if (names := learned_from(provenances[number], forks))}
    if not dry_run:
        write_forgotten(workspace.forgotten, {entry.project: entry for entry in (*listed, *forks)}.values())
        for number, names in barred.items():
            for repository in names:
                tag = FORGOTTEN_TAG + digest(repository)[:12]
                registry.client.set_model_version_tag(registry.model, str(number), tag, repository)
            for entry in (entry for entry in forks if learned_from(provenances[number], [entry])):
                tag = FORGET_TAG + digest(entry.name)[:12]
                registry.client.set_model_version_tag(registry.model, str(number), tag, json.dumps(entry.record()))
    result = {"versions": sorted(barred), "champion_learned_from_it": aliases(registry).get(CHAMPION) in barred}
    return forks, result, list(provenances.values())


def _with_forks(
    workspace: Workspace, name: str, provenances: list[Provenance], listed: list[Forgotten], fork_share: float
) -> list[Forgotten]:
    """Forks are followed through the current corpus and every version's, since they need not have met in one.

    Those that have not, such as a repository before and after it was renamed, are known by their sketches.
    """
    snapshots = Snapshots(workspace.snapshots)
    current = snapshots.repositories() if workspace.snapshots.is_dir() else []
    clusters = read_splits(workspace.splits).clusters if workspace.splits.exists() else {}
    seen = [
        _Occurrence(row.name, row.origin, row.project, ("now", clusters.get(row.name, row.name))) for row in current
    ]
    seen += [
        _Occurrence(row.name, row.origin, provenance.projects[row.name], (number, row.cluster))
        for number, provenance in enumerate(provenances)
        for row in provenance.repositories
    ]
    seen += [_Occurrence(entry.name, entry.project, entry.project, ("forgotten", entry.project)) for entry in listed]
    projects = {row.project for row in seen if name in (row.origin, row.project)}
    projects = projects or {row.project for row in seen if name in (row.name, whole_name(row.name))}
    if len(projects) > 1:
        choices = ", ".join(sorted(projects))
        raise InputError(f"{name} has been the name of several sources. Give one of them: {choices}.")
    if not projects:
        close = difflib.get_close_matches(name, {row.name for row in seen}, n=1)
        raise InputError(f"No run has used a repository {name}{f' (did you mean {close[0]}?)' if close else ''}.")
    # A fork that came after an earlier `forget` was never taken in, but it was downloaded.
    reasons = {dropped_as(entry.name) for entry in listed if entry.project in projects}
    projects |= {row.project for row in current if not row.files and reasons & set(snapshots.dropped_from(row.name))}
    # Each project keeps its latest sketch.
    sketches = {
        provenance.projects[repository]: sketch
        for provenance in provenances
        for repository, sketch in training_sketches(provenance, [workspace]).by_name.items()
    }
    parts: dict[str, list[str]] = {}
    already = {entry.project for entry in listed}  # Their text may have been deleted since.
    for snapshot in current:
        if snapshot.files and snapshot.project not in already:
            parts.setdefault(snapshot.project, []).append(snapshot.name)
    sketches |= {
        project: Sketch.decode(Sketch.of(file.text for part in names for file in snapshots.files(part)).encode())
        for project, names in parts.items()
    }
    index = SketchIndex(sketches)
    while True:
        joined = {row.cluster for row in seen if row.project in projects}
        wider = {row.project for row in seen if row.cluster in joined}
        wider.update(*(index.matches(sketches[project], fork_share) for project in projects & sketches.keys()))
        if wider == projects:
            break
        projects = wider
    encoded = {project: sketches[project].encode() for project in projects & sketches.keys()}
    entries = {
        project: Forgotten(name="", project=project, word_sketch=encoded.get(project, "")) for project in projects
    }
    entries |= {entry.project: entry for entry in listed if entry.has_sketch}
    members = sorted({(row.name, row.project) for row in seen if row.project in projects})
    return [entries[project].model_copy(update={"name": member}) for member, project in members]
