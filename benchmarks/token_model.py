"""The control-token model as a judge, as a plug-in before the frozen generator, and as its own generator.

python benchmarks/token_model.py WORKSPACE [--split test] [--limit N]

The labelled tasks come first, and only they count toward average precision. A run resumes.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from scipy.special import expit, logit

from codefilter.bundle.bundle import Bundle
from codefilter.bundle.evaluation import Estimate, RankingMetrics
from codefilter.corpus.store import Corpus
from codefilter.evaluation.arms import Arm, kept_by
from codefilter.evaluation.evaluate import predict
from codefilter.evaluation.inference import retrieve_all, select_all
from codefilter.evaluation.intervals import percentage
from codefilter.evaluation.summary import Prediction, difference, summarize_ranking
from codefilter.filtering.loop import Decision, Selection
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.identity import ModelIdentity
from codefilter.judges.loading import token_model
from codefilter.judges.tokens.head import HEAD, Head
from codefilter.labeling.tables import Example, read_examples
from codefilter.params.file import load_params
from codefilter.params.schema import PromptParams, RetrieveParams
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


def mean_tokens(predictions: dict[str, Prediction]) -> float:
    return fmean(prediction.tokens for prediction in predictions.values())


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
        kept = kept_by(selections)

        def complete(
            model: ModelIdentity, arm: Arm, prompt: PromptParams = manifest.prompt, has_control_tokens: bool = False
        ) -> dict[str, Prediction]:
            builder = RequestBuilder(model, model.renderer(prompt), has_control_tokens)
            return {row.task: row for row in predict(examples, {"arm": arm}, builder, params, cache)}

        fallbacks = sum(selection.outcome == "fallback" for selection in selections.values())
        print(f"{len(examples):,} tasks of {len(set(repositories))} repositories, {fallbacks} fallbacks")
        print("| Figure | Value | n |\n|---|--:|--:|")
        show_ranking(examples, selections, bundle.folder / "tokens" / HEAD)
        plug_in = complete(manifest.generator, kept)
        hits = [plug_in[example.task.id].exact_match for example in examples]
        show(f"As a plug-in, exact match from {mean_tokens(plug_in):,.0f} tokens", percentage(hits, repositories))
        if not options.no_jaccard:
            files = Corpus(workspace.corpus).files
            jaccard, _ = retrieve_all(files, examples, RetrieveParams(), bundle.renderer.window)
            full = complete(manifest.generator, jaccard, manifest.prompt.model_copy(update={"chunk_style": "comment"}))
            lead = difference(plug_in, full).exact_match
            show(f"Its lead over full retrieval, with {mean_tokens(full):,.0f} tokens", lead, signed=True)
        own = complete(tuned, kept, has_control_tokens=manifest.has_control_tokens)
        gain = difference(own, complete(manifest.base_model, kept))
    show("As its own generator, exact match over its base model's", gain.exact_match, signed=True)
    show("The same for the target's log-likelihood, in nats", gain.log_likelihood, signed=True)


if __name__ == "__main__":
    main()
