import subprocess
import sys

import pytest
import torch
from support.generators import plain_greedy, plain_score
from support.tiny_models import save_random_model

from codefilter.generators.identity import identify
from codefilter.generators.interface import Request
from codefilter.generators.loading import load_generator
from codefilter.generators.local.linear_layers import prepack_linear_layers
from codefilter.generators.local.weights import load_model
from codefilter.params.schema import GeneratorParams, RuntimeParams
from codefilter.prompts.renderer import Pair, Prompt

MANY_LENGTHS = """
import psutil, torch
from codefilter.generators.local import hardware, linear_layers

hardware.tune_process()
layer = torch.nn.Linear(576, 1536).requires_grad_(False)
linear_layers.prepack_linear_layers(layer)
for rows in range(700, 0, -1):
    layer(torch.zeros(rows, 576))
    if rows in (500, 1):
        print(psutil.Process().memory_info().rss >> 20)
"""


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.02)])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(0,), (1,), (1, 300), (3, 5)])
@torch.inference_mode()
def test_a_prepacked_layer_gives_the_same_product(dtype, tolerance, bias, shape):
    torch.manual_seed(0)
    layer, rows = torch.nn.Linear(70, 33, bias, dtype=dtype), torch.randn(*shape, 140, dtype=dtype)[..., ::2]
    expected = layer(rows)
    prepack_linear_layers(layer)
    torch.testing.assert_close(layer(rows), expected, atol=tolerance, rtol=tolerance)


def test_a_layer_that_is_never_called_keeps_weights_that_can_be_read():
    model = torch.nn.ModuleList([torch.nn.Linear(8, 8), torch.nn.Linear(8, 8)])
    weight = model[1].weight.clone()
    prepack_linear_layers(model)
    with torch.inference_mode():
        model[0](torch.ones(1, 8))
    assert torch.equal(model[1].weight, weight)


@pytest.mark.parametrize("is_tied", [True, False])
def test_a_loaded_generator_scores_and_writes_as_transformers_does(tmp_path, is_tied):
    folder = save_random_model(tmp_path, tie_word_embeddings=is_tied)
    identity = identify(GeneratorParams(model=str(folder), precision="fp32"), "left_to_right", "cpu", "")
    generator, plain = load_generator(identity, RuntimeParams(device="cpu")), load_model(folder, "fp32")
    pair = Pair(list(range(20, 90)), list(range(100, 110)))
    assert generator.score([pair]) == pytest.approx([plain_score(plain, pair)], abs=1e-3)
    [completion] = generator.complete([Request(Prompt(pair.context), 8)])
    expected = generator.tokenizer.decode(plain_greedy(plain, pair.context, 8, {0}))
    assert completion.text == expected.rstrip("\ufffd") != ""


def test_memory_does_not_grow_with_the_number_of_lengths_seen(monkeypatch):
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        monkeypatch.delenv(variable, raising=False)
    early, late = map(int, subprocess.check_output([sys.executable, "-c", MANY_LENGTHS]).split())
    assert late - early < 40
