"""The two kinds of training sample.

    polarity:    in-file <MC> c <neu> c <pos> <MC> c <neg> c <pos> <EC> ...     all candidates, shuffled
    generation:  in-file <MC> c <pos> <MC> c <pos> <EC> <MIDDLE> target         positives only

A sample is a list of lessons, each a context and the tokens that should follow it. A context is exactly what the judge
will see online, without the chunks it rejected, and is never a target itself. Packing reads what lessons share once,
so a sample costs no more than the sequence above.

A token is taught only where the sample is unbiased for it. A polarity sample always opens with <MC>, and a generation
sample only ever says <pos>: taught there, P(<MC>) would never fall below a half, and P(<pos>) would be inflated.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from codefilter.filtering.control import ControlPrompts
from codefilter.generators.prompts import Frame, Renderer
from codefilter.generators.tokens import Ids
from codefilter.labeling.tables import Example, Label
from codefilter.params.schema import TrainParams
from codefilter.retrieval.chunks import Chunk


@dataclass(frozen=True)
class Lesson:
    context: Ids
    target: Ids
    weight: float


@dataclass(frozen=True)
class Material:
    """What training keeps of a task: the in-file context alone, not its whole file."""

    id: str
    frame: Frame
    target: str
    labelled: list[tuple[Chunk, Label]]

    @classmethod
    def of(cls, example: Example, renderer: Renderer) -> "Material":
        labelled = list(zip(example.candidates, example.labels or [], strict=True))
        return cls(example.task.id, renderer.frame(example.task.cursor), example.task.target, labelled)


def is_enough(label: Label, labels: Sequence[Label], enough_gain: float) -> bool:
    """Whether <EC> follows this positive. The best one always qualifies, so stops fall at varied places."""
    return label.gain >= enough_gain * max(other.gain for other in labels if other.polarity == "pos")


def polarity_sample(material: Material, renderer: Renderer, params: TrainParams) -> list[Lesson]:
    prompts, labels = ControlPrompts(renderer, material.frame), [label for _, label in material.labelled]
    shuffled = random.Random(f"{params.seed} {material.id}").sample(material.labelled, len(labels))
    room = min(params.max_tokens, renderer.context) - len(prompts.for_sufficiency([]))
    lessons, accepted, stopped = [], list[Chunk](), False
    for chunk, label in shuffled:
        room -= len(renderer.trailing_chunk_ids(chunk)) + 3
        if room < 0:
            break
        lessons.append(
            Lesson(prompts.for_polarity(accepted, chunk), [prompts.polarities[label.polarity]], params.control_weight)
        )
        if label.polarity == "pos":
            accepted.append(chunk)
            if not stopped:
                stopped = is_enough(label, labels, params.enough_gain)
                answer = prompts.enough if stopped else prompts.more
                lessons.append(Lesson(prompts.for_sufficiency(accepted), [answer], params.control_weight))
    return lessons


def generation_sample(material: Material, renderer: Renderer, params: TrainParams) -> list[Lesson]:
    prompts, labels = ControlPrompts(renderer, material.frame), [label for _, label in material.labelled]
    room = min(params.max_tokens, renderer.context) - len(renderer.tokenizer.encode(material.target)) - 4
    lessons, accepted = [], list[Chunk]()
    for chunk, label in material.labelled:
        if label.polarity == "pos":
            lessons.append(Lesson(prompts.for_sufficiency(accepted), [prompts.more], params.control_weight))
            if len(prompts.for_infilling([*accepted, chunk])) > room:
                return lessons
            accepted.append(chunk)
            if is_enough(label, labels, params.enough_gain):
                break
    lessons.append(Lesson(prompts.for_sufficiency(accepted), [prompts.enough], params.control_weight))
    # The target is taught in the prompt that the model will generate from: without FIM, the ordinary one.
    pair = renderer.pairs(material.frame, [accepted], material.target)[0]
    context = prompts.for_infilling(accepted) if material.frame.middle else pair.context
    return [*lessons, Lesson(context, pair.target, 1.0)] if len(context) <= room else lessons
