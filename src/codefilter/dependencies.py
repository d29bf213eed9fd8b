"""The one table of what each stage reads and writes. `dvc.yaml`, cache keys and provenance all come from it.

After a change here, run `python -m codefilter.pipeline.dvc_yaml > dvc.yaml` in the checkout.
"""

import ast
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path

PACKAGE = Path(str(files("codefilter")))

# These move, store or show data. They decide no result, so no stage reruns for them unless it lists them.
INFRASTRUCTURE = [
    *(
        "__init__.py",
        "data_docs.py",
        "dependencies.py",
        "errors.py",
        "installation.py",
        "params",
        "registry",
        "runtime",
    ),
    "workspace.py",
]

# DVC's options for an output.
PLAIN: dict[str, bool] = {}
QUOTES_SOURCE = {"push": False}
KEPT_BETWEEN_RUNS = {"cache": False, "persist": True}


@dataclass(frozen=True)
class Stage:
    outputs: dict[str, dict[str, bool]]
    params: list[str] = field(default_factory=list)  # sections or keys of params.yaml
    inputs: list[str] = field(default_factory=list)  # paths in the workspace
    code: list[str] = field(default_factory=list)  # paths in the package: all that the stage imports, at any depth
    metrics: list[str] = field(default_factory=list)
    plots: dict[str, dict[str, str]] = field(default_factory=dict)
    description: str = ""
    always_runs: bool = False


RETRIEVER, GENERATOR, BASE_MODEL = (f"data/resolved/{name}.json" for name in ("retriever", "generator", "base_model"))

# Groups of code that several stages import. Each holds all that its members import in turn.
SOURCE_CODE = ["repository", "secrets", "languages.py"]
CORPUS_CODE = ["corpus", *SOURCE_CODE]
TABLE_CODE = ["labeling/tables.py", "tasks/task.py", "retrieval/chunks.py", *SOURCE_CODE]
GATE_CODE = ["gates.py", "verdicts.py"]
GENERATOR_CODE = ["generators", "prompts", "prompt_formats.py"]
JUDGE_CODE = [
    *("judges", "components.py", "retrieval", "labeling/tables.py", "tasks/task.py", "corpus/store.py"),
    *(*GENERATOR_CODE, *SOURCE_CODE),
]

