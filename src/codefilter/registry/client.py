"""A workspace's MLflow: the server that MLFLOW_TRACKING_URI names, or else a SQLite file inside the workspace."""

import json
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from codefilter.bundle.barred import learned_from
from codefilter.bundle.bundle import MANIFEST, PROVENANCE, Bundle, Manifest
from codefilter.bundle.evaluation import EVALUATION, Evaluation
from codefilter.bundle.provenance import Provenance
from codefilter.errors import CodeFilterError, InputError
from codefilter.generators.identity import ModelIdentity
from codefilter.installation import require_libraries
from codefilter.params.schema import RegistryParams
from codefilter.registry.database import local_database, tracking_uri_of
from codefilter.registry.local_reader import LocalReader
from codefilter.repository.forgotten import read_forgotten
from codefilter.runtime.documents import Document
from codefilter.runtime.storage import write_text
from codefilter.secrets.masking import mask_secrets
from codefilter.workspace import Workspace

Stored = TypeVar("Stored", bound=Document)

CHALLENGER, CHAMPION = "challenger", "champion"
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}  # Otherwise its pages are those for agents.
BUNDLE_ARTIFACT = "bundle"
BUNDLE_TAG = "bundle_sha256"
HOLDS_TAG = "holds_for."
LOGGED_TAG = "sha256."  # There is one for each file that was logged beside the bundle.
FORGOTTEN_TAG, FORGET_TAG = "forgotten.", "forget."  # One holds a name, and the other who forgot it, when and why.


