"""Exact match and edit similarity. Papers define them differently, so each figure names its profile.

Each profile follows its benchmark's own scorer, oddities included, so that figures can stand beside published ones.
CrossCodeEval's would misjudge C++, JavaScript and TypeScript, where `#` is code and a line may need no semicolon.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial

from rapidfuzz.distance import Levenshtein

from codefilter.errors import InputError
from codefilter.evaluation.cuts import STRING, BracedFunction, Function, statement_end
from codefilter.generators.decoding import has_lines
from codefilter.languages import PYTHON, Language
from codefilter.tasks.task import Task

LITERALS = {"True", "False", "true", "false"}  # CrossCodeEval counts them as identifiers.
SCORED_AS_PUBLISHED = ("python", "java", "csharp")
_STRING_OR_COMMENT = re.compile(r"""((["'`])(?:\\.|(?!\2)[^\\\n])*\2)|//.*""")


@dataclass(frozen=True)
class Match:
    """All are in per cent."""

    exact: float
    similarity: float
    identifier_match: float | None = None
    identifier_f1: float | None = None


@dataclass(frozen=True)
class Setting:
    """What a profile may need to know of a task, to cut its prediction."""

    prefix: str | None = None  # a file of predictions may lack it
    language: Language = PYTHON
    is_function: bool = False

    @classmethod
    def of(cls, task: Task) -> "Setting":
        return cls(task.prefix, task.cursor.language, task.kind == "function")

    def function(self, target: str) -> Function | BracedFunction | None:
        if not (self.is_function and self.prefix):
            return None
        if self.language is PYTHON:
            return Function.around(self.prefix, target, self.language)
        return BracedFunction.around(self.prefix, target)


Metric = Callable[[str, str, Setting], Match]  # of a prediction and its target
UNKNOWN = Setting()
NO_MATCH = Match(0, 0)  # also of a target with nothing to compare, which would otherwise equal what is cut to nothing


def code_lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def repoeval(prediction: str, target: str, setting: Setting = UNKNOWN) -> Match:
    """Stripped lines, with the prediction cut to the target's count of non-blank ones."""
    if not (wanted := code_lines(target)):
        return NO_MATCH
    given = code_lines(prediction)[: len(wanted)]
    return Match(
        100.0 * (given == wanted), 100 * Levenshtein.normalized_similarity("\n".join(given), "\n".join(wanted))
    )


def repoformer(prediction: str, target: str, setting: Setting = UNKNOWN) -> Match:
    """Tokens, whatever the spacing and quotes. Functions are compared by their bodies, a given docstring included."""
    if not target.strip():
        return NO_MATCH
    if (function := setting.function(target)) and function.cut(target)[0].strip():
        given, wanted = function.cut(prediction)[1], function.cut(target)[1]
    else:
        lines = [line for line in prediction.split("\n") if line.strip()]
        given, wanted = "\n".join(lines[: len(code_lines(target))]), target
    similarity = Levenshtein.normalized_similarity(given.strip(), wanted.strip())
    return Match(100.0 * (_tokens(given) == _tokens(wanted)), 100 * similarity)


def crosscodeeval(prediction: str, target: str, setting: Setting = UNKNOWN) -> Match:
    """The first statement, without comments."""
    given, wanted = (
        _first_statement(prediction, target, setting)[0],
        _without_comments(target, setting.language).strip(),
    )
    if not wanted:
        return Match(0, 0, 0, 0)
    said, meant = _identifiers(given, setting.language), _identifiers(wanted, setting.language)
    return Match(
        100.0 * (code_lines(given) == code_lines(wanted)),
        round(100 * SequenceMatcher(None, given, wanted).ratio()),
        100.0 * (said == meant),
        200 * len(set(said) & set(meant)) / max(len(set(said)) + len(set(meant)), 1),
    )


PROFILES: dict[str, Metric] = {"repoeval": repoeval, "repoformer": repoformer, "crosscodeeval": crosscodeeval}


def metric_named(profile: str) -> Metric:
    if profile not in PROFILES:
        raise InputError(f"There is no metric profile {profile}; choose from {', '.join(PROFILES)}.")
    return PROFILES[profile]


def has_truth(target: str, metric: Metric, language: Language) -> bool:
    """Whether the metric finds anything in the target to compare a prediction with."""
    return bool((_without_comments(target, language) if metric is crosscodeeval else target).strip())


def stop_for(task: Task, metric: Metric, whole_functions: bool = False) -> partial[bool]:
    """Says when a completion holds all that will be read of it, so that stopping there changes no figure."""
    setting, lines = Setting.of(task), len(code_lines(task.target))
    if (whole_functions or metric is repoformer) and (function := setting.function(task.target)):
        return partial(_has_function, function, lines)
    return partial(_has_statement, task.target, setting) if metric is crosscodeeval else partial(has_lines, lines)


def _has_function(function: Function | BracedFunction, lines: int, text: str) -> bool:
    finished = text.split("\n")
    starts = ("\n".join(finished[:count]) + "\n" for count in range(2, len(finished)))
    return has_lines(lines, text) and any(map(function.is_left, starts))


def _has_statement(target: str, setting: Setting, text: str) -> bool:
    return _first_statement(text, target, setting)[1]


def _first_statement(prediction: str, target: str, setting: Setting) -> tuple[str, bool]:
    """The prediction's first statement without comments, and whether it is finished."""
    language = setting.language
    if language.name in SCORED_AS_PUBLISHED:
        end = statement_end(prediction, target, setting.prefix, language)
        return _without_comments(prediction[:end], language).strip(), end is not None
    prediction, target = _without_comments(prediction, language), _without_comments(target, language).strip()
    if statement_end(target, target, setting.prefix, language) == len(target):
        end = statement_end(prediction, target, setting.prefix, language)
    else:  # The target does not end at its first `;`, `{` or `}`, so its count of lines says where it does.
        lines = re.match(rf"(?:\s*+.+\n){{{len(code_lines(target))}}}", prediction)
        end = lines.end() if lines else None
    return prediction[:end].strip(), end is not None


def _without_comments(code: str, language: Language) -> str:
    if language.name in SCORED_AS_PUBLISHED:  # The scorer takes both marks for comments, also inside strings.
        return re.sub("(#|//).*", "", code)
    return _STRING_OR_COMMENT.sub(r"\1", code)


def _tokens(code: str) -> list[str]:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", re.sub("['\"]", "`", code))
    return re.findall(r"[A-Za-z0-9_]+|\S", spaced)


def _identifiers(code: str, language: Language) -> list[str]:
    words = re.findall(r"\b[A-Za-z_]\w*", STRING.sub("", code))
    return [word for word in words if word in LITERALS or word not in language.keywords]
