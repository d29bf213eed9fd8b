"""What a bundle records of its making. It holds names, numbers and hashes, never source text."""

from base64 import b64decode
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, PlainSerializer, model_validator

from codefilter.generators.identity import ModelIdentity
from codefilter.params.schema import DedupParams, IngestParams, LabelParams, RetrieveParams, SampleParams
from codefilter.repository.record import Repository
from codefilter.repository.sketches import Sketch
from codefilter.runtime.documents import Document
from codefilter.verdicts import Verdict

TRAINING_RECORD = "training.json"
TEXT_TABLES = ("tasks", "candidates")  # They quote source code, so they never leave the workspace.
SHARED_TABLES = ("scores", "labels")

RecordedModel = Annotated[ModelIdentity, PlainSerializer(ModelIdentity.record)]
RecordedRepository = Annotated[Repository, PlainSerializer(Repository.record)]


class CodeVersion(Document):
    version: str
    sha256: str


class RecordedParams(Document):
    """The sections that shaped a bundle. Those that nothing reads are kept unchecked, whichever release wrote them."""

    model_config = ConfigDict(extra="allow")

    ingest: IngestParams
    dedup: DedupParams
    sample: SampleParams
    retrieve: RetrieveParams
    label: LabelParams


class Provenance(Document):
    code: CodeVersion
    params: RecordedParams
    generator: RecordedModel
    repositories: list[RecordedRepository]
    sketches: dict[str, str] = Field(default_factory=dict)  # Release 0.1.0 stored none.
    projects: dict[str, str]  # Each repository's source, which all its revisions share.
    gates: dict[str, Verdict]
    data: dict[str, dict[str, str]]  # The SHA-256 of each table, by kind and file name.
    dvc_md5: dict[str, dict[str, str]]  # A DVC remote stores the shared tables under these hashes.
    training: dict[str, dict[str, Any]]  # Each judge's `train` chooses what it records.

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (set(self.data) == {*TEXT_TABLES, *SHARED_TABLES} and set(self.dvc_md5) == set(SHARED_TABLES)):
            raise ValueError("it does not list each kind of table")
        if not {*self.sketches, *(repository.name for repository in self.repositories)} <= set(self.projects):
            raise ValueError("a repository has no project")
        if "quality" not in self.gates or not {"all", "placebo"} <= set(self.gates["quality"].shares):
            raise ValueError("the labels' shares are missing")
        if any(len(b64decode(sketch)) % 4 for sketch in self.sketches.values()):
            raise ValueError("a sketch is cut short")
        return self

    @property
    def learned_repositories(self) -> list[Repository]:
        """The training and validation repositories."""
        return [repository for repository in self.repositories if repository.split != "test"]

    def decoded_sketches(self) -> dict[str, Sketch]:
        return {name: Sketch.decode(text) for name, text in self.sketches.items()}


@dataclass(frozen=True)
class TrainingSketches:
    """Sketches of the repositories that a version learned from."""

    by_name: dict[str, Sketch]
    incomplete: list[str]  # These have no sketch, or one of only some of their files.
