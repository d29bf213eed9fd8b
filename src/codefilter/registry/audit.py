"""Tracing a version to its labels, and verifying that nothing has changed since."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from codefilter.bundle.bundle import MANIFEST, PROVENANCE, Bundle
from codefilter.bundle.provenance import SHARED_TABLES
from codefilter.errors import CodeFilterError, InputError
from codefilter.labeling.impact import label_row
from codefilter.params.schema import LabelParams
from codefilter.registry import moves
from codefilter.registry.evidence import Evidence
from codefilter.registry.store import BUNDLE_TAG, forgotten_in
from codefilter.storage import file_digest, read_json, read_rows

ROWS_NAMED = 5  # of one table


def trace(evidence: Evidence) -> dict[str, Any]:
    """All of it but the registry's part comes from the bundle alone."""
    bundle, provenance = evidence.bundle, _trusted_provenance(evidence)
    chain = {
        "version": None,
        "bundle": {"sha256": bundle.hash, "folder": str(bundle.folder), "judge": bundle.manifest.judge},
        **{name: provenance[name] for name in ("code", "generator", "params", "gates", "repositories")},
        "base_model": bundle.manifest.base_model and bundle.manifest.base_model.record(),
        "thresholds": {judge: policy.thresholds.model_dump() for judge, policy in bundle.manifest.policies.items()},
        "files": provenance["data"],
    }
    if not (registry := evidence.registry):
        return chain
    version, number = evidence.version, int(evidence.version.version)
    drift = evidence.artifact("drift.json")
    return chain | {
        "model": registry.model,
        "version": number,
        "aliases": sorted(name for name, own in registry.aliases().items() if own == number),
        "run": version.run_id,
        "kept": {name: str(path) for name in ("dvc.lock", "params.yaml") if (path := evidence.artifact(name))},
        "gates": provenance["gates"] | ({"drift": read_json(drift)} if drift else {}),
        "holds_for": [own.record() for own in registry.agreeing(version)],
        "forgotten": forgotten_in(version),
        "moves": [move.model_dump() for move in moves.history(registry) if number in (move.source, move.target)],
    }


def label_rows(evidence: Evidence, repository: str) -> list[dict[str, Any]]:
    """With both raw log-likelihoods: `baseline` without the chunk, and `log_likelihood` with it."""
    provenance, name = _trusted_provenance(evidence), f"{repository}.parquet"
    if repository not in provenance["projects"]:
        raise InputError(f"This version has no repository {repository}; `codefilter trace` lists those that it has.")
    return read_rows(evidence.required("labels", name)) if name in provenance["data"]["labels"] else []


def verify(evidence: Evidence) -> dict[str, Any]:
    """Every copy that claims to be this version's is checked: a good one elsewhere does not excuse a changed one."""
    problems = list(_bundle_problems(evidence))
    counts = {"bundle_files": len(evidence.bundle.manifest.files), "tables": 0, "labels": 0}
    try:
        provenance = _trusted_provenance(evidence)
    except CodeFilterError:
        return {"ok": False, "problems": problems, "checked": counts}
    for kind in SHARED_TABLES:
        sealed = provenance["data"][kind]
        for folder in evidence.copies(kind):
            names = sorted({*sealed, *(path.name for path in folder.glob("[!.]*"))})
            problems += filter(None, (_file_problem(folder / name, sealed.get(name)) for name in names))
        if not evidence.copies(kind):
            problems += [
                f"no intact copy of {kind}/{name} was found" for name in sealed if not evidence.table(kind, name)
            ]
        counts["tables"] += len(sealed)

    params = LabelParams.model_validate(provenance["params"]["label"])
    for name in provenance["data"]["labels"]:
        if name.endswith(".parquet") and (scores := evidence.table("scores", name)):
            derived = [label_row(row, params) for row in read_rows(scores)]
            copies = [folder / name for folder in evidence.copies("labels")] or [evidence.table("labels", name)]
            for path in filter(None, copies):
                problems += _label_problems(path, derived)
            counts["labels"] += len(derived)
    return {"ok": not problems, "problems": problems, "checked": counts}


def _trusted_provenance(evidence: Evidence) -> dict[str, Any]:
    bundle = evidence.bundle
    is_registered = not evidence.version or evidence.version.tags.get(BUNDLE_TAG) == bundle.hash
    if not is_registered or _file_problem(bundle.folder / PROVENANCE, bundle.manifest.files.get(PROVENANCE)):
        raise CodeFilterError(f"The records in {bundle.folder} have been changed: see `codefilter verify`.")
    return bundle.provenance


def _bundle_problems(evidence: Evidence) -> Iterator[str]:
    bundle = evidence.bundle
    if evidence.version and evidence.version.tags.get(BUNDLE_TAG) != bundle.hash:
        yield f"{bundle.folder / MANIFEST} is not the one that was registered"
        return
    sealed = {**bundle.manifest.files, MANIFEST: bundle.hash}
    for folder in evidence.copies("bundle"):
        for name in Bundle(folder, bundle.manifest, bundle.hash).changed_files():
            yield _file_problem(folder / name, sealed.get(name)) or f"{folder / name} has changed"


def _file_problem(path: Path, sha: str | None) -> str | None:
    if not path.is_file():
        return f"{path} is missing"
    if sha is None:
        return f"{path} was added"
    return None if file_digest(path) == sha else f"{path} has changed: its SHA-256 is not the recorded one"


def _label_problems(path: Path, derived: list[dict[str, Any]]) -> list[str]:
    try:
        stored = read_rows(path)
    except (InputError, ValueError):
        return []  # its hash has already named it
    problems = [
        f"{path}, row {number}: task {right['task']}, {right['role']} {right['rank']} has "
        + ", ".join(
            f"{name} {row.get(name)} where the raw scores give {right[name]}"
            for name in right
            if row.get(name) != right[name]
        )
        for number, (row, right) in enumerate(zip(stored, derived, strict=False), 1)
        if row != right
    ]
    if len(stored) != len(derived):
        problems.insert(0, f"{path} has {len(stored)} rows where the raw scores give {len(derived)}")
    return problems[:ROWS_NAMED]
