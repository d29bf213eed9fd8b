import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.generators import FIM, make_renderer, plain_score
from support.tiny_models import random_model

from codefilter.generators.local.packing import enable_packing
from codefilter.judges.tokens.model import LOSS_SCALE, joint_loss
from codefilter.judges.tokens.prompts import CONTROL_TOKENS
from codefilter.judges.tokens.samples import TrainingTask, generation_sample, polarity_sample
from codefilter.labeling.tables import Label
from codefilter.params.schema import TrainParams
from codefilter.prompts.renderer import Pair
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import Chunk

PARAMS = TrainParams()
LABELS = st.lists(st.builds(Label, st.sampled_from(["pos", "neg", "neu"]), st.floats(0.2, 9)), max_size=6)


def training_task(renderer, labels):
    labelled = [(Chunk("", 1, 1, f"{label.polarity}{rank}"), label) for rank, label in enumerate(labels)]
    return TrainingTask("task", renderer.frame(Cursor("before\n", "after")), "target", labelled)


def shown(renderer, ids):
    names = {renderer.tokenizer.marker(token): token for token in (*CONTROL_TOKENS, "<fim_middle>")}
    return "".join("".join(names.get(token) or renderer.tokenizer.decode([token]) for token in ids).split())


def test_a_generation_sample_holds_positives_up_to_the_first_that_is_enough():
    renderer = make_renderer(**FIM)
    labels = [Label("neg", -1), Label("pos", 1), Label("neu", 0), Label("pos", 4.5), Label("pos", 5)]
    segments = generation_sample(training_task(renderer, labels), renderer, PARAMS)
    assert [(shown(renderer, segment.target), segment.weight) for segment in segments] == [
        ("<MC>", 2),
        ("<MC>", 2),
        ("<EC>", 2),
        ("target", 1),
    ]
    assert shown(renderer, segments[-1].context) == "beforeafter<MC>#pos1<pos><MC>#pos3<pos><EC><fim_middle>"


def test_without_a_positive_it_is_enough_at_once():
    renderer = make_renderer(**FIM)
    segments = generation_sample(training_task(renderer, [Label("neg", -1)]), renderer, PARAMS)
    assert [shown(renderer, segment.context + segment.target) for segment in segments] == [
        "beforeafter<EC>",
        "beforeafter<EC><fim_middle>target",
    ]


def test_without_fim_the_target_is_taught_in_the_ordinary_prompt():
    renderer = make_renderer()
    last = generation_sample(training_task(renderer, [Label("pos", 1)]), renderer, PARAMS)[-1]
    assert shown(renderer, last.context + last.target) == "#pos0beforetarget"


@given(LABELS)
def test_a_polarity_sample_teaches_each_label_once_and_nothing_biased(labels):
    renderer = make_renderer(**FIM)
    segments = polarity_sample(training_task(renderer, labels), renderer, PARAMS)
    taught = [shown(renderer, segment.target) for segment in segments]
    sufficiency = [token for token in taught if token in ("<MC>", "<EC>")]
    assert sorted(token for token in taught if token not in sufficiency) == sorted(
        f"<{label.polarity}>" for label in labels
    )
    assert sufficiency == ["<MC>"] * (len(sufficiency) - 1) + ["<EC>"] * any(
        label.polarity == "pos" for label in labels
    )
    assert not taught or taught[0] not in sufficiency
    for segment in segments:  # A rejected chunk is seen only while it is being judged.
        earlier = shown(renderer, segment.context).rpartition("<MC>")[0]
        assert "#neg" not in earlier and "#neu" not in earlier


@pytest.mark.parametrize("prompt", [{}, FIM])
def test_the_loss_is_the_target_and_twice_the_control_tokens_and_no_context(prompt):
    renderer = make_renderer(**prompt)
    task = training_task(renderer, [Label("neg", -1), Label("pos", 1), Label("pos", 5), Label("neu", 0)])
    samples = [polarity_sample(task, renderer, PARAMS), generation_sample(task, renderer, PARAMS)]
    plain, packed = (random_model("llama", renderer.tokenizer.size) for _ in range(2))
    assert enable_packing(packed)
    segments = [segment for sample in samples for segment in sample]
    expected = -sum(segment.weight * plain_score(plain, Pair(segment.context, segment.target)) for segment in segments)
    assert joint_loss(packed, samples, torch.device("cpu")).item() * LOSS_SCALE * 2 == pytest.approx(expected, rel=1e-4)
