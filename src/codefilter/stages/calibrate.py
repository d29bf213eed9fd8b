"""Stage `calibrate`: thresholds from validation data, and the finished bundle."""

import math
import shutil
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from codefilter import __version__
from codefilter.bundle.bundle import CALIBRATION, GENERATOR_TOKENIZER, PROVENANCE, Bundle, Manifest
from codefilter.bundle.calibration import Calibration
from codefilter.bundle.card import CARD, model_card
from codefilter.bundle.provenance import (
    SHARED_TABLES,
    TEXT_TABLES,
    TRAINING_RECORD,
    CodeVersion,
    Provenance,
    RecordedParams,
)
from codefilter.corpus.store import Corpus, Snapshots
from codefilter.dependencies import STAGES, code_digest, stages_through
from codefilter.errors import CodeFilterError
from codefilter.evaluation.calibration import JudgeOutputs, calibrate, choose_judge, collect_outputs, threshold_within
from codefilter.filtering.filter import Filter, map_with_filter
from codefilter.gates import pass_report
from codefilter.generators.identity import ModelIdentity
from codefilter.generators.loading import probe_in_a_worker
from codefilter.judges.loading import token_model
from codefilter.labeling.tables import PROBES, Example, read_examples
from codefilter.params.schema import Params, Policy
from codefilter.pipeline.resolved import read_base_model, with_resolved_retriever
from codefilter.repository.sketches import Sketch
from codefilter.runtime.progress import say, track
from codefilter.runtime.storage import folder_digests, read_json, write_text
from codefilter.workspace import Workspace

# While it is calibrated, a judge must give probabilities however unsure it is.
UNCALIBRATED = Policy(min_legal_probability=0)


def run(workspace: Workspace, params: Params) -> None:
    params = with_resolved_retriever(workspace, params)
    draft, runtime = _draft_bundle(workspace, params), params.runtime
    examples = [example for example in read_examples(workspace, "validation") if example.labels]
    outputs, policies, curves = {}, {}, {}
    for judge in draft.manifest.policies:
        collect = partial(collect_outputs, params.train.enough_gain)
        results = map_with_filter(collect, examples, draft, judge, UNCALIBRATED, runtime)
        outputs[judge] = list(track(results, f"Calibrating {judge}", len(examples)))
        thresholds, curves[judge] = calibrate(outputs[judge], params.filter.thresholds, params.calibrate)
        policy = params.filter.policy(thresholds)
        if params.filter.thresholds.pos is None and params.calibrate.kept_tokens:
            policy = _within_budget(draft, judge, policy, examples, outputs[judge], params)
            fitted = {"threshold": policy.thresholds.pos, "tuned": True}
            curves[judge]["pos"] = curves[judge]["pos"].model_copy(update=fitted)
        policies[judge] = policy
        say(f"Thresholds of {judge}: {', '.join(f'{name} {value:.2f}' for name, value in policy.thresholds)}.")
        wanted = (name for name, given in params.filter.thresholds if given is None)
        if untuned := [name for name in wanted if not curves[judge][name].tuned]:
            say(f"Too few validation examples to tune {' and '.join(untuned)}: raise sample.tasks.validation.")

    probes = probe_in_a_worker(token_model(draft, runtime), runtime) if draft.manifest.base_model else []
    calibrated = {"judge": choose_judge(outputs), "policies": policies, "token_model_probes": probes}
    manifest, provenance = draft.manifest.model_copy(update=calibrated), _provenance(workspace, params)
    Calibration(judges=curves).write(workspace.bundle / CALIBRATION)
    provenance.write(workspace.bundle / PROVENANCE)
    write_text(workspace.bundle / CARD, model_card("CodeFilter", manifest, provenance))
    Bundle.seal(workspace.bundle, manifest)
    say(f"The bundle serves the {manifest.judge} judge.")


def _draft_bundle(workspace: Workspace, params: Params) -> Bundle:
    """The trained judges in the bundle's folder. Its manifest is not yet written, so nothing else can open it."""
    generator = ModelIdentity.read(workspace.resolved_generator)
    shutil.copytree(workspace.trained, workspace.bundle, ignore=shutil.ignore_patterns(TRAINING_RECORD))
    generator.renderer(params.prompt).tokenizer.save(workspace.bundle / GENERATOR_TOKENIZER)
    manifest = Manifest(
        judge=params.train.judges[0],
        policies=dict.fromkeys(params.train.judges, UNCALIBRATED),
        languages=params.ingest.languages,
        retrieve=params.retrieve,
        prompt=params.prompt,
        generator=generator,
        base_model=read_base_model(workspace),
        control_head=params.train.control_head,
        generator_probes=read_json(workspace.scores / PROBES)["probes"],
        token_model_probes=[],
    )
    return Bundle(workspace.bundle, manifest, hash="")


