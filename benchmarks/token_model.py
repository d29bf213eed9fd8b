"""The control-token model as a judge, as a plug-in before the frozen generator, and as its own generator.

python benchmarks/token_model.py WORKSPACE [--split test] [--limit N]

The labelled tasks come first, and only they count toward average precision. A run resumes.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from lead import Comparison
from scipy.special import expit, logit

from codefilter.bundle.bundle import Bundle
from codefilter.bundle.evaluation import Estimate, RankingMetrics
from codefilter.evaluation import intervals
from codefilter.evaluation.arms import kept_by
from codefilter.evaluation.evaluate import predict
from codefilter.evaluation.inference import select_all
from codefilter.evaluation.summary import Prediction, difference, summarize_ranking
from codefilter.filtering.loop import Decision, Selection
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.identity import ModelIdentity
from codefilter.judges.loading import token_model
from codefilter.judges.tokens.head import HEAD, Head
from codefilter.labeling.tables import Example, read_examples
from codefilter.params.file import load_params
from codefilter.params.schema import RetrieveParams
from codefilter.runtime.cache import open_cache
from codefilter.workspace import Workspace


def show(name: str, estimate: Estimate, signed: bool = False) -> None:
    interval = f"[{estimate.low:.3f}, {estimate.high:.3f}]" if estimate.low is not None else ""
    print(f"| {name} | {estimate.value:{'+' * signed}.3f} {interval} | {estimate.n:,} |", flush=True)


def show_ranking(examples: list[Example], selections: dict[str, Selection], head: Path) -> None:
    def ranking(probability: Callable[[Decision], float]) -> RankingMetrics:
        rows = {task: list(map(probability, selection.decisions)) for task, selection in selections.items()}
        return summarize_ranking(examples, rows)

    judged = ranking(lambda decision: decision.probabilities["pos"])
    show(f"Average precision, where chance is {judged.chance:.2f}", judged.judge)
    show("The same of the retriever's score", judged.retriever)
    show("The difference", judged.gain, signed=True)
    if head.exists() and (fitted := Head.read(head).pos.with_score).slope:
        # The score adds to the logit, so taking its part away leaves the model's own order.
        alone = ranking(lambda row: expit(logit(row.probabilities["pos"]) - fitted.score_weight * row.chunk.score))
        show("Average precision without the retriever's score", alone.judge)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--limit", type=int, help="tasks")
    parser.add_argument("--no-jaccard", action="store_true", help="leave out full retrieval, which is the slowest")
    options = parser.parse_args()
    workspace = Workspace(options.workspace)
    bundle, params = Bundle.open(workspace.bundle), load_params(workspace.params)
    manifest, tuned = bundle.manifest, token_model(bundle, params.runtime)
    assert manifest.base_model
    drawn = sorted(read_examples(workspace, options.split), key=lambda example: (not example.labels, example.task.id))
    examples = sorted(drawn[: options.limit], key=lambda example: example.task.repository)
    repositories = [example.task.repository for example in examples]

    with open_cache(workspace.results) as cache:
        selections = select_all(examples, bundle, params.runtime, cache, "tokens")
        arms = {"tokens": kept_by(selections)}

        def complete(model: ModelIdentity, has_control_tokens: bool = False) -> dict[str, Prediction]:
            builder = RequestBuilder(model, model.renderer(manifest.prompt), has_control_tokens)
            return {prediction.task: prediction for prediction in predict(examples, arms, builder, params, cache)}

        fallbacks = sum(selection.outcome == "fallback" for selection in selections.values())
        print(f"{len(examples):,} tasks of {len(set(repositories))} repositories, {fallbacks} fallbacks")
        print("| Figure | Value | n |\n|---|--:|--:|")
        show_ranking(examples, selections, bundle.folder / "tokens" / HEAD)
        plug_in = complete(manifest.generator)
        own = difference(complete(tuned, manifest.has_control_tokens), complete(manifest.base_model))
    show("As its own generator, exact match over its base model's", own.exact_match, signed=True)
    show("The same for the target's log-likelihood, in nats", own.log_likelihood, signed=True)

    hits, tokens = [row.exact_match for row in plug_in.values()], fmean(row.tokens for row in plug_in.values())
    show(f"As a plug-in, exact match from {tokens:,.0f} tokens", intervals.percentage(hits, repositories))
    if not options.no_jaccard:
        comparison = Comparison(workspace, bundle, manifest.generator, examples)
        full, tokens = comparison.run(comparison.retrieve(RetrieveParams()), {"chunk_style": "comment"})
        lead = intervals.percentage_difference(hits, full, repositories)
        show(f"Its lead over full retrieval, with {tokens:,.0f} tokens", lead, signed=True)


if __name__ == "__main__":
    main()
