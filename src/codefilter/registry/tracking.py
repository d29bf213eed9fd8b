"""Recording a run's results and registering its bundle. The tracker never gets source text."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from codefilter.bundle import summary_tables
from codefilter.bundle.bundle import Bundle
from codefilter.bundle.card import model_card
from codefilter.bundle.evaluation import Evaluation
from codefilter.bundle.key_figures import key_figures
from codefilter.bundle.provenance import SHARED_TABLES, TEXT_TABLES
from codefilter.errors import CodeFilterError
from codefilter.params.file import write_params
from codefilter.registry.client import BUNDLE_ARTIFACT, BUNDLE_TAG, CHALLENGER, LOGGED_TAG, Registry
from codefilter.registry.mlflow_model import write_model_files
from codefilter.registry.runs import TrackedRun, shareable
from codefilter.runtime.storage import digest, file_digest, folder_digests, replacing
from codefilter.verdicts import Verdict

OUTCOME_TAG = "outcome"
EVALUATION_TAG = "evaluation_sha256"
DIGEST_CHARACTERS = 32  # MLflow's column for a dataset's digest holds 36.


def register(run: TrackedRun) -> tuple[int, bool]:
    """Make the workspace's bundle the challenger. Returns its version, and whether that is new.

    A bundle is registered once, however often this is called; a new evaluation of it is one more run.
    """
    registry, workspace = run.registry, run.registry.workspace
    bundle = Bundle.open(workspace.bundle).verified()
    version = next((known for known in registry.versions() if known.tags.get(BUNDLE_TAG) == bundle.hash), None)
    is_new = version is None
    tags = {BUNDLE_TAG: bundle.hash, EVALUATION_TAG: file_digest(workspace.evaluation), OUTCOME_TAG: "passed"}
    if is_new or run.exists or not _is_recorded(registry, version, tags):
        evaluation = Evaluation.read(workspace.evaluation)
        run.log_tags(tags)
        _log_results(run, bundle, evaluation)
        logged = _log_files(run, bundle, evaluation)
        version = version or _create_version(run, bundle, evaluation, logged)
        run.end("FINISHED", f"version {version.version} on {evaluation.split}")
    assert version is not None
    if registry.alias(CHALLENGER) != int(version.version):
        registry.client.set_registered_model_alias(registry.model, CHALLENGER, str(version.version))
    return int(version.version), is_new


def log_blocked(run: TrackedRun, verdict: Verdict) -> None:
    run.log_tags({OUTCOME_TAG: "blocked", "blocked_by": verdict.gate, "failures": "; ".join(verdict.failures)[:4000]})
    run.log_table("gates", summary_tables.check_rows([verdict]))
    run.log_table("label_shares", summary_tables.share_rows(verdict.shares))
    run.registry.client.log_dict(run.id, verdict.as_json(), f"gates/{verdict.gate}.json")
    run.end("FAILED", f"blocked by {verdict.gate}")


def log_training(run: TrackedRun, judge: str, points: Iterable[Mapping[str, float]]) -> None:
    named = (
        {name if name == "step" else f"{name}.{judge}": value for name, value in point.items()} for point in points
    )
    run.log_curves(list(named))


def _is_recorded(registry: Registry, version: Any, tags: Mapping[str, str]) -> bool:
    if version.tags.get(LOGGED_TAG + registry.workspace.evaluation.name) == tags[EVALUATION_TAG]:
        return True
    query = " and ".join(["status = 'FINISHED'", *(f"tags.{name} = '{value}'" for name, value in tags.items())])
    return bool(registry.client.search_runs([registry.experiment()], query, max_results=1))


def _log_results(run: TrackedRun, bundle: Bundle, evaluation: Evaluation) -> None:
    from mlflow.entities import Dataset, DatasetInput, InputTag

    provenance, manifest = bundle.provenance, bundle.manifest
    tables = {name: digest(files) for name, files in provenance.data.items()}
    others = {"corpus": digest(list(map(asdict, provenance.repositories))), "code": provenance.code.sha256}
    thresholds = {judge: policy.thresholds.model_dump() for judge, policy in manifest.policies.items()}
    hashes = tables | others | {"generator": manifest.generator.fingerprint}
    run.log_params({"judge": manifest.judge, "thresholds": thresholds, "sha256": hashes})
    run.log_metrics(key_figures(evaluation, bundle))
    verdicts = [*provenance.gates.values(), *map(Verdict.read, run.registry.workspace.gates.glob("drift.json"))]
    run.log_table("arms", summary_tables.arm_rows(evaluation))
    run.log_table("classes", summary_tables.class_rows(evaluation))
    run.log_table("gates", summary_tables.check_rows(verdicts))
    run.log_table("label_shares", summary_tables.share_rows(provenance.gates["quality"].shares))
    for judge, record in provenance.training.items() if not run.has_curves else ():
        log_training(run, judge, (*record.get("losses", []), *record.get("validations", [])))
    datasets = [
        DatasetInput(
            Dataset(name, tables[name][:DIGEST_CHARACTERS], "local", json.dumps({"uri": f"data/{name}"})),
            [InputTag("mlflow.data.context", "training")],
        )
        for name in ("tasks", "labels")
    ]
    run.registry.client.log_inputs(run.id, datasets)


def _log_files(run: TrackedRun, bundle: Bundle, evaluation: Evaluation) -> dict[str, str]:
    """Log the plots, the card, and the files that let a run be repeated though nobody made a commit.

    Return the hashes of those files, as tags.
    """
    workspace, client = run.registry.workspace, run.registry.client
    client.log_text(run.id, model_card(run.registry.model, bundle.manifest, bundle.provenance, evaluation), "card.md")
    for chart in sorted(workspace.charts.glob("*.png")):
        client.log_artifact(run.id, str(chart), "plots")
    with tempfile.TemporaryDirectory() as scratch:
        write_params(shared := Path(scratch, workspace.params.name), shareable(run.params))
        paths = [workspace.lock, shared, workspace.evaluation, workspace.gates / "drift.json"]
        paths = [path for path in paths if path.exists()]
        for path in paths:
            client.log_artifact(run.id, str(path))
        return {LOGGED_TAG + path.name: file_digest(path) for path in paths}


def _create_version(run: TrackedRun, bundle: Bundle, evaluation: Evaluation, logged: Mapping[str, str]) -> Any:
    registry, generator = run.registry, bundle.manifest.generator
    registry.client.log_artifacts(run.id, str(bundle.folder), BUNDLE_ARTIFACT)
    with tempfile.TemporaryDirectory() as scratch:
        write_model_files(Path(scratch), run.id, BUNDLE_ARTIFACT)
        registry.client.log_artifacts(run.id, scratch, BUNDLE_ARTIFACT)
        tags = {f"{LOGGED_TAG}{BUNDLE_ARTIFACT}/{name}": sha for name, sha in folder_digests(Path(scratch)).items()}
    _keep_tables(registry, run.id, bundle)
    registry.ensure_model(registry.model, "A CodeFilter: it decides which retrieved chunks a code model gets to see.")
    tags |= {BUNDLE_TAG: bundle.hash, "generator": generator.model, "generator_fingerprint": generator.fingerprint}
    figures = key_figures(evaluation, bundle)
    description = f"The {bundle.manifest.judge} judge for {generator.model}, on {evaluation.split} tasks. " + (
        "Exact match is {exact_match:.1f}% from {tokens:.0f} tokens: {lead:+.1f} points [{lead_low:+.1f}, "
        "{lead_high:+.1f}] against full retrieval, which has {full_retrieval_tokens:.0f} tokens (n = {tasks:.0f})."
    ).format_map(figures)
    source = f"runs:/{run.id}/{BUNDLE_ARTIFACT}"
    return registry.client.create_model_version(registry.model, source, run.id, tags | dict(logged), None, description)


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
