"""What an upgrade must know of release 0.1.0, the only one that kept no record in `dvc.yaml`."""

from collections.abc import Iterator
from contextlib import suppress

from codefilter.errors import CodeFilterError, InputError
from codefilter.labeling.legacy_scores import remember_tokenizers
from codefilter.runtime.cache import open_cache
from codefilter.runtime.storage import read_json
from codefilter.workspace import Workspace

# The record that release 0.1.0 would have written.
RECORD = {
    "release": "0.1.0",
    "entries": {
        "resolve": "5782cd 48aaae fa40ce bd8406 24345a 6b4236 141fe8 17042b",
        "ingest": "65a700 6514a9 ac07da cc83c7 c1a1d2 6cc463 b4f8c9 05c572 8bae63",
        "dedup": "56dcb8 0ab400 dacaac def29f 6cc463 b4f8c9 523255",
        "split": "152082 f4be21 dacaac 95ef82 eba185 5f7174 6cc463 cb6c34",
        "leakage": "4b7d21 0e6578 cdf9d4 0ab400 dacaac 95ef82 de695f 41087b 5be58e 6cc463 80aa2e b4f8c9 2329cd 246fea",
        "sample": "3f420c f02182 6089cf 852662 2b192a 5f7174 0d174e 07fea4 0844bb b4f8c9 70ffbf cb9a88",
        "retrieve": "bc311d 3dd5be a89a0c 6089cf e13804 c72c95 02e762 5f7174 0844bb aeeb2b a458e3 32261c b4f8c9 "
        "70ffbf 66486b",
        "score": "fdf3c6 a5bb38 fc2584 e13804 e687de a1a1f8 813290 0844bb 5a75a0 fbca76 32261c b4f8c9 0d2686",
        "label": "cbe91e a59486 7ea817 250f20 705677 32261c 21daa5",
        "quality": "ad1516 86982a 433dee 979f00 ef0b83 1db02b 80aa2e 1dd350",
        "train": "d36830 a5bb38 f41c32 f02182 6089cf e13804 e687de 979f00 0a2004 c72c95 ca5b60 e5f6ec 581c64 "
        "f9d4ec 3ea6d5 5a75a0 aeeb2b 0d174e 07fea4 0844bb 32261c b4f8c9 70ffbf 6e207c",
        "calibrate": "fe6c48 84a46f 6ff604 13a104 f41c32 433dee a59486 a5bb38 3dd5be ad0e0e f02182 cdf9d4 f4be21 "
        "0ab400 6514a9 59b56e dacaac 6089cf e13804 e687de 7ea817 979f00 852662 0a2004 c72c95 a1a1f8 "
        "ca5b60 bb594c 0844bb ee66d7 f9d4ec 3ea6d5 5a75a0 32261c b4f8c9 9fb55a d46b81",
        "evaluate": "fa4cb4 7fc593 fc2584 2d2221 6089cf e13804 e687de 979f00 a1a1f8 57c687 0844bb 808882 4d32d3 "
        "ee66d7 3ea6d5 5a75a0 32261c aeeb2b b4f8c9 70ffbf 81666f 777f2b 64a560 aea078",
    },
}
MANIFESTS = (
    "models/filter/bundle.json",
    ".codefilter/mlflow/artifacts/*/artifacts/*/bundle.json",
    ".codefilter/cache/bundles/*/bundle.json",
)


def keep_scores_reachable(workspace: Workspace) -> None:
    if workspace.results.exists():
        # A cache that is read-only or damaged is reported by whatever needs it.
        with suppress(CodeFilterError), open_cache(workspace.results) as cache:
            remember_tokenizers(cache, _stored_generators(workspace))


def _stored_generators(workspace: Workspace) -> Iterator[dict[str, str]]:
    """The last run's generator, and those of earlier versions, to which a user may return."""
    with suppress(InputError):
        yield read_json(workspace.resolved_generator)
    for path in (path for pattern in MANIFESTS for path in workspace.root.glob(pattern)):
        with suppress(InputError, KeyError):
            yield read_json(path)["generator"]
