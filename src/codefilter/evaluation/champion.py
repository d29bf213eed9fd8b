"""The filter beside the version that was the champion when it was evaluated. This is for the report alone.

The flow names that version in a file that DVC does not track, so that a promotion makes no stage stale.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from codefilter.bundle.bundle import Bundle
from codefilter.bundle.evaluation import Estimate
from codefilter.bundle.provenance import TrainingSketches
from codefilter.errors import BlockedError, InputError
from codefilter.evaluation.arms import kept_by
from codefilter.evaluation.evaluate import predict
from codefilter.evaluation.inference import select_all
from codefilter.evaluation.overlap import split_overlap
from codefilter.evaluation.suites import workspace_suite
from codefilter.evaluation.summary import Prediction, difference
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.identity import ModelIdentity
from codefilter.params.schema import Params
from codefilter.runtime.cache import ResultCache
from codefilter.runtime.progress import say
from codefilter.runtime.storage import read_json
from codefilter.workspace import Workspace


@dataclass(frozen=True)
class AgainstChampion:
    version: int
    lead: Estimate | None  # It is None if there is nothing to compare.
    is_same: bool = False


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
    version, split = named["version"], params.evaluate.split
    try:
        champion = Bundle.open(Path(named["folder"]))
        if champion.hash == bundle.hash:
            return AgainstChampion(version, None, is_same=True)
        champion.require_mode(bundle.manifest.prompt.mode)
        sketches = TrainingSketches(champion.provenance.decoded_sketches(), [])
        leaked = split_overlap(champion, workspace, split, sketches).repositories if split == "test" else ()
        examples = workspace_suite(workspace, split, champion, None, leaked).examples
        kept = kept_by(select_all(examples, champion, params.runtime, cache))
    except (InputError, BlockedError) as error:  # It may not know a new language, for one.
        say(f"The report does not compare with the champion. {error}")
        return AgainstChampion(version, None)
    builder = RequestBuilder(generator, generator.renderer(champion.manifest.prompt))
    theirs = {row.task: row for row in predict(examples, {"champion": kept}, builder, params, cache)}
    ours = {row.task: row for row in predictions if row.arm == "filter"}
    return AgainstChampion(version, difference(ours, theirs).exact_match)
