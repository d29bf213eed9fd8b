"""Running a version's generator again on a sample of its tasks, to check the stored scores."""

import random
from typing import Any

from codefilter.audit.artifacts import VersionArtifacts
from codefilter.errors import CodeFilterError
from codefilter.generators.identity import ModelIdentity
from codefilter.labeling.scoring import Scorer, ScoringRequest
from codefilter.labeling.tables import rows_by_task
from codefilter.params.schema import SPLITS, RuntimeParams
from codefilter.runtime.cache import open_cache

# A tolerance is a share of the score, plus nats per token. Only fp32 on the same back end repeats itself closely.
EXACT, APPROXIMATE = (0.0, 0.001), (0.06, 0.05)


def rescore(
    artifacts: VersionArtifacts, generator: ModelIdentity, count: int, runtime: RuntimeParams
) -> dict[str, Any]:
    """The sample is drawn anew each time, so that nobody can know which scores will be looked at."""
    manifest = artifacts.bundle.manifest
    if not artifacts.bundle.is_labelled_for(generator):
        return {"tasks": 0, "scores": 0, "problems": [f"{generator.model} is no longer the model that made the labels"]}
    examples = list(artifacts.examples(*SPLITS))
    if not examples:
        raise CodeFilterError("This version's tasks are not here. Rescore in the workspace that trained it.")
    examples = random.sample(examples, min(count, len(examples)))
    with open_cache(None) as cache:  # The workspace's cache would only repeat the stored scores.
        requests = [
            ScoringRequest(example.task.cursor, example.task.target, example.candidates) for example in examples
        ]
        scorer = Scorer(generator, manifest.prompt, runtime, cache)
        scorer.renderer = artifacts.bundle.renderer  # It splits text as the labels' prompts were split.
        scored = scorer.score(requests)

    settings = {(model.precision, model.backend) for model in (generator, manifest.generator)}
    share, nats = EXACT if settings == {("fp32", "cpu")} else APPROXIMATE
    problems, gaps = [], []
    for example, (keys, values) in zip(examples, scored, strict=True):
        task = example.task
        table = artifacts.required("scores", f"{task.repository}.parquet")
        rows = [row for row in rows_by_task(table)[task.id] if row["role"] == "candidate"]
        if keys.skipped:
            problems.append(f"{task.repository}, task {task.id} can no longer be scored: {keys.skipped}")
        stored = [rows[0]["baseline"], *(row["log_likelihood"] for row in rows)]
        for rank, (old, new) in enumerate(zip(stored, values, strict=False)):
            gaps.append(abs(new - old))
            if not gaps[-1] <= share * abs(old) + nats * keys.target_tokens:
                where = f"{task.repository}, task {task.id}, {f'candidate {rank}' if rank else 'the baseline'}"
                problems.append(f"{where}: stored as {old:.3f}, scored now as {new:.3f}")
    largest = max(gaps, default=0)
    return {"tasks": len(examples), "scores": len(gaps), "largest_difference": largest, "problems": problems}
