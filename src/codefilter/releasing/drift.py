"""A gate outside `dvc.yaml`: has a new generator moved the label shares too far from the champion's?

As a stage it would depend on the registry, and each promotion would make the whole pipeline look out of date.
"""

from codefilter import gates
from codefilter.bundle.bundle import PROVENANCE
from codefilter.generators.identity import ModelIdentity
from codefilter.labeling.tables import LABELS, read_columns
from codefilter.params.schema import Params
from codefilter.registry.client import BUNDLE_ARTIFACT, CHAMPION, Registry
from codefilter.registry.store import aliases


def check(registry: Registry, params: Params) -> None:
    workspace = registry.workspace
    (workspace.gates / "drift.json").unlink(missing_ok=True)
    if not (number := aliases(registry).get(CHAMPION)):
        return
    champion = registry.document(registry.numbered(number), f"{BUNDLE_ARTIFACT}/{PROVENANCE}")
    is_new = ModelIdentity.read(workspace.resolved_generator).fingerprint != champion["generator"]["fingerprint"]
    # With other thresholds or candidates, the shares are meant to differ.
    is_comparable = params.label.model_dump() == champion["params"]["label"]
    if is_new and is_comparable and params.retrieve.retriever == champion["params"]["retrieve"]["retriever"]:
        from codefilter.labeling.quality import check_drift

        labels = read_columns(workspace.labels, LABELS, ["role", "polarity"]).to_pandas()
        shares = champion["gates"]["quality"]["shares"]["all"]
        gates.conclude(workspace, "drift", check_drift(labels, shares, params.retrain.max_drift), {"champion": number})
