"""The ways of choosing context that are compared. An arm gives each task, by its id, the chunks for its prompt."""

from collections.abc import Mapping, Sequence

from codefilter.filtering.loop import Selection
from codefilter.generators.prompts import Renderer
from codefilter.labeling.tables import Example
from codefilter.retrieval.chunks import Chunk
from codefilter.storage import digest

Arm = dict[str, list[Chunk]]

TITLES = {
    "none": "No retrieval",
    "all": "All candidates",
    "top_k": "Top k, at the filter's tokens",
    "retrieve_or_not": "Retrieve or not",
    "filter": "Filter",
    "filter_own": "Filter, as its own generator",
    "oracle_positive": "Oracle: positives only",
    "oracle_non_negative": "Oracle: negatives dropped",
}


def title(arm: str) -> str:
    return TITLES.get(arm) or f"Filter, {arm.removeprefix('filter_')}"


def standard_arms(
    examples: Sequence[Example], selections: Mapping[str, Selection], renderer: Renderer
) -> dict[str, Arm]:
    """The first three and the filter cover every task; the others, those that are labelled."""
    everything = {example.task.id: renderer.within_budget(example.candidates) for example in examples}
    labelled = {example.task.id: example for example in examples if example.labels}
    retrieved = {
        task for task, selection in selections.items() if selection.outcome not in ("enough_at_start", "fallback")
    }
    return {
        "none": {task: [] for task in everything},
        "all": everything,
        "top_k": truncated(everything, sum(selection.tokens for selection in selections.values()), renderer),
        "retrieve_or_not": {task: everything[task] if task in retrieved else [] for task in labelled or everything},
        "filter": {task: selection.kept for task, selection in selections.items()},
        "oracle_positive": {task: renderer.within_budget(own.having("pos")) for task, own in labelled.items()},
        "oracle_non_negative": {
            task: renderer.within_budget(own.having("pos", "neu")) for task, own in labelled.items()
        },
    }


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
