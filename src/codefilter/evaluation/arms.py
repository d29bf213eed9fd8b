"""The ways of choosing context that are compared. An arm gives each task, by its id, the chunks for its prompt."""

from collections.abc import Collection, Mapping, Sequence

from codefilter.filtering.loop import Selection
from codefilter.labeling.tables import Example
from codefilter.prompts.renderer import Renderer
from codefilter.retrieval.chunks import Chunk
from codefilter.runtime.storage import digest

Arm = dict[str, list[Chunk]]

TITLES = {
    "none": "No retrieval",
    "all": "All candidates",
    "top_k": "Top k, at the filter's tokens",
    "jaccard_all": "Jaccard, all candidates",
    "jaccard_top_k": "Jaccard, at the filter's tokens",
    "retrieve_or_not": "Retrieve or not",
    "filter": "Filter",
    "filter_own": "Filter, as its own generator",
    "filter_non_negative": "Filter, keeping neu too",
    "starter": "Starter filter",
    "oracle_positive": "Oracle: positives only",
    "oracle_non_negative": "Oracle: negatives dropped",
}


def title(arm: str) -> str:
    return TITLES.get(arm) or f"Filter, {arm.removeprefix('filter_')}"


def in_every_arm(examples: Sequence[Example], brief: bool = False) -> list[Example]:
    """The labelled tasks. If there are none, all tasks, unless the evaluation is `brief`."""
    return [example for example in examples if example.labels is not None] or ([] if brief else list(examples))


def standard_arms(
    examples: Sequence[Example],
    selections: Mapping[str, Selection],
    renderer: Renderer,
    has_paper_arms: bool = False,
    brief: bool = False,
) -> dict[str, Arm]:
    """The filter beside its baselines and the oracles.

    The filter covers every task, and so do its two baselines unless there are `paper_arms`, and no retrieval if the
    evaluation is `brief`. The other arms cover the tasks `in_every_arm`.
    """
    labelled = {example.task.id: example for example in examples if example.labels is not None}
    subset = [example.task.id for example in in_every_arm(examples, brief)]
    candidates = {example.task.id: example.candidates for example in examples}
    arms = baseline_arms(
        {task: candidates[task] for task in subset} if has_paper_arms else candidates, selections, renderer
    )
    arms["none"] = {task: [] for task in (candidates if brief else subset)}
    retrieved = {task for task in subset if selections[task].outcome not in ("enough_at_start", "fallback")}
    return arms | {
        "retrieve_or_not": {task: arms["all"][task] if task in retrieved else [] for task in subset},
        "filter": kept_by(selections),
        "oracle_positive": {task: example.having("pos") for task, example in labelled.items()},
        "oracle_non_negative": {task: example.having("pos", "neu") for task, example in labelled.items()},
    }


def paper_arms(
    jaccard: Arm, selections: Mapping[str, Selection], subset: Collection[str], paper: Renderer, renderer: Renderer
) -> dict[str, Arm]:
    """The paper's candidates, for the `paper` renderer: all, and on `subset` cut to what the filter spends there."""
    everything = {task: paper.within_budget(jaccard[task]) for task in selections}
    tokens = sum(renderer.tokens(selections[task].kept) for task in subset)
    top_k = truncated({task: everything[task] for task in subset}, tokens, paper)
    return {"jaccard_all": everything, "jaccard_top_k": top_k}


def baseline_arms(candidates: Arm, selections: Mapping[str, Selection], renderer: Renderer) -> dict[str, Arm]:
    """No retrieval, all candidates, and the top k at as many tokens as `selections` keep."""
    everything = {task: renderer.within_budget(chunks) for task, chunks in candidates.items()}
    tokens = sum(renderer.tokens(selections[task].kept) for task in candidates)
    top_k = truncated(everything, tokens, renderer)
    return {"none": {task: [] for task in candidates}, "all": everything, "top_k": top_k}


def kept_by(selections: Mapping[str, Selection]) -> Arm:
    return {task: selection.kept for task, selection in selections.items()}


def truncated(everything: Arm, tokens: int, renderer: Renderer) -> Arm:
    """Plain truncation that spends `tokens` over all tasks: each gets its top k, and a random part one more."""
    arm: Arm = {task: [] for task in everything}
    by_rank = sorted((rank, digest(task), task) for task, chunks in everything.items() for rank in range(len(chunks)))
    for rank, _, task in by_rank:
        cost = renderer.tokens([everything[task][rank]])
        if cost > 2 * tokens:  # The total is closer to the target without this chunk.
            break
        tokens -= cost
        arm[task].append(everything[task][rank])
    return arm
