"""The scheduled flow: it retrains if the generator has changed, and the filter no longer holds for it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
from prefect import flow
from prefect.states import Cancelled, Completed, Failed, State
from prefect.types.entrypoint import EntrypointType

from codefilter.audit.artifacts import VersionArtifacts
from codefilter.bundle.diagnosis import filter_warnings
from codefilter.bundle.evaluation import Estimate, Evaluation
from codefilter.errors import BlockedError, CodeFilterError, InputError
from codefilter.flows.pipeline import PipelineRun, run_name
from codefilter.flows.records import INTERRUPTED, recording, wait_for_records
from codefilter.generators.identity import ModelIdentity
from codefilter.generators.loading import resolve_generator
from codefilter.params.file import resolve_model_paths, update_params
from codefilter.params.schema import Params
from codefilter.pipeline.scaffold import connect
from codefilter.registry import store
from codefilter.registry.client import CHALLENGER, CHAMPION, Registry, forgotten_in, open_registry
from codefilter.runtime import telemetry
from codefilter.runtime.cache import open_cache
from codefilter.runtime.interruption import is_interrupted
from codefilter.runtime.progress import say, stop_working
from codefilter.runtime.proxies import proxy_for
from codefilter.runtime.storage import as_user_error
from codefilter.secrets.masking import mask_secrets
from codefilter.workspace import Workspace

WEBHOOK_VARIABLE = "CODEFILTER_WEBHOOK_URL"  # A webhook's URL is a credential, so it is in no file and no parameter.
WEBHOOK_SECONDS = 10


class Retraining:
    """One check. Its `outcome` is unchanged, holds, retrained, blocked or failed."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.report: dict[str, Any] = {}
        self.error: CodeFilterError | None = None
        self._steps = 0

    def start(self) -> dict[str, Any]:
        """Run as a flow in this process, and raise what stopped it."""
        state = flow(name=retrain.name, flow_run_name=run_name(self.workspace), persist_result=False)(
            lambda: self.run()
        )(return_state=True)
        wait_for_records(state, self._steps)
        if self.error:
            raise self.error
        return self.report

    def run(self) -> State:
        try:
            with self.workspace.locked(), recording(self.workspace), as_user_error(self.workspace.root):
                params = resolve_model_paths(update_params(self.workspace.params), self.workspace.root)
                outcome, text = self._decide(params)
        except Exception as error:  # Nobody is watching, so every failure must reach Prefect and the webhook.
            if is_interrupted():
                return Cancelled(message=INTERRUPTED)
            unexpected = f"{type(error).__name__}: {mask_secrets(str(error))[:300]}"
            self.error = error if isinstance(error, CodeFilterError) else CodeFilterError(unexpected)
            outcome, text = "blocked" if isinstance(error, BlockedError) else "failed", str(self.error)
        self.report |= {"outcome": outcome, "text": text}
        if outcome != "unchanged":
            _post(self.report)
        return (Failed if self.error else Completed)(name=outcome.capitalize(), message=text)

    def _decide(self, params: Params) -> tuple[str, str]:
        workspace = self.workspace
        known = ModelIdentity.read(workspace.resolved_generator) if workspace.resolved_generator.exists() else None
        generator = resolve_generator(params.generator, params.prompt.mode, params.runtime, known=known)
        with open_registry(workspace, params.registry) as registry:
            self.report |= {"model": registry.model, "generator": generator.model, "fingerprint": generator.fingerprint}
            aliases = store.aliases(registry)
            versions = {name: registry.numbered(aliases[name]) for name in (CHAMPION, CHALLENGER) if name in aliases}
            versions = {name: version for name, version in versions.items() if not forgotten_in(version)}
            for name, version in versions.items():
                if _is_known(registry, version, generator):
                    self.report["version"] = int(version.version)
                    text = f"Nothing changed: the {name}, version {version.version}, fits {generator.model}."
                    return "unchanged", text
            current = versions.get(CHAMPION) or versions.get(CHALLENGER)
            if current and self._still_holds(VersionArtifacts.of(registry, current), generator, params):
                return "holds", f"Version {self.report['version']} holds for {generator.model}; nothing was retrained."

        connect(workspace)
        job = PipelineRun(workspace, params)
        state = job.run_steps()
        self._steps = job.steps
        if job.error:
            raise job.error
        if not state.is_completed():
            state.result()  # This raises what went wrong.
        self.report["version"] = job.version
        text = f"Version {job.version} of {job.model}, labelled by {generator.model}, is the challenger."
        return "retrained", " ".join([text, *filter_warnings(Evaluation.read(workspace.evaluation))])

    def _still_holds(self, artifacts: VersionArtifacts, generator: ModelIdentity, params: Params) -> bool:
        from codefilter.evaluation.intervals import show
        from codefilter.releasing.agreement import measure_agreement

        if next(artifacts.examples("validation", "test"), None) is None:
            return False  # Its tasks are not here, so agreement cannot be shown.
        with open_cache(self.workspace.results) as cache:
            agreement = measure_agreement(artifacts, generator, params, cache)
        say(f"Kappa with version {agreement['version']}'s labels: {show(Estimate(**agreement['kappa']), digits=2)}.")
        self.report |= {name: agreement[name] for name in ("version", "kappa", "cost_of_keeping")}
        return bool(agreement["holds"])


@flow(name="codefilter-retrain", persist_result=False)
def retrain(workspace: str) -> State:
    telemetry.switch_off()
    check = Retraining(Workspace(Path(workspace)))
    state = check.run()
    say(check.report["text"])
    return state


def serve_deployment(workspace: Workspace, name: str, cron: str | None) -> None:
    """Serve until interrupted. A run that comes due while another is going waits for it."""
    try:
        deployment: Any = retrain.to_deployment(
            name,
            cron=cron,
            parameters={"workspace": str(workspace.root)},
            concurrency_limit=1,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
    except ValueError:
        raise InputError(f"--cron takes five fields, such as '0 3 * * *', not '{cron}'.") from None
    from prefect import serve

    stop_working()
    with suppress(KeyboardInterrupt):
        serve(deployment, limit=1, print_starting_message=False)


def _is_known(registry: Registry, version: Any, generator: ModelIdentity) -> bool:
    manifest = registry.manifest(version)
    labelled_by = manifest.generator.model_copy(update={"probes": manifest.generator_probes})
    known = [labelled_by, *registry.agreeing(version)]
    return any(generator.computes_as(model, model.probes) and generator.precision == model.precision for model in known)


def _post(report: dict[str, Any]) -> None:
    """Post names and figures only. Why a run failed may name a user's files, so that stays in Prefect."""
    if url := os.environ.get(WEBHOOK_VARIABLE):
        text = "CodeFilter's retraining failed: see Prefect." if report["outcome"] == "failed" else report["text"]
        try:
            with httpx.Client(transport=httpx.HTTPTransport(proxy=proxy_for(url)), timeout=WEBHOOK_SECONDS) as client:
                status = client.post(url, json=report | {"text": text}).status_code
            problem = None if status < 300 else f"status {status}"
        except (httpx.HTTPError, httpx.InvalidURL, InputError, ValueError) as error:
            problem = type(error).__name__
        if problem:
            say(f"The webhook was not delivered ({problem}).")