@dataclass(frozen=True)
class Registry:
    workspace: Workspace
    model: str  # The registered model and the experiment share this name.
    local: LocalReader | None  # It is None for a server.

    @property
    def is_local(self) -> bool:
        return self.local is not None

    @cached_property
    def client(self) -> Any:
        from mlflow import MlflowClient

        for library in ("mlflow", "alembic", "urllib3"):
            logging.getLogger(library).setLevel(logging.ERROR)
        uri = tracking_uri_of(self.local.database) if self.local else None
        return MlflowClient(uri or os.environ["MLFLOW_TRACKING_URI"], uri)

    def experiment(self) -> str:
        if existing := self.client.get_experiment_by_name(self.model):
            if existing.lifecycle_stage == "deleted":
                self.client.restore_experiment(existing.experiment_id)
            return existing.experiment_id
        location = (self.workspace.mlflow / "artifacts").as_uri() if self.is_local else None
        return self.client.create_experiment(self.model, location, EXPERIMENT_TAGS)

    @property
    def log_model(self) -> str:
        return f"{self.model}.moves"

    def ensure_model(self, name: str, description: str | None = None) -> None:
        from mlflow.exceptions import MlflowException

        try:
            self.client.create_registered_model(name, description=description)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise

    def versions(self, model: str | None = None) -> list[Any]:
        """A registered model's versions, oldest first."""
        if self.local:
            return self.local.versions(model or self.model)
        query = f"name = '{model or self.model}'"
        page = self.client.search_model_versions(query)
        versions = list(page)
        while page.token:
            page = self.client.search_model_versions(query, page_token=page.token)
            versions += page
        return sorted(versions, key=lambda version: int(version.version))

    def newest(self, model: str) -> Any:
        """A registered model's last version, or None."""
        if self.local:
            return next(reversed(self.local.versions(model)), None)
        found = self.client.search_model_versions(f"name = '{model}'", max_results=1, order_by=["version_number DESC"])
        return next(iter(found), None)

    def alias(self, name: str) -> int | None:
        """The version that MLflow's alias points to. For the champion, `store.aliases` asks the promotion log."""
        return self.stored_aliases().get(name)

    def stored_aliases(self) -> dict[str, int]:
        if self.local:
            return self.local.aliases(self.model)
        models = self.client.search_registered_models(f"name = '{self.model}'")
        aliases = self.client.get_registered_model(self.model).aliases if models else {}
        return {alias: int(version) for alias, version in aliases.items()}

    def numbered(self, number: int) -> Any:
        found = [version for version in self.versions() if version.version == int(number)] if self.local else []
        return found[0] if found else self.client.get_model_version(self.model, str(number))

    def forgotten(self, version: Any, bundle: Bundle | None = None) -> list[str]:
        """The forgotten repositories that it learned from: by its tags, and by this workspace's list, if newer.

        With the version's `bundle` at hand, nothing is downloaded.
        """
        names = forgotten_in(version)
        if listed := read_forgotten(self.workspace.forgotten):
            provenance = bundle.provenance if bundle else self.provenance(version)
            names += learned_from(provenance, listed)
        return sorted(set(names))

    def forgets(self, version: Any = None) -> list[dict[str, Any]]:
        """Who forgot which repository, when and why: all that are known, or those that bar one version."""
        tags = [known.tags for known in ([version] if version else self.versions())]
        records = [
            json.loads(value) for of_one in tags for name, value in of_one.items() if name.startswith(FORGET_TAG)
        ]
        listed = [entry for entry in read_forgotten(self.workspace.forgotten) if entry.who]
        if version and listed:
            listed = [entry for entry in listed if learned_from(self.provenance(version), [entry])]
        distinct = {
            (record["when"], record["name"]): record for record in [*records, *(entry.record() for entry in listed)]
        }
        return [distinct[key] for key in sorted(distinct)]

    def bundle(self, version: Any) -> Bundle:
        """A version's files, checked against the hash that was registered."""
        registered = version.tags.get(BUNDLE_TAG, "")
        folder = self.bundle_folder(version)
        try:
            bundle = Bundle.open(folder)
            if bundle.hash != registered:
                raise InputError(f"Version {version.version}'s bundle.json, in {folder}, is not the one registered.")
            return bundle.verified()
        except InputError:
            if not self.is_local:  # The fault may be in this copy alone, so the next try fetches another.
                shutil.rmtree(folder, ignore_errors=True)
            raise

    def manifest(self, version: Any) -> Manifest:
        return self._document(version, f"{BUNDLE_ARTIFACT}/{MANIFEST}", Manifest)

    def provenance(self, version: Any) -> Provenance:
        return self._document(version, f"{BUNDLE_ARTIFACT}/{PROVENANCE}", Provenance)

    def evaluation(self, version: Any) -> Evaluation:
        return self._document(version, EVALUATION, Evaluation)

    def _document(self, version: Any, name: str, kind: type[Stored]) -> Stored:
        """Read one logged file without fetching the rest of the bundle."""
        with tempfile.TemporaryDirectory() as scratch:
            here = self.artifact(version, name) if self.local else None
            path = str(here) if here else self.client.download_artifacts(version.run_id, name, scratch)
            try:
                return kind.read(Path(path))
            except InputError as error:
                raise InputError(f"Version {version.version}: {str(error).replace(path, name)}") from None

    def artifact(self, version: Any, name: str) -> Path | None:
        """A file or folder that was logged with a version. From a server it is fetched anew."""
        if self.is_local:
            path = self.bundle_folder(version).parent / name
            return path if path.exists() else None
        if not any(
            entry.path == name for entry in self.client.list_artifacts(version.run_id, name.rpartition("/")[0] or None)
        ):
            return None
        folder = self.workspace.cache / "artifacts" / version.run_id
        shutil.rmtree(folder / name, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        return Path(self.client.download_artifacts(version.run_id, name, str(folder)))

    def agreeing(self, version: Any) -> list[ModelIdentity]:
        """The generators that the version was found to hold for, each with its probes."""
        tags = self.numbered(version.version).tags
        return [ModelIdentity.model_validate_json(tags[name]) for name in sorted(tags) if name.startswith(HOLDS_TAG)]

    def holds_for(self, version: Any, bundle: Bundle, generator: ModelIdentity) -> bool:
        """Whether the version was labelled for `generator`, or found to agree with it."""
        return bundle.is_labelled_for(generator) or any(
            generator.computes_as(known, known.probes) for known in self.agreeing(version)
        )

    def record_agreement(self, version: Any, generator: ModelIdentity, probes: list[float], **evidence: Any) -> None:
        record = json.dumps(generator.record() | {"probes": probes, **evidence})
        self.client.set_model_version_tag(self.model, version.version, HOLDS_TAG + generator.fingerprint[:16], record)

    def withdraw_agreement(self, version: Any, generator: ModelIdentity) -> None:
        for name, record in self.numbered(version.version).tags.items():
            known = ModelIdentity.model_validate_json(record) if name.startswith(HOLDS_TAG) else None
            if known and generator.computes_as(known, known.probes):
                self.client.delete_model_version_tag(self.model, version.version, name)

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
    require_libraries("The registry", ("mlflow",), "Or name a bundle's folder with --model.")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # By default it waits minutes for a dead server.
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    local = None if os.environ.get("MLFLOW_TRACKING_URI") else LocalReader(local_database(workspace))
    with mlflow_errors():
        yield Registry(workspace, params.model or _default_model_name(workspace), local)


@contextmanager
def mlflow_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        errors = sys.modules.get("mlflow.exceptions")  # MLflow is not imported just to ask.
        if errors is None or not isinstance(error, errors.MlflowException):
            raise
        raise CodeFilterError(f"MLflow: {mask_secrets(str(error).splitlines()[0])[:300]}") from error


def forgotten_in(version: Any) -> list[str]:
    """The forgotten repositories that `forget` has marked a version with."""
    return sorted(version.tags[name] for name in version.tags if name.startswith(FORGOTTEN_TAG))


def _default_model_name(workspace: Workspace) -> str:
    record = workspace.state / "model-name"
    if not record.exists():
        write_text(record, workspace.new_model_name())
    return record.read_text(encoding="utf-8")
