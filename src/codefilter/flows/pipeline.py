"""The main flow: one task for each stage of `dvc.yaml`, then registration."""

import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Cancelled, Completed, Failed, State

from codefilter.audit.remote_index import publish
from codefilter.bundle.evaluation import Evaluation
from codefilter.errors import BlockedError, CodeFilterError, InputError
from codefilter.flows import reporting
from codefilter.flows.records import FLOW_NAME, INTERRUPTED, recording, wait_for_records
from codefilter.params.schema import Params
from codefilter.pipeline import graph
from codefilter.pipeline.estimate import read_estimate
from codefilter.registry.client import CHAMPION, mlflow_errors, open_registry
from codefilter.registry.runs import TrackedRun, close_killed_run
from codefilter.registry.store import aliases
from codefilter.registry.tracking import log_blocked, register
from codefilter.releasing import drift
from codefilter.runtime.interruption import is_interrupted
from codefilter.runtime.progress import duration, say, stop_working
from codefilter.runtime.storage import as_user_error, write_json
from codefilter.verdicts import Verdict
from codefilter.workspace import Workspace


@dataclass
class PipelineRun:
    """One pass over the stages. Prefect sees none of this object, only the states of its steps."""

    workspace: Workspace
    params: Params
    ran: list[str] = field(default_factory=list)  # These stages had something to do.
    model: str = ""
    version: int = 0
    is_new: bool = False
    error: CodeFilterError | None = None
    steps: int = 0
    _fresh: list[str] = field(default_factory=list)  # These stages are known to be up to date.
    _tracked: TrackedRun = field(init=False)
    _open: ExitStack = field(default_factory=ExitStack)

    def start(self) -> None:
        """Run as a flow, and raise what stopped it."""

        def body() -> State:
            with recording(self.workspace):
                return self.run_steps()

        state = flow(name=FLOW_NAME, flow_run_name=run_name(self.workspace), persist_result=False)(body)(
            return_state=True
        )
        wait_for_records(state, self.steps)
        if self.error:
            raise self.error
        state.result()

    def run_steps(self) -> State:
        """The flow's body. A gate's refusal is final, so nothing is retried."""
        with self._open:
            return self._run_steps()

    def _run_steps(self) -> State:
        shutil.rmtree(self.workspace.verdicts, ignore_errors=True)
        names: list[str] = []
        state = self._step("plan", lambda: names.extend(self._plan()))
        for name in names:
            if state.is_completed():
                state = self._step(name, partial(self._stage, name, names))
            if state.is_completed() and name == "quality":
                state = self._step("drift", self._drift)
        if state.is_completed():
            state = self._step("register", self._register)
        if state.is_cancelled():
            return Cancelled(message=INTERRUPTED)
        if not state.is_completed():
            return Failed(name=state.name, message=state.message) if self.error else state
        return Completed(message=f"Version {self.version} of {self.model} is the challenger.")

    def _step(self, name: str, work: Callable[[], State | None]) -> State:
        def guarded() -> State | None:
            try:
                with as_user_error(self.workspace.root), mlflow_errors():
                    return Cancelled(message=INTERRUPTED) if is_interrupted() else work()
            except (CodeFilterError, KeyboardInterrupt) as error:
                if is_interrupted():  # The stage failed because it was stopped.
                    return Cancelled(message=INTERRUPTED)
                if isinstance(error, KeyboardInterrupt):
                    raise
                self.error = error
                return Failed(name="Blocked" if isinstance(error, BlockedError) else "Failed", message=str(error))

        self.steps += 1
        as_task = task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)
        return as_task(guarded)(return_state=True)

    def _plan(self) -> list[str]:
        registry = self._open.enter_context(open_registry(self.workspace, self.params.registry))
        if not registry.is_local:
            registry.experiment()  # An unreachable tracker is better found now than after hours of work.
        close_killed_run(registry)
        self._tracked = self._open.enter_context(TrackedRun(registry, self.params, reporting.flow_tags()))
        return graph.stage_names(self.workspace)

    def _stage(self, name: str, names: list[str]) -> State | None:
        if name not in self._fresh:
            ahead = [name] if self.ran or name == names[0] else names[names.index(name) :]
            stale = graph.first_stale(self.workspace, ahead)
            self._fresh = ahead[: ahead.index(stale)] if stale else ahead
        if name in self._fresh:
            say(f"{name}: up to date")
            return Completed(name="UpToDate")
        self._announce(name)
        stop_working()  # The stage draws on the terminal itself.
        say(f"{name}: running")
        started = time.monotonic()
        if name == "evaluate":
            self._name_champion()
        with self._showing_verdict(name), reporting.watching(name, self._tracked):
            graph.run_stage(self.workspace, name)
        say(f"{name}: done in {duration(time.monotonic() - started)}")
        if name != "resolve":
            self.ran.append(name)
        return None

    def _drift(self) -> None:
        with self._showing_verdict("drift"):
            drift.check(self._tracked.registry, self.params)

    def _name_champion(self) -> None:
        """The report compares with it, unless it is barred or damaged."""
        registry = self._tracked.registry
        self.workspace.champion.unlink(missing_ok=True)
        with suppress(InputError):
            if (number := aliases(registry).get(CHAMPION)) and not registry.forgotten(registry.numbered(number)):
                folder = registry.bundle(registry.numbered(number)).folder
                write_json(self.workspace.champion, {"version": number, "folder": str(folder)})

    @contextmanager
    def _showing_verdict(self, name: str) -> Iterator[None]:
        try:
            yield
        except BlockedError:
            for verdict in map(Verdict.read, self.workspace.verdicts.glob("*.json")):
                log_blocked(self._tracked, verdict)
                reporting.show_verdict(verdict)
            raise
        if (passed := self.workspace.gates / f"{name}.json").exists():
            reporting.show_verdict(Verdict.read(passed))

    def _announce(self, name: str) -> None:
        """Give the estimated time, before the first long stage that has work to do."""
        estimate = read_estimate(self.workspace.estimate)
        if name in estimate and not estimate.keys() & self.ran:
            ahead = dict(list(estimate.items())[list(estimate).index(name) :])
            parts = ", ".join(f"{stage} {duration(seconds)}" for stage, seconds in ahead.items())
            say(f"The long stages will take about {duration(sum(ahead.values()))}, less what is cached: {parts}.")

    def _register(self) -> None:
        if pushed := graph.push(self.workspace):
            say("Pushed the scores, the labels and the bundle to the DVC remote.")
        self.model = self._tracked.registry.model
        self.version, self.is_new = register(self._tracked)
        if pushed:
            publish(self._tracked.registry, self.version)
        if self._tracked.exists:
            reporting.show_evaluation(Evaluation.read(self.workspace.evaluation))


def run_name(workspace: Workspace) -> str:
    """Prefect takes braces in a name for fields, and refuses some signs."""
    return re.sub(r"[^\w.-]+", "-", workspace.root.name) + f" {datetime.now():%Y-%m-%d %H:%M}"
