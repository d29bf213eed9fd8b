"""A gate outside `dvc.yaml`: it stops a new generator that moves the label shares too far from the champion's.

As a stage it would depend on the registry, and each promotion would make the whole pipeline look out of date.
"""

from codefilter import gates
from codefilter.generators.identity import ModelIdentity
from codefilter.labeling.tables import LABELS, read_columns
from codefilter.params.schema import Params
from codefilter.registry.client import CHAMPION, Registry
from codefilter.registry.store import aliases


def check(registry: Registry, params: Params) -> None:
    workspace = registry.workspace
    (workspace.gates / "drift.json").unlink(missing_ok=True)
    if not (number := aliases(registry).get(CHAMPION)):
        return
    champion = registry.provenance(registry.numbered(number))
    is_new = ModelIdentity.read(workspace.resolved_generator).fingerprint != champion.generator.fingerprint
    # With other thresholds or candidates, the shares are meant to differ.
    is_comparable = (
        params.label == champion.params.label and params.retrieve.retriever == champion.params.retrieve.retriever
    )
    if is_new and is_comparable:
        from codefilter.labeling.quality import check_drift

        labels = read_columns(workspace.labels, LABELS, ["role", "polarity"]).to_pandas()
        shares = champion.gates["quality"].shares["all"]
        gates.conclude(workspace, "drift", check_drift(labels, shares, params.retrain.max_drift), champion=number)
