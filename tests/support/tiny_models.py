"""Tiny transformers models: random ones for mechanics, and one that has learned to copy from its context."""

import random

import torch
from support.toy_code import WORDS, idiom, toy_file, toy_repository
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

MARKERS = ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"]
SHAPE = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 2048}
GATED = {"intermediate_size": 64, "num_key_value_heads": 1}
ARCHITECTURES = {
    "llama": GATED,
    "gpt2": {},
    "mistral": {**GATED, "sliding_window": 16},
    "gemma2": {**GATED, "sliding_window": 16, "head_dim": 32, "attn_logit_softcapping": 5.0},
    "bloom": {},  # It has a custom attention, so it cannot be packed.
}


def tiny_tokenizer(markers=()):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(r"[ .(]?\w+|\s+(?= \S)|[\s\S]"), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    backend.decoder = decoders.ByteLevel()
    texts = [text for seed in range(20) for text in toy_repository(seed).values()]
    texts += ["# Path: m1.py\n#     self._x = self._y\n# def"] * 50
    trainer = trainers.BpeTrainer(
        vocab_size=800,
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


def train_copier(folder, steps=200):
    """Train a model on toy code that repeats the comments above it."""
    tokenizer, rng = tiny_tokenizer(), random.Random(0)
    rope = {"rope_type": "default", "rope_theta": 1e7}
    shape = {"num_attention_heads": 1, "attention_bias": True, "tie_word_embeddings": True, "rope_parameters": rope}
    model = random_model("llama", len(tokenizer), **shape)
    _seed_induction_head(model.model)

    def code():
        idioms = [idiom(rng) for _ in range(2)]
        shown, body = (toy_file(rng, idioms, rng.sample(WORDS, 4)).split("\n")[rng.randrange(7) :] for _ in "ab")
        comment = "".join(f"# {line}".rstrip() + "\n" for line in ["Path: m1.py", *shown[:4]])
        text = "\n".join(body)
        return tokenizer.encode(comment + text if rng.randrange(2) else text)[:100]

    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0)
    for step in range(steps):
        ids = torch.tensor([code() for _ in range(8)])
        model(ids, labels=ids).loss.backward()
        optimizer.param_groups[0]["lr"] = 5e-3 * min((step + 1) / 10, 1 - step / steps)
        optimizer.step()
        optimizer.zero_grad()
    return save(model, tokenizer, folder)


@torch.no_grad()
def _seed_induction_head(model):
    """Set the weights near an induction circuit, which takes thousands of steps to learn from random weights.

    A token starts in the first 32 dimensions. One layer writes the previous token into the others, and the next
    attends to where the current token was the previous one.
    """
    model.embed_tokens.weight[:, 32:] = 0
    for parameter in model.layers.parameters():
        if parameter.dim() == 2:
            parameter *= 0.05
    first, second = (layer.self_attn for layer in model.layers)
    one_step = model.rotary_emb.inv_freq[:4]
    first.k_proj.bias[:4] = 10
    first.q_proj.bias[:4] = 10 * one_step.cos()
    first.q_proj.bias[32:36] = -10 * one_step.sin()
    unrotated = torch.eye(64)[:, [*range(16, 32), *range(48, 64)]]
    second.q_proj.weight[:, :32], second.k_proj.weight[:, 32:] = 1.5 * unrotated, 1.5 * unrotated
    first.v_proj.weight[:32, :32] = second.v_proj.weight[:32, :32] = torch.eye(32)
    first.o_proj.weight[32:, :32], second.o_proj.weight[:32, :32] = 0.15 * torch.eye(32), 0.3 * torch.eye(32)
