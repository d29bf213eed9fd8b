import shutil

import pytest
from safetensors.torch import load_file, save_file
from support.generators import plain_tokenizer
from support.tiny_models import random_model, save_random_model

from codefilter.errors import InputError
from codefilter.generators.identity import identify
from codefilter.generators.loading import load_generator
from codefilter.generators.local.generator import LocalGenerator
from codefilter.params.schema import ModelParams, RuntimeParams


def load(folder):
    return load_generator(
        identify(ModelParams(model=str(folder), format="none"), "left_to_right", "cpu", ""), RuntimeParams()
    )


def test_missing_weights_are_not_made_up(fim_model, tmp_path):
    weights = shutil.copytree(fim_model, tmp_path / "model") / "model.safetensors"
    save_file({f"_orig_mod.{name}": tensor for name, tensor in load_file(weights).items()}, weights)
    with pytest.raises(InputError, match="lacks 21 of its weights"):
        load(weights.parent)


def test_a_checkpoint_without_its_tokenizer_or_its_weights_is_named(tmp_path):
    random_model("gpt2", 50).save_pretrained(tmp_path / "bare")
    with pytest.raises(InputError, match="tokenizer"):
        load(tmp_path / "bare")
    (save_random_model(tmp_path / "pointer") / "model.safetensors").unlink()
    (tmp_path / "pointer/pytorch_model.bin").write_text("version 1\noid sha256:0\n")
    with pytest.raises(InputError, match="Cannot load"):
        load(tmp_path / "pointer")


def test_positions_that_depend_on_the_longest_prompt_are_not_packed():
    rope = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
    assert not LocalGenerator(random_model("llama", 50, rope_parameters=rope), plain_tokenizer()).packed
