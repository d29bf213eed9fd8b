"""Tracing a version to its labels."""

from typing import Any

from codefilter.audit.artifacts import VersionArtifacts
from codefilter.audit.remote_index import KEPT_FILES
from codefilter.errors import InputError
from codefilter.registry import promotion_log
from codefilter.registry.store import aliases
from codefilter.runtime.storage import read_rows
from codefilter.verdicts import Verdict


def trace(artifacts: VersionArtifacts) -> dict[str, Any]:
    """A version's lineage. All but the registry's part comes from the bundle alone."""
    bundle, provenance = artifacts.bundle, artifacts.verified_provenance()
    recorded = provenance.as_json()
    lineage = {
        "version": None,
        "bundle": {"sha256": bundle.hash, "folder": str(bundle.folder), "judge": bundle.manifest.judge},
        **{name: recorded[name] for name in ("code", "generator", "params", "gates", "repositories")},
        "base_model": bundle.manifest.base_model and bundle.manifest.base_model.record(),
        "thresholds": {judge: policy.thresholds.model_dump() for judge, policy in bundle.manifest.policies.items()},
        "files": provenance.data,
        "forgotten": artifacts.forgotten,
    }
    if not (registry := artifacts.registry):
        return lineage | {name: value for name, value in artifacts.note.items() if name != "sha256"}
    version, number = artifacts.version, int(artifacts.version.version)
    drift, log = artifacts.logged("drift.json"), promotion_log.history(registry)
    return lineage | {
        "model": registry.model,
        "version": number,
        "aliases": sorted(name for name, target in aliases(registry).items() if target == number),
        "run": version.run_id,
        "kept": {name: str(path) for name in KEPT_FILES if (path := artifacts.logged(name))},
        "gates": recorded["gates"] | ({"drift": Verdict.read(drift).as_json()} if drift else {}),
        "holds_for": [generator.record() for generator in registry.agreeing(version)],
        "moves": [entry.model_dump() for entry in log if number in (entry.source, entry.target)],
        "forgets": registry.forgets(version),
    }


def label_rows(artifacts: VersionArtifacts, repository: str) -> list[dict[str, Any]]:
    """A repository's labels, with both raw log-likelihoods: `baseline` is without the chunk."""
    provenance, name = artifacts.verified_provenance(), f"{repository}.parquet"
    if repository not in provenance.projects:
        raise InputError(f"This version has no repository {repository}; `codefilter trace` lists those that it has.")
    return read_rows(artifacts.required("labels", name)) if name in provenance.data["labels"] else []
