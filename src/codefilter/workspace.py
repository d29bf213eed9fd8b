"""The paths of a workspace. `dvc.yaml` names the same ones."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from filelock import FileLock, Timeout

from codefilter.errors import CodeFilterError, InputError


class _WorkspacePath:
    def __init__(self, relative: str) -> None:
        self.relative = relative

    def __get__(self, workspace: "Workspace", owner: type) -> Path:
        return workspace.root / self.relative


@dataclass(frozen=True)
class Workspace:
    root: Path

    # These are kept in git.
    pipeline = _WorkspacePath("dvc.yaml")
    lock = _WorkspacePath("dvc.lock")
    params = _WorkspacePath("params.yaml")
    sources = _WorkspacePath("data/sources.yaml")
    splits = _WorkspacePath("data/splits.json")
    forgotten = _WorkspacePath("data/forgotten.json")

    # These are DVC's outputs, in the order of the stages.
    resolved_sources = _WorkspacePath("data/resolved/sources.json")
    resolved_benchmarks = _WorkspacePath("data/resolved/benchmarks.json")
    resolved_retriever = _WorkspacePath("data/resolved/retriever.json")
    resolved_generator = _WorkspacePath("data/resolved/generator.json")
    resolved_base_model = _WorkspacePath("data/resolved/base_model.json")
    snapshots = _WorkspacePath("data/snapshots")
    duplicates = _WorkspacePath("data/duplicates")
    corpus = _WorkspacePath("data/corpus")
    gates = _WorkspacePath("data/gates")
    tasks = _WorkspacePath("data/tasks")
    candidates = _WorkspacePath("data/candidates")
    scores = _WorkspacePath("data/scores")
    labels = _WorkspacePath("data/labels")
    trained = _WorkspacePath("models/trained")
    bundle = _WorkspacePath("models/filter")
    evaluation = _WorkspacePath("reports/evaluation.json")
    predictions = _WorkspacePath("reports/predictions.parquet")
    metrics = _WorkspacePath("reports/metrics.json")
    plots = _WorkspacePath("reports/plots")
    charts = _WorkspacePath("reports/charts")
    report = _WorkspacePath("reports/report.html")

    # This state outlives a stage, and neither git nor DVC tracks it.
    state = _WorkspacePath(".codefilter")
    cache = _WorkspacePath(".codefilter/cache")
    results = _WorkspacePath(".codefilter/cache/results.sqlite")
    checkpoints = _WorkspacePath(".codefilter/cache/training")
    archive = _WorkspacePath(".codefilter/archive")
    dvc_state = _WorkspacePath(".codefilter/dvc")
    verdicts = _WorkspacePath(".codefilter/verdicts")
    data_docs = _WorkspacePath(".codefilter/data-docs")
    events = _WorkspacePath(".codefilter/events.jsonl")
    champion = _WorkspacePath(".codefilter/champion.json")
    failure = _WorkspacePath(".codefilter/failure.json")
    estimate = _WorkspacePath(".codefilter/estimate.json")
    mlflow = _WorkspacePath(".codefilter/mlflow")
    prefect = _WorkspacePath(".codefilter/prefect")

    @classmethod
    def find(cls, start: str | PathLike[str] | None = None) -> "Workspace":
        """The workspace that holds `start`, by default the current folder."""
        if workspace := cls.around(start):
            return workspace
        folder = start or Path.cwd()
        raise InputError(f"{folder} is not in a workspace. Make one with `codefilter init DIR`, and run this in DIR.")

    @classmethod
    def around(cls, start: str | PathLike[str] | None = None) -> "Workspace | None":
        here = Path(start or ".").resolve()
        return next((cls(folder) for folder in (here, *here.parents) if cls(folder).exists()), None)

    def exists(self) -> bool:
        return self.pipeline.is_file() and self.sources.is_file()

    def new_model_name(self) -> str:
        """A name that no other workspace has, so that a trial run cannot move a team's aliases."""
        stem = re.sub(r"[^a-z0-9]+", "-", self.root.name.lower()).strip("-")[:40]
        return f"{stem or 'codefilter'}-{uuid.uuid4().hex[:6]}"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the workspace's lock. The system releases it when the process ends, however it ends."""
        self.state.mkdir(exist_ok=True)
        try:
            lock = FileLock(self.state / "run.lock").acquire(blocking=False)
        except Timeout:
            raise CodeFilterError(f"Another run is going in {self.root}. Wait for it, or stop it.") from None
        with lock:
            yield
