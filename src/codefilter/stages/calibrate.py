"""Stage `calibrate`: thresholds from validation data, and the finished bundle."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from codefilter import __version__
from codefilter.bundle.bundle import CALIBRATION, GENERATOR_TOKENIZER, PROVENANCE, Bundle, Manifest
from codefilter.bundle.card import CARD, model_card
from codefilter.bundle.provenance import SHARED_TABLES, TEXT_TABLES, TRAINING_RECORD
from codefilter.corpus.store import Corpus, Snapshots
from codefilter.dependencies import STAGES, code_digest, stages_through
from codefilter.errors import CodeFilterError
from codefilter.evaluation.calibration import Answers, calibrate, choose_judge, question, threshold_within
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
from codefilter.runtime.storage import folder_digests, read_json, write_json, write_text
from codefilter.workspace import Workspace

# While it is calibrated, a judge must answer however unsure it is.
UNCALIBRATED = Policy(min_legal_probability=0)


def run(workspace: Workspace, params: Params) -> None:
    params = with_resolved_retriever(workspace, params)
    draft, runtime = _draft_bundle(workspace, params), params.runtime
    examples = [example for example in read_examples(workspace, "validation") if example.labels]
    answers, policies, curves = {}, {}, {}
    for judge in draft.manifest.policies:
        asked = map_with_filter(
            partial(question, params.train.enough_gain), examples, draft, judge, UNCALIBRATED, runtime
        )
        answers[judge] = list(track(asked, f"Calibrating {judge}", len(examples)))
        thresholds, curves[judge] = calibrate(answers[judge], params.filter.thresholds, params.calibrate)
        policy = params.filter.policy(thresholds)
        if params.filter.thresholds.pos is None and params.calibrate.kept_tokens:
            policy = _within_budget(draft, judge, policy, examples, answers[judge], params)
            curves[judge]["pos"].update(threshold=policy.thresholds.pos, tuned=True)
        policies[judge] = policy
        say(f"Thresholds of {judge}: {', '.join(f'{name} {value:.2f}' for name, value in policy.thresholds)}.")
        wanted = (name for name, given in params.filter.thresholds if given is None)
        if untuned := [name for name in wanted if not curves[judge][name]["tuned"]]:
            say(f"Too few validation examples to tune {' and '.join(untuned)}: raise sample.tasks.validation.")

    probes = probe_in_a_worker(token_model(draft, runtime), runtime) if draft.manifest.base_model else []
    calibrated = {"judge": choose_judge(answers), "policies": policies, "token_model_probes": probes}
    manifest, provenance = draft.manifest.model_copy(update=calibrated), _provenance(workspace, params)
    write_json(workspace.bundle / CALIBRATION, {"judges": curves})
    write_json(workspace.bundle / PROVENANCE, provenance)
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
        generator_probes=read_json(workspace.scores / PROBES)["probes"],
        token_model_probes=[],
    )
    return Bundle(workspace.bundle, manifest, hash="")


def _within_budget(
    draft: Bundle, judge: str, policy: Policy, examples: Sequence[Example], answers: Sequence[Answers], params: Params
) -> Policy:
    """The filter is run at each threshold, on the tasks in which it can keep anything."""
    likeliest = [max(probabilities["pos"] for probabilities, _ in task.polarity) for task in answers]

    def at(threshold: float) -> Policy:
        return policy.model_copy(update={"thresholds": policy.thresholds.model_copy(update={"pos": threshold})})

    def mean_kept(threshold: float) -> float:
        pairs = zip(examples, likeliest, strict=True)
        able = [example for example, best in pairs if best > threshold or policy.keep != "positive"]
        trial = UNCALIBRATED.model_copy(update={"keep": policy.keep, "thresholds": at(threshold).thresholds})
        return sum(map_with_filter(_kept_tokens, able, draft, judge, trial, params.runtime)) / max(len(examples), 1)

    say(f"Fitting {judge} to calibrate.kept_tokens.")
    return at(threshold_within(params.calibrate.kept_tokens or 0, mean_kept))


def _kept_tokens(context_filter: Filter, example: Example) -> int:
    selection = context_filter.select(example.task.cursor, candidates=example.candidates)
    if selection.outcome == "fallback":  # Counted as no tokens, a fault would lower the threshold.
        raise CodeFilterError(f"The judge failed on validation task {example.task.id}: {selection.reason}")
    return selection.tokens


def _provenance(workspace: Workspace, params: Params) -> dict[str, Any]:
    """It has no date, so that the same inputs give the same bundle."""
    corpus = Corpus(workspace.corpus)
    return {
        "code": {"version": __version__, "sha256": code_digest(*stages_through("calibrate"))},
        "params": {name: getattr(params, name).model_dump() for name in STAGES["calibrate"].params},
        "generator": ModelIdentity.read(workspace.resolved_generator).record(),
        "repositories": [asdict(own) for own in corpus.repositories()],
        "sketches": {
            repository.name: Sketch.of(file.text for file in corpus.files(repository.name)).encode()
            for repository in corpus.repositories()
            if repository.split != "test"
        },
        "projects": {own.name: own.project for own in Snapshots(workspace.snapshots).repositories() if own.files},
        "gates": {gate: pass_report(workspace, gate) for gate in ("leakage", "quality")},
        "data": {name: folder_digests(getattr(workspace, name)) for name in (*TEXT_TABLES, *SHARED_TABLES)},
        # What a DVC remote calls the tables that are pushed to it.
        "dvc_md5": {name: folder_digests(getattr(workspace, name), algorithm="md5") for name in SHARED_TABLES},
        "training": read_json(workspace.trained / TRAINING_RECORD),
    }
