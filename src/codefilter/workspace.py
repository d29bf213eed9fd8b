"""Where everything lies in a workspace. `dvc.yaml` names the same paths."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from filelock import FileLock, Timeout

from codefilter.errors import CodeFilterError, InputError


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
    forgotten = _Place("data/forgotten.json")

    # DVC's outputs, in the order of the stages
    resolved_sources = _Place("data/resolved/sources.json")
    resolved_benchmarks = _Place("data/resolved/benchmarks.json")
    resolved_retriever = _Place("data/resolved/retriever.json")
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
    results = _Place(".codefilter/cache/results.sqlite")
    checkpoints = _Place(".codefilter/cache/training")
    archive = _Place(".codefilter/archive")
    dvc_state = _Place(".codefilter/dvc")
    verdicts = _Place(".codefilter/verdicts")
    failure = _Place(".codefilter/failure.json")
    estimate = _Place(".codefilter/estimate.json")
    mlflow = _Place(".codefilter/mlflow")
    prefect = _Place(".codefilter/prefect")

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
        """Unlike any other workspace's, so that a trial cannot move a team's aliases."""
        stem = re.sub(r"[^a-z0-9]+", "-", self.root.name.lower()).strip("-")[:40]
        return f"{stem or 'codefilter'}-{uuid.uuid4().hex[:6]}"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Held for a whole run. The system releases it when the process ends, however it ends."""
        self.state.mkdir(exist_ok=True)
        lock = FileLock(self.state / "run.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise CodeFilterError(f"Another run is going in {self.root}. Wait for it, or stop it.") from None
        try:
            yield
        finally:
            lock.release()
