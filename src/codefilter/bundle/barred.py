"""Whether a bundle learned from a repository that has since been forgotten, and the notice that says so."""

from collections.abc import Iterable, Sequence

from codefilter.bundle.bundle import Bundle
from codefilter.bundle.provenance import Provenance
from codefilter.repository.forgotten import Forgotten, read_forgotten
from codefilter.repository.record import Repository
from codefilter.repository.sketches import Sketch, SketchIndex
from codefilter.runtime.progress import say
from codefilter.workspace import Workspace


def uses_of(project: str, provenance: Provenance, by_name: bool = False) -> list[Repository]:
    """A version's repositories of this project, and their forks. `by_name` takes a name or an origin too."""
    clusters = {
        repository.cluster
        for repository in provenance.repositories
        if project == provenance.projects[repository.name]
        or (by_name and project in (repository.name, repository.whole_name, repository.origin))
    }
    return [repository for repository in provenance.repositories if repository.cluster in clusters]


def learned_from(provenance: Provenance, forgotten: Sequence[Forgotten]) -> list[str]:
    """The version's names for those of `forgotten` that it learned from, known by their origin or by their code."""
    index, names = SketchIndex(provenance.decoded_sketches()), set()
    for entry in forgotten:
        names |= {repository.name for repository in uses_of(entry.project, provenance) if repository.split != "test"}
        names.update(index.matches(Sketch.decode(entry.word_sketch), provenance.params.dedup.fork_share))
    return sorted(names)


def forgotten_around(bundle: Bundle) -> list[str]:
    """What the bundle learned from that the current workspace, or the one that holds its folder, has forgotten."""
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
