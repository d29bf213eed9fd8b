"""A note on the DVC remote for each version, so that a fresh clone can trace it without the registry."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from codefilter.bundle.bundle import Bundle
from codefilter.errors import InputError
from codefilter.pipeline.dvc_store import dvc_project, remote_objects
from codefilter.registry.client import BUNDLE_TAG, Registry
from codefilter.runtime.storage import FORMAT_VERSION, check_version, folder_digests, write_text
from codefilter.workspace import Workspace

KEPT_FILES = ("dvc.lock", "params.yaml")


def publish(registry: Registry, number: int) -> None:
    """Write the note for the workspace's bundle, once that has been pushed and registered."""
    version = registry.numbered(number)
    note = {
        "format_version": FORMAT_VERSION,
        "model": registry.model,
        "version": number,
        "run": version.run_id,
        "sha256": version.tags[BUNDLE_TAG],
        "md5": folder_digests(registry.workspace.bundle, algorithm="md5"),
        "kept": {name: path.read_text("utf-8") for name in KEPT_FILES if (path := registry.artifact(version, name))},
    }
    with dvc_project(registry.workspace) as project, remote_objects(project) as remote:
        remote.fs.makedirs(folder := _notes_folder(remote), exist_ok=True)
        remote.fs.fs.pipe_file(remote.fs.join(folder, f"{number}-{note['sha256']}.json"), json.dumps(note).encode())


def fetch_version(workspace: Workspace, model: str | None, number: int) -> tuple[Bundle, dict[str, Any]] | None:
    """A version's bundle, and what `trace` shows of its note. None if the remote has no such version."""
    with dvc_project(workspace) as project, remote_objects(project) as remote:
        if remote is None or not remote.fs.exists(folder := _notes_folder(remote)):
            return None
        paths = [path for path in remote.fs.find(folder) if remote.fs.name(path).startswith(f"{number}-")]
        notes = [note for note in map(json.loads, map(remote.fs.cat_file, paths)) if model in (None, note["model"])]
        if len(notes) > 1:
            raise InputError(f"Several registries have put a version {number} on this remote. Set MLFLOW_TRACKING_URI.")
        return _download(workspace, remote, notes[0]) if notes else None


def _download(workspace: Workspace, remote: Any, note: Mapping[str, Any]) -> tuple[Bundle, dict[str, Any]]:
    check_version(f"The remote's note of version {note.get('version')}", note.get("format_version"))
    folder = workspace.cache / "remote-versions" / str(int(note["version"]))
    shutil.rmtree(folder, ignore_errors=True)
    for name, md5 in note["md5"].items():
        if (path := (folder / "bundle" / name).resolve()).is_relative_to(folder.resolve()):
            path.parent.mkdir(parents=True, exist_ok=True)
            remote.fs.get_file(remote.oid_to_path(md5), str(path))
    kept: dict[str, Path] = {name: folder / name for name in KEPT_FILES if name in note["kept"]}
    for name, path in kept.items():
        write_text(path, note["kept"][name])
    shown = {name: note[name] for name in ("model", "version", "run", "sha256")}
    shown |= {"aliases": [], "kept": {name: str(path) for name, path in kept.items()}}
    return Bundle.open(folder / "bundle"), shown


def _notes_folder(remote: Any) -> str:
    """It lies beside DVC's own `files/md5`, where `dvc gc` does not look."""
    return remote.fs.join(remote.fs.parent(remote.fs.parent(remote.path)), "codefilter-versions")
