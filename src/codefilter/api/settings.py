"""The parameters of a command that needs no workspace."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import TYPE_CHECKING

from codefilter.params.file import with_settings, workspace_params
from codefilter.params.schema import GeneratorParams, Params
from codefilter.workspace import Workspace

if TYPE_CHECKING:
    from codefilter.bundle.bundle import Bundle
    from codefilter.generators.identity import ModelIdentity

PathName = str | PathLike[str]


def current_workspace(start: PathName | None = None) -> Workspace | None:
    """The workspace around `start` or the current folder. One from an earlier release is brought up to date."""
    if workspace := Workspace.around(start):
        from codefilter.pipeline.upgrade import upgrade_if_possible

        upgrade_if_possible(workspace)
    return workspace


def open_workspace(start: PathName | None = None) -> Workspace:
    """As `current_workspace`, for a command that needs one."""
    return current_workspace(start) or Workspace.find(start)


def current_params(settings: Iterable[str] = ()) -> Params:
    """Those of the workspace around the current folder, or else the defaults; then the `KEY=VALUE` settings."""
    return workspace_params(current_workspace(), settings)


def params_for_languages(languages: Iterable[str], settings: Iterable[str] = ()) -> Params:
    """As `current_params`, but these languages are read unless a workspace or a setting chooses others."""
    defaults = [] if Workspace.around() else [f"ingest.languages=[{', '.join(languages)}]"]
    return current_params([*defaults, *settings])


def with_generator(params: Params, model: str | None, settings: Iterable[str] = ()) -> Params:
    """Another generator inherits nothing that described the old one, such as its revision or its server."""
    if model and model != params.generator.model:
        params = params.model_copy(update={"generator": GeneratorParams(model=model)})
    return with_settings(params, settings)


def generator_for(
    bundle: "Bundle", model: str | None, settings: Sequence[str] = (), must_score: bool = False
) -> "ModelIdentity":
    """`model`, or else the generator that made the bundle's labels: on the workspace's server for it, if any.

    The starter takes whichever model a server holds.
    """
    from codefilter.generators.loading import resolve_generator

    params, labelled_by = current_params(), bundle.manifest.generator
    if bundle.is_starter and not (model or must_score):
        given = with_settings(params.model_copy(update={"generator": GeneratorParams()}), settings)
        if given.generator.server and given.generator.model == GeneratorParams().model:
            from codefilter.generators.remote import identify_by_server

            return identify_by_server(given.generator, given.runtime, "--set generator.format")
    is_named_here = params.generator.model == labelled_by.model
    if not model and not (is_named_here and params.generator.server):
        precision = params.generator.precision if is_named_here else "auto"
        generator = labelled_by.settings().model_copy(update={"precision": precision})
        params = params.model_copy(update={"generator": generator})
    params = with_generator(params, model, settings)
    mode = bundle.manifest.prompt.mode
    return resolve_generator(params.generator, mode, params.runtime, "--set generator.format", labelled_by, must_score)
