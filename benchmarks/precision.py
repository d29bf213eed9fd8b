"""How many labels bf16 flips: a workspace's tasks, scored in both precisions on this machine.

python benchmarks/precision.py WORKSPACE [TASKS]
"""

import sys
from collections import Counter
from pathlib import Path

from codefilter.cache import open_cache
from codefilter.evaluation import intervals
from codefilter.evaluation.suites import with_labels
from codefilter.generators.identity import ModelIdentity
from codefilter.labeling.scoring import Scorer
from codefilter.labeling.tables import read_examples
from codefilter.params.file import load_params
from codefilter.storage import digest
from codefilter.workspace import Workspace


def main(root: str, count: str = "50") -> None:
    workspace = Workspace(Path(root))
    params, generator = load_params(workspace.params), ModelIdentity.read(workspace.resolved_generator)
    examples = sorted(read_examples(workspace, "train"), key=lambda own: digest(own.task.id))[: int(count)]
    other = generator.model_copy(update={"precision": "bf16" if generator.precision == "fp32" else "fp32"})
    with open_cache(workspace.results) as cache:
        again = with_labels(examples, Scorer(other, params.prompt, params.runtime, cache), params.label)
    pairs = [
        (one.polarity, two.polarity, first.task.repository)
        for first, second in zip(examples, again, strict=True)
        for one, two in zip(first.labels or [], second.labels or [], strict=True)
    ]
    flipped = intervals.percentage([one != two for one, two, _ in pairs], [name for *_, name in pairs])
    print(
        f"{intervals.show(flipped)}% of {len(pairs)} labels differ between {generator.precision} and {other.precision}"
    )
    print(dict(Counter(f"{one} to {two}" for one, two, _ in pairs if one != two)))


if __name__ == "__main__":
    main(*sys.argv[1:])
