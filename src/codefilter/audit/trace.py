"""Tracing a version to its labels."""

from typing import Any

from codefilter.audit.evidence import Evidence
from codefilter.audit.verification import trusted_provenance
from codefilter.errors import InputError
from codefilter.registry import promotion_log
from codefilter.registry.store import aliases
from codefilter.runtime.storage import read_json, read_rows


def trace(evidence: Evidence) -> dict[str, Any]:
    """All of it but the registry's part comes from the bundle alone."""
    bundle, provenance = evidence.bundle, trusted_provenance(evidence)
    chain = {
        "version": None,
        "bundle": {"sha256": bundle.hash, "folder": str(bundle.folder), "judge": bundle.manifest.judge},
        **{name: provenance[name] for name in ("code", "generator", "params", "gates", "repositories")},
        "base_model": bundle.manifest.base_model and bundle.manifest.base_model.record(),
        "thresholds": {judge: policy.thresholds.model_dump() for judge, policy in bundle.manifest.policies.items()},
        "files": provenance["data"],
        "forgotten": evidence.forgotten,
    }
    if not (registry := evidence.registry):
        return chain | {name: value for name, value in evidence.note.items() if name != "sha256"}
    version, number = evidence.version, int(evidence.version.version)
    drift = evidence.artifact("drift.json")
    return chain | {
        "model": registry.model,
        "version": number,
        "aliases": sorted(name for name, own in aliases(registry).items() if own == number),
        "run": version.run_id,
        "kept": {name: str(path) for name in ("dvc.lock", "params.yaml") if (path := evidence.artifact(name))},
        "gates": provenance["gates"] | ({"drift": read_json(drift)} if drift else {}),
        "holds_for": [own.record() for own in registry.agreeing(version)],
        "moves": [
            move.model_dump() for move in promotion_log.history(registry) if number in (move.source, move.target)
        ],
    }


def label_rows(evidence: Evidence, repository: str) -> list[dict[str, Any]]:
    """With both raw log-likelihoods: `baseline` without the chunk, and `log_likelihood` with it."""
    provenance, name = trusted_provenance(evidence), f"{repository}.parquet"
    if repository not in provenance["projects"]:
        raise InputError(f"This version has no repository {repository}; `codefilter trace` lists those that it has.")
    return read_rows(evidence.required("labels", name)) if name in provenance["data"]["labels"] else []
