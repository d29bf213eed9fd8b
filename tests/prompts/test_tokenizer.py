"""Reading `tokenizer.json` as it is, where transformers would rebuild it from its class."""

import subprocess
import sys

import pytest
from support.tiny_models import random_model
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoTokenizer

from codefilter.generators.identity import identify, read_tokenizer
from codefilter.judges.tokens.model import control_tokenizer
from codefilter.params.schema import ModelParams
from codefilter.prompts.tokenizer import PlainTokenizer
from codefilter.runtime.storage import write_json

CODE = "x = [\n    1,\n    25,\n]\n"


def save_tokenizer(folder, text=CODE):
    """As SmolLM2's and StarCoder2's: the file splits digits off first, and the class that it names does not."""
    backend = Tokenizer(models.BPE())
    steps = [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Sequence(steps), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=["<|endoftext|>"], initial_alphabet=alphabet, show_progress=False)
    backend.train_from_iterator([text], trainer)
    backend.save(str(folder / "tokenizer.json"))
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "GPT2Tokenizer"})
    return backend


@pytest.fixture
def folder(tmp_path):
    random_model("llama", 300).save_pretrained(tmp_path / "model")
    save_tokenizer(tmp_path / "model")
    return tmp_path / "model"


def identity(folder):
    return identify(ModelParams(model=str(folder), format="none"), "left_to_right", "cpu", "")


def test_code_is_split_as_the_file_says_in_prompts_and_in_training(folder, tmp_path):
    expected = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(CODE).ids
    assert AutoTokenizer.from_pretrained(folder).encode(CODE) != expected
    trained = control_tokenizer(identity(folder))
    trained.save_pretrained(tmp_path / "trained")
    for plain in (
        read_tokenizer(folder),
        PlainTokenizer.from_transformers(trained),
        read_tokenizer(tmp_path / "trained"),
    ):
        assert (plain.encode(CODE), plain.bos, plain.eos, plain.adds_bos) == (expected, 0, 0, False)


def test_reading_it_needs_no_transformers(folder):
    script = "import sys, pathlib; from codefilter.generators.identity import read_tokenizer\n"
    script += "read_tokenizer(pathlib.Path(sys.argv[1])); sys.exit('transformers' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, folder], check=True)


def test_special_tokens_come_from_the_tokenizers_settings(folder):
    backend = save_tokenizer(folder)
    backend.post_processor = processors.TemplateProcessing("<|endoftext|> $A", special_tokens=[("<|endoftext|>", 0)])
    backend.save(str(folder / "tokenizer.json"))
    size = backend.get_vocab_size()
    added = {str(size): {"content": "<eot>", "special": True}}
    settings = {"bos_token": {"content": "<|endoftext|>"}, "eos_token": "<eot>", "added_tokens_decoder": added}
    write_json(folder / "tokenizer_config.json", settings)
    plain = read_tokenizer(folder)
    assert (plain.bos, plain.eos, plain.adds_bos, plain.reserved) == (0, size, True, {0, size})


def test_a_generator_as_the_first_release_recorded_it_is_still_the_same_model(folder):
    rebuilt = PlainTokenizer.from_transformers(AutoTokenizer.from_pretrained(folder))
    current = identity(folder)
    stored = current.model_copy(update={"tokenizer": rebuilt.fingerprint})
    assert stored.tokenizer != current.tokenizer
    assert current.computes_as(stored, []) and stored.computes_as(current, [])

    save_tokenizer(folder, "another vocabulary")
    assert not identity(folder).computes_as(stored, [])
    assert not identity(folder).computes_as(current, [])


def test_a_control_token_model_that_the_first_release_saved_splits_as_it_was_trained_to(folder, tmp_path):
    rebuilt = AutoTokenizer.from_pretrained(folder)
    rebuilt.add_tokens(["<pos>"], special_tokens=True)
    rebuilt.save_pretrained(tmp_path / "tokens")
    assert read_tokenizer(tmp_path / "tokens").fingerprint == PlainTokenizer.from_transformers(rebuilt).fingerprint
