"""Tiny transformers models: random ones for mechanics, and one that has learned to copy from its context."""

import random

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from support.toy_code import statement, toy_repository

MARKERS = ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"]
SHAPE = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 2048}
GATED = {"intermediate_size": 64, "num_key_value_heads": 1}
ARCHITECTURES = {
    "llama": GATED,
    "gpt2": {},
    "mistral": {**GATED, "sliding_window": 16},
    "gemma2": {**GATED, "sliding_window": 16, "head_dim": 32, "attn_logit_softcapping": 5.0},
    "bloom": {},  # its attention is its own, so it cannot be packed
}


def tiny_tokenizer(markers=()):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    texts = [text for seed in range(20) for text in toy_repository(seed).values()]
    texts += ["# Path: m1.py\n#     self._x = self._y\n# def"] * 50
    trainer = trainers.BpeTrainer(
        vocab_size=700,
        special_tokens=["<|endoftext|>", *markers],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator(texts, trainer)
    return PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|endoftext|>", bos_token="<|endoftext|>")


def random_model(architecture, vocabulary, seed=0, **changes):
    torch.manual_seed(seed)
    settings = {**SHAPE, **ARCHITECTURES[architecture], "initializer_range": 0.2, **changes}
    config = AutoConfig.for_model(architecture, vocab_size=vocabulary, bos_token_id=0, eos_token_id=0, **settings)
    return AutoModelForCausalLM.from_config(config).eval()


def save(model, tokenizer, folder):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_random_model(folder, architecture="llama", markers=(), spare_rows=0, **changes):
    tokenizer = tiny_tokenizer(markers)
    return save(random_model(architecture, len(tokenizer) + spare_rows, **changes), tokenizer, folder)


def train_copier(folder, steps=(300, 200)):
    """First on repeated runs of random tokens, which teach copying; then on toy code that repeats its comments."""
    tokenizer, draws = tiny_tokenizer(), random.Random(0)
    rope = {"rope_type": "default", "rope_theta": 1e6}
    model = random_model("llama", len(tokenizer), initializer_range=0.05, rope_parameters=rope, num_key_value_heads=2)
    used = sorted({token for text in toy_repository(0, files=40).values() for token in tokenizer.encode(text)})

    def repeats():
        run = draws.sample(used, draws.randint(4, 16))
        return (run * 8)[:32]

    def code():
        lines = [statement(draws) for _ in range(12)]
        shown = lines[:6] if draws.random() < 0.8 else [statement(draws) for _ in range(6)]
        start = draws.randrange(3)
        body = [*lines[6 : 6 + draws.randrange(3)], *lines[start:6], *lines[9:]]
        return tokenizer.encode("".join(f"# {line}\n" for line in shown) + "\n".join(body * 2))[:128]

    optimizer = torch.optim.AdamW(model.parameters(), 5e-3, (0.9, 0.95), weight_decay=0)
    for step in range(sum(steps)):
        ids = torch.tensor([repeats() for _ in range(16)] if step < steps[0] else [code() for _ in range(6)])
        # A jump in the positions stands for the chunks that lie between a match and the cursor.
        places = torch.arange(ids.shape[1]).expand_as(ids)
        jumps = (places >= torch.randint(ids.shape[1], (len(ids), 1))) * torch.randint(600, (len(ids), 1))
        positions = places + jumps * (step >= steps[0])
        optimizer.param_groups[0]["lr"] = 5e-3 * min((step + 1) / 20, 1, (sum(steps) - step) / 100)
        model(ids, torch.ones_like(ids), position_ids=positions, labels=ids).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
    return save(model, tokenizer, folder)
