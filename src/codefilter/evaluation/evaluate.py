"""Evaluating a bundle: its real admission loop in front of a frozen generator, beside the other arms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from codefilter.bundle.bundle import Bundle
from codefilter.bundle.evaluation import Evaluation
from codefilter.components import JUDGES
from codefilter.errors import InputError
from codefilter.evaluation import intervals
from codefilter.evaluation.arms import Arm, in_every_arm, kept_by, paper_arms, standard_arms
from codefilter.evaluation.conclusions import BASELINES
from codefilter.evaluation.inference import generate_all, select_all
from codefilter.evaluation.metrics import Metric, TaskContext, repoeval
from codefilter.evaluation.summary import (
    Prediction,
    summarize_judge,
    summarize_predictions,
    summarize_ranking,
)
from codefilter.filtering.filter import Filter, map_with_filter
from codefilter.filtering.loop import Selection
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.identity import ModelIdentity
from codefilter.judges.loading import token_model
from codefilter.labeling.tables import Example
from codefilter.params.schema import Params, RuntimeParams
from codefilter.runtime.cache import ResultCache


@dataclass(frozen=True)
class EvaluationRun:
    summary: Evaluation
    predictions: list[Prediction]
    selections: dict[str, Selection]  # These are the served judge's, by task.


def evaluate(
    examples: Sequence[Example],
    bundle: Bundle,
    generator: ModelIdentity,
    params: Params,
    cache: ResultCache,
    retrieval_seconds: Mapping[str, float] | None = None,
    jaccard: Arm | None = None,
    metric: Metric = repoeval,
    whole_functions: bool = False,
    brief: bool = False,
    starter: Bundle | None = None,
) -> EvaluationRun:
    """Run every arm. `jaccard` holds the paper's candidates, if the examples' come from another retriever.

    With `whole_functions`, a function is generated to its end even if the metric reads less, as its tests need.
    With `brief`, a task without labels gets only the filter, no retrieval and full retrieval.
    The `starter` judges the same candidates.
    """
    if not examples:
        raise InputError("There is no task to evaluate on.")
    manifest, runtime = bundle.manifest, params.runtime
    builder = RequestBuilder(generator, generator.renderer(manifest.prompt))
    labelled = in_every_arm(examples, brief)
    subset = [example.task.id for example in labelled]
    by_judge = {
        judge: select_all(examples if judge == manifest.judge else labelled, bundle, runtime, cache, judge)
        for judge in (manifest.policies if labelled else [manifest.judge])
    }
    for selections in by_judge.values():
        for task, selection in selections.items():
            if retrieval_seconds and selection.outcome != "enough_at_start":
                selection.timings["retrieve"] = retrieval_seconds[task]

    served = by_judge[manifest.judge]
    arms = standard_arms(examples, served, builder.renderer, bool(jaccard), brief)
    if manifest.has_paper_candidates:
        arms["jaccard_all"] = arms["all"]
    arms |= {f"filter_{judge}": kept_by(selected) for judge, selected in by_judge.items() if judge != manifest.judge}
    if starter:
        arms["starter"] = kept_by(select_all(examples, starter, runtime, cache))
    if params.evaluate.non_negative:
        policy = bundle.policy().model_copy(update={"keep": "non_negative"})
        arms["filter_non_negative"] = kept_by(select_all(labelled, bundle, runtime, cache, policy=policy))
    run = partial(predict, examples, params=params, cache=cache, metric=metric, whole_functions=whole_functions)
    predictions = run(arms, builder)
    if jaccard:
        paper = generator.renderer(manifest.prompt.model_copy(update={"chunk_style": "comment"}))
        jaccard_arms = paper_arms(jaccard, served, subset, paper, builder.renderer)
        baselines = run(jaccard_arms, RequestBuilder(generator, paper))
        predictions = sorted(predictions + baselines, key=lambda prediction: prediction.arm not in BASELINES)
    if params.evaluate.self_generation and "tokens" in by_judge:
        model = token_model(bundle, runtime)
        arm = {example.task.id: by_judge["tokens"][example.task.id].kept for example in labelled}
        own_builder = RequestBuilder(model, model.renderer(manifest.prompt), manifest.has_control_tokens)
        predictions += run({"filter_own": arm}, own_builder)

    judges = {}
    for judge, selections in by_judge.items():
        ranking = summarize_ranking(labelled, _probabilities(labelled, bundle, judge, selections, runtime))
        judges[judge] = summarize_judge(examples, selections, ranking)
    repositories = [example.task.repository for example in examples]
    summary = Evaluation(
        bundle=bundle.hash,
        generator=generator,
        judge=manifest.judge,
        profile=metric.__name__,
        tasks=len(examples),
        repositories=len(set(repositories)),
        resampled_by=intervals.resampled_by(repositories),
        judges=judges,
        **summarize_predictions(examples, predictions),
    )
    return EvaluationRun(summary, predictions, served)


def _probabilities(
    examples: Sequence[Example], bundle: Bundle, judge: str, selections: Mapping[str, Selection], runtime: RuntimeParams
) -> dict[str, list[float]]:
    """P(pos) of every candidate, alone. A language model costs too much for that: it gives those that it judged."""
    if JUDGES[judge].is_language_model:
        return {task: [decision.probabilities["pos"] for decision in run.decisions] for task, run in selections.items()}
    examples = [example for example in examples if example.labels]
    rows = map_with_filter(positive_probabilities, examples, bundle, judge, bundle.policy(judge), runtime)
    return {example.task.id: row for example, row in zip(examples, rows, strict=True)}


def positive_probabilities(context_filter: Filter, example: Example) -> list[float]:
    """P(pos) of each candidate, with nothing kept."""
    session, candidates = context_filter.judge.start(example.task.cursor), example.candidates
    return [session.polarity([], candidates, index)["pos"] for index in range(len(candidates))]


def predict(
    examples: Sequence[Example],
    arms: Mapping[str, Arm],
    builder: RequestBuilder,
    params: Params,
    cache: ResultCache,
    metric: Metric = repoeval,
    whole_functions: bool = False,
) -> list[Prediction]:
    tasks = {example.task.id: example.task for example in examples}
    predictions = []
    for arm, completions in generate_all(tasks, arms, builder, params, cache, metric, whole_functions).items():
        for task_id, completion in completions.items():
            task, chunks = tasks[task_id], builder.renderer.within_budget(arms[arm][task_id])
            match = metric(completion.text, task.target, TaskContext.of(task))
            predictions.append(
                Prediction(
                    arm=arm,
                    task=task_id,
                    repository=task.repository,
                    kind=task.kind,
                    prediction=completion.text,
                    exact_match=bool(match.exact),
                    edit_similarity=match.similarity,
                    log_likelihood=completion.reference_log_likelihood,
                    chunks=len(chunks),
                    tokens=builder.renderer.tokens(chunks),
                    prefill_seconds=completion.prefill_seconds,
                    decode_seconds=completion.decode_seconds,
                    identifier_match=None if match.identifier_match is None else bool(match.identifier_match),
                    identifier_f1=match.identifier_f1,
                )
            )
    return predictions
