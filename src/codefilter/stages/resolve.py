"""Stage `resolve`, which always runs: it pins each source and model to its current content."""

from importlib.util import find_spec

from codefilter.corpus.resolve import resolve_corpus
from codefilter.errors import InputError
from codefilter.generators.identity import ModelIdentity, identify
from codefilter.generators.loading import resolve_generator
from codefilter.params.schema import Params
from codefilter.pipeline.estimate import write_estimate
from codefilter.pipeline.experiments import origin_of
from codefilter.pipeline.resolved import read_base_model
from codefilter.retrieval.retrievers import pinned
from codefilter.runtime.storage import write_json
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    if params.train.has_token_model and params.train.deepspeed and not find_spec("deepspeed"):
        raise InputError('train.deepspeed needs DeepSpeed: install the extra, with pip install ".[deepspeed]".')
    resolve_corpus(workspace, params, origin_of(workspace))
    known = ModelIdentity.read(workspace.resolved_generator) if workspace.resolved_generator.exists() else None
    generator = resolve_generator(params.generator, params.prompt.mode, params.runtime, known=known)
    base_model = None
    if params.train.has_token_model:
        known = read_base_model(workspace) if workspace.resolved_base_model.exists() else None
        base_model = identify(
            params.base_model, params.prompt.mode, params.runtime.device, "base_model.format", known=known
        )
    for model in filter(None, (generator, base_model)):
        model.renderer(params.prompt)  # This refuses a missing marker or too short a context before any work.
    write_json(workspace.resolved_retriever, pinned(params.retrieve).model_dump())
    generator.write(workspace.resolved_generator)
    write_json(workspace.resolved_base_model, base_model.model_dump() if base_model else {})
    write_estimate(workspace.estimate, params, generator, base_model)
