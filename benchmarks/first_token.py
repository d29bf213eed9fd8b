"""Time to the first token on a workspace's test tasks: each judge of its filter, beside Jaccard's top 10.

python benchmarks/first_token.py WORKSPACE [--limit 30]

Retrieving, judging, rendering and reading the prompt all count; building an index does not, since a server keeps it.
The arms take turns on each task, and none finds a prefix already read. A judge's first call counts too.
"""

import argparse
import time
from collections import defaultdict
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from codefilter import Filter
from codefilter.bundle.bundle import Bundle
from codefilter.corpus.store import Corpus
from codefilter.evaluation import intervals
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.loading import load_generator
from codefilter.labeling.tables import read_examples
from codefilter.params.file import load_params
from codefilter.params.schema import RetrieveParams
from codefilter.retrieval.retrievers import build_retriever
from codefilter.tasks.task import Task
from codefilter.workspace import Workspace

FULL = "Jaccard's top 10"


def measure(workspace: Workspace, bundle: Bundle, tasks: list[Task]) -> dict[str, np.ndarray]:
    """For each arm, a row a task: the seconds of choosing context, and those of reading the prompt."""
    manifest, runtime, corpus = bundle.manifest, load_params(workspace.params).runtime, Corpus(workspace.corpus)
    generator, builder = (
        load_generator(manifest.generator, runtime),
        RequestBuilder(manifest.generator, bundle.renderer),
    )
    filters = {name: Filter.load(bundle.folder, workspace=workspace.root, judge=name) for name in manifest.policies}
    generator.complete([builder.request(tasks[0].cursor, [], 1)])  # This warms the generator up.
    seconds = defaultdict(list)
    for repository, group in groupby(tasks, lambda task: task.repository):
        files = corpus.files(repository)
        retriever = build_retriever(files, manifest.retrieve, bundle.renderer.window)
        jaccard = build_retriever(files, RetrieveParams())
        for task in group:
            for arm in (FULL, *filters):
                generator.forget()
                started = time.perf_counter()
                if arm == FULL:
                    chunks = jaccard.retrieve(task.cursor)
                else:
                    selection = filters[arm].select(task.cursor, candidates=retriever.retrieve)
                    assert selection.outcome != "fallback", "a fault would make the filter look fast"
                    chunks = selection.kept
                chosen = time.perf_counter()
                generator.complete([builder.request(task.cursor, chunks, 1)])
                seconds[arm].append([chosen - started, time.perf_counter() - chosen])
    return {arm: np.array(rows) for arm, rows in seconds.items()}


def ratio(numerators: np.ndarray, denominators: np.ndarray, weights: np.ndarray) -> float:
    return weights @ numerators / (weights @ denominators)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--limit", type=int, default=30, help="tasks")
    options = parser.parse_args()
    workspace = Workspace(options.workspace)
    bundle = Bundle.open(workspace.bundle)
    drawn = sorted((example.task for example in read_examples(workspace, "test")), key=lambda task: task.id)[
        : options.limit
    ]
    tasks = sorted(drawn, key=lambda task: task.repository)
    seconds, groups = measure(workspace, bundle, tasks), intervals.resampling_groups(tasks)
    print(f"| {len(tasks)} tasks | Choosing, ms | Reading, ms | Choosing / reading all 10 | First token / all 10's |")
    print("|---|--:|--:|--:|--:|")
    for arm, timings in seconds.items():
        pairs = (timings[:, 0], seconds[FULL][:, 1]), (timings.sum(1), seconds[FULL].sum(1))
        ratios = (intervals.show(intervals.statistic(partial(ratio, *pair), groups), digits=3) for pair in pairs)
        print("|", " | ".join([arm, *(f"{1000 * mean:,.0f}" for mean in timings.mean(0)), *ratios]), "|")


if __name__ == "__main__":
    main()
