"""A workspace's MLflow: the server that MLFLOW_TRACKING_URI names, or else a SQLite file inside the workspace."""

import json
import logging
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codefilter.bundle.bundle import MANIFEST, Bundle
from codefilter.errors import CodeFilterError, InputError
from codefilter.generators.identity import ModelIdentity
from codefilter.params.file import load_params
from codefilter.params.schema import RegistryParams
from codefilter.progress import say
from codefilter.redaction import mask_secrets
from codefilter.storage import read_json, write_text
from codefilter.workspace import Workspace

CHALLENGER, CHAMPION = "challenger", "champion"
BUNDLE_ARTIFACT = "bundle"
BUNDLE_TAG = "bundle_sha256"
HOLDS_TAG = "holds_for."
# MLflow stores absolute paths in these columns.
LOCATIONS = {"experiments": "artifact_location", "runs": "artifact_uri", "model_versions": "storage_location"}


@dataclass(frozen=True)
class Registry:
    workspace: Workspace
    client: Any
    model: str  # the name of both the registered model and the experiment
    is_local: bool

    def experiment(self) -> str:
        if existing := self.client.get_experiment_by_name(self.model):
            if existing.lifecycle_stage == "deleted":
                self.client.restore_experiment(existing.experiment_id)
            return existing.experiment_id
        location = (self.workspace.mlflow / "artifacts").as_uri() if self.is_local else None
        return self.client.create_experiment(self.model, location)

    def versions(self) -> list[Any]:
        """Oldest first."""
        page = self.client.search_model_versions(f"name = '{self.model}'")
        versions = list(page)
        while page.token:
            page = self.client.search_model_versions(f"name = '{self.model}'", page_token=page.token)
            versions += page
        return sorted(versions, key=lambda version: int(version.version))

    def aliases(self) -> dict[str, int]:
        models = self.client.search_registered_models(f"name = '{self.model}'")
        aliases = self.client.get_registered_model(self.model).aliases if models else {}
        return {alias: int(version) for alias, version in aliases.items()}

    def version(self, reference: str | None) -> Any:
        """By alias or number. With neither, the champion; before there is one, the challenger."""
        aliases, versions = self.aliases(), {int(version.version): version for version in self.versions()}
        if not versions:
            raise InputError("No filter is registered yet. Train one with `codefilter run`, or name a bundle's folder.")
        if reference is None:
            reference = CHAMPION if CHAMPION in aliases else CHALLENGER
            if reference == CHALLENGER:
                say("There is no champion yet; using the challenger.")
        name = reference.removeprefix("@")
        number = aliases.get(name) or (int(name.removeprefix("v")) if name.removeprefix("v").isdecimal() else None)
        if number not in versions:
            known = ", ".join([*sorted(aliases), f"a version up to {max(versions)}"])
            raise InputError(f"{reference} is not a bundle's folder, nor one of {self.model}'s: {known}.")
        return versions[number]

    def bundle(self, version: Any) -> Bundle:
        """A version's files, checked against the hash that was registered."""
        registered = version.tags.get(BUNDLE_TAG, "")
        bundle = Bundle.open(self.bundle_folder(version))
        if bundle.hash != registered:
            raise InputError(f"Version {version.version}'s bundle.json, in {bundle.folder}, is not the one registered.")
        return bundle.verified()

    def document(self, version: Any, name: str) -> dict[str, Any]:
        """One of the JSON files that were logged with a version, such as `evaluation.json`."""
        with tempfile.TemporaryDirectory() as scratch:
            return read_json(Path(self.client.download_artifacts(version.run_id, name, scratch)))

    def holds_for(self, version: Any, bundle: Bundle, generator: ModelIdentity) -> bool:
        """Whether the version was labelled for `generator`, or found to agree with it."""
        tags = self.client.get_model_version(self.model, version.version).tags
        agreeing = [ModelIdentity.model_validate_json(tags[name]) for name in tags if name.startswith(HOLDS_TAG)]
        return bundle.is_labelled_for(generator) or any(generator.computes_as(own, own.probes) for own in agreeing)

    def record_agreement(self, version: Any, generator: ModelIdentity, probes: list[float]) -> None:
        record = json.dumps(generator.record() | {"probes": probes})
        self.client.set_model_version_tag(self.model, version.version, HOLDS_TAG + generator.fingerprint[:16], record)

    def bundle_folder(self, version: Any) -> Path:
        if self.is_local:
            return self.workspace.mlflow / "artifacts" / version.run_id / "artifacts" / BUNDLE_ARTIFACT
        folder = self.workspace.cache / "bundles" / version.run_id
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
                shutil.move(self.client.download_artifacts(version.run_id, BUNDLE_ARTIFACT, draft), folder)
        return folder


@contextmanager
def open_registry(workspace: Workspace, params: RegistryParams) -> Iterator[Registry]:
    """MLflow's errors, inside the block too, become one message."""
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # its own default waits minutes for a dead server
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    for library in ("mlflow", "alembic", "urllib3"):
        logging.getLogger(library).setLevel(logging.ERROR)
    server = os.environ.get("MLFLOW_TRACKING_URI")
    uri = server or local_tracking_uri(workspace)
    try:
        client = MlflowClient(uri, None if server else uri)
        yield Registry(workspace, client, params.model or _own_name(workspace), is_local=not server)
    except MlflowException as error:
        raise CodeFilterError(f"MLflow: {mask_secrets(error.message.splitlines()[0])[:300]}") from error


def find_bundle(reference: str | None, start: Path | None = None) -> Bundle:
    """`reference` is an alias, a version number or a bundle's folder. The bundle is verified."""
    if reference and ((Path(reference) / MANIFEST).is_file() or "/" in reference):
        return Bundle.open(Path(reference)).verified()
    workspace = Workspace.find(start)
    with open_registry(workspace, load_params(workspace.params).registry) as registry:
        return registry.bundle(registry.version(reference))


def local_tracking_uri(workspace: Workspace) -> str:
    database, record = workspace.mlflow / "mlflow.db", workspace.mlflow / "location"
    here = workspace.mlflow.as_uri()
    before = record.read_text(encoding="utf-8") if record.exists() else None
    if before and before != here and database.exists():  # the workspace was moved or copied
        with closing(sqlite3.connect(database)) as connection, connection:
            for table, column in LOCATIONS.items():
                connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (before, here))
    if before != here:
        write_text(record, here)
    return f"sqlite:///{database}"


def _own_name(workspace: Workspace) -> str:
    record = workspace.state / "model-name"
    if not record.exists():
        write_text(record, workspace.new_model_name())
    return record.read_text(encoding="utf-8")
