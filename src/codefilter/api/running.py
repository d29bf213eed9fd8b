"""Making a workspace, running its pipeline, and looking at its runs."""

import os
import signal
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codefilter.api.settings import PathName, open_workspace
from codefilter.errors import InputError
from codefilter.installation import require_libraries
from codefilter.params.file import update_params
from codefilter.runtime.progress import say, stop_working
from codefilter.workspace import Workspace


@dataclass(frozen=True)
class RunResult:
    model: str
    version: int
    is_new: bool
    ran: list[str]  # These stages had something to do.
    bundle: Path
    report: Path
    evaluation: dict[str, Any]
    warnings: list[str]  # They say that a judge keeps nothing or everything, and what to change.


def init(folder: PathName, profile: str | None = None, sources: Sequence[str] = ()) -> Path:
    """Make a workspace in `folder`, and return its path. Without `sources`, it gets the profile's public packages.

    On an existing workspace, such as a fresh clone of one, it only sets up what git does not carry.
    """
    require_libraries("`init`")
    from codefilter.pipeline.scaffold import connect, create_workspace
    from codefilter.pipeline.upgrade import upgrade

    workspace = Workspace(Path(folder).expanduser().resolve())
    if not workspace.exists():
        create_workspace(workspace.root, profile or "quick", sources)
    elif profile or sources:
        raise InputError(f"{folder} is already a workspace: edit its params.yaml and data/sources.yaml instead.")
    upgrade(workspace)
    connect(workspace)
    return workspace.root


def run(workspace: PathName | None = None, settings: Sequence[str] = ()) -> RunResult:
    """Bring every stage up to date, and register the filter as the challenger.

    `settings` are `KEY=VALUE` strings, written to `params.yaml`. A gate's refusal raises `BlockedError`.
    """
    require_libraries("`run`")
    from codefilter.bundle.diagnosis import filter_warnings
    from codefilter.bundle.evaluation import Evaluation
    from codefilter.flows.server import prefect_api
    from codefilter.pipeline.scaffold import connect
    from codefilter.pipeline.upgrade import upgrade

    found = Workspace.find(workspace)
    with found.locked():
        upgrade(found)
        params = update_params(found.params, settings)
        connect(found)
        with prefect_api(found):
            from codefilter.flows.pipeline import PipelineRun

            job = PipelineRun(found, params)
            job.start()
        evaluation = Evaluation.read(found.evaluation)
    summary, warnings = evaluation.as_json(), filter_warnings(evaluation)
    return RunResult(job.model, job.version, job.is_new, job.ran, found.bundle, found.report, summary, warnings)


def ui(workspace: PathName | None = None, mlflow_port: int = 5000, prefect_port: int = 4200) -> None:
    """Serve MLflow's and Prefect's pages for a workspace, on loopback, and list its other pages. It blocks."""
    require_libraries("`ui`")
    from codefilter.flows.server import prefect_api
    from codefilter.registry.ui import mlflow_ui
    from codefilter.secrets.masking import strip_url_credentials

    found = open_workspace(workspace)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # MLflow's server would outlive the default action.
    with suppress(KeyboardInterrupt), ExitStack() as servers:
        mlflow = os.environ.get("MLFLOW_TRACKING_URI") or servers.enter_context(mlflow_ui(found, mlflow_port))
        prefect = servers.enter_context(prefect_api(found, port=prefect_port, full=True)).removesuffix("/api")
        pages = {"MLflow": mlflow, "Prefect": prefect}
        files = {
            "Report": found.report,
            **{f"Data Docs, {page.stem}": page for page in sorted(found.data_docs.glob("*.html"))},
        }
        pages |= {name: path.as_uri() for name, path in files.items() if path.exists()}
        lines = [f"{name + ':':<20}{url}" for name, url in pages.items()]
        say(strip_url_credentials("\n".join([*lines, "DVC's plots: run `dvc plots show`. Press Ctrl-C to stop."])))
        stop_working()
        threading.Event().wait()
