"""Decoding a line with drafts from the prompt, beside plain greedy decoding, on a repository's tasks.

python benchmarks/decoding.py REPOSITORY [--tasks 60] [--precision fp32]

The prompts are the starter filter's. The arms take turns on each task. Reading the prompt is not counted.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from codefilter import Filter
from codefilter.api.settings import generator_for
from codefilter.evaluation import intervals
from codefilter.evaluation.suites import repository_suite
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.decoding import has_lines
from codefilter.generators.loading import load_generator


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--tasks", type=int, default=60)
    parser.add_argument("--precision", default="fp32")
    options = parser.parse_args()
    starter = Filter.load("starter")
    identity = generator_for(starter.bundle, None, [f"generator.precision={options.precision}"])
    generator, builder = load_generator(identity, starter.params.runtime), RequestBuilder(identity, starter.renderer)
    params = starter.params.model_copy(update={"sample": starter.bundle.provenance.params.sample})
    requests = []
    for example in repository_suite(options.repository.resolve(), starter.bundle, params, options.tasks).examples:
        kept = starter.select(example.task.cursor, candidates=example.candidates).kept
        requests.append(builder.request(example.task.cursor, kept, params.max_new_tokens, partial(has_lines, 1)))

    arms = {"drafts": generator.draft_tokens, "plain": 0}
    generator.complete(requests[:2])
    for title, batches in (("One at a time", [[request] for request in requests]), ("In one batch", [requests])):
        results = {arm: [] for arm in arms}
        for batch in batches:
            for arm, draft_tokens in arms.items():
                generator.draft_tokens = draft_tokens
                results[arm] += generator.complete(batch)
        drafts, plain = (np.array([completion.decode_seconds for completion in results[arm]]) for arm in arms)
        tasks = np.arange(len(requests))
        ratio = intervals.statistic(lambda weights, a=plain, b=drafts: weights @ a / (weights @ b), tasks)
        same = sum(first.text == second.text for first, second in zip(*results.values(), strict=True))
        print(
            f"{title}, {identity.backend}, {identity.precision}: {1000 * drafts.mean():.0f} ms a line, plain "
            f"{1000 * plain.mean():.0f} ms, {intervals.show(ratio, False, 2)}x; "
            f"{same} of {len(tasks)} texts are the same"
        )


if __name__ == "__main__":
    main()
