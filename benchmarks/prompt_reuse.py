"""The share of a prompt's tokens that a generator with a prefix cache reads again, while lines are typed key by key.

python benchmarks/prompt_reuse.py REPOSITORY [--places 12] [--lines 4]

It uses the starter, and needs no model. A format that fills in the middle is counted in the starter's own tokens.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path

import numpy as np

from codefilter import Cursor, Filter
from codefilter.evaluation import intervals
from codefilter.filtering.requests import RequestBuilder
from codefilter.prompts.tokenizer import shared_length
from codefilter.repository.files import read_folder
from codefilter.retrieval.retrievers import build_retriever
from codefilter.serving.steady_chunks import SteadyChunks

FORMATS = ("none", "qwen2.5-coder")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--places", type=int, default=12)
    parser.add_argument("--lines", type=int, default=4)
    options = parser.parse_args()
    starter = Filter.load("starter")
    files = read_folder(options.repository, starter.params.ingest)[0]
    for name in FORMATS:
        generator = starter.bundle.manifest.generator.model_copy(update={"format": name, "revision": ""})
        bundle = starter.bundle.fitted_to(generator, ())
        renderer, rng = generator.renderer(bundle.manifest.prompt), random.Random(0)
        context_filter = Filter.from_bundle(bundle, bundle.adapt(starter.params, ()), renderer=renderer)
        retriever = build_retriever(files, bundle.manifest.retrieve, renderer.window)
        counts = defaultdict(lambda: np.zeros((options.places, 2)))  # The tokens read again, and all tokens.
        for place, file in enumerate(
            rng.choices([file for file in files if file.text.count("\n") > 300], k=options.places)
        ):
            lines, steady, last = file.text.split("\n"), SteadyChunks(), {}
            first = rng.randrange(200, len(lines) - 50)
            for row in range(first, first + options.lines):
                for column in range(len(lines[row]) - len(lines[row].lstrip()), len(lines[row]) + 1):
                    below = "\n".join(["", *lines[first + options.lines :]])
                    cursor = Cursor("\n".join([*lines[:row], lines[row][:column]]), below, file.path)
                    selection = context_filter.select(cursor, candidates=retriever.retrieve)
                    for arm, chunks in (("plain", selection.kept), ("steady", steady.of(row, selection))):
                        ids = (
                            RequestBuilder(generator, renderer, is_steady=arm == "steady")
                            .request(cursor, chunks, 1)
                            .prompt.ids
                        )
                        if arm in last:
                            counts[arm][place] += len(ids) - shared_length(last[arm], ids), len(ids)
                        last[arm] = ids
        for arm, table in counts.items():
            again, total = table.T
            share = intervals.statistic(lambda by, a=again, t=total: 100 * by @ a / (by @ t), np.arange(len(table)))
            print(
                f"{name}, {bundle.manifest.prompt.mode}, {arm}: {intervals.show(share)}% of {total.sum():,.0f} tokens"
            )


if __name__ == "__main__":
    main()
