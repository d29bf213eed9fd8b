"""Recording a run and registering its bundle. The tracker gets names, numbers and hashes, never source text."""

import math
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from codefilter.bundle.bundle import Bundle
from codefilter.bundle.evaluation import Evaluation
from codefilter.bundle.provenance import SHARED_TABLES, TEXT_TABLES
from codefilter.errors import CodeFilterError
from codefilter.params.file import write_params
from codefilter.params.schema import Params, PromoteParams, RuntimeParams
from codefilter.registry.client import BUNDLE_ARTIFACT, BUNDLE_TAG, CHALLENGER, LOGGED_TAG, Registry
from codefilter.runtime.interruption import on_interrupt
from codefilter.runtime.storage import digest, file_digest, replacing, write_text
from codefilter.verdicts import Verdict

OUTCOME_TAG = "outcome"
EVALUATION_TAG = "evaluation_sha256"
OPEN_RUN = "open-mlflow-run"


def register(registry: Registry, params: Params) -> tuple[int, bool]:
    """Make the workspace's bundle the challenger. Returns its version, and whether that is new.

    A bundle is registered once, however often this is called; a new evaluation of it is one more run.
    """
    client, workspace = registry.client, registry.workspace
    bundle = Bundle.open(workspace.bundle).verified()
    version = next((known for known in registry.versions() if known.tags.get(BUNDLE_TAG) == bundle.hash), None)
    is_new = version is None
    tags = {BUNDLE_TAG: bundle.hash, EVALUATION_TAG: file_digest(workspace.evaluation), OUTCOME_TAG: "passed"}
    query = " and ".join(["status = 'FINISHED'", *(f"tags.{name} = '{value}'" for name, value in tags.items())])
    if is_new or not client.search_runs([registry.experiment()], query, max_results=1):
        evaluation = Evaluation.read(workspace.evaluation)
        with _open_run(registry, f"{bundle.hash[:8]} on {evaluation.split}", tags, "FINISHED") as run:
            _log_run(registry, run, params, bundle, evaluation)
            logged = _log_files(registry, run, params)
            if is_new:
                client.log_artifacts(run, str(bundle.folder), BUNDLE_ARTIFACT)
                _keep_tables(registry, run, bundle)
                registry.ensure_model(registry.model)
                generator = bundle.manifest.generator
                version_tags = {
                    BUNDLE_TAG: bundle.hash,
                    "generator": generator.model,
                    "generator_fingerprint": generator.fingerprint,
                }
                source = f"runs:/{run}/{BUNDLE_ARTIFACT}"
                version = client.create_model_version(registry.model, source, run, version_tags | logged)
    assert version is not None
    client.set_registered_model_alias(registry.model, CHALLENGER, version.version)
    return int(version.version), is_new


def log_blocked(registry: Registry, params: Params, verdict: Verdict) -> None:
    tags = {OUTCOME_TAG: "blocked", "blocked_by": verdict.gate, "failures": "; ".join(verdict.failures)[:4000]}
    with _open_run(registry, f"blocked by {verdict.gate}", tags, "FAILED") as run:
        _log_values(registry, run, shareable(params).model_dump(exclude={"runtime"}), _gate_metrics(verdict))
        registry.client.log_dict(run, verdict.as_json(), f"gates/{verdict.gate}.json")


def close_killed_run(registry: Registry) -> None:
    """Call it under the workspace's lock, which shows that the process that opened the run is dead."""
    record = registry.workspace.state / OPEN_RUN
    query = "status = 'RUNNING'"
    if not registry.is_local:  # A team's server also has the runs of other workspaces.
        if not record.exists():
            return
        query += f" and run_id = '{record.read_text(encoding='utf-8')}'"
    for run in registry.client.search_runs([registry.experiment()], query):
        registry.client.set_terminated(run.info.run_id, "KILLED")
    record.unlink(missing_ok=True)


