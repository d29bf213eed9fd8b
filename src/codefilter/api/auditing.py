"""For the auditor: from a model to its labels, and from a repository to the models that learned from it."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from codefilter.api.settings import current_params, current_workspace, generator_for
from codefilter.errors import InputError
from codefilter.installation import require_libraries
from codefilter.workspace import Workspace


def trace(model: str | None = None, repo: str | None = None) -> dict[str, Any]:
    """A version's lineage, down to its `repositories`; with `repo`, that repository's label `rows` too.

    With `repo` alone: `{repository, versions: [{version, name, split, learned, forgotten}]}`, for it and its forks.
    """
    require_libraries("`trace`")
    from codefilter.audit import trace as tracing
    from codefilter.audit.artifacts import open_artifacts
    from codefilter.bundle.barred import uses_of
    from codefilter.registry.client import open_registry

    current_workspace()
    if repo and not model:
        with open_registry(Workspace.find(), current_params().registry) as registry:
            versions = [
                {"version": int(version.version), **asdict(repository)}
                | {"learned": repository.split != "test", "forgotten": registry.forgotten(version)}
                for version in registry.versions()
                for repository in uses_of(repo, registry.provenance(version), by_name=True)
            ]
        return {"repository": repo, "versions": versions}
    with open_artifacts(model) as artifacts:
        return tracing.trace(artifacts) | ({"rows": tracing.label_rows(artifacts, repo)} if repo else {})


def verify(model: str | None = None, rescore: int = 0, settings: Sequence[str] = ()) -> dict[str, Any]:
    """Check every hash, and derive the labels again: `{ok, problems, checked}`. `rescore` is a number of tasks."""
    require_libraries("`verify`")
    from codefilter.audit import verification
    from codefilter.audit.artifacts import open_artifacts
    from codefilter.bundle.bundle import UnreadableBundleError

    if rescore < 0:
        raise InputError("--rescore takes a number of tasks.")
    current_workspace()
    try:
        with open_artifacts(model) as artifacts:
            result = verification.verify(artifacts)
            result["forgotten"] = artifacts.forgotten
            if rescore and result["ok"]:
                from codefilter.audit import rescoring

                exact = ["generator.precision=fp32"] if artifacts.bundle.manifest.generator.precision == "fp32" else []
                generator = generator_for(artifacts.bundle, None, [*exact, *settings], must_score=True)
                result["rescored"] = rescoring.rescore(artifacts, generator, rescore, current_params(settings).runtime)
                result["problems"] = result["rescored"].pop("problems")
    except UnreadableBundleError as error:
        result = {"problems": [str(error)], "checked": {}, "not_checked": [], "forgotten": []}
    return result | {"ok": not result["problems"]}


def card(model: str | None = None, format: str = "markdown") -> str:
    """A model card in Hugging Face's `markdown`, or an ML-BOM in `cyclonedx`. A registered version's has figures."""
    require_libraries("`card`")
    from codefilter.audit.artifacts import open_artifacts
    from codefilter.bundle.card import model_card
    from codefilter.bundle.cyclonedx import ml_bom

    if format not in ("markdown", "cyclonedx"):
        raise InputError("--format must be markdown or cyclonedx.")
    current_workspace()
    with open_artifacts(model) as artifacts:
        bundle, registry, version = artifacts.bundle.verified(), artifacts.registry, artifacts.version
        name = f"{registry.model}, version {version.version}" if registry else "CodeFilter"
        evaluation = registry.evaluation(version) if registry else None
        if format == "cyclonedx":
            return json.dumps(ml_bom(name, bundle, evaluation, artifacts.forgotten), indent=2)
        return model_card(name, bundle.manifest, bundle.provenance, evaluation, artifacts.forgotten)


def forget(repo: str, delete: bool = False, dry_run: bool = False, reason: str | None = None) -> dict[str, Any]:
    """Keep a repository and its forks out of later runs, and bar the `versions` that learned from them.

    `holdings` lists where their text still is; with `delete`, where it was. No weights are changed.
    """
    require_libraries("`forget`")
    from codefilter.audit import forgetting
    from codefilter.audit.data_locations import find_data_locations
    from codefilter.pipeline.scaffold import connect
    from codefilter.registry.client import open_registry

    workspace, deleting = Workspace.find(), delete and not dry_run
    params = current_params()
    with workspace.locked(), open_registry(workspace, params.registry) as registry:
        connect(workspace)
        forks, result, provenances = forgetting.forget(registry, repo, params.dedup.fork_share, dry_run, reason)
        return result | {
            "repositories": [
                {"name": entry.name, "source": entry.project, "has_sketch": entry.has_sketch} for entry in forks
            ],
            "holdings": list(map(asdict, find_data_locations(workspace, forks, provenances, deleting))),
            "deleted": deleting,
            "dry_run": dry_run,
        }