STAGES = {
    "resolve": Stage(
        description="Pin what each source and model stands for today.",
        always_runs=True,
        outputs=dict.fromkeys(
            ["data/resolved/sources.json", "data/resolved/benchmarks.json", RETRIEVER, GENERATOR, BASE_MODEL],
            KEPT_BETWEEN_RUNS,
        ),
    ),
    "ingest": Stage(
        params=["ingest", "dedup.fork_share"],
        inputs=["data/resolved/sources.json"],
        code=["stages/ingest.py", *CORPUS_CODE],
        outputs={"data/snapshots": QUOTES_SOURCE},
    ),
    "dedup": Stage(
        params=["dedup"],
        inputs=["data/snapshots"],
        code=["stages/dedup.py", *CORPUS_CODE],
        outputs={"data/duplicates": PLAIN},
    ),
    "split": Stage(
        params=["split"],
        inputs=["data/resolved/sources.json", "data/snapshots", "data/duplicates"],
        code=["stages/split.py", "runtime/storage.py", *CORPUS_CODE],
        outputs={"data/splits.json": KEPT_BETWEEN_RUNS},
    ),
    "leakage": Stage(
        description="A gate. Remove what overlaps across splits or with a benchmark, and check that nothing is left.",
        params=["leakage", "dedup"],
        inputs=["data/snapshots", "data/duplicates", "data/splits.json", "data/resolved/benchmarks.json"],
        code=["stages/leakage.py", *GATE_CODE, *CORPUS_CODE],
        outputs={"data/corpus": QUOTES_SOURCE, "data/gates/leakage.json": PLAIN},
    ),
    "sample": Stage(
        params=["sample"],
        inputs=["data/corpus", "data/gates/leakage.json"],
        code=["stages/sample.py", "runtime/storage.py", "tasks", "corpus/store.py", *SOURCE_CODE],
        outputs={"data/tasks": QUOTES_SOURCE},
    ),
    "retrieve": Stage(
        params=["controls", "prompt"],
        inputs=["data/corpus", "data/tasks", RETRIEVER, GENERATOR],
        code=[
            *("stages/retrieve.py", "labeling/candidates.py", "labeling/tables.py", "tasks/task.py", "corpus/store.py"),
            *("retrieval", "components.py", "pipeline/resolved.py", "runtime/storage.py"),
            *(*GENERATOR_CODE, *SOURCE_CODE),
        ],
        outputs={"data/candidates": QUOTES_SOURCE},
    ),
    "score": Stage(
        params=["prompt", "sample.max_target_tokens"],
        inputs=["data/tasks", "data/candidates", GENERATOR],
        code=["stages/score.py", "labeling/scoring.py", "labeling/legacy_scores.py", *GENERATOR_CODE, *TABLE_CODE],
        outputs={"data/scores": PLAIN},
    ),
    "label": Stage(
        params=["label"],
        inputs=["data/scores"],
        code=["stages/label.py", "labeling/impact.py", *TABLE_CODE],
        outputs={"data/labels": PLAIN},
    ),
    "quality": Stage(
        description="A gate. Stop labels that are skewed, too few or broken.",
        params=["quality"],
        inputs=["data/labels"],
        code=["stages/quality.py", "labeling/quality.py", *GATE_CODE, *TABLE_CODE],
        outputs={"data/gates/quality.json": PLAIN},
    ),
    "train": Stage(
        params=["prompt", "train", "sample"],
        inputs=[
            *("data/corpus", "data/tasks", "data/candidates", "data/labels", "data/gates/quality.json"),
            *(RETRIEVER, GENERATOR, BASE_MODEL),
        ],
        code=[
            *("stages/train.py", "pipeline/resolved.py", "bundle", *GATE_CODE, "tasks/sampling.py", "tasks/targets.py"),
            *JUDGE_CODE,
        ],
        outputs={"models/trained": QUOTES_SOURCE},
    ),
    "calibrate": Stage(
        description="Choose thresholds, and seal the bundle. Its provenance records every section that shaped it.",
        params=[
            *("ingest", "dedup", "split", "leakage", "sample", "retrieve", "controls"),
            *("prompt", "label", "quality", "train", "filter", "calibrate"),
        ],
        inputs=[
            *("models/trained", "data/snapshots", "data/corpus", "data/tasks", "data/candidates", "data/scores"),
            *("data/labels", "data/gates/leakage.json", "data/gates/quality.json", RETRIEVER, GENERATOR, BASE_MODEL),
        ],
        code=[
            *("stages/calibrate.py", "evaluation/calibration.py", "filtering", "bundle", "templates/card.md"),
            *("evaluation/intervals.py", "pipeline/resolved.py", *GATE_CODE, *JUDGE_CODE),
        ],
        outputs={"models/filter": PLAIN},
    ),
    "evaluate": Stage(
        params=["evaluate", "sample.max_target_tokens"],
        inputs=["models/filter", "data/corpus", "data/tasks", "data/candidates", "data/labels", GENERATOR],
        code=[
            "stages/evaluate.py",
            "evaluation",
            "filtering",
            "bundle",
            "verdicts.py",
            "templates/report.html",
            "starter",
            *("labeling/impact.py", "labeling/legacy_scores.py", "labeling/scoring.py"),
            *("corpus/benchmarks.py", "tasks/records.py", "tasks/sampling.py", "tasks/targets.py"),
            *JUDGE_CODE,
        ],
        outputs={
            "reports/predictions.parquet": QUOTES_SOURCE,
            "reports/report.html": QUOTES_SOURCE,
            "reports/evaluation.json": PLAIN,
            "reports/charts": PLAIN,
        },
        metrics=["reports/metrics.json"],
        plots={
            "reports/plots/calibration.csv": {"template": "linear", "x": "predicted", "y": "observed"},
            "reports/plots/label_shares.csv": {"template": "bar_horizontal", "x": "share", "y": "labels"},
            "reports/plots/quality_against_tokens.csv": {"template": "scatter", "x": "tokens", "y": "exact_match"},
        },
    ),
}
CLUSTER_STAGES = ("dedup", "retrieve", "score")  # their shards carry all that they need


def stages_through(last: str) -> list[str]:
    names = list(STAGES)
    return names[: names.index(last) + 1]


@cache
def code_digest(*stages: str) -> str:
    """A hash of what the stages' Python code does. Comments, docstrings, layout and modules' paths do not count."""
    modules = {path for stage in stages for entry in STAGES[stage].code for path in _modules(PACKAGE / entry)}
    return hashlib.sha256("\0".join(sorted(filter(None, map(_logic, modules)))).encode()).hexdigest()


def _modules(path: Path) -> Iterator[Path]:
    if path.suffix == ".py":
        yield path
    yield from path.rglob("*.py")


def _logic(module: Path) -> str:
    stripper = _Stripper()
    source = ast.unparse(stripper.visit(ast.parse(module.read_bytes())))
    return source + "\n".join(sorted(stripper.imported))


class _Stripper(ast.NodeTransformer):
    """Removes docstrings and imports. It collects what was imported, without saying from where in this package."""

    def __init__(self) -> None:
        self.imported: set[str] = set()

    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        origin = node.module if node.module and not node.module.startswith("codefilter") else ""
        self.imported.update(f"{origin} {ast.unparse(name)}" for name in node.names)