class _KeptTokens(NamedTuple):
    """The tokens that the filter keeps on one task, at any threshold for pos from `low` up to but not at `high`."""

    tokens: int
    low: float
    high: float


def _within_budget(
    draft: Bundle,
    judge: str,
    policy: Policy,
    examples: Sequence[Example],
    outputs: Sequence[JudgeOutputs],
    params: Params,
) -> Policy:
    """Bisect the threshold for pos with the real loop. A task is run again only if its decisions would be new."""
    known = [_known_runs(draft, policy, *pair) for pair in zip(examples, outputs, strict=True)]

    def with_threshold(threshold: float) -> Policy:
        return policy.model_copy(update={"thresholds": policy.thresholds.model_copy(update={"pos": threshold})})

    def mean_kept(threshold: float) -> float:
        tokens = {
            index: run.tokens for index, runs in enumerate(known) for run in runs if run.low <= threshold < run.high
        }
        missing = [index for index in range(len(examples)) if index not in tokens]
        trial = with_threshold(threshold).model_copy(update={"min_legal_probability": 0})
        results = map_with_filter(
            _kept_tokens, (examples[index] for index in missing), draft, judge, trial, params.runtime
        )
        for result, index in zip(results, missing, strict=True):
            known[index].append(result)
            tokens[index] = result.tokens
        return sum(tokens.values()) / max(len(examples), 1)

    say(f"Fitting {judge} to calibrate.kept_tokens.")
    return with_threshold(threshold_within(params.calibrate.kept_tokens or 0, mean_kept))


def _known_runs(draft: Bundle, policy: Policy, example: Example, outputs: JudgeOutputs) -> list[_KeptTokens]:
    """What follows from each candidate's probabilities alone."""
    if policy.keep == "non_negative":
        return []
    alone = [probabilities["pos"] for probabilities, _ in outputs.polarity]
    runs = [_KeptTokens(0, max(alone), math.inf)]
    if policy.keep == "best":
        best = example.candidates[alone.index(max(alone))]
        retrieves = outputs.more[0][0] > policy.thresholds.more
        runs.append(_KeptTokens(draft.renderer.tokens([best]) if retrieves else 0, 0, max(alone)))
    return runs


def _kept_tokens(context_filter: Filter, example: Example) -> _KeptTokens:
    selection = context_filter.select(example.task.cursor, candidates=example.candidates)
    if selection.outcome == "fallback":  # Counted as no tokens, a fault would lower the threshold.
        raise CodeFilterError(f"The judge failed on validation task {example.task.id}: {selection.reason}")
    rejected = [decision.probabilities["pos"] for decision in selection.decisions if decision.polarity != "pos"]
    accepted = [decision.probabilities["pos"] for decision in selection.decisions if decision.polarity == "pos"]
    return _KeptTokens(selection.tokens, max(rejected, default=0), min(accepted, default=math.inf))


def _provenance(workspace: Workspace, params: Params) -> Provenance:
    """It has no date, so that the same inputs give the same bundle."""
    corpus, snapshots = Corpus(workspace.corpus), Snapshots(workspace.snapshots).repositories()
    return Provenance(
        code=CodeVersion(version=__version__, sha256=code_digest(*stages_through("calibrate"))),
        params=RecordedParams(**params.model_dump(include=set(STAGES["calibrate"].params))),
        generator=ModelIdentity.read(workspace.resolved_generator),
        repositories=corpus.repositories(),
        sketches={
            repository.name: Sketch.of(file.text for file in corpus.files(repository.name)).encode()
            for repository in corpus.repositories()
            if repository.split != "test"
        },
        projects={snapshot.name: snapshot.project for snapshot in snapshots if snapshot.files},
        gates={gate: pass_report(workspace, gate) for gate in ("leakage", "quality")},
        data={name: folder_digests(getattr(workspace, name)) for name in (*TEXT_TABLES, *SHARED_TABLES)},
        dvc_md5={name: folder_digests(getattr(workspace, name), algorithm="md5") for name in SHARED_TABLES},
        training=read_json(workspace.trained / TRAINING_RECORD),
    )
