"""How many labels bf16 flips: a workspace's tasks, scored in both precisions on this machine.

python benchmarks/precision.py WORKSPACE [TASKS]
"""

import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import torch

from codefilter.evaluation import intervals
from codefilter.evaluation.suites import with_labels
from codefilter.generators.identity import ModelIdentity
from codefilter.generators.local import hardware
from codefilter.labeling.scoring import Scorer
from codefilter.labeling.tables import read_examples
from codefilter.params.file import load_params
from codefilter.runtime.cache import open_cache
from codefilter.runtime.storage import digest
from codefilter.workspace import Workspace


class WideProducts(torch.overrides.TorchFunctionMode):
    """bf16 hardware sums a product in fp32 and rounds the result. Without it, this does the same at fp32's speed."""

    def __torch_function__(self, function, types, given=(), named=None):
        if function in (torch.nn.functional.linear, torch.bmm) and given[0].dtype == torch.bfloat16:
            return function(
                *(tensor if tensor is None else tensor.float() for tensor in given), **(named or {})
            ).bfloat16()
        return function(*given, **(named or {}))


def main(root: str, count: str = "50") -> None:
    workspace = Workspace(Path(root))
    params, generator = load_params(workspace.params), ModelIdentity.read(workspace.resolved_generator)
    examples = sorted(read_examples(workspace, "train"), key=lambda example: digest(example.task.id))[: int(count)]
    other = generator.model_copy(update={"precision": "bf16" if generator.precision == "fp32" else "fp32"})
    alone = params.runtime.model_copy(update={"workers": 1})
    is_native = hardware.fastest_precision(alone.device) == "bf16"
    with open_cache(None) as cache, nullcontext() if is_native else WideProducts():
        again = with_labels(examples, Scorer(other, params.prompt, alone, cache), params.label)
    pairs = [
        (before.polarity, after.polarity, first.task.repository)
        for first, second in zip(examples, again, strict=True)
        for before, after in zip(first.labels or [], second.labels or [], strict=True)
    ]
    flipped = intervals.percentage([before != after for before, after, _ in pairs], [name for *_, name in pairs])
    print(
        f"{intervals.show(flipped)}% of {len(pairs)} labels differ between {generator.precision} and {other.precision}"
    )
    print(dict(Counter(f"{before} to {after}" for before, after, _ in pairs if before != after)))


if __name__ == "__main__":
    main(*sys.argv[1:])
