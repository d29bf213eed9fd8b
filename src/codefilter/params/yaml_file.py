"""Reading YAML that people write, with errors that name the line or the key and suggest the fix."""

import difflib
import io
import re
from datetime import date
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from codefilter.errors import InputError
from codefilter.runtime.storage import read_user_text, write_text

Model = TypeVar("Model", bound=BaseModel)

MAX_YAML_CHARACTERS = 5_000_000

# What a value must be, by the type of pydantic's error.
REQUIREMENTS = {
    **dict.fromkeys(("model_type", "dict_type"), "hold `key: value` entries"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "be a whole number, such as 2000"),
    **dict.fromkeys(("float_type", "float_parsing"), "be a number, such as 0.25"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "be true or false"),
    **dict.fromkeys(("list_type", "tuple_type"), "be a list, such as [a] or [a, b]"),
    **dict.fromkeys(("too_short", "string_too_short"), "not be empty"),
    "string_type": "be text",
    "finite_number": "be a finite number",
    "greater_than": "be above {gt}",
    "greater_than_equal": "be at least {ge}",
    "less_than": "be below {lt}",
    "less_than_equal": "be at most {le}",
}
# The parser reports these in its own terms, and often on a later line.
PASTING_MISTAKES = {
    r"^ *\t[ \t]*[^\s#]": "indent with spaces, not tabs",
    r"^```": "remove the lines of backticks",
    r"^ *(\xa0|-\xa0|[\w-]+:\xa0)": "replace the no-break space with a plain one",
}
_UNION_LABEL = re.compile(r"[\w-]*\[.*\]|(constrained-)?(int|float|str|bool)")


def parse_yaml(text: str, where: str) -> Any:
    """YAML 1.2, as DVC reads it, with its comments kept for writing back. Errors never quote the text."""
    if len(text) > MAX_YAML_CHARACTERS:
        raise InputError(f"{where} is longer than {MAX_YAML_CHARACTERS:,} characters.")
    try:
        return YAML().load(text)
    except MarkedYAMLError as error:
        raise InputError(f"{where}, {_syntax_problem(error, text)}") from None
    except (YAMLError, RecursionError, ValueError, LookupError, TypeError):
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
        by_key: dict[str, list[Any]] = {}
        for problem in error.errors():
            by_key.setdefault(_key(problem), []).append(problem)
        messages = [_explain(model, key, problems) for key, problems in by_key.items()]
        raise InputError(f"{where}: {'; '.join(messages)}") from None


def _syntax_problem(error: MarkedYAMLError, text: str) -> str:
    line = error.problem_mark.line + 1
    if isinstance(error, DuplicateKeyError):
        return f"line {line}: a key appears twice"
    if "alias" in error.problem:
        return f"line {line}: put a value that starts with * in quotes"
    for pattern, advice in PASTING_MISTAKES.items():
        if match := re.search(pattern, "\n".join(text.split("\n")[:line]), re.MULTILINE):
            return f"line {text.count(chr(10), 0, match.start()) + 1}: {advice}"
    return f"line {line}: {error.problem}"


def _key(problem: Any) -> str:
    """The dotted key, without the label that pydantic adds for each member of a union."""
    is_about_key = problem["type"] in ("extra_forbidden", "missing", "invalid_key")
    return ".".join(part for part in map(str, problem["loc"]) if is_about_key or not _UNION_LABEL.fullmatch(part))


def _explain(model: type[BaseModel], key: str, problems: list[Any]) -> str:
    """The value is never quoted, since it may be a credential or source code."""
    first = problems[0]
    if first["type"] in ("extra_forbidden", "invalid_key"):
        return f"unknown key {key}{_did_you_mean(_similar_keys(model, key))}"
    if first["type"] == "missing":
        return f"{key} is missing"
    if first["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", " ".join(problem.get("ctx", {}).get("expected", "") for problem in problems))
        if _default(model, key) is None:
            choices.append("null")
        suggestions = difflib.get_close_matches(str(first["input"]).lower(), choices, n=1)
        return f"{key} must be one of {', '.join(choices)}{_did_you_mean(suggestions)}"
    if first["type"] == "value_error":
        return f"{key}: {first['ctx']['error']}".removeprefix(": ")
    if first["type"] == "string_type" and isinstance(first["input"], int | float | date):
        return f"{key} must be text: put it in quotes"
    if requirement := REQUIREMENTS.get(first["type"]):
        return f"{key or 'the top level'} must {requirement.format(**first.get('ctx', {}))}"
    return f"{key}: {first['msg']}".removeprefix(": ")


def _default(model: type[BaseModel], key: str) -> Any:
    section, *names = key.split(".")
    value = model.model_fields[section].default if section in model.model_fields else ...
    return reduce(lambda parent, name: getattr(parent, name, ...), names, value)


def _did_you_mean(suggestions: list[str]) -> str:
    return f" (did you mean {suggestions[0]}?)" if suggestions else ""


def _similar_keys(model: type[BaseModel], key: str) -> list[str]:
    known = _keys(model)
    same_name = [other for other in known if other.rpartition(".")[2] == key.rpartition(".")[2]]
    return difflib.get_close_matches(key, known, cutoff=0.85) or same_name or difflib.get_close_matches(key, known)


def _keys(model: type[BaseModel]) -> list[str]:
    keys = []
    for name, field in model.model_fields.items():
        keys.append(name)
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys += [f"{name}.{inner}" for inner in _keys(field.annotation)]
    return keys
