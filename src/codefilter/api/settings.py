"""The parameters of a command that needs no workspace."""

from collections.abc import Iterable
from os import PathLike

from codefilter.params.file import load_params, with_settings
from codefilter.params.schema import GeneratorParams, Params
from codefilter.workspace import Workspace

PathName = str | PathLike[str]


def current_params(settings: Iterable[str] = ()) -> Params:
    """Those of the workspace around the current folder, or else the defaults; then the `KEY=VALUE` settings."""
    workspace = Workspace.around()
    return with_settings(load_params(workspace.params) if workspace else Params(), settings)


def with_generator(params: Params, model: str | None, settings: Iterable[str] = ()) -> Params:
    """Another generator inherits nothing that described the old one, such as its revision or its server."""
    if model and model != params.generator.model:
        params = params.model_copy(update={"generator": GeneratorParams(model=model)})
    return with_settings(params, settings)
