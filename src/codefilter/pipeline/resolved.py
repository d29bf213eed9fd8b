"""What `resolve` pinned, as later stages read it."""

from codefilter.generators.identity import ModelIdentity
from codefilter.params.schema import Params, RetrieveParams
from codefilter.runtime.storage import read_json
from codefilter.workspace import Workspace


def read_base_model(workspace: Workspace) -> ModelIdentity | None:
    """The base model, or None if no judge needs one."""
    document = read_json(workspace.resolved_base_model)
    return ModelIdentity.model_validate(document) if document else None


def with_resolved_retriever(workspace: Workspace, params: Params) -> Params:
    retrieve = RetrieveParams.model_validate(read_json(workspace.resolved_retriever))
    return params.model_copy(update={"retrieve": retrieve})
