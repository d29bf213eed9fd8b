"""A version's tables, wherever they still are. The provenance says what each must hash to.

Scores and labels are logged beside the bundle, and the tables that quote source code are archived in the workspace.
Neither is DVC's, so `dvc gc` cannot take them.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from codefilter.audit.remote_index import fetch_version
from codefilter.bundle.barred import forgotten_around, say_if_barred
from codefilter.bundle.bundle import MANIFEST, PROVENANCE, Bundle
from codefilter.bundle.provenance import SHARED_TABLES, TEXT_TABLES, Provenance
from codefilter.errors import CodeFilterError, InputError
from codefilter.labeling.tables import SKIPPED, Example, examples_in
from codefilter.params.file import load_params
from codefilter.pipeline.dvc_store import fetch_object, locked_hashes
from codefilter.registry.client import BUNDLE_ARTIFACT, BUNDLE_TAG, Registry, forgotten_in, open_registry
from codefilter.registry.store import find_version, folder_of, version_to_run
from codefilter.runtime.storage import file_digest, read_json
from codefilter.workspace import Workspace


@dataclass
class VersionArtifacts:
    """A bundle that is not yet verified, with its registry entry and its workspace if it has them."""

    bundle: Bundle
    workspace: Workspace | None = None
    registry: Registry | None = None
    version: Any = None
    note: dict[str, Any] = field(default_factory=dict)  # The DVC remote's note stands in for a missing registry.
    _logged: dict[str, Path | None] = field(default_factory=dict)

    @classmethod
    def of(cls, registry: Registry, version: Any) -> "VersionArtifacts":
        folder = registry.artifact(version, BUNDLE_ARTIFACT)
        if folder is None:
            raise CodeFilterError(f"Version {version.version}'s bundle is gone from MLflow's artifacts.")
        return cls(Bundle.open(folder), registry.workspace, registry, version)

    @property
    def is_as_registered(self) -> bool:
        """Whether the manifest has the hash that was registered. A bare folder has none to compare with."""
        expected = self.version.tags.get(BUNDLE_TAG) if self.version else self.note.get("sha256", self.bundle.hash)
        return bool(expected == self.bundle.hash)

    @cached_property
    def _is_provenance_intact(self) -> bool:
        path = self.bundle.folder / PROVENANCE
        return path.is_file() and file_digest(path) == self.bundle.manifest.files.get(PROVENANCE)

    def verified_provenance(self) -> Provenance:
        if not (self.is_as_registered and self._is_provenance_intact):
            raise CodeFilterError(f"The records in {self.bundle.folder} have been changed: see `codefilter verify`.")
        return self.bundle.provenance

    @cached_property
    def forgotten(self) -> list[str]:
        """The forgotten repositories that it learned from. A damaged provenance is left for `verify` to name."""
        provenance = None
        with suppress(InputError):
            provenance = self.bundle.provenance if self._is_provenance_intact else None
        tagged = forgotten_in(self.version) if self.version else []
        return sorted({*tagged, *(forgotten_around(self.bundle) if provenance else ())})

    def copies(self, kind: str) -> list[Path]:
        """The folders that claim to hold this version's `kind`: scores, labels, or the bundle itself."""
        folders = [self.bundle.folder] if kind == "bundle" else list(filter(None, [self.logged(kind)]))
        if self.workspace and (current := getattr(self.workspace, kind)).is_dir() and self._is_checked_out(current):
            folders.append(current)
        return list(dict.fromkeys(folders))

    def table(self, kind: str, name: str) -> Path | None:
        """A copy with the right hash, if there is one."""
        sha = self.bundle.provenance.data[kind][name]
        intact = (path for path in self._locations(kind, name, sha) if path.is_file() and file_digest(path) == sha)
        return next(intact, None)

    def required(self, kind: str, name: str) -> Path:
        if path := self.table(kind, name):
            return path
        raise CodeFilterError(
            f"No intact copy of this version's {kind}/{name} was found. A bundle does not hold its tables: "
            "run this in a workspace that has its registry or its DVC remote."
        )

    def examples(self, *splits: str) -> Iterator[Example]:
        """The labelled tasks of those splits, as far as their text is still here."""
        skipped = {entry["task"] for entry in read_json(self.required("labels", SKIPPED))["skipped"]}
        for repository in self.bundle.provenance.repositories:
            name = f"{repository.name}.parquet"
            if repository.split in splits and name in self.bundle.provenance.data["tasks"]:
                tasks, candidates = (self.table(kind, name) for kind in TEXT_TABLES)
                if tasks and candidates:
                    examples = examples_in(tasks, candidates, self.required("labels", name), skipped)
                    yield from (example for example in examples if example.labels)

    def logged(self, name: str) -> Path | None:
        """A file or folder that was logged with the version, fetched at most once."""
        if self.registry and name not in self._logged:
            self._logged[name] = self.registry.artifact(self.version, name)
        return self._logged.get(name)

    def _locations(self, kind: str, name: str, sha: str) -> Iterator[Path]:
        if self.workspace:
            yield getattr(self.workspace, kind) / name
            yield self.workspace.archive / sha
        if kind in SHARED_TABLES and (logged := self.logged(kind)):
            yield logged / name
        if kind in SHARED_TABLES and self.workspace:
            yield (fetched := self.workspace.cache / "tables" / sha)
            fetch_object(self.workspace, self.bundle.provenance.dvc_md5[kind][name], fetched)
            yield fetched

    def _is_checked_out(self, folder: Path) -> bool:
        """Whether DVC takes this folder for the one that the version was made from."""
        assert self.workspace is not None
        manifest = self.workspace.bundle / MANIFEST
        is_current = manifest.is_file() and file_digest(manifest) == self.bundle.hash
        if not (lock := self.workspace.lock if is_current else self.logged(self.workspace.lock.name)):
            return False
        path = folder.relative_to(self.workspace.root).as_posix()
        recorded, current = locked_hashes(lock, "calibrate").get(path), locked_hashes(self.workspace.lock).get(path)
        return recorded == current and (is_current or current is not None)


@contextmanager
def open_artifacts(reference: str | None, to_run: bool = False) -> Iterator[VersionArtifacts]:
    """`reference` is an alias, a version number or a bundle's folder. A barred version says so.

    With `to_run` the filter is to be used, and not only looked at, so a barred one is no default.
    """
    with ExitStack() as stack:
        if folder := folder_of(reference):
            artifacts = VersionArtifacts(Bundle.open(folder), Workspace.around())
        else:
            workspace = Workspace.find()
            params, number = load_params(workspace.params).registry, (reference or "").removeprefix("v")
            registry = stack.enter_context(open_registry(workspace, params))
            is_unknown = number.isdecimal() and not registry.versions()
            if is_unknown and (fetched := fetch_version(workspace, params.model, int(number))):
                artifacts = VersionArtifacts(fetched[0], workspace, note=fetched[1])
            else:
                artifacts = VersionArtifacts.of(
                    registry, (version_to_run if to_run else find_version)(registry, reference)
                )
        say_if_barred(artifacts.version and artifacts.version.version, artifacts.forgotten)
        yield artifacts
