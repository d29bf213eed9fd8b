"""Verifying that nothing has changed since a version was made."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from codefilter.audit.artifacts import VersionArtifacts
from codefilter.bundle.bundle import MANIFEST, Bundle
from codefilter.bundle.provenance import SHARED_TABLES, TEXT_TABLES, Provenance
from codefilter.errors import CodeFilterError, InputError
from codefilter.labeling.impact import label_row
from codefilter.registry.client import LOGGED_TAG
from codefilter.runtime.storage import file_digest, read_rows

MAX_PROBLEMS_PER_TABLE = 5


def verify(artifacts: VersionArtifacts) -> dict[str, Any]:
    """Every copy that claims to be this version's is checked: a good one elsewhere does not excuse a changed one."""
    problems = list(_bundle_problems(artifacts))
    counts = {"bundle_files": len(artifacts.bundle.manifest.files), "tables": 0, "labels": 0}
    not_checked: list[str] = []
    try:
        provenance = artifacts.verified_provenance()
    except CodeFilterError as error:
        return {"ok": False, "problems": problems or [str(error)], "checked": counts, "not_checked": not_checked}
    for kind in SHARED_TABLES:
        sealed, folders = provenance.data[kind], artifacts.copies(kind)
        for folder in folders:
            names = sorted({*sealed, *(path.name for path in folder.glob("[!.]*"))})
            problems += filter(None, (_file_problem(folder / name, sealed.get(name)) for name in names))
        absent = [f"{kind}/{name}" for name in sealed if not (folders or artifacts.table(kind, name))]
        if artifacts.version or artifacts.note or len(absent) < len(sealed):
            problems += [f"no intact copy of {name} was found" for name in absent]
        else:
            not_checked.append(kind)  # A bundle on its own has no tables.
        counts["tables"] += len(sealed) - len(absent)
    problems += filter(None, _record_problems(artifacts, provenance))

    for name in provenance.data["labels"]:
        if name.endswith(".parquet") and (scores := artifacts.table("scores", name)):
            derived = [label_row(row, provenance.params.label) for row in read_rows(scores)]
            copies = [folder / name for folder in artifacts.copies("labels")]
            for path in copies or filter(None, [artifacts.table("labels", name)]):
                problems += _label_problems(path, derived)
            counts["labels"] += len(derived)
    return {"ok": not problems, "problems": problems, "checked": counts, "not_checked": not_checked}


def _bundle_problems(artifacts: VersionArtifacts) -> Iterator[str]:
    bundle = artifacts.bundle
    if not artifacts.is_as_registered:
        yield f"{bundle.folder / MANIFEST} is not the one that was registered"
        return
    sealed = {**bundle.manifest.files, MANIFEST: bundle.hash}
    for folder in artifacts.copies("bundle"):
        for name in Bundle(folder, bundle.manifest, bundle.hash).changed_files():
            yield _file_problem(folder / name, sealed.get(name)) or f"{folder / name} has changed"


def _record_problems(artifacts: VersionArtifacts, provenance: Provenance) -> Iterator[str | None]:
    """Check what was logged beside the bundle, and the archived text. That may be absent: `forget` deletes it."""
    for tag, sha in artifacts.version.tags.items() if artifacts.version else ():
        if (name := tag.removeprefix(LOGGED_TAG)) != tag:
            yield _file_problem(path, sha) if (path := artifacts.logged(name)) else f"the logged {name} is missing"
    for sha in (sha for kind in TEXT_TABLES for sha in provenance.data[kind].values()):
        if artifacts.workspace and (archived := artifacts.workspace.archive / sha).exists():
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
        return []  # The check of its hash has already named it.
    problems = []
    if len(stored) != len(derived):
        problems.append(f"{path} has {len(stored)} rows where the raw scores give {len(derived)}")
    for number, (row, expected) in enumerate(zip(stored, derived, strict=False), 1):
        if row != expected:
            wrong = (name for name in expected if row.get(name) != expected[name])
            fields = ", ".join(f"{name} {row.get(name)} where the raw scores give {expected[name]}" for name in wrong)
            label = f"task {expected['task']}, {expected['role']} {expected['rank']}"
            problems.append(f"{path}, row {number}: {label} has {fields}")
    return problems[:MAX_PROBLEMS_PER_TABLE]
