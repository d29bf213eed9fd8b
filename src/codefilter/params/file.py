"""Reading, making and changing a workspace's `params.yaml`."""

from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from codefilter.errors import InputError
from codefilter.params.schema import Params
from codefilter.params.yaml_file import parse_yaml, read_yaml, validate, write_yaml
from codefilter.workspace import Workspace

PROFILES = ("quick", "cpu", "gpu", "paper", "starter")


def load_params(path: Path) -> Params:
    return validate(Params, read_yaml(path) or {}, path.name)


def profile_params(profile: str) -> Params:
    """A profile holds only what differs from the schema's defaults."""
    if profile not in PROFILES:
        raise InputError(f"There is no profile {profile}; choose from {', '.join(PROFILES)}.")
    text = files("codefilter").joinpath("templates", "profiles", f"{profile}.yaml").read_text(encoding="utf-8")
    return validate(Params, parse_yaml(text, profile) or {}, profile)


def write_params(path: Path, params: Params) -> None:
    write_yaml(path, _with_comments(params))


def update_params(path: Path, settings: Iterable[str] = ()) -> Params:
    """Apply `KEY=VALUE` settings, and write out the keys that the file lacks, since DVC tracks only what is written.

    The user's comments stay. If anything is wrong, the file is not touched.
    """
    document = read_yaml(path) or CommentedMap()
    if not isinstance(document, Mapping):
        raise InputError(f"{path.name}: the top level must hold `key: value` entries")
    defaults = _with_comments(Params())
    changed = _add_missing_keys(document, defaults)
    for setting in settings:
        _apply_setting(document, setting)
        _add_missing_keys(document, defaults)
        changed = True
    params = validate(Params, document, path.name)
    if changed:
        write_yaml(path, document)
    return params


def with_settings(params: Params, settings: Iterable[str]) -> Params:
    """`params` with `KEY=VALUE` settings, for one command; no file is written."""
    document = params.model_dump()
    for setting in settings:
        _apply_setting(document, setting)
    return validate(Params, document, "--set")


def workspace_params(workspace: Workspace | None, settings: Iterable[str] = ()) -> Params:
    """The workspace's parameters, or the defaults without one, with the `KEY=VALUE` settings applied."""
    params = resolve_model_paths(load_params(workspace.params), workspace.root) if workspace else Params()
    return with_settings(params, settings)


def resolve_model_paths(params: Params, root: Path) -> Params:
    """A model's folder in `params.yaml` is relative to the workspace, wherever the command was typed."""
    resolved = {}
    for name in ("generator", "base_model"):
        section = getattr(params, name)
        if (folder := root / section.model).is_dir():
            resolved[name] = section.model_copy(update={"model": str(folder)})
    return params.model_copy(update=resolved)


def _apply_setting(document: Any, setting: str) -> None:
    key, equals, text = setting.partition("=")
    if not equals or not key.strip():
        raise InputError("--set takes KEY=VALUE, such as --set label.positive=0.2")
    *sections, name = key.strip().split(".")
    for section in sections:
        document = document.setdefault(section, CommentedMap())
        if not isinstance(document, Mapping):
            raise InputError(f"--set {key}: {section} holds a value, not further keys")
    value = parse_yaml(text, f"--set {key}")
    # A revision such as 1234567 or 12e4567 is text, whatever YAML makes of it.
    document[name] = text.strip() if name == "revision" and value is not None else value


def _add_missing_keys(document: Any, defaults: Mapping[str, Any]) -> bool:
    filled = False
    for key, default in defaults.items():
        if key not in document or (document[key] is None and isinstance(default, Mapping)):
            document[key] = default
            filled = True
        elif isinstance(default, Mapping) and isinstance(document[key], Mapping):
            filled |= _add_missing_keys(document[key], default)
    return filled


def _with_comments(section: BaseModel) -> CommentedMap:
    document = CommentedMap()
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, BaseModel):
            value = _with_comments(value)
        elif isinstance(value, list):
            value = CommentedSeq(value)
            value.fa.set_flow_style()
        document[name] = value
        if field.description:
            document.yaml_add_eol_comment(field.description, name, column=0)
    return document
