"""Stage `calibrate`: thresholds from validation data, and the finished bundle."""

import shutil
from collections.abc import Sequence
from functools import lru_cache, partial

from codefilter.bundle.bundle import CALIBRATION, GENERATOR_TOKENIZER, PROVENANCE, Bundle, Manifest
from codefilter.bundle.card import CARD, model_card
from codefilter.bundle.provenance import TRAINING_RECORD, collect_provenance
from codefilter.errors import CodeFilterError
from codefilter.filtering.judge import Judge
from codefilter.filtering.judges import JudgeFiles, map_with_judge
from codefilter.filtering.loop import admit
from codefilter.generators.identity import ModelIdentity
from codefilter.generators.loading import probe_in_a_worker
from codefilter.generators.prompts import Renderer
from codefilter.labeling.tables import PROBES, Example, read_examples
from codefilter.params.schema import Params, Policy, PromptParams
from codefilter.progress import say, track
from codefilter.stages.resolved import read_base_model, with_resolved_retriever
from codefilter.storage import read_json, write_json, write_text
from codefilter.training.calibration import Answers, calibrate, choose_judge, question, threshold_within
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    params = with_resolved_retriever(workspace, params)
    generator, base = ModelIdentity.read(workspace.resolved_generator), read_base_model(workspace)
    examples = [example for example in read_examples(workspace, "validation") if example.labels]
    trained = partial(JudgeFiles, folder=workspace.trained, base_model=base, prompt=params.prompt)
    answers, policies, curves = {}, {}, {}
    for judge in dict.fromkeys(params.train.judges):
        files = trained(judge)
        ask = partial(question, params.train.enough_gain)
        asked = map_with_judge(ask, examples, files, params.runtime)
        answers[judge] = list(track(asked, f"Calibrating {judge}", len(examples)))
        thresholds, curves[judge] = calibrate(answers[judge], params.filter.thresholds, params.calibrate)
        policy = params.filter.policy(thresholds)
        if params.filter.thresholds.pos is None and params.calibrate.kept_tokens:
            policy = _within_budget(policy, files, examples, answers[judge], generator, params)
            curves[judge]["pos"].update(threshold=policy.thresholds.pos, tuned=True)
        policies[judge] = policy
        say(f"Thresholds of {judge}: {', '.join(f'{name} {value:.2f}' for name, value in policy.thresholds)}.")
        if untuned := [
            name for name, given in params.filter.thresholds if given is None and not curves[judge][name]["tuned"]
        ]:
            say(f"Too few validation examples to tune {' and '.join(untuned)}: raise sample.tasks.validation.")

    shutil.copytree(workspace.trained, workspace.bundle, ignore=shutil.ignore_patterns(TRAINING_RECORD))
    generator.renderer(params.prompt).tokenizer.save(workspace.bundle / GENERATOR_TOKENIZER)
    write_json(workspace.bundle / CALIBRATION, {"judges": curves})
    provenance = collect_provenance(workspace, params)
    write_json(workspace.bundle / PROVENANCE, provenance)
    token_model = trained("tokens").token_model(params.runtime) if base else None
    manifest = Manifest(
        judge=choose_judge(answers),
        policies=policies,
        languages=params.ingest.languages,
        retrieve=params.retrieve,
        prompt=params.prompt,
        generator=generator,
        base_model=base,
        generator_probes=read_json(workspace.scores / PROBES)["probes"],
        token_model_probes=probe_in_a_worker(token_model, params.runtime) if token_model else [],
    )
    write_text(workspace.bundle / CARD, model_card("CodeFilter", manifest, provenance))
    Bundle.seal(workspace.bundle, manifest)
    say(f"The bundle serves the {manifest.judge} judge.")


def _within_budget(
    policy: Policy,
    files: JudgeFiles,
    examples: Sequence[Example],
    answers: Sequence[Answers],
    generator: ModelIdentity,
    params: Params,
) -> Policy:
    """The real loop is replayed at each threshold, on the tasks in which it can keep anything."""
    likeliest = [max(given["pos"] for given, _ in own.polarity) for own in answers]

    def at(threshold: float) -> Policy:
        return policy.model_copy(update={"thresholds": policy.thresholds.model_copy(update={"pos": threshold})})

    def mean_kept(threshold: float) -> float:
        able = [
            own for own, best in zip(examples, likeliest, strict=True) if best > threshold or policy.keep != "positive"
        ]
        replay = partial(_kept_tokens, at(threshold), generator.model_dump_json(), params.prompt.model_dump_json())
        return sum(map_with_judge(replay, able, files, params.runtime)) / max(len(examples), 1)

    say(f"Fitting {files.name} to calibrate.kept_tokens.")
    return at(threshold_within(params.calibrate.kept_tokens or 0, mean_kept))


def _kept_tokens(policy: Policy, generator: str, prompt: str, judge: Judge, example: Example) -> int:
    selection = admit(example.task.cursor, lambda _: example.candidates, judge, policy, _renderer(generator, prompt))
    if selection.outcome == "fallback":  # counted as no tokens, it would lower the threshold
        raise CodeFilterError(f"The judge failed on validation task {example.task.id}: {selection.reason}")
    return selection.tokens


@lru_cache(maxsize=1)
def _renderer(generator: str, prompt: str) -> Renderer:
    return ModelIdentity.model_validate_json(generator).renderer(PromptParams.model_validate_json(prompt))
