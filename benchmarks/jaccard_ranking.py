"""Average precision for pos on Jaccard's top 10: a workspace's light judge beside Jaccard's own score.

python benchmarks/jaccard_ranking.py WORKSPACE [--split test] [--limit 500]

The pipeline labels the candidates of the workspace's retriever alone, so this labels Jaccard's. It resumes.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from codefilter import Filter
from codefilter.bundle.bundle import Bundle
from codefilter.evaluation.evaluate import positive_probabilities
from codefilter.evaluation.intervals import show
from codefilter.evaluation.suites import with_labels, workspace_suite
from codefilter.evaluation.summary import summarize_ranking
from codefilter.labeling.scoring import Scorer
from codefilter.params.file import load_params
from codefilter.runtime.cache import open_cache
from codefilter.workspace import Workspace


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--limit", type=int, default=500, help="tasks")
    options = parser.parse_args()
    workspace = Workspace(options.workspace)
    params, bundle = load_params(workspace.params), Bundle.open(workspace.bundle)
    suite = workspace_suite(workspace, options.split, bundle, options.limit)
    examples = suite.examples
    if suite.jaccard:
        examples = [replace(example, candidates=suite.jaccard[example.task.id]) for example in examples]
    with open_cache(workspace.results) as cache:
        scorer = Scorer(bundle.manifest.generator, bundle.manifest.prompt, params.runtime, cache)
        examples = with_labels(examples, scorer, params.label)
    light = Filter.load(bundle.folder, judge="light")
    probabilities = {example.task.id: positive_probabilities(light, example) for example in examples if example.labels}
    ranking = summarize_ranking(examples, probabilities)
    print(f"{len(probabilities)} tasks, {ranking.gain.n:,} chunks; by chance {ranking.chance:.3f}")
    print(f"Jaccard's score: {show(ranking.retriever, digits=3)}")
    print(f"light: {show(ranking.judge, digits=3)}")
    print(f"Difference: {show(ranking.gain, signed=True, digits=3)}")


if __name__ == "__main__":
    main()
