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
        examples = [replace(own, candidates=suite.jaccard[own.task.id]) for own in examples]
    with open_cache(workspace.results) as cache:
        scorer = Scorer(bundle.manifest.generator, bundle.manifest.prompt, params.runtime, cache)
        examples = with_labels(examples, scorer, params.label)
    light = Filter.load(bundle.folder, judge="light")
    chances = {example.task.id: positive_probabilities(light, example) for example in examples if example.labels}
    figures = summarize_ranking(examples, chances)
    print(f"{len(chances)} tasks, {figures['gain']['n']:,} chunks; by chance {figures['chance']:.3f}")
    for title, name in (("Jaccard's score", "retriever"), ("light", "judge"), ("Difference", "gain")):
        print(f"{title}: {show(figures[name], signed=name == 'gain', digits=3)}")


if __name__ == "__main__":
    main()
