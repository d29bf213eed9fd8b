"""For the auditor: from a model to its labels, and from a repository to the models that learned from it."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from codefilter.api.settings import current_params, current_workspace, generator_for
from codefilter.errors import InputError
from codefilter.workspace import Workspace


def trace(model: str | None = None, repo: str | None = None) -> dict[str, Any]:
    """A version's chain of evidence, down to its `repositories`; with `repo`, that repository's label `rows` too.

    With `repo` alone: `{repository, versions: [{version, name, split, learned, forgotten}]}`, for it and its forks.
    """
    from codefilter.audit import trace as tracing
    from codefilter.audit.evidence import open_evidence
    from codefilter.audit.forgetting import provenances
    from codefilter.bundle.barred import uses_of
    from codefilter.registry.client import open_registry

    current_workspace()
    if repo and not model:
        with open_registry(Workspace.find(), current_params().registry) as registry:
            versions = [
                {
                    "version": int(version.version),
                    **own,
                    "learned": own["split"] != "test",
                    "forgotten": registry.forgotten(version),
                }
                for version, provenance in provenances(registry)
                for own in uses_of(repo, provenance, by_name=True)
            ]
        return {"repository": repo, "versions": versions}
    with open_evidence(model) as evidence:
        return tracing.trace(evidence) | ({"rows": tracing.label_rows(evidence, repo)} if repo else {})


def verify(model: str | None = None, rescore: int = 0, settings: Sequence[str] = ()) -> dict[str, Any]:
    """Check every hash, and derive the labels again: `{ok, problems, checked}`. `rescore` is a number of tasks."""
    from codefilter.audit import verification
    from codefilter.audit.evidence import open_evidence
    from codefilter.bundle.bundle import UnreadableBundleError

    if rescore < 0:
        raise InputError("--rescore takes a number of tasks.")
    current_workspace()
    try:
        with open_evidence(model) as evidence:
            result = verification.verify(evidence)
            result["forgotten"] = evidence.forgotten
            if rescore and result["ok"]:
                from codefilter.audit import rescoring

                exact = ["generator.precision=fp32"] * (evidence.bundle.manifest.generator.precision == "fp32")
                generator = generator_for(evidence.bundle, None, [*exact, *settings], must_score=True)
                result["rescored"] = rescoring.rescore(evidence, generator, rescore, current_params(settings).runtime)
                result["problems"] = result["rescored"].pop("problems")
    except UnreadableBundleError as error:
        result = {"problems": [str(error)], "checked": {}, "not_checked": [], "forgotten": []}
    return result | {"ok": not result["problems"]}


def card(model: str | None = None) -> str:
    """A model card in the Hugging Face format. A registered version's has its evaluation too."""
    from codefilter.audit.evidence import open_evidence
    from codefilter.bundle.card import model_card

    current_workspace()
    with open_evidence(model) as evidence:
        bundle, registry, version = evidence.bundle.verified(), evidence.registry, evidence.version
        name = f"{registry.model}, version {version.version}" if registry else "CodeFilter"
        evaluation = registry.document(version, "evaluation.json") if registry else None
        return model_card(name, bundle.manifest, bundle.provenance, evaluation, evidence.forgotten)


def forget(repo: str, delete: bool = False, dry_run: bool = False) -> dict[str, Any]:
    """Keep a repository and its forks out of later runs, and bar the `versions` that learned from them.

    `holdings` lists where their text still is; with `delete`, where it was. No weights are changed.
    """
    from codefilter.audit import forgetting
    from codefilter.audit.data_locations import find_holdings
    from codefilter.pipeline.scaffold import connect
    from codefilter.registry.client import open_registry

    workspace, deleting = Workspace.find(), delete and not dry_run
    params = current_params()
    with workspace.locked(), open_registry(workspace, params.registry) as registry:
        connect(workspace)
        family, result, past = forgetting.forget(registry, repo, params.dedup.fork_share, dry_run)
        return result | {
            "repositories": [
                {"name": entry.name, "source": entry.project, "has_sketch": entry.has_sketch} for entry in family
            ],
            "holdings": list(map(asdict, find_holdings(workspace, family, past, deleting))),
            "deleted": deleting,
            "dry_run": dry_run,
        }
