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
    "oracle_positive": "Oracle: positives only",
    "oracle_non_negative": "Oracle: negatives dropped",
}


def title(arm: str) -> str:
    return TITLES.get(arm) or f"Filter, {arm.removeprefix('filter_')}"


def standard_arms(
    examples: Sequence[Example], selections: Mapping[str, Selection], renderer: Renderer, jaccard: Arm | None = None
) -> dict[str, Arm]:
    """`jaccard` holds the paper's candidates, for a filter with another retriever.

    The filter and the paper's two baselines cover every task; the other arms, the labelled ones.
    """
    labelled = {example.task.id: example for example in examples if example.labels is not None}
    some = list(labelled or selections)

    def whole_and_cut(candidates: Arm, tasks: Collection[str]) -> tuple[Arm, Arm]:
        whole = {task: renderer.within_budget(candidates[task]) for task in tasks}
        return whole, truncated(whole, sum(renderer.tokens(selections[task].kept) for task in tasks), renderer)

    arms: dict[str, Arm] = {"none": {task: [] for task in some}}
    own = {example.task.id: example.candidates for example in examples}
    arms["all"], arms["top_k"] = whole_and_cut(own, some if jaccard else own)
    if jaccard:
        arms["jaccard_all"], arms["jaccard_top_k"] = whole_and_cut(jaccard, own)
    retrieved = {task for task in some if selections[task].outcome not in ("enough_at_start", "fallback")}
    return arms | {
        "retrieve_or_not": {task: arms["all"][task] if task in retrieved else [] for task in some},
        "filter": kept_by(selections),
        "oracle_positive": {task: own.having("pos") for task, own in labelled.items()},
        "oracle_non_negative": {task: own.having("pos", "neu") for task, own in labelled.items()},
    }


def kept_by(selections: Mapping[str, Selection]) -> Arm:
    return {task: selection.kept for task, selection in selections.items()}


def truncated(everything: Arm, tokens: int, renderer: Renderer) -> Arm:
    """Plain truncation that spends `tokens` over all tasks: each gets its top k, and a random part one more."""
    arm: Arm = {task: [] for task in everything}
    turns = sorted((rank, digest(task), task) for task, chunks in everything.items() for rank in range(len(chunks)))
    for rank, _, task in turns:
        cost = renderer.tokens([everything[task][rank]])
        if cost > 2 * tokens:  # stop at the total that comes closest
            break
        tokens -= cost
        arm[task].append(everything[task][rank])
    return arm
