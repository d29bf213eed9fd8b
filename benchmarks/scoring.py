"""The scorer beside lm-evaluation-harness, on the same model, precision, thread and token ids.

    pip install lm-eval
    python benchmarks/scoring.py [--model ID] [--device cuda] [--tasks N]

A task is 11 pairs: the in-file context alone, and with each of 10 chunks of 120 tokens. Times are CPU seconds of
this process on a CPU, and wall seconds on a GPU.
"""

import argparse
import time
from collections.abc import Callable

import torch
from real_code import installed_source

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

    def timed(work: Callable[[], list[float]]) -> tuple[float, list[float]]:
        started = clock()
        scores = work()
        return (clock() - started) / options.tasks, scores

    identity = identify(
        GeneratorParams(model=options.model, precision=options.precision), "left_to_right", options.device, ""
    )
    generator = load_generator(identity, RuntimeParams(device=options.device))
    ids = [token for file in installed_source("rich", 30_000) for token in generator.tokenizer.encode(file.text)]
    peak = hardware.matmul_rate(options.device, identity.precision)
    print(f"{options.model}, {identity.precision}, {options.device}: {peak / 1e9:.0f} GFLOP/s in a large product")
    if options.batch_sizes:
        from lm_eval.models.huggingface import HFLM

        plain = load_model(identity.folder(with_weights=True), identity.precision).to(options.device)

    for layout in options.layouts:
        tasks = tasks_from(ids, layout, options.tasks)
        generator.score(tasks[0] if options.device == "cuda" else tasks[0][:1])
        seconds, scores = timed(lambda tasks=tasks: [score for pairs in tasks for score in generator.score(pairs)])
        share = sum(needed_operations(generator.model, pairs) for pairs in tasks) / len(tasks) / seconds / peak
        print(f"{LAYOUTS[layout]} in-file tokens, chunks {layout}: {seconds:.3f} s a task, {share:.0%} of that rate")
        requests = [(None, pair.context, pair.target) for pairs in tasks for pair in pairs]
        for size in options.batch_sizes:
            peer = HFLM(plain, tokenizer=str(identity.folder()), batch_size=size)

            def score(some: list, peer=peer) -> list[float]:
                # What its `loglikelihood` calls once it has encoded the texts.
                return [value for value, _ in peer._loglikelihood_tokens(some, disable_tqdm=True)]

            if options.device == "cuda":
                score(requests)
            elapsed, peer_scores = timed(lambda requests=requests: score(requests))
            gap = max(abs(left - right) for left, right in zip(scores, peer_scores, strict=True)) / TARGET_TOKENS
            print(f"  lm-eval, batch {size}: {elapsed:.3f} s, {elapsed / seconds:.2f}x; within {gap:.2g} nats a token")


if __name__ == "__main__":
    main()
