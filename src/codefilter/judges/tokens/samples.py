"""The paper's two kinds of training sample, and one that teaches only the target.

    polarity:    in-file <MC> c <neu> c <pos> <MC> c <neg> c <pos> <EC> ...     all candidates, shuffled
    generation:  in-file <MC> c <pos> <MC> c <pos> <EC> <MIDDLE> target         positives only

A sample is a list of segments, each a context and the tokens that should follow it. A context is exactly what the judge
will see online, without the chunks it rejected, and is never a target itself. Packing reads what segments share once,
so a sample costs no more than the sequence above.

A token is taught only where the sample is unbiased for it. A polarity sample always opens with <MC>, and a generation
sample only ever says <pos>: taught there, P(<MC>) would never fall below a half, and P(<pos>) would be inflated.
"""

import random
from dataclasses import dataclass

from codefilter.judges.tokens.prompts import ControlPrompts
from codefilter.labeling.tables import Example, Label, is_enough, positives_until_enough
from codefilter.params.schema import TrainParams
from codefilter.prompts.renderer import Frame, Renderer
from codefilter.prompts.tokenizer import Ids
from codefilter.retrieval.chunks import Chunk


@dataclass(frozen=True)
class TrainingSegment:
    context: Ids
    target: Ids
    weight: float


@dataclass(frozen=True)
class TrainingTask:
    """What training keeps of a task: the in-file context alone, not its whole file."""

    id: str
    frame: Frame
    target: str
    labelled: list[tuple[Chunk, Label]]

    @classmethod
    def of(cls, example: Example, renderer: Renderer) -> "TrainingTask":
        labelled = list(zip(example.candidates, example.labels or [], strict=True))
        return cls(example.task.id, renderer.frame(example.task.cursor), example.task.target, labelled)


def polarity_sample(task: TrainingTask, renderer: Renderer, params: TrainParams) -> list[TrainingSegment]:
    prompts, labels = ControlPrompts(renderer, task.frame), [label for _, label in task.labelled]
    shuffled = random.Random(f"{params.seed} {task.id}").sample(task.labelled, len(labels))
    room = min(params.max_tokens, renderer.context) - len(prompts.for_sufficiency([]))
    segments, accepted, stopped = [], list[Chunk](), False
    for chunk, label in shuffled:
        room -= len(renderer.trailing_chunk_ids(chunk)) + 3
        if room < 0:
            break
        segments.append(
            TrainingSegment(
                prompts.for_polarity(accepted, chunk), [prompts.polarities[label.polarity]], params.control_weight
            )
        )
        if label.polarity == "pos":
            accepted.append(chunk)
            if not stopped:
                stopped = is_enough(label, labels, params.enough_gain)
                answer = prompts.enough if stopped else prompts.more
                segments.append(TrainingSegment(prompts.for_sufficiency(accepted), [answer], params.control_weight))
    return segments


def generation_sample(task: TrainingTask, renderer: Renderer, params: TrainParams) -> list[TrainingSegment]:
    prompts, labels = ControlPrompts(renderer, task.frame), [label for _, label in task.labelled]
    room = min(params.max_tokens, renderer.context) - len(renderer.tokenizer.encode(task.target)) - 4
    segments, accepted = [], list[Chunk]()
    for index, _ in positives_until_enough(labels, params.enough_gain):
        chunk, _ = task.labelled[index]
        segments.append(TrainingSegment(prompts.for_sufficiency(accepted), [prompts.more], params.control_weight))
        if len(prompts.for_infilling([*accepted, chunk])) > room:
            return segments
        accepted.append(chunk)
    segments.append(TrainingSegment(prompts.for_sufficiency(accepted), [prompts.enough], params.control_weight))
    # The target is taught in the prompt that the model will generate from: unless the suffix is last, the ordinary one.
    pair = renderer.pairs(task.frame, [accepted], task.target)[0]
    context = prompts.for_infilling(accepted) if task.frame.ends_with_suffix else pair.context
    return [*segments, TrainingSegment(context, pair.target, 1.0)] if len(context) <= room else segments


def target_sample(task: TrainingTask, renderer: Renderer, params: TrainParams) -> list[TrainingSegment]:
    """The target in the generator's own prompt, after the first chunk.

    That is what a filter mostly keeps. Shown only true positives, the model would learn to copy whatever it is given.
    """
    pair = renderer.pairs(task.frame, [[chunk for chunk, _ in task.labelled[:1]]], task.target)[0]
    room = min(params.max_tokens, renderer.context)
    target = pair.target[: room // 2]
    return [TrainingSegment(pair.context[len(target) - room :], target, 1.0)]
