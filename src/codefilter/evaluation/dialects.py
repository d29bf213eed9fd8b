"""The language of a prediction that was made elsewhere."""

import re
from pathlib import PurePosixPath

from codefilter.errors import InputError
from codefilter.languages import LANGUAGES, Language
from codefilter.tasks.records import PredictionRecord

_SPELLINGS = {"c#": "csharp", "c_sharp": "csharp", "c++": "cpp", "golang": "go"}
_IN_TASK_ID = re.compile(r"project_cc_(\w+)/")  # CrossCodeEval's predictions name no file


def stated_language(record: PredictionRecord) -> str | None:
    """Its file's extension, or else the name that the line gives its language."""
    in_task_id = _IN_TASK_ID.match(str(record.task_id))
    return PurePosixPath(record.path or "").suffix or record.language or (in_task_id[1] if in_task_id else None)


def scored_language(name: str) -> Language:
    """The language with this name or extension."""
    spelt = _SPELLINGS.get(name.lower(), name.lower())
    for language in LANGUAGES.values():
        if spelt == language.name or f".{spelt.removeprefix('.')}" in language.extensions:
            return language
    raise InputError(
        f"Where a statement or a function ends is not known for {name}, only for {', '.join(LANGUAGES)}. "
        "The profile repoeval compares lines, in any language."
    )