@contextmanager
def _open_run(registry: Registry, name: str, tags: Mapping[str, str], status: str) -> Iterator[str]:
    """A new run's id. The run ends with `status`, or as killed if the block does not finish."""
    run = registry.client.create_run(registry.experiment(), tags=tags, run_name=name).info.run_id
    write_text(record := registry.workspace.state / OPEN_RUN, run)
    kill = partial(registry.client.set_terminated, run, "KILLED")
    with ExitStack() as unfinished, on_interrupt(kill):
        unfinished.callback(kill)
        yield run
        unfinished.pop_all()
        registry.client.set_terminated(run, status)
    record.unlink(missing_ok=True)


def _log_run(registry: Registry, run: str, params: Params, bundle: Bundle, evaluation: Evaluation) -> None:
    from mlflow.entities import Metric

    client, workspace, provenance = registry.client, registry.workspace, bundle.provenance
    settings = shareable(params).model_dump(exclude={"runtime"}) | {
        "judge": bundle.manifest.judge,
        "thresholds": {judge: policy.thresholds.model_dump() for judge, policy in bundle.manifest.policies.items()},
        "sha256": {name: digest(files) for name, files in provenance.data.items()}
        | {"corpus": digest(list(map(asdict, provenance.repositories))), "code": provenance.code.sha256}
        | {"generator": bundle.manifest.generator.fingerprint},
    }
    metrics = evaluation.model_dump(include={"arms", "judges"})
    metrics["validation"] = bundle.calibration.as_json()["judges"]
    for verdict in [*provenance.gates.values(), *map(Verdict.read, workspace.gates.glob("drift.json"))]:
        metrics |= _gate_metrics(verdict)
    _log_values(registry, run, settings, metrics)
    for judge, record in provenance.training.items():
        curves = [
            Metric(f"{name}.{judge}", value, _now(), entry["step"])
            for entry in (*record.get("losses", []), *record.get("validations", []))
            for name, value in entry.items()
            if name != "step"
        ]
        client.log_batch(run, curves)


def _log_files(registry: Registry, run: str, params: Params) -> dict[str, str]:
    """Log the files that let a run be repeated though nobody made a commit, and return their hashes as tags."""
    workspace = registry.workspace
    with tempfile.TemporaryDirectory() as scratch:
        write_params(shared := Path(scratch, workspace.params.name), shareable(params))
        paths = [workspace.lock, shared, workspace.evaluation, workspace.gates / "drift.json"]
        paths = [path for path in paths if path.exists()]
        for path in paths:
            registry.client.log_artifact(run, str(path))
        return {LOGGED_TAG + path.name: file_digest(path) for path in paths}


def shareable(params: Params) -> Params:
    """`params` without two sections that do not shape the model, and whose commands may hold anything."""
    return params.model_copy(update={"runtime": RuntimeParams(), "promote": PromoteParams()})


def _gate_metrics(verdict: Verdict) -> dict[str, Any]:
    observed = {re.sub(r"\W+", "_", check.name): check.observed for check in verdict.checks}
    return {f"gate.{verdict.gate}": {"passed": verdict.passed, **observed, **verdict.model_dump(include={"shares"})}}


def _log_values(registry: Registry, run: str, settings: Mapping[str, Any], metrics: Mapping[str, Any]) -> None:
    from mlflow.entities import Metric, Param

    params = [Param(name, str(value)[:500]) for name, value in _leaves(settings)]
    numbers = [
        (name, value) for name, value in _leaves(metrics) if isinstance(value, int | float) and math.isfinite(value)
    ]
    measured = [Metric(name.removesuffix(".value"), float(value), _now(), 0) for name, value in numbers]
    registry.client.log_batch(run, measured, params)


def _leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _now() -> int:
    return int(time.time() * 1000)


def _keep_tables(registry: Registry, run: str, bundle: Bundle) -> None:
    workspace = registry.workspace
    for kind, files in bundle.provenance.data.items():
        for name, sha in files.items():
            if file_digest(getattr(workspace, kind) / name) != sha:
                raise CodeFilterError(f"data/{kind}/{name} has changed since the bundle was made. Run again.")
            if kind in TEXT_TABLES and not (workspace.archive / sha).exists():
                with replacing(workspace.archive / sha) as draft:
                    shutil.copyfile(getattr(workspace, kind) / name, draft)
        if kind in SHARED_TABLES:
            registry.client.log_artifacts(run, str(getattr(workspace, kind)), kind)
