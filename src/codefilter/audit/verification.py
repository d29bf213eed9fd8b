"""Verifying that nothing has changed since a version was made."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from codefilter.audit.evidence import Evidence
from codefilter.bundle.bundle import MANIFEST, PROVENANCE, Bundle
from codefilter.bundle.provenance import SHARED_TABLES, TEXT_TABLES
from codefilter.errors import CodeFilterError, InputError
from codefilter.labeling.impact import label_row
from codefilter.params.schema import LabelParams
from codefilter.registry.client import LOGGED_TAG
from codefilter.runtime.storage import file_digest, read_rows

ROWS_NAMED = 5  # of one table


def verify(evidence: Evidence) -> dict[str, Any]:
    """Every copy that claims to be this version's is checked: a good one elsewhere does not excuse a changed one."""
    problems = list(_bundle_problems(evidence))
    counts = {"bundle_files": len(evidence.bundle.manifest.files), "tables": 0, "labels": 0}
    not_checked: list[str] = []
    try:
        provenance = trusted_provenance(evidence)
    except CodeFilterError:
        return {"ok": False, "problems": problems, "checked": counts, "not_checked": not_checked}
    for kind in SHARED_TABLES:
        sealed = provenance["data"][kind]
        for folder in evidence.copies(kind):
            names = sorted({*sealed, *(path.name for path in folder.glob("[!.]*"))})
            problems += filter(None, (_file_problem(folder / name, sealed.get(name)) for name in names))
        absent = (
            [] if evidence.copies(kind) else [f"{kind}/{name}" for name in sealed if not evidence.table(kind, name)]
        )
        if evidence.version or evidence.note or len(absent) < len(sealed):
            problems += [f"no intact copy of {name} was found" for name in absent]
        else:
            not_checked.append(kind)  # a bundle on its own has no tables
        counts["tables"] += len(sealed) - len(absent)
    problems += filter(None, _record_problems(evidence, provenance))

    params = LabelParams.model_validate(provenance["params"]["label"])
    for name in provenance["data"]["labels"]:
        if name.endswith(".parquet") and (scores := evidence.table("scores", name)):
            derived = [label_row(row, params) for row in read_rows(scores)]
            copies = [folder / name for folder in evidence.copies("labels")] or [evidence.table("labels", name)]
            for path in filter(None, copies):
                problems += _label_problems(path, derived)
            counts["labels"] += len(derived)
    return {"ok": not problems, "problems": problems, "checked": counts, "not_checked": not_checked}


def trusted_provenance(evidence: Evidence) -> dict[str, Any]:
    bundle = evidence.bundle
    if not evidence.is_as_registered or _file_problem(
        bundle.folder / PROVENANCE, bundle.manifest.files.get(PROVENANCE)
    ):
        raise CodeFilterError(f"The records in {bundle.folder} have been changed: see `codefilter verify`.")
    return bundle.provenance


def _bundle_problems(evidence: Evidence) -> Iterator[str]:
    bundle = evidence.bundle
    if not evidence.is_as_registered:
        yield f"{bundle.folder / MANIFEST} is not the one that was registered"
        return
    sealed = {**bundle.manifest.files, MANIFEST: bundle.hash}
    for folder in evidence.copies("bundle"):
        for name in Bundle(folder, bundle.manifest, bundle.hash).changed_files():
            yield _file_problem(folder / name, sealed.get(name)) or f"{folder / name} has changed"


def _record_problems(evidence: Evidence, provenance: dict[str, Any]) -> Iterator[str | None]:
    """What was logged beside the bundle, and the archived text. That may be absent: `forget` deletes it."""
    for tag, sha in evidence.version.tags.items() if evidence.version else ():
        if (name := tag.removeprefix(LOGGED_TAG)) != tag:
            yield _file_problem(path, sha) if (path := evidence.artifact(name)) else f"the logged {name} is missing"
    for sha in (sha for kind in TEXT_TABLES for sha in provenance["data"][kind].values()):
        if evidence.workspace and (archived := evidence.workspace.archive / sha).exists():
            yield _file_problem(archived, sha)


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
