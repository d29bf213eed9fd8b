"""What a flow shows in Prefect and MLflow while it runs: each stage's lines and progress, tables, and links."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from prefect import get_run_logger
from prefect.artifacts import (
    create_link_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.runtime import flow_run
from prefect.settings import PREFECT_UI_URL

from codefilter.bundle import summary_tables
from codefilter.bundle.evaluation import Evaluation
from codefilter.registry.runs import TrackedRun
from codefilter.registry.tracking import log_training
from codefilter.registry.ui import MLFLOW_PORT, PREFECT_PORT
from codefilter.runtime.events import following
from codefilter.secrets.masking import mask_secrets, strip_url_credentials
from codefilter.verdicts import Verdict


def flow_tags() -> dict[str, str]:
    """They lead from MLflow's run to the flow's. A workspace's own pages are those of `codefilter ui`."""
    pages = PREFECT_UI_URL.value() if os.environ.get("PREFECT_API_URL") else f"http://127.0.0.1:{PREFECT_PORT}"
    url = strip_url_credentials(f"{pages}/runs/flow-run/{flow_run.id}")
    return {"prefect.flow_run": str(flow_run.id), "mlflow.note.content": f"Run by [this Prefect flow]({url})."}


def link_to(run: TrackedRun) -> None:
    server = os.environ.get("MLFLOW_TRACKING_URI", "").rstrip("/")
    pages = server if server.startswith("http") else f"http://127.0.0.1:{MLFLOW_PORT}"
    url = strip_url_credentials(f"{pages}/#/experiments/{run.registry.experiment()}/runs/{run.id}")
    create_link_artifact(url, "MLflow's run", "mlflow-run")


@contextmanager
def watching(name: str, run: TrackedRun) -> Iterator[None]:
    """Pass on what the stage says while the block runs it."""
    bars: dict[str, Any] = {}
    started = time.monotonic()

    def handle(event: dict[str, Any]) -> None:
        if event["kind"] == "message":
            get_run_logger().info(mask_secrets(event["text"]))
        elif event["kind"] == "progress":
            _show_progress(bars, event["description"], 100 * event["done"] / max(event["total"], 1))
        elif event["kind"] == "curve":
            log_training(run, event["judge"], [event["point"]])
            run.has_curves = True

    if name != "resolve":  # It always runs, and a flow that does nothing else opens no run.
        is_first = not run.exists
        run.log_tags({"stage": name})
        if is_first:
            link_to(run)
    with following(run.registry.workspace.events, handle):
        yield
    if run.exists:
        run.log_metrics({f"seconds.{name}": round(time.monotonic() - started, 1)})


def _show_progress(bars: dict[str, UUID], description: str, percent: float) -> None:
    if description in bars:
        update_progress_artifact(bars[description], percent)
    else:
        bars[description] = create_progress_artifact(percent, description=description)  # type: ignore[assignment]


def show_verdict(verdict: Verdict) -> None:
    outcome = "passed" if verdict.passed else "blocked the run"
    rows = summary_tables.check_rows([verdict])
    create_table_artifact(rows, f"{verdict.gate}-gate", f"The {verdict.gate} gate {outcome}.")
    if verdict.shares:
        create_table_artifact(summary_tables.share_rows(verdict.shares), "label-shares", "The share of each label.")


def show_evaluation(evaluation: Evaluation) -> None:
    description = "Exact match in per cent, and each arm's lead over full retrieval in points, with 95% intervals."
    create_table_artifact(summary_tables.arm_rows(evaluation), "evaluation", description)
