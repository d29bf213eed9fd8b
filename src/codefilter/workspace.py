"""Where everything lies in a workspace. `dvc.yaml` names the same paths."""

from dataclasses import dataclass
from pathlib import Path

from codefilter.errors import InputError


class _Place:
    def __init__(self, relative: str) -> None:
        self.relative = relative

    def __get__(self, workspace: "Workspace", owner: type) -> Path:
        return workspace.root / self.relative


@dataclass(frozen=True)
class Workspace:
    root: Path

    # In git
    pipeline = _Place("dvc.yaml")
    lock = _Place("dvc.lock")
    params = _Place("params.yaml")
    sources = _Place("data/sources.yaml")
    splits = _Place("data/splits.json")

    # DVC's outputs, in the order of the stages
    resolved_sources = _Place("data/resolved/sources.json")
    resolved_benchmarks = _Place("data/resolved/benchmarks.json")
    resolved_generator = _Place("data/resolved/generator.json")
    resolved_base_model = _Place("data/resolved/base_model.json")
    snapshots = _Place("data/snapshots")
    duplicates = _Place("data/duplicates")
    corpus = _Place("data/corpus")
    gates = _Place("data/gates")
    tasks = _Place("data/tasks")
    candidates = _Place("data/candidates")
    scores = _Place("data/scores")
    labels = _Place("data/labels")
    trained = _Place("models/trained")
    bundle = _Place("models/filter")
    evaluation = _Place("reports/evaluation.json")
    predictions = _Place("reports/predictions.parquet")
    report = _Place("reports/report.html")

    # State that outlives a stage, unknown to git and DVC
    state = _Place(".codefilter")
    cache = _Place(".codefilter/cache")
    verdicts = _Place(".codefilter/verdicts")

    @classmethod
    def find(cls, start: Path | None = None) -> "Workspace":
        """The workspace that holds `start`, by default the current folder."""
        start = (start or Path.cwd()).resolve()
        for folder in (start, *start.parents):
            workspace = cls(folder)
            if workspace.pipeline.is_file() and workspace.sources.is_file():
                return workspace
        raise InputError(f"{start} is not in a workspace. Make one with `codefilter init DIR`, and run this in DIR.")
