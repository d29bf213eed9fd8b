"""Bringing a workspace that an earlier release made up to date, on first use."""

import re
import shutil
from collections.abc import Mapping
from functools import cache

from filelock import FileLock
from pydantic import BaseModel

from codefilter import __version__
from codefilter.errors import InputError
from codefilter.params.file import update_params
from codefilter.params.yaml_file import parse_yaml, validate
from codefilter.pipeline import dvc_yaml, legacy
from codefilter.pipeline.merge import merge
from codefilter.pipeline.scaffold import link_package
from codefilter.runtime.progress import say
from codefilter.runtime.storage import as_user_error, read_user_text, replacing
from codefilter.workspace import Workspace


class NewerWorkspaceError(InputError):
    """A later release wrote the workspace's `dvc.yaml`."""


class Record(BaseModel):
    """What a release wrote into `dvc.yaml`: the hashes of its entries, by stage."""

    release: str
    entries: dict[str, str] = {}


def upgrade_if_possible(workspace: Workspace) -> None:
    """Upgrade for a command that runs no stage, and so can use an earlier release's workspace as it is."""
    try:
        _upgrade(workspace)
    except NewerWorkspaceError:
        raise
    except InputError as error:
        _warn_once(f"This workspace cannot run its stages yet. {error}")
    except OSError:
        pass  # The workspace is read-only or the disk is full, which a command that writes will report.


def upgrade(workspace: Workspace) -> bool:
    """Upgrade before running stages, or raise. Return whether `dvc.yaml` changed."""
    with as_user_error(workspace.root):
        return _upgrade(workspace)


def _upgrade(workspace: Workspace) -> bool:
    is_current = _outdated_record(workspace, read_user_text(workspace.pipeline)) is None
    legacy.keep_scores_reachable(workspace)  # Git may bring a current dvc.yaml to a workspace with an old cache.
    if is_current:
        return False
    workspace.state.mkdir(exist_ok=True)
    with FileLock(workspace.state / "upgrade.lock"):
        text = read_user_text(workspace.pipeline)
        if (record := _outdated_record(workspace, text)) is None:
            return True  # Another command upgraded it first.
        merged = merge(text, record.entries)
        update_params(workspace.params)
        link_package(workspace)
        # This goes last, since it marks the upgrade as done. The steps before it are safe to repeat.
        with replacing(workspace.pipeline.resolve()) as draft:
            draft.write_text(merged, encoding="utf-8")
            shutil.copymode(workspace.pipeline, draft)
    say(f"Brought dvc.yaml and params.yaml up to date for codefilter {__version__}, with your edits. Commit them.")
    return True


def _outdated_record(workspace: Workspace, text: str) -> Record | None:
    """The record in `dvc.yaml`, unless it is today's."""
    if dvc_yaml.render_record() in text:  # This spares most commands the parsing.
        return None
    document = parse_yaml(text, str(workspace.pipeline))
    if not isinstance(document, Mapping) or not isinstance(document.get("stages"), Mapping):
        raise InputError(f"{workspace.pipeline} has no stages. Restore it from git.")
    if not isinstance(variables := document.get("vars", []), list):
        raise InputError(f"{workspace.pipeline}: vars must be a list.")
    stored = next((variable["codefilter"] for variable in variables if dvc_yaml.is_record(variable)), legacy.RECORD)
    record = validate(Record, stored, f"{workspace.pipeline}, vars, codefilter")
    if _version_numbers(record.release) > _version_numbers(__version__):
        raise NewerWorkspaceError(
            f"The workspace {workspace.root} was written by codefilter {record.release}, and this is {__version__}. "
            f"Install {record.release} or later."
        )
    return None if record.model_dump() == dvc_yaml.record() else record


def _version_numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)[:3]]


@cache
def _warn_once(message: str) -> None:
    say(message)
