"""Tasks from a user's JSON Lines file: plain ones, or a benchmark's records as published."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field, field_validator

from codefilter.languages import normalize_newlines
from codefilter.params.yaml_file import validate
from codefilter.storage import read_json_lines
from codefilter.tasks.task import Cursor


class RecordChunk(BaseModel):
    path: str | None = Field("", validation_alias=AliasChoices("path", "filename"))
    text: str = Field(validation_alias=AliasChoices("text", "retrieved_chunk"))


class Record(BaseModel):
    """Each field's further names are CrossCodeEval's and RepoEval's."""

    prefix: str = Field(validation_alias=AliasChoices("prefix", "prompt"))
    suffix: str | None = Field("", validation_alias=AliasChoices("suffix", "right_context"))
    target: str = Field(validation_alias=AliasChoices("target", "groundtruth", AliasPath("metadata", "ground_truth")))
    path: str | None = Field("", validation_alias=AliasChoices("path", AliasPath("metadata", "file")))
    repository: str | None = Field("", validation_alias=AliasChoices("repository", AliasPath("metadata", "repository")))
    chunks: list[RecordChunk] = Field(
        [], validation_alias=AliasChoices("chunks", AliasPath("crossfile_context", "list"))
    )

    _line_ends = field_validator("target")(normalize_newlines)

    @property
    def cursor(self) -> Cursor:
        prefix, suffix = map(normalize_newlines, (self.prefix, self.suffix or ""))
        return Cursor(prefix, suffix, self.path or "", self.repository or "")


def read_records(path: Path) -> Iterator[Record]:
    for number, document in read_json_lines(path):
        yield validate(Record, _with_repoeval_fields(document), f"{path}, line {number}")


def _with_repoeval_fields(document: dict[str, Any]) -> dict[str, Any]:
    match document:
        case {"prompt": str(prompt), "metadata": {"fpath_tuple": [repository, *parts]}}:
            # Its prompts lack their last line end.
            return {**document, "prefix": prompt + "\n", "repository": repository, "path": "/".join(map(str, parts))}
    return document
