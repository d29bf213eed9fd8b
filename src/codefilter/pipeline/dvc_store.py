"""A workspace's DVC project: its cache, its remote and its lock file."""

import json
import logging
import subprocess
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from codefilter.errors import CodeFilterError, first_line
from codefilter.params.yaml_file import read_yaml
from codefilter.runtime.storage import read_user_text, write_text
from codefilter.secrets.masking import mask_secrets
from codefilter.workspace import Workspace


@contextmanager
def dvc_project(workspace: Workspace) -> Iterator[Any]:
    """Open the workspace's DVC project. A DVC error, also from inside the block, becomes one message."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    for library in ("dvc", "dvc_data", "dvc_objects"):
        logging.getLogger(library).setLevel(logging.ERROR)
    _allow_braces_in_paths()
    # The path is relative, since DVC would expand a `$NAME` in the workspace's path and write outside it.
    config = {"core": {"site_cache_dir": str(workspace.dvc_state.relative_to(workspace.root))}}
    try:
        with chdir(workspace.root), Repo(str(workspace.root), config=config) as project:
            yield project
    except DvcException as error:
        reasons = ": ".join(str(reason) for reason in (error, error.__cause__) if reason)
        raise CodeFilterError(f"DVC: {mask_secrets(reasons)}") from error


@cache
def _allow_braces_in_paths() -> None:
    """DVC uses its cache's path as a format string, for a progress bar's label."""
    with suppress(ImportError):
        from dvc_data.hashfile._progress import QueryingProgress

        original = QueryingProgress.__init__

        def init_without_label(bar: Any, *arguments: Any, name: str | None = None, **options: Any) -> None:
            original(bar, *arguments, **options)

        QueryingProgress.__init__ = init_without_label  # type: ignore[assignment, method-assign]


def unignore_pipeline(workspace: Workspace) -> None:
    """DVC refuses its own two files if a rule such as a global `*.lock` ignores them, so `.gitignore` overrules it."""
    command = ["git", "check-ignore", "--no-index", workspace.pipeline.name, workspace.lock.name]
    if ignored := subprocess.run(command, cwd=workspace.root, capture_output=True, text=True).stdout.split():
        rules = workspace.root / ".gitignore"
        write_text(rules, "\n".join([*read_user_text(rules).splitlines(), *(f"!/{name}" for name in ignored), ""]))


@contextmanager
def remote_objects(project: Any) -> Iterator[Any]:
    """Yield the default remote's object store, or None without a remote."""
    if not project.config["core"].get("remote"):
        yield None
        return
    try:
        yield project.cloud.get_remote_odb()
    except CodeFilterError:
        raise
    except Exception as error:  # Each kind of storage raises its own errors.
        raise CodeFilterError(f"The DVC remote failed: {mask_secrets(first_line(error))}") from error


def fetch_object(workspace: Workspace, md5: str, path: Path) -> None:
    """Copy an object to `path`, from the remote or else from DVC's cache, if either has it."""
    with dvc_project(workspace) as project, remote_objects(project) as remote:
        for store in (remote, project.cache.local):
            if store is not None and store.fs.exists(stored := store.oid_to_path(md5)):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.unlink(missing_ok=True)
                store.fs.get_file(stored, str(path))
                return


def cached_folders(workspace: Workspace) -> list[dict[str, Path]]:
    """Every version of every folder in DVC's cache, as a map from its files' paths to their cache paths."""
    with dvc_project(workspace) as project:
        cache = project.cache.local
        listings = (Path(cache.oid_to_path(md5)).read_bytes() for md5 in sorted(cache.all()) if md5.endswith(".dir"))
        return [
            {entry["relpath"]: Path(cache.oid_to_path(entry["md5"])) for entry in json.loads(listing)}
            for listing in listings
        ]


def locked_hashes(lock: Path, stage: str | None = None) -> dict[str, str]:
    """The MD5 by path of every stage's outputs, or of one `stage`'s dependencies and outputs."""
    stages = (read_yaml(lock) or {}).get("stages", {}) if lock.is_file() else {}
    if stage is None:
        entries = [entry for locked in stages.values() for entry in locked.get("outs", [])]
    else:
        entries = [entry for part in ("deps", "outs") for entry in stages.get(stage, {}).get(part, [])]
    return {entry["path"]: entry.get("md5") for entry in entries}
