"""Reading YAML that people write, with errors that name the line or the key and suggest the fix."""

import difflib
import io
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from codefilter.errors import InputError
from codefilter.storage import read_user_text, write_text

Model = TypeVar("Model", bound=BaseModel)

MAX_YAML_CHARACTERS = 5_000_000


def parse_yaml(text: str, where: str) -> Any:
    """YAML 1.2, as DVC reads it, with its comments kept for writing back. Errors never quote the text."""
    if len(text) > MAX_YAML_CHARACTERS:
        raise InputError(f"{where} is longer than {MAX_YAML_CHARACTERS:,} characters.")
    try:
        return YAML().load(text)
    except MarkedYAMLError as error:
        problem = "a key appears twice" if isinstance(error, DuplicateKeyError) else error.problem
        raise InputError(f"{where}, line {error.problem_mark.line + 1}: {problem}") from None
    except (YAMLError, RecursionError, ValueError):
        raise InputError(f"{where} is not valid YAML, or is nested too deeply.") from None


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_user_text(path), str(path))


def write_yaml(path: Path, document: Any) -> None:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 200
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.add_representer(type(None), lambda out, _: out.represent_scalar("tag:yaml.org,2002:null", "null"))
    yaml.dump(document, text)
    write_text(path, text.getvalue())


def validate(model: type[Model], document: Any, where: str) -> Model:
    """Check `document` against `model`, and report every mistake in one message."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            key = ".".join(map(str, problem["loc"]))
            if problem["type"] == "extra_forbidden":
                problems.append(f"unknown key {key}{_suggestion(model, key)}")
            elif problem["type"] == "model_type":
                problems.append(f"{key or 'the top level'} must hold `key: value` entries")
            else:
                problems.append(f"{key}: {problem['msg'].removeprefix('Value error, ')}".removeprefix(": "))
        raise InputError(f"{where}: {'; '.join(problems)}") from None


def _suggestion(model: type[BaseModel], key: str) -> str:
    known = _keys(model)
    name = key.rpartition(".")[2]
    close = difflib.get_close_matches(key, known, n=1, cutoff=0.85)
    close = close or [other for other in known if other.rpartition(".")[2] == name]
    close = close or difflib.get_close_matches(key, known, n=1)
    return f" (did you mean {close[0]}?)" if close else ""


def _keys(model: type[BaseModel]) -> list[str]:
    keys = []
    for name, field in model.model_fields.items():
        keys.append(name)
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys += [f"{name}.{inner}" for inner in _keys(field.annotation)]
    return keys
