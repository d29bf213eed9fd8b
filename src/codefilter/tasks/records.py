"""Tasks from a user's JSON Lines file: plain ones, or a benchmark's records as published."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, AliasPath, BaseModel, Field, model_validator
from pydantic_core import PydanticUndefined

from codefilter.languages import normalize_newlines
from codefilter.params.schema import Kind
from codefilter.params.yaml_file import validate
from codefilter.repository.cursor import Cursor
from codefilter.runtime.storage import read_json_lines

ProfileName = Literal["repoeval", "repoformer", "crosscodeeval"]

# CrossCodeEval and Repoformer put this comment, and then the path, above each chunk of their ready-made context.
_FRAGMENT = re.compile(r"^(#|//) the below code fragment can be found in:\n\1 (.*)\n((?:\1.*\n?)*)", re.MULTILINE)
_KIND_IN_NAME = re.compile(r"(line|api|chunk|function)_(?:level|completion)")
# Other names that people give each field, in lower case and without separators.
_WRONG_NAMES = {
    "chunks": "candidates candidatechunks context contexts docs documents passages retrieved retrievedchunks snippets",
    "path": "file filename filepath fpath",
    "prefix": "before leftcontext",
    "suffix": "after",
    "target": "answer completion expected label middle reference truth",
    "prediction": "completion generated generation output",
    "repository": "repo reponame",
    "text": "chunk code content snippet",
    "kind": "tasktype",
}


def _check_code(text: str) -> str:
    if re.search("[\ud800-\udfff]", text):
        raise ValueError("holds half of a surrogate pair, which is no character")
    return normalize_newlines(text)


Code = Annotated[str, AfterValidator(_check_code)]


def _aliases(*names: str) -> AliasChoices:
    return AliasChoices(*(AliasPath(*name.split(".")) if "." in name else name for name in names))


class _RecordModel(BaseModel):
    """Unknown keys are allowed, as benchmarks have many, unless one looks like a misnamed field that is absent."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_misnamed(cls, document: Any) -> Any:
        if not isinstance(document, dict):
            return document
        paths = {name: _alias_paths(name, field.validation_alias) for name, field in cls.model_fields.items()}
        known = {path[0] for choices in paths.values() for path in choices}
        unknown = {key: value for key, value in document.items() if key not in known and _could_be_field(value)}
        for name, choices in paths.items():
            if name in _WRONG_NAMES and all(_is_absent(path, document) for path in choices):
                spellings = [str(path[0]) for path in choices if len(path) == 1] + _WRONG_NAMES[name].split()
                for key, value in unknown.items():
                    if _resembles(key, spellings) or (name == "chunks" and _holds_chunks(value)):
                        raise ValueError(f"{key!r} is not read: if it holds the {name}, rename it to {name!r}")
        return document


def _could_be_field(value: Any) -> bool:
    return bool(value) and not isinstance(value, int | float)


def _alias_paths(name: str, alias: object) -> list[list[Any]]:
    return alias.convert_to_aliases() if isinstance(alias, AliasChoices) else [[name]]


def _is_absent(path: list[Any], document: dict[str, Any]) -> bool:
    return AliasPath(*path).search_dict_for_path(document) is PydanticUndefined


def _resembles(key: str, spellings: list[str]) -> bool:
    return bool(difflib.get_close_matches(re.sub(r"[\W_]", "", key.lower()), spellings, cutoff=0.82))


def _holds_chunks(value: Any) -> bool:
    return isinstance(value, list) and isinstance(value[0], dict) and bool({"text", "content"} & value[0].keys())


class RecordChunk(_RecordModel):
    path: Code | None = Field("", validation_alias=_aliases("path", "filename"))
    text: Code = Field(validation_alias=_aliases("text", "retrieved_chunk"))


class _TaskFields(_RecordModel):
    """The aliases of each field are the names that benchmarks use."""

    path: Code | None = Field("", validation_alias=_aliases("path", "metadata.file"))
    kind: Kind | None = None
    task_id: Code | int | None = Field(None, validation_alias=_aliases("task_id", "metadata.task_id"))


