"""The scorer beside lm-evaluation-harness, on the same model, precision, thread and token ids.

    pip install lm-eval
    python benchmarks/scoring.py [--model ID] [--device cuda] [--tasks N]

A task is 11 pairs: the in-file context alone, and with each of 10 chunks of 120 tokens. Times are CPU seconds of
this process on a CPU, and wall seconds on a GPU. The arms take turns on each task, since a shared machine's speed
drifts.
"""

import argparse
import time
from functools import partial

import numpy as np
import torch
from real_code import installed_source

from codefilter.evaluation import intervals
from codefilter.generators.identity import identify
from codefilter.generators.loading import load_generator
from codefilter.generators.local import hardware
from codefilter.generators.local.generator import layers_of
from codefilter.generators.local.weights import load_model
from codefilter.params.schema import GeneratorParams, RuntimeParams
from codefilter.prompts.renderer import Pair
from codefilter.prompts.tokenizer import shared_length

CHUNKS, CHUNK_TOKENS, TARGET_TOKENS = 10, 120, 16
LAYOUTS = {"after": 1024, "first": 192}  # The in-file tokens, by where the chunks go.


def tasks_from(ids: list[int], layout: str, count: int) -> list[list[Pair]]:
    def take(length: int) -> list[int]:
        return [ids.pop() for _ in range(length)][::-1]

    tasks = []
    for _ in range(count):
        target, in_file = take(TARGET_TOKENS), take(LAYOUTS[layout])
        chunks = [[], *(take(CHUNK_TOKENS) for _ in range(CHUNKS))]
        tasks.append([Pair(in_file + chunk if layout == "after" else chunk + in_file, target) for chunk in chunks])
    return tasks


def needed_operations(model, pairs: list[Pair]) -> float:
    """What no scorer can avoid: each distinct token through the layers, its attention, and the targets' logits."""
    config, vocabulary = model.config, model.get_output_embeddings().weight.numel()
    a_token = 2 * sum(weight.numel() for layer in layers_of(model) for weight in layer.parameters())
    a_key = 4 * config.hidden_size * config.num_hidden_layers
    total, last = 0.0, []
    for ids in sorted(pair.context + pair.target[:-1] for pair in pairs):
        total += sum(a_token + a_key * (place + 1) for place in range(shared_length(last, ids), len(ids)))
        last = ids
    return total + 2 * vocabulary * sum(len(pair.target) for pair in pairs)


def peer_scores(peer, pairs: list[Pair]) -> list[float]:
    """What lm-eval's `loglikelihood` calls once it has encoded the texts."""
    requests = [(None, pair.context, pair.target) for pair in pairs]
    return [value for value, _ in peer._loglikelihood_tokens(requests, disable_tqdm=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=GeneratorParams().model)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--tasks", type=int, default=5)
    parser.add_argument("--layouts", nargs="+", default=list(LAYOUTS), choices=LAYOUTS)
    parser.add_argument("--batch-sizes", nargs="*", type=int, default=[1, 4, 11], help="the peer's; none skips it")
    options = parser.parse_args()
    torch.set_num_threads(1)
    clock = time.process_time if options.device == "cpu" else time.perf_counter

    identity = identify(
        GeneratorParams(model=options.model, precision=options.precision), "left_to_right", options.device, ""
    )
    generator = load_generator(identity, RuntimeParams(device=options.device))
    ids = [token for file in installed_source("rich", 30_000) for token in generator.tokenizer.encode(file.text)]
    peak = hardware.matmul_rate(options.device, identity.precision)
    print(f"{options.model}, {identity.precision}, {options.device}: {peak / 1e9:.0f} GFLOP/s at peak")
    arms = {"ours": generator.score}
    if options.batch_sizes:
        from lm_eval.models.huggingface import HFLM

        plain = load_model(identity.folder(with_weights=True), identity.precision).to(options.device)
        for size in options.batch_sizes:
            peer = HFLM(plain, tokenizer=str(identity.folder()), batch_size=size)
            arms[f"lm-eval, batch {size}"] = partial(peer_scores, peer)

    for layout in options.layouts:
        tasks = tasks_from(ids, layout, options.tasks)
        for score in arms.values():
            score(tasks[0] if options.device == "cuda" else tasks[0][:1])
        times, scores = ({arm: [] for arm in arms} for _ in range(2))
        for pairs in tasks:
            for arm, score in arms.items():
                started = clock()
                scores[arm] += score(pairs)
                times[arm].append(clock() - started)
        ours = np.array(times.pop("ours"))
        share = sum(needed_operations(generator.model, pairs) for pairs in tasks) / ours.sum() / peak
        print(f"{LAYOUTS[layout]} in-file tokens, chunks {layout}: {ours.mean():.3f} s a task, {share:.0%} of peak")
        for arm, its in times.items():
            ratio = intervals.statistic(lambda by, a=its, b=ours: by @ a / (by @ b), np.arange(len(tasks)))
            gap = np.abs(np.subtract(scores["ours"], scores[arm])).max() / TARGET_TOKENS
            print(f"  {arm}: {np.mean(its):.3f} s, {intervals.show(ratio, False, 2)}x; within {gap:.2g} nats a token")


if __name__ == "__main__":
    main()
