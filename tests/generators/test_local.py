import random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.generators import plain_greedy, plain_score, plain_tokenizer
from support.tiny_models import ARCHITECTURES, GATED, SHAPE, random_model
from transformers import AutoConfig, AutoModelForCausalLM

from codefilter.generators.identity import read_tokenizer
from codefilter.generators.interface import Request
from codefilter.generators.local.generator import LocalGenerator
from codefilter.generators.local.weights import load_model
from codefilter.prompts.renderer import Pair, Prompt

TOKENIZER = plain_tokenizer()
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
NATS_A_TOKEN = 0.001


@pytest.fixture(scope="module", params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(scope="module", params=ARCHITECTURES)
def both(request, device):
    """A generator, and the same weights as transformers runs them."""
    fast = LocalGenerator(random_model(request.param, TOKENIZER.size).to(device), TOKENIZER)
    assert fast.packed == (request.param != "bloom")
    plain = random_model(request.param, TOKENIZER.size)
    plain.set_attn_implementation("eager")
    return fast, plain


def tokens(draws, count):
    return [draws.randrange(10, TOKENIZER.size) for _ in range(count)]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_rounding_to_bf16_does_not_switch_packing_off(architecture, device):
    model = random_model(architecture, TOKENIZER.size).to(device, torch.bfloat16)
    assert LocalGenerator(model, TOKENIZER).packed == (architecture != "bloom")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_model_that_ignores_the_given_positions_is_not_packed(dtype):
    model = random_model("llama", TOKENIZER.size).to(dtype)
    model.register_forward_pre_hook(lambda _, given, named: (given, named | {"position_ids": None}), with_kwargs=True)
    assert not LocalGenerator(model, TOKENIZER).packed


def test_packed_scores_match_a_plain_pass_for_each_pair(both):
    fast, plain = both
    draws = random.Random(0)
    in_file, target = tokens(draws, 300), tokens(draws, 12)
    chunks = [tokens(draws, draws.randint(1, 150)) for _ in range(5)]
    contexts = [in_file, *(in_file + chunk for chunk in chunks), *(chunk + in_file for chunk in chunks), in_file[:1]]
    pairs = [Pair(context, target) for context in contexts]
    expected = [plain_score(plain, pair) for pair in pairs]
    assert fast.score(pairs) == pytest.approx(expected, abs=NATS_A_TOKEN * len(target))
    assert max(expected) - min(expected) > 1  # The contexts do matter.


@pytest.mark.gpu
@pytest.mark.parametrize("architecture", [name for name in ARCHITECTURES if name != "bloom"])
def test_flash_attention_scores_as_blocks_do(architecture, monkeypatch):
    generator = LocalGenerator(random_model(architecture, TOKENIZER.size).to("cuda", torch.bfloat16), TOKENIZER)
    draws = random.Random(0)
    in_file, target = tokens(draws, 300), tokens(draws, 12)
    pairs = [Pair(in_file + tokens(draws, length), target) for length in (1, 20, 150, 60)]
    flash = generator.score(pairs)
    monkeypatch.setattr("codefilter.generators.local.packing.FLASH_HEAD_SIZES", ())
    assert generator.packed
    assert flash == pytest.approx(generator.score(pairs), abs=0.05 * len(target))


@settings(max_examples=10)
@given(st.lists(st.lists(st.integers(10, 12), min_size=2, max_size=24), min_size=1, max_size=6), st.integers(1, 40))
def test_any_sharing_and_any_pack_size_gives_the_same_scores(both, sequences, pack_tokens):
    fast, plain = both
    pairs = [Pair(ids[: len(ids) // 2], ids[len(ids) // 2 :]) for ids in sequences]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("codefilter.generators.local.generator.PACK_TOKENS", {"cpu": pack_tokens, "cuda": pack_tokens})
        scores = fast.score(pairs)
    for score, pair in zip(scores, pairs, strict=True):
        assert score == pytest.approx(plain_score(plain, pair), abs=NATS_A_TOKEN * len(pair.target))


def test_a_batch_decodes_as_each_prompt_does_alone(both):
    fast, plain = both
    draws = random.Random(1)
    requests = [Request(Prompt(tokens(draws, length)), count) for length, count in [(1, 9), (40, 2), (7, 24), (25, 12)]]
    for request, completion in zip(requests, fast.complete(requests), strict=True):
        expected = plain_greedy(plain, request.prompt.ids, request.max_new_tokens, TOKENIZER.reserved)
        assert completion.text == TOKENIZER.decode(expected).rstrip("\ufffd")


def test_a_remembered_prefix_changes_no_probability(both):
    fast, plain = both
    start, wanted = tokens(random.Random(2), 30), [11, 12, 13]
    for context in (start, [*start, 20, 21], [*start[:10], 22], start[:10], start):
        with torch.no_grad():
            expected = plain(torch.tensor([context])).logits[0, -1].softmax(-1)[wanted].tolist()
        assert fast.probabilities([context], wanted)[0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("architecture", ["gpt_bigcode", "qwen2", "starcoder2"])
def test_the_profiles_code_models_can_be_packed_and_so_trained(architecture):
    config = AutoConfig.for_model(architecture, vocab_size=50, bos_token_id=0, eos_token_id=0, **SHAPE, **GATED)
    assert LocalGenerator(AutoModelForCausalLM.from_config(config), TOKENIZER).packed


def test_logits_are_computed_only_at_the_target():
    model = random_model("llama", 152_000, max_position_embeddings=4096, num_hidden_layers=1)
    generator, shapes = LocalGenerator(model, TOKENIZER), []
    model.lm_head.register_forward_hook(lambda _, __, logits: shapes.append(tuple(logits.shape)))
    generator.score([Pair(tokens(random.Random(3), 4090), [5, 6, 7])])
    assert shapes == [(1, 3, 152_000)]


def test_a_tasks_in_file_tokens_are_read_once():
    model = random_model("llama", TOKENIZER.size)
    generator, read = LocalGenerator(model, TOKENIZER), []
    model.model.embed_tokens.register_forward_hook(lambda _, ids, __: read.append(ids[0].numel()))
    in_file = tokens(random.Random(4), 1000)
    generator.score([Pair([*in_file, *[20 + number] * 100], [5, 6]) for number in range(10)])
    assert sum(read) == 1000 + 10 * 101


def test_the_lead_is_written_first_and_is_no_part_of_the_completion():
    generator = LocalGenerator(random_model("llama", TOKENIZER.size), TOKENIZER)
    seen = []
    request = Request(Prompt([20, 21], healed_text="."), 3, watch=lambda text: bool(seen.append(text)))
    [completion] = generator.complete([request])
    first = max(TOKENIZER.continuing("."), key=lambda token: generator.probabilities([[20, 21]], [token])[0][0])
    assert "." + seen[0] == TOKENIZER.decode([first])
    assert completion.text == seen[-1]


@pytest.mark.parametrize("rows", [1, 3])
def test_drafts_from_the_prompt_save_passes_and_change_no_text(copier, device, rows):
    generator = LocalGenerator(load_model(copier, "fp32").to(device), read_tokenizer(copier))
    lines = ["    ban.dix.kon.mux(zan)\n", "    pun.gax.tan.kon(dix)\n", "    mux.zan(ban)\n"][:rows]
    requests = [Request(Prompt(generator.tokenizer.encode(line * 2 + line[:7])), 12) for line in lines]
    passes, texts = [], []
    generator.model.register_forward_hook(lambda *_: passes.append(generator.draft_tokens))
    for generator.draft_tokens in (0, 48):
        texts.append([(completion.text, completion.tokens) for completion in generator.complete(requests)])
    assert texts[0] == texts[1]
    assert passes.count(48) < passes.count(0) or rows > 1  # A batch lasts as long as its least lucky row.
