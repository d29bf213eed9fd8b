"""`dvc exp run --temp` runs the stages in a copy that holds only what git tracks. This gives the copy the rest."""

import os
from pathlib import Path

from codefilter.pipeline.scaffold import link_package
from codefilter.workspace import Workspace


def origin_of(workspace: Workspace) -> Workspace | None:
    """The workspace that this one is an experiment's copy of."""
    origin = Workspace(Path(os.environ.get("DVC_ROOT") or workspace.root).resolve())
    return origin if origin.root / ".dvc" in workspace.root.resolve().parents else None


def connect_to_origin(workspace: Workspace) -> None:
    """The copy shares its origin's cache, so it downloads and scores nothing again."""
    if (origin := origin_of(workspace)) and not workspace.cache.exists():
        link_package(workspace)
        origin.cache.mkdir(parents=True, exist_ok=True)
        workspace.cache.symlink_to(origin.cache, target_is_directory=True)