class Record(_TaskFields):
    prefix: Code = Field(validation_alias=_aliases("prefix", "prompt"))
    target: Code = Field(validation_alias=_aliases("target", "groundtruth", "metadata.ground_truth"))
    suffix: Code | None = Field("", validation_alias=_aliases("suffix", "full_right_context", "right_context"))
    repository: Code | None = Field("", validation_alias=_aliases("repository", "metadata.repository"))
    chunks: list[RecordChunk] = Field([], validation_alias=_aliases("chunks", "crossfile_context.list"))
    # RepoEval's line number, from 0. Its prompts are truncated, so the context is taken from a snapshot.
    line: int | None = Field(None, ge=0, validation_alias=_aliases("metadata.line_no", "metadata.lineno"))
    profile: ProfileName = "repoeval"  # The benchmark whose metrics apply.

    @property
    def cursor(self) -> Cursor:
        return Cursor(self.prefix, self.suffix or "", self.path or "", self.repository or "")

    @property
    def has_candidates(self) -> bool:
        """Whether the record brings its own candidates, even an empty list of them."""
        return "chunks" in self.model_fields_set


class PredictionRecord(_TaskFields):
    """A line of a predictions file."""

    prediction: Code = Field(validation_alias=AliasChoices("prediction", "pred", AliasPath("choices", 0, "text")))
    target: Code = Field(validation_alias=_aliases("groundtruth", "target", "metadata.ground_truth"))
    prefix: Code | None = Field(None, validation_alias=_aliases("prefix", "prompt"))
    language: str | None = Field(None, validation_alias=_aliases("language", "lang"))


def read_records(path: Path) -> Iterator[Record]:
    return (validate(Record, document, where) for document, where in _documents(path))


def read_predictions(path: Path) -> Iterator[PredictionRecord]:
    return (validate(PredictionRecord, document, where) for document, where in _documents(path))


def _documents(path: Path) -> Iterator[tuple[dict[str, Any], str]]:
    # Only a published file's name says whether its targets are lines, API calls or chunks.
    from_file_name = {"kind": match[1]} if (match := _KIND_IN_NAME.search(path.name)) else {}
    if match and match[0] in ("chunk_completion", "function_completion"):  # These are CrossCodeLongEval's files.
        from_file_name["profile"] = "repoformer"
    for number, document in read_json_lines(path):
        yield from_file_name | document | _benchmark_fields(document, from_file_name), f"{path}, line {number}"


def _benchmark_fields(document: dict[str, Any], from_file_name: dict[str, str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    match document:
        case {"prompt": str(prompt), "metadata": {"fpath_tuple": [repository, *parts]}}:
            # RepoEval's prompts lack their last newline.
            fields = {"prefix": prompt + "\n", "repository": repository, "path": "/".join(map(str, parts))}
        case {"metadata": {"filepath": str(path)} | {"filename": str(path)} as metadata}:
            # Repoformer's paths start with the repository's folder; its `repository` may be a URL.
            given = metadata.get("repository")
            repository = given if isinstance(given, str) and given and "://" not in given else path.partition("/")[0]
            fields = {"repository": repository, "path": path.removeprefix(f"{repository}/"), "profile": "repoformer"}
        case {"groundtruth": _, "metadata": {"file": _}} if "profile" not in from_file_name:
            fields = {"profile": "crosscodeeval"}
    match document:
        case {"metadata": {"function_name": str()} | {"lineno": int()}}:
            fields["kind"] = "function"
    match document.get("crossfile_context"):
        case {"list": _}:
            pass
        case list(chunks):
            fields["chunks"] = chunks
        case str(text) | {"text": str(text)}:
            fields["chunks"] = list(_fragments(normalize_newlines(text), fields.get("repository", "")))
    return fields


def _fragments(text: str, repository: str) -> Iterator[dict[str, str]]:
    fragments = _FRAGMENT.findall(text)
    for comment_mark, path, lines in fragments:
        yield {"path": path.removeprefix(f"{repository}/"), "text": re.sub(f"(?m)^{comment_mark} ?", "", lines)}
    if text.strip() and not fragments:
        yield {"text": text}
