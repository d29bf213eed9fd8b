"""The language of a prediction that was made elsewhere. Scoring needs no grammar, so it knows more than a filter."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from codefilter.errors import InputError
from codefilter.languages import JAVA, LANGUAGES, TYPESCRIPT, Language
from codefilter.tasks.records import PredictionRecord

_CSHARP_KEYWORDS = """
    abstract as async await base bool break byte case catch char checked class const continue decimal default delegate
    do double else enum event explicit extern false finally fixed float for foreach goto if implicit in int interface
    internal is lock long namespace new null object operator out override params private protected public readonly ref
    return sbyte sealed short sizeof stackalloc static string struct switch this throw true try typeof uint ulong
    unchecked unsafe ushort using var virtual void volatile while yield
"""
_TYPE_KEYWORDS = {"any", "as", "boolean", "number", "readonly", "string", "type"}

SCORED = LANGUAGES | {
    "typescript": replace(TYPESCRIPT, extensions=(*TYPESCRIPT.extensions, ".tsx")),
    "javascript": replace(
        TYPESCRIPT,
        name="javascript",
        extensions=(".js", ".jsx", ".mjs", ".cjs"),
        keywords=TYPESCRIPT.keywords - _TYPE_KEYWORDS,
    ),
    "csharp": replace(JAVA, name="csharp", extensions=(".cs",), keywords=frozenset(_CSHARP_KEYWORDS.split())),
}
_SPELLINGS = {"c#": "csharp", "c_sharp": "csharp", "c++": "cpp"}
_IN_TASK_ID = re.compile(r"project_cc_(\w+)/")  # CrossCodeEval's predictions name no file


def stated_language(record: PredictionRecord) -> str | None:
    """Its file's extension, or else the name that the line gives its language."""
    in_task_id = _IN_TASK_ID.match(str(record.task_id))
    return PurePosixPath(record.path or "").suffix or record.language or (in_task_id[1] if in_task_id else None)


def scored_language(name: str) -> Language:
    """The language with this name or extension."""
    spelt = _SPELLINGS.get(name.lower(), name.lower())
    for language in SCORED.values():
        if spelt == language.name or f".{spelt.removeprefix('.')}" in language.extensions:
            return language
    raise InputError(
        f"Where a statement or a function ends is not known for {name}, only for {', '.join(SCORED)}. "
        "The profile repoeval compares lines, in any language."
    )
