"""From a reference, which is an alias, a version number or a folder, to its version and its bundle."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from codefilter.bundle.barred import barred_notice, forgotten_around, say_if_barred
from codefilter.bundle.bundle import MANIFEST, Bundle
from codefilter.errors import BlockedError, InputError
from codefilter.installation import STARTER, STARTER_FOLDER
from codefilter.params.file import load_params
from codefilter.registry import promotion_log
from codefilter.registry.client import CHALLENGER, CHAMPION, Registry, open_registry
from codefilter.registry.database import may_hold_versions
from codefilter.runtime.progress import say
from codefilter.workspace import Workspace


def aliases(registry: Registry) -> dict[str, int]:
    """MLflow's aliases, with the champion as the promotion log has it."""
    champion = promotion_log.champion(registry)
    return registry.stored_aliases() | ({CHAMPION: champion} if champion else {})


def find_version(registry: Registry, reference: str | None) -> Any:
    """By alias or number. With neither, the champion; before there is one, the challenger."""
    named, versions = aliases(registry), {int(version.version): version for version in registry.versions()}
    if not versions:
        raise InputError("No filter is registered yet. Train one with `codefilter run`, or name a bundle's folder.")
    if reference is None:
        reference = CHAMPION if CHAMPION in named else CHALLENGER
        if reference == CHALLENGER:
            say("There is no champion yet; using the challenger.")
    name = reference.removeprefix("@")
    number = named.get(name) or (int(name.removeprefix("v")) if name.removeprefix("v").isdecimal() else None)
    if number not in versions:
        known = ", ".join([*sorted(named), f"a version up to {max(versions)}"])
        raise InputError(f"{reference} is not a bundle's folder, nor one of {registry.model}'s: {known}.")
    return versions[number]


def version_to_run(registry: Registry, reference: str | None) -> Any:
    """As `find_version`, but a barred version is run only by someone who names it."""
    version = find_version(registry, reference)
    if reference is None and (forgotten := registry.forgotten(version)):
        raise BlockedError(
            f"{barred_notice(version.version, forgotten)} It is not used by default. Run again and promote the new "
            f"version, or roll back; to use it all the same, give --model {version.version}."
        )
    return version


def find_bundle(reference: str | None, start: Path | None = None) -> Bundle:
    """`reference` is an alias, a version number or a bundle's folder. The bundle is verified; a barred one says so."""
    if folder := folder_of(or_starter(reference, start)):
        bundle = Bundle.open(folder).verified()
        number, forgotten = None, forgotten_around(bundle)
    else:
        workspace = Workspace.find(start)
        with open_registry(workspace, load_params(workspace.params).registry) as registry:
            version = version_to_run(registry, reference)
            bundle, number, forgotten = registry.bundle(version), version.version, registry.forgotten(version)
    say_if_barred(number, forgotten)
    return replace(bundle, forgotten=tuple(forgotten))


def folder_of(reference: str | None) -> Path | None:
    """The bundle's folder, unless the reference is for the registry."""
    if reference and ((Path(reference) / MANIFEST).is_file() or "/" in reference):
        return Path(reference).expanduser()
    return STARTER_FOLDER if reference == STARTER else None


def or_starter(reference: str | None, start: Path | None = None) -> str | None:
    """Where no filter is named and there is no registry to hold one, it is the starter."""
    workspace = Workspace.around(start)
    if reference or (workspace and (os.environ.get("MLFLOW_TRACKING_URI") or may_hold_versions(workspace))):
        return reference
    say("Using the starter filter, which was trained on public code. `codefilter init` and `run` train your own.")
    return STARTER
