"""Making a workspace, and keeping it tied to the installed package."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from codefilter.corpus.sources import Source, expand_specs, pin_splits, write_sources
from codefilter.dependencies import PACKAGE, STAGES
from codefilter.errors import CodeFilterError, InputError
from codefilter.languages import LANGUAGES
from codefilter.params.file import profile_params, write_params
from codefilter.params.schema import Params, RegistryParams
from codefilter.pipeline import dvc_yaml
from codefilter.pipeline.dvc_store import unignore_pipeline
from codefilter.runtime.interruption import SUPERVISED
from codefilter.runtime.progress import say
from codefilter.runtime.storage import read_user_text, replacing, write_text
from codefilter.workspace import Workspace

TEMPLATES = PACKAGE / "templates"

# DVC deletes a stage's outputs before it runs, so no user's file may lie in these places. Only the splits go in git.
_STAGE_PATHS = [Path(path) for stage in STAGES.values() for path in (*stage.metrics, *stage.plots, *stage.outputs)]
OUTPUTS = list(dict.fromkeys("/".join(path.parts[:2]) for path in _STAGE_PATHS if path.name != "splits.json"))
REQUIRED_LINES = {
    ".gitignore": ["/.codefilter/", "/dvc_plots/", *(f"/{path}" for path in OUTPUTS)],
    ".dvcignore": ["__pycache__"],
    ".dvc/.gitignore": ["/config.local", "/tmp", "/cache"],
}
DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"


def create_workspace(root: Path, profile: str, specs: Sequence[str]) -> Workspace:
    """Make a workspace. Nothing is written unless every argument is valid."""
    workspace, params = Workspace(root), profile_params(profile)
    paths = [workspace.pipeline, workspace.params, workspace.sources, workspace.splits]
    paths += [root / output for output in OUTPUTS]
    if existing := [str(path.relative_to(root)) for path in paths if path.exists()]:
        raise InputError(
            f"{root} already holds {', '.join(existing)}, which a workspace would overwrite. Choose another folder."
        )
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file, not a folder.")
    sources = pin_splits(expand_specs(specs, Path.cwd()), params.split)
    if specs and not sources:
        raise InputError("The given lists name no source.")

    if sources:
        params = _with_languages_of(sources, params, workspace)
        write_sources(workspace.sources, sources)
    else:
        default = TEMPLATES / "sources" / f"{profile if profile in ('quick', 'starter') else 'cpu'}.yaml"
        write_text(workspace.sources, default.read_text(encoding="utf-8"))
    registry = RegistryParams(model=workspace.new_model_name())
    write_params(workspace.params, params.model_copy(update={"registry": registry}))
    write_text(workspace.pipeline, dvc_yaml.render())
    return workspace


def _with_languages_of(sources: Sequence[Source], params: Params, workspace: Workspace) -> Params:
    from codefilter.corpus.survey import find_languages  # It needs PyArrow, and the slim install imports this module.

    if not (languages := find_languages(sources, params.ingest, workspace.cache)):
        say(f"No source was found to be in a known language: {', '.join(LANGUAGES)}.")
        return params
    say(f"Languages: {', '.join(languages)}. To choose others, edit ingest.languages in params.yaml.")
    return params.model_copy(update={"ingest": params.ingest.model_copy(update={"languages": languages})})


def connect(workspace: Workspace) -> None:
    """Set up what git does not carry. It is safe to repeat, and follows the package if it has moved."""
    root = workspace.root
    if not shutil.which("git"):
        raise CodeFilterError("DVC needs git, which is not installed.")
    if not (root / ".git").exists():
        subprocess.run(["git", "init", "--quiet", "--initial-branch=main"], cwd=root, check=True)
    if not (root / ".dvc/config").exists():
        write_text(root / ".dvc/config", DVC_CONFIG)
    link_package(workspace)
    unignore_pipeline(workspace)


def link_package(workspace: Workspace) -> None:
    """Point DVC at the installed package, and keep its outputs out of git."""
    root = workspace.root
    for name, required in REQUIRED_LINES.items():
        present = read_user_text(root / name).splitlines() if (root / name).exists() else []
        if missing := [line for line in required if line not in present]:
            write_text(root / name, "\n".join([*present, *missing, ""]))

    # -P keeps a user's files in the workspace from being imported in place of a library.
    launcher = workspace.state / "stage"
    trap = f'[ -z "${SUPERVISED}" ] || trap "" INT'
    script = f'#!/bin/sh\n{trap}\nexec {shlex.quote(sys.executable)} -P -m codefilter.stages.entry "$@"\n'
    with replacing(launcher) as draft:
        draft.write_text(script, encoding="utf-8")
        draft.chmod(0o755)
    link = workspace.state / "src"
    if link.is_dir() and not link.is_symlink():  # The workspace was copied by a tool that followed the link.
        shutil.rmtree(link)
    if link.resolve() != PACKAGE.resolve():
        link.unlink(missing_ok=True)
        link.symlink_to(PACKAGE, target_is_directory=True)
