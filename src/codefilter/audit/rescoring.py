"""Running a version's generator again on a sample of its tasks: were the raw scores ever true?"""

import random
from typing import Any

from codefilter.audit.evidence import Evidence
from codefilter.errors import CodeFilterError
from codefilter.generators.identity import ModelIdentity
from codefilter.labeling.scoring import Scorer, ScoringRequest
from codefilter.labeling.tables import rows_by_task
from codefilter.params.schema import SPLITS, RuntimeParams
from codefilter.runtime.cache import open_cache

# A share of the score, and nats a token. Only fp32 on the same back end repeats itself closely.
EXACT, APPROXIMATE = (0.0, 0.001), (0.06, 0.05)


def rescore(evidence: Evidence, generator: ModelIdentity, count: int, runtime: RuntimeParams) -> dict[str, Any]:
    """The sample is drawn anew each time, so that nobody can know which scores will be looked at."""
    manifest = evidence.bundle.manifest
    if not evidence.bundle.is_labelled_for(generator):
        return {"tasks": 0, "scores": 0, "problems": [f"{generator.model} is no longer the model that made the labels"]}
    examples = list(evidence.examples(*SPLITS))
    if not examples:
        raise CodeFilterError("This version's tasks are not here. Rescore in the workspace that trained it.")
    examples = random.sample(examples, min(count, len(examples)))
    with open_cache(None) as cache:  # the workspace's cache would only repeat the stored scores
        questions = [ScoringRequest(own.task.cursor, own.task.target, own.candidates) for own in examples]
        scorer = Scorer(generator, manifest.prompt, runtime, cache)
        scorer.renderer = evidence.bundle.renderer  # it splits text as the labels' prompts were split
        scored = scorer.score(questions)

    settings = {(own.precision, own.backend) for own in (generator, manifest.generator)}
    share, nats = EXACT if settings == {("fp32", "cpu")} else APPROXIMATE
    problems, gaps = [], []
    for example, (ticket, values) in zip(examples, scored, strict=True):
        task = example.task
        table = evidence.required("scores", f"{task.repository}.parquet")
        rows = [row for row in rows_by_task(table)[task.id] if row["role"] == "candidate"]
        if ticket.skipped:
            problems.append(f"{task.repository}, task {task.id} can no longer be scored: {ticket.skipped}")
        stored = [rows[0]["baseline"], *(row["log_likelihood"] for row in rows)]
        for rank, (then, now) in enumerate(zip(stored, values, strict=False)):
            gaps.append(abs(now - then))
            if not gaps[-1] <= share * abs(then) + nats * ticket.target_tokens:
                what = f"candidate {rank}" if rank else "the baseline"
                problems.append(
                    f"{task.repository}, task {task.id}, {what}: stored as {then:.3f}, scored now as {now:.3f}"
                )
    return {
        "tasks": len(examples),
        "scores": len(gaps),
        "largest_difference": max(gaps, default=0),
        "problems": problems,
    }
