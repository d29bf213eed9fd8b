"""Prefect's records of a run: waiting until they have arrived, and closing those that a dead process left open."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowFilter, FlowFilterName, FlowRunFilter, FlowRunFilterId, TaskRunFilter
from prefect.context import FlowRunContext
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.states import Cancelled, Crashed, State

from codefilter.runtime.interruption import on_interrupt
from codefilter.runtime.storage import write_text
from codefilter.workspace import Workspace

FLOW_NAME = "codefilter"
INTERRUPTED = "Stopped by Ctrl-C or SIGTERM."
KILLED = "Its process was killed."
RECORDING_SECONDS = 30
DRAINING_SECONDS = 3
OPEN: Any = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}  # Pydantic makes either kind of filter of it.


@contextmanager
def recording(workspace: Workspace) -> Iterator[None]:
    """Close the records of earlier runs. Use it around a flow's body, under the lock that shows them to be dead."""
    context = FlowRunContext.get()
    assert context and context.flow_run and isinstance(context.client, SyncPrefectClient)
    client, current, record = context.client, context.flow_run.id, workspace.state / "last-flow-run"
    with on_interrupt(partial(_close, client, current, Cancelled, INTERRUPTED)):
        dead = {UUID(record.read_text(encoding="utf-8"))} if record.exists() else set()
        write_text(record, str(current))
        if not os.environ.get("PREFECT_API_URL"):  # A team's server also has the runs of other workspaces.
            flows, runs = FlowFilter(name=FlowFilterName(any_=[FLOW_NAME])), FlowRunFilter(state=OPEN)
            dead |= {run.id for run in client.read_flow_runs(flow_filter=flows, flow_run_filter=runs)}
        for flow_run in dead - {current}:
            _close(client, flow_run, Crashed, KILLED)
        yield


def wait_for_records(flow_state: Any, steps: int) -> None:
    """Tasks reach the server as events, a moment later. Leaving at once would lose them."""
    flow_run = flow_state.state_details.flow_run_id
    deadline = time.monotonic() + RECORDING_SECONDS
    with (
        get_client(sync_client=True) as client,
        on_interrupt(partial(_close, client, flow_run, Cancelled, INTERRUPTED)),
    ):
        while time.monotonic() < deadline:
            recorded = client.read_task_runs(flow_run_filter=FlowRunFilter(id=FlowRunFilterId(any_=[flow_run])))
            if sum(bool(run.state and run.state.is_final()) for run in recorded) >= steps:
                break
            time.sleep(0.2)


def drain() -> None:
    """Send what is queued while the server is still there. At exit, Prefect would retry for over a minute."""
    EventsWorker.drain_all(DRAINING_SECONDS)
    APILogWorker.drain_all(DRAINING_SECONDS)


def _close(client: SyncPrefectClient, flow_run: UUID, state: Callable[..., State], message: str) -> None:
    """Give a flow run and its tasks a final state, unless they have one."""
    ids = FlowRunFilterId(any_=[flow_run])
    if client.read_flow_runs(flow_run_filter=FlowRunFilter(id=ids, state=OPEN)):
        client.set_flow_run_state(flow_run, state(message=message), force=True)
    for task in client.read_task_runs(flow_run_filter=FlowRunFilter(id=ids), task_run_filter=TaskRunFilter(state=OPEN)):
        client.set_task_run_state(task.id, state(message=message), force=True)
