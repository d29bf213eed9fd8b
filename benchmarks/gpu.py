"""Scoring and decoding on a GPU, beside plain batched transformers. It needs no network.

    python benchmarks/gpu.py [--shapes NAME ...] [--tasks N]

The models have real generators' shapes and random weights, which take the same time. A task is 11 pairs: the in-file
context alone, and with each of 10 chunks. Lengths vary, as they do in real tasks. Times are wall seconds in bf16.
"""

import argparse
import json
import random
import time
from collections.abc import Callable
from copy import deepcopy
from itertools import chain

import torch
from tokenizers import Tokenizer, models
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForCausalLM

from codefilter.generators.interface import Request
from codefilter.generators.local.generator import LocalGenerator
from codefilter.generators.local.hardware import tune_process
from codefilter.labeling.scoring import GPU_TASKS_PER_PASS
from codefilter.prompts.renderer import Pair, Prompt
from codefilter.prompts.tokenizer import PlainTokenizer

FIELDS = "vocab_size hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads"
SHAPES = {
    "SmolLM2-135M": ("llama", 49_152, 576, 1536, 30, 9, 3),
    "Qwen2.5-Coder-1.5B": ("qwen2", 151_936, 1536, 8960, 28, 12, 2),
    "Qwen2.5-Coder-7B": ("qwen2", 152_064, 3584, 18_944, 28, 28, 4),
}
LAYOUTS = {"after": 1024, "first": 192}  # The in-file tokens, by where the chunks go.
PROMPTS, NEW_TOKENS = 64, 32


def random_model(name: str):
    architecture, *sizes = SHAPES[name]
    config = AutoConfig.for_model(architecture, **dict(zip(FIELDS.split(), sizes, strict=True)), eos_token_id=None)
    with torch.device("cuda"):
        return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def numbered_tokenizer(size: int) -> PlainTokenizer:
    backend = Tokenizer(models.WordLevel({str(number): number for number in range(size)}, "0"))
    return PlainTokenizer(json.loads(backend.to_str()), None, None, False)


def random_ids(draws: random.Random, about: int) -> list[int]:
    return draws.choices(range(1, 40_000), k=draws.randint(about * 9 // 10, about * 11 // 10))


def random_task(draws: random.Random, layout: str) -> list[Pair]:
    target, in_file = random_ids(draws, 16), random_ids(draws, LAYOUTS[layout])
    chunks = [[], *(random_ids(draws, 120) for _ in range(10))]
    return [Pair(in_file + chunk if layout == "after" else chunk + in_file, target) for chunk in chunks]


@torch.inference_mode()
def plain_scores(model, pairs: list[Pair]) -> list[float]:
    """One batch. Padding on the right needs no mask, so it gets the fastest kernel; logits are the targets' alone."""
    ids_BT = pad_sequence([torch.tensor(pair.context + pair.target) for pair in pairs], batch_first=True).cuda()
    states_BTD = model.model(ids_BT, use_cache=False).last_hidden_state
    rows = [row for row, pair in enumerate(pairs) for _ in pair.target]
    places = torch.tensor([len(pair.context) + at for pair in pairs for at in range(len(pair.target))]).cuda()
    logits_TV = model.lm_head(states_BTD[rows, places - 1]).float()
    losses_T = torch.nn.functional.cross_entropy(logits_TV, ids_BT[rows, places], reduction="none").cpu()
    return [-float(part.sum()) for part in losses_T.split([len(pair.target) for pair in pairs])]


def plain_completions(model, prompts: list[list[int]]) -> list:
    ids_BT = pad_sequence(list(map(torch.tensor, prompts)), batch_first=True, padding_side="left").cuda()
    settings = {"max_new_tokens": NEW_TOKENS, "do_sample": False, "pad_token_id": 0}
    return model.generate(ids_BT, attention_mask=ids_BT != 0, **settings).tolist()


def timed(work: Callable[[list], list], batches: list[list]) -> tuple[float, list]:
    """The first batch warms up. Results are read back, which waits for the GPU."""
    work(batches[0])
    started = time.perf_counter()
    results = [result for batch in batches[1:] for result in work(batch)]
    return time.perf_counter() - started, results


def compare(name: str, count: int) -> None:
    plain, draws = random_model(name), random.Random(0)
    generator = LocalGenerator(deepcopy(plain), numbered_tokenizer(plain.config.vocab_size))
    for layout, in_file in LAYOUTS.items():
        warm_up, *tasks = (random_task(draws, layout) for _ in range(count + 1))
        batched = {
            size: [warm_up * size, *(list(chain(*tasks[at : at + size])) for at in range(0, count, size))]
            for size in (1, GPU_TASKS_PER_PASS)
        }
        seconds, scores = timed(generator.score, batched[GPU_TASKS_PER_PASS])
        peer, expected = min(timed(lambda pairs: plain_scores(plain, pairs), batches) for batches in batched.values())
        gap = max(abs(score - plain_score) for score, plain_score in zip(scores, expected, strict=True)) / 16
        print(
            f"{name}, scoring, {in_file} in-file tokens, chunks {layout}: {1000 * seconds / count:.1f} ms a task, "
            f"plain {1000 * peer / count:.1f} ms, {peer / seconds:.2f}x; within {gap:.2g} nats a token"
        )
    batches = [[random_ids(draws, 400) for _ in range(PROMPTS)] for _ in range(3)]
    seconds, _ = timed(
        lambda prompts: generator.complete([Request(Prompt(ids), NEW_TOKENS) for ids in prompts]), batches
    )
    peer, _ = timed(lambda prompts: plain_completions(plain, prompts), batches)
    print(f"{name}, decoding {2 * PROMPTS} prompts: {seconds:.2f} s, plain {peer:.2f} s, {peer / seconds:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES)[:2], choices=SHAPES)
    parser.add_argument("--tasks", type=int, default=32)
    options = parser.parse_args()
    tune_process()  # Both sides gain from it.
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    for name in options.shapes:
        compare(name, options.tasks)


if __name__ == "__main__":
    main()
