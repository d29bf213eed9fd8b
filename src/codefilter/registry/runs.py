"""An MLflow run, open while the flow works. The tracker gets names, numbers and hashes, never source text."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Self

from codefilter.params.schema import Params, PromoteParams, RuntimeParams
from codefilter.registry.client import Registry
from codefilter.runtime.interruption import is_interrupted, on_interrupt
from codefilter.runtime.storage import write_text

OPEN_RUN = "open-mlflow-run"


class TrackedRun:
    """It is created when something is first logged, so a flow with nothing to do leaves none."""

    def __init__(self, registry: Registry, params: Params, tags: Mapping[str, str] | None = None) -> None:
        self.registry, self.params, self._tags = registry, params, dict(tags or {})
        self.has_curves = False  # Training's curves were logged as it went.
        self._cleanup = ExitStack()
        self._is_open = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.end("KILLED" if is_interrupted() or kind is KeyboardInterrupt else "FAILED")

    @property
    def exists(self) -> bool:
        return "id" in vars(self)

    @cached_property
    def id(self) -> str:
        client = self.registry.client
        run = client.create_run(self.registry.experiment(), tags=self._tags, run_name="running").info.run_id
        write_text(self.registry.workspace.state / OPEN_RUN, run)
        self._cleanup.enter_context(on_interrupt(lambda: client.set_terminated(run, "KILLED")))
        self._is_open = True
        self._log_params(run, shareable(self.params).model_dump(exclude={"runtime"}))
        return run

    def end(self, status: str, name: str | None = None) -> None:
        if self._is_open:
            self._is_open = False
            with self._cleanup:
                self.registry.client.update_run(self.id, name=name or status.lower())
                self.registry.client.set_terminated(self.id, status)
            (self.registry.workspace.state / OPEN_RUN).unlink(missing_ok=True)

    def log_params(self, settings: Mapping[str, Any]) -> None:
        self._log_params(self.id, settings)

    def log_tags(self, tags: Mapping[str, str]) -> None:
        from mlflow.entities import RunTag

        self.registry.client.log_batch(self.id, tags=[RunTag(*pair) for pair in tags.items()])

    def log_metrics(self, figures: Mapping[str, float], step: int = 0) -> None:
        self.log_curves([{"step": step, **figures}])

    def log_curves(self, points: Sequence[Mapping[str, float]]) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        metrics = [
            Metric(name, value, now, int(point["step"]))
            for point in points
            for name, value in point.items()
            if name != "step" and math.isfinite(value)
        ]
        self.registry.client.log_batch(self.id, metrics)

    def log_table(self, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            columns = {column: [row[column] for row in rows] for column in rows[0]}
            self.registry.client.log_table(self.id, columns, f"tables/{name}.json")

    def _log_params(self, run: str, settings: Mapping[str, Any]) -> None:
        from mlflow.entities import Param

        self.registry.client.log_batch(run, params=[Param(name, str(value)[:500]) for name, value in _leaves(settings)])


def close_killed_run(registry: Registry) -> None:
    """Call it under the workspace's lock, which shows that the process that opened the run is dead."""
    record = registry.workspace.state / OPEN_RUN
    query = "status = 'RUNNING'"
    if registry.local and not registry.local.has_open_run():
        query = ""
    elif not registry.local:  # A team's server also has the runs of other workspaces.
        query = f"{query} and run_id = '{record.read_text(encoding='utf-8')}'" if record.exists() else ""
    for run in registry.client.search_runs([registry.experiment()], query) if query else ():
        registry.client.set_terminated(run.info.run_id, "KILLED")
    record.unlink(missing_ok=True)


def shareable(params: Params) -> Params:
    """`params` without two sections that do not shape the model, and whose commands may hold anything."""
    return params.model_copy(update={"runtime": RuntimeParams(), "promote": PromoteParams()})


def _leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
