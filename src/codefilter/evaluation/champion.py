"""The filter beside the version that was the champion when it was evaluated. This is for the report alone.

The flow names that version in a file that DVC does not track, so that a promotion makes no stage stale.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from codefilter.bundle.bundle import Bundle
from codefilter.bundle.evaluation import Estimate
from codefilter.evaluation.arms import kept_by
from codefilter.evaluation.evaluate import predict
from codefilter.evaluation.inference import select_all
from codefilter.evaluation.suites import workspace_suite
from codefilter.evaluation.summary import Prediction, difference
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.identity import ModelIdentity
from codefilter.params.schema import Params
from codefilter.runtime.cache import ResultCache
from codefilter.runtime.storage import read_json
from codefilter.workspace import Workspace


@dataclass(frozen=True)
class AgainstChampion:
    version: int
    lead: Estimate | None  # It is None if this very filter is the champion.


def against_champion(
    workspace: Workspace,
    bundle: Bundle,
    predictions: Sequence[Prediction],
    generator: ModelIdentity,
    params: Params,
    cache: ResultCache,
) -> AgainstChampion | None:
    named = read_json(workspace.champion) if workspace.champion.exists() else {}
    if not (named and Path(named["folder"]).is_dir()):
        return None
    champion = Bundle.open(Path(named["folder"]))
    if champion.hash == bundle.hash:
        return AgainstChampion(named["version"], None)
    if champion.manifest.prompt.mode != bundle.manifest.prompt.mode:
        return None
    examples = workspace_suite(workspace, params.evaluate.split, champion).examples
    kept = kept_by(select_all(examples, champion, params.runtime, cache))
    builder = RequestBuilder(generator, generator.renderer(champion.manifest.prompt))
    theirs = {row.task: row for row in predict(examples, {"champion": kept}, builder, params, cache)}
    ours = {row.task: row for row in predictions if row.arm == "filter"}
    return AgainstChampion(named["version"], difference(ours, theirs).exact_match)
