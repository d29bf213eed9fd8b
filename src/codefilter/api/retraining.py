"""For the team that owns the generator: does the filter still hold, and retraining when it does not."""

import os
import signal
from collections.abc import Sequence
from typing import Any

from codefilter.api.settings import PathName, current_params, generator_for, open_workspace
from codefilter.errors import InputError
from codefilter.installation import require_libraries
from codefilter.params.file import update_params
from codefilter.runtime.progress import say
from codefilter.workspace import Workspace


def agree(generator: str | None = None, model: str | None = None, settings: Sequence[str] = ()) -> dict[str, Any]:
    """Score a sample of a filter's labelled tasks again with `generator`, by default the workspace's.

    Returns `{holds, kappa, confusion, arms, cost_of_keeping, ...}`. If the filter holds, its version records that.
    """
    require_libraries("`agree`")
    from codefilter.audit.artifacts import open_artifacts
    from codefilter.releasing.agreement import measure_agreement
    from codefilter.runtime.cache import open_cache

    workspace, params = Workspace.find(), current_params(settings)
    with open_artifacts(model, to_run=True) as artifacts, open_cache(workspace.results) as cache:
        identity = generator_for(artifacts.bundle, generator or params.generator.model, settings, must_score=True)
        return measure_agreement(artifacts, identity, params, cache) | {"forgotten": artifacts.forgotten}


def retrain(workspace: PathName | None = None) -> dict[str, Any]:
    """One scheduled check, now. Returns `{outcome, version, text, ...}`: unchanged, holds or retrained."""
    require_libraries("`schedule --once`")
    from codefilter.flows.server import prefect_api

    found = open_workspace(workspace)
    _check_webhook()
    with prefect_api(found):
        from codefilter.flows.retraining import Retraining

        return Retraining(found).start()


def schedule(workspace: PathName | None = None, cron: str | None = None, port: int = 4200) -> None:
    """Serve `retrain` as a Prefect deployment until interrupted. Without `cron` it runs on demand only.

    `port` is that of the workspace's own Prefect server, which is started unless PREFECT_API_URL names another.
    """
    require_libraries("`schedule`")
    from codefilter.flows.server import prefect_api
    from codefilter.registry.client import open_registry
    from codefilter.secrets.masking import strip_url_credentials

    found = open_workspace(workspace)
    _check_webhook()
    with open_registry(found, update_params(found.params).registry) as registry:
        name = registry.model
    with prefect_api(found, port=port, full=True) as url:
        from codefilter.flows.retraining import retrain as deployed
        from codefilter.flows.retraining import serve_deployment

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        command = f"PREFECT_API_URL={strip_url_credentials(url)} prefect deployment run {deployed.name}/{name}"
        when = f"on the schedule {cron} (UTC), and on demand" if cron else "on demand"
        say(f"Serving {when}:\n  {command}\nPress Ctrl-C to stop.")
        serve_deployment(found, name, cron)


def _check_webhook() -> None:
    if not (os.environ.get("CODEFILTER_WEBHOOK_URL") or "http://").startswith(("http://", "https://")):
        raise InputError("CODEFILTER_WEBHOOK_URL must start with http:// or https://.")
