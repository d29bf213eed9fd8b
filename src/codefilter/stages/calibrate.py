"""Stage `calibrate`: thresholds from validation data, and the finished bundle."""

import shutil
from functools import partial

from codefilter.bundle.bundle import CALIBRATION, GENERATOR_TOKENIZER, PROVENANCE, Bundle, Manifest
from codefilter.bundle.provenance import TRAINING_RECORD, collect_provenance
from codefilter.filtering.judges import JudgeFiles, map_with_judge
from codefilter.generators.identity import ModelIdentity
from codefilter.labeling.tables import read_examples
from codefilter.params.schema import Params
from codefilter.progress import say, track
from codefilter.storage import write_json
from codefilter.training.calibration import calibrate, question
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    generator, base = map(ModelIdentity.read, (workspace.resolved_generator, workspace.resolved_base_model))
    examples = [example for example in read_examples(workspace, "validation") if example.labels]
    policies, curves = {}, {}
    for judge in params.train.judges:
        files = JudgeFiles(judge, workspace.trained, base, params.prompt, min_legal_probability=0)
        answers = map_with_judge(partial(question, params.train.enough_gain), examples, files, params.runtime)
        answered = list(track(answers, f"Calibrating {judge}", len(examples)))
        thresholds, curves[judge] = calibrate(answered, params.filter.thresholds, params.calibrate)
        policies[judge] = params.filter.model_copy(update={"thresholds": thresholds})
        say(f"Thresholds of {judge}: {', '.join(f'{name} {value:.2f}' for name, value in thresholds)}.")

    shutil.copytree(workspace.trained, workspace.bundle, ignore=shutil.ignore_patterns(TRAINING_RECORD))
    generator.renderer(params.prompt).tokenizer.save(workspace.bundle / GENERATOR_TOKENIZER)
    write_json(workspace.bundle / CALIBRATION, {"judges": curves})
    write_json(workspace.bundle / PROVENANCE, collect_provenance(workspace, params))
    manifest = Manifest(
        judge=max(curves, key=lambda judge: curves[judge]["pos"]["average_precision"] or 0),
        policies=policies,
        languages=params.ingest.languages,
        retrieve=params.retrieve,
        prompt=params.prompt,
        generator=generator,
        base_model=base,
    )
    Bundle.seal(workspace.bundle, manifest)
