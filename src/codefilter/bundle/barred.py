"""Whether a bundle learned from a repository that has since been forgotten, and how that is said."""

from collections.abc import Iterable, Sequence
from typing import Any

from codefilter.bundle.bundle import Bundle
from codefilter.bundle.provenance import Provenance, stored_sketches
from codefilter.repository.forgotten import Forgotten, read_forgotten
from codefilter.repository.sketches import Sketch, SketchIndex
from codefilter.runtime.progress import say
from codefilter.workspace import Workspace


def uses_of(project: str, provenance: Provenance, by_name: bool = False) -> list[dict[str, Any]]:
    """A version's repositories of this project, and their forks. `by_name` takes a name or an origin too."""
    repositories, projects = provenance["repositories"], provenance["projects"]
    named = (
        used
        for used in repositories
        if project == projects[used["name"]] or (by_name and project in (used["name"], used["origin"]))
    )
    clusters = {used["cluster"] for used in named}
    return [used for used in repositories if used["cluster"] in clusters]


def learned_from(provenance: Provenance, forgotten: Sequence[Forgotten]) -> list[str]:
    """The version's names for those of `forgotten` that it learned from, known by their origin or by their code."""
    index, names = SketchIndex(stored_sketches(provenance)), set()
    for entry in forgotten:
        names |= {used["name"] for used in uses_of(entry.project, provenance) if used["split"] != "test"}
        names.update(index.matches(Sketch.decode(entry.word_sketch), provenance["params"]["dedup"]["fork_share"]))
    return sorted(names)


def forgotten_around(bundle: Bundle) -> list[str]:
    """For a bundle that is named by its folder: by the lists of the current workspace and of the one that holds it."""
    listed = [entry for workspace in workspaces_around(bundle) for entry in read_forgotten(workspace.forgotten)]
    return learned_from(bundle.provenance, listed) if listed else []


def workspaces_around(bundle: Bundle) -> list[Workspace]:
    return list(dict.fromkeys(filter(None, (Workspace.around(), Workspace.around(bundle.folder)))))


def barred_notice(version: int | str | None, forgotten: Iterable[str]) -> str:
    subject = f"Version {version}" if version else "This filter"
    return f"{subject} is barred: it learned from {', '.join(forgotten)}, now forgotten."


def say_if_barred(version: int | str | None, forgotten: Sequence[str]) -> None:
    if forgotten:
        say(barred_notice(version, forgotten))
