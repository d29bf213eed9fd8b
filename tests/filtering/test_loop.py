import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.generators import FIM, make_renderer
from support.tiny_models import random_model

from codefilter.filtering.loop import Selection, admit
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.local.generator import LocalGenerator
from codefilter.judges.interface import Cost
from codefilter.judges.tokens.judge import TokenJudge
from codefilter.judges.tokens.prompts import CONTROL_TOKENS
from codefilter.params.schema import Policy
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import Chunk

CURSOR, RENDERER = Cursor("x = ", "\n"), make_renderer()


def chunks(*polarities):
    return [Chunk(f"m{rank}.py", 1, 1, f"chunk {rank} is {polarity}") for rank, polarity in enumerate(polarities)]


class Scripted:
    """It reads a chunk's polarity from its text, and has enough after so many positives."""

    def __init__(self, enough_after=99):
        self.enough_after, self.cost = enough_after, Cost()

    def start(self, cursor):
        return self

    def needs_more(self, accepted):
        return float(len(accepted) < self.enough_after)

    def polarity(self, accepted, candidates, index):
        word = candidates[index].text.split()[-1]
        return {"pos": 0.0, "neg": 0.0, "neu": 0.0, word: 1.0} if word != "fault" else 1 / 0


class Known:
    """A model whose control-token probabilities follow from its prompt."""

    tokenizer = RENDERER.tokenizer

    def __init__(self, **given):
        self.given, self.prompts = given, []

    def probabilities(self, contexts, tokens):
        self.prompts += map(self.tokenizer.decode, contexts)
        names = {self.tokenizer.marker(token): token.strip("<>") for token in CONTROL_TOKENS}
        words = [self.tokenizer.decode(context).split()[-1] for context in contexts]
        return [[self.given.get(names[token], 0.2 * (names[token] == word)) for token in tokens] for word in words]


def run(judge, candidates, renderer=RENDERER, deadline=None, **policy):
    return admit(CURSOR, lambda _: candidates, judge, Policy(**policy), renderer, deadline)


@pytest.mark.parametrize(
    ("polarities", "enough_after", "outcome", "kept", "judged"),
    [
        ("neg pos neu pos", 0, "enough_at_start", [], 0),
        ("neg pos neu pos", 1, "stopped_early", [1], 2),
        ("neg pos neu pos", 9, "exhausted", [1, 3], 4),
        ("neg neu", 9, "no_positive", [], 2),
        ("", 9, "no_positive", [], 0),
        ("pos fault pos", 9, "fallback", [], 0),
    ],
)
def test_outcomes(polarities, enough_after, outcome, kept, judged):
    candidates = chunks(*polarities.split())
    selection = run(Scripted(enough_after), candidates)
    assert (selection.outcome, selection.kept) == (outcome, [candidates[rank] for rank in kept])
    assert (len(selection.decisions), selection.tokens) == (judged, RENDERER.tokens(selection.kept))
    assert Selection.from_json(selection.as_json()) == selection


def test_enough_context_stops_before_any_retrieval():
    calls, model = [], Known(MC=0.1, EC=0.4)
    selection = admit(CURSOR, calls.append, TokenJudge(model, RENDERER, 0.05), Policy(), RENDERER)
    assert (selection.outcome, selection.needs_more) == ("enough_at_start", [pytest.approx(0.2)])
    assert (calls, len(model.prompts)) == ([], 1)


def test_a_rejected_chunk_leaves_the_judges_context():
    model = Known(MC=0.5, EC=0.1)
    selection = run(TokenJudge(model, RENDERER, 0.05), chunks("neg", "pos", "neu", "pos"))
    assert [decision.polarity for decision in selection.decisions] == ["neg", "pos", "neu", "pos"]
    assert [f"chunk {rank}" in model.prompts[-1] for rank in range(4)] == [False, True, False, True]


def test_the_batched_judge_sees_each_chunk_alone():
    model = Known(MC=0.5, EC=0.1)
    assert len(run(TokenJudge(model, RENDERER, 0.05, batched=True), chunks("pos", "pos")).kept) == 2
    assert not any("chunk 0" in prompt and "chunk 1" in prompt for prompt in model.prompts)


def test_every_failure_falls_back_to_the_in_file_context():
    def no_index(_):
        raise FileNotFoundError("secret.py")

    untrained = TokenJudge(LocalGenerator(random_model("llama", 5000), RENDERER.tokenizer), RENDERER, 0.05)
    selections = [
        admit(CURSOR, no_index, Scripted(), Policy(), RENDERER),
        run(Scripted(), chunks("pos"), deadline=0),
        run(untrained, chunks("pos")),
        run(TokenJudge(Known(MC=float("nan")), RENDERER, 0), chunks("pos")),
    ]
    assert {(selection.outcome, selection.tokens, len(selection.kept)) for selection in selections} == {
        ("fallback", 0, 0)
    }
    assert [selection.reason[:17] for selection in selections] == [
        "FileNotFoundError",
        "TimeoutError",
        *["the legal control"] * 2,
    ]


@pytest.mark.parametrize("prompt", [{}, FIM])
@given(st.lists(st.sampled_from(["pos", "neg", "neu"]), max_size=8), st.sampled_from(["positive", "non_negative"]))
def test_no_negative_chunk_or_control_token_reaches_the_generator(prompt, polarities, keep):
    renderer = make_renderer(cross_file_tokens=100, **prompt)
    selection = run(Scripted(), chunks(*polarities), renderer, keep=keep)
    ids = RequestBuilder(None, renderer).request(CURSOR, selection.kept, 8).prompt.ids
    text = renderer.tokenizer.decode(ids)
    assert "is neg" not in text
    assert keep == "non_negative" or "is neu" not in text
    assert text.count("chunk") == len(selection.kept)
    assert selection.tokens <= 100
    assert not {renderer.tokenizer.marker(token) for token in CONTROL_TOKENS} & set(ids)


def test_the_filter_as_its_own_generator_writes_no_control_token():
    renderer = make_renderer(**FIM)
    model = random_model("llama", renderer.tokenizer.size)
    favourite = renderer.tokenizer.marker("<pos>")

    def prefer(_, __, logits):
        logits[..., favourite] += 100
        logits[..., renderer.tokenizer.encode("x")] += 50

    model.lm_head.register_forward_hook(prefer)
    request = RequestBuilder(None, renderer, has_control_tokens=True).request(CURSOR, chunks("pos"), 3)
    assert request.prompt.ids[-3:] == list(map(renderer.tokenizer.marker, ["<pos>", "<EC>", "<fim_middle>"]))
    assert LocalGenerator(model, renderer.tokenizer).complete([request])[0].text == "xxx"
