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
    """One prediction's scores, in per cent."""

    exact: float
    similarity: float
    identifier_match: float | None = None
    identifier_f1: float | None = None


@dataclass(frozen=True)
class TaskContext:
    """What a profile may need to know of a task, to cut its prediction."""

    prefix: str | None = None  # A file of predictions may lack it.
    language: Language = PYTHON
    is_function: bool = False

    @classmethod
    def of(cls, task: Task) -> "TaskContext":
        return cls(task.prefix, task.cursor.language, task.kind == "function")

    def function(self, target: str) -> Function | BracedFunction | None:
        if not (self.is_function and self.prefix):
            return None
        if self.language is PYTHON:
            return Function.around(self.prefix, target, self.language)
        return BracedFunction.around(self.prefix, target, self.language)


Metric = Callable[[str, str, TaskContext], Match]  # It takes a prediction and its target.
NO_CONTEXT = TaskContext()
NO_MATCH = Match(0, 0)  # An empty target gets this too, or it would equal any prediction that is cut to nothing.


def code_lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def repoeval(prediction: str, target: str, context: TaskContext = NO_CONTEXT) -> Match:
    """Stripped lines, with the prediction cut to the target's count of non-blank ones."""
    if not (expected := code_lines(target)):
        return NO_MATCH
    predicted = code_lines(prediction)[: len(expected)]
    similarity = Levenshtein.normalized_similarity("\n".join(predicted), "\n".join(expected))
    return Match(100.0 * (predicted == expected), 100 * similarity)


def repoformer(prediction: str, target: str, context: TaskContext = NO_CONTEXT) -> Match:
    """Tokens, whatever the spacing and quotes. Functions are compared by their bodies, a given docstring included."""
    if not target.strip():
        return NO_MATCH
    if (function := context.function(target)) and function.cut(target)[0].strip():
        predicted, expected = function.cut(prediction)[1], function.cut(target)[1]
    else:
        lines = [line for line in prediction.split("\n") if line.strip()]
        predicted, expected = "\n".join(lines[: len(code_lines(target))]), target
    similarity = Levenshtein.normalized_similarity(predicted.strip(), expected.strip())
    return Match(100.0 * (_tokens(predicted) == _tokens(expected)), 100 * similarity)


def crosscodeeval(prediction: str, target: str, context: TaskContext = NO_CONTEXT) -> Match:
    """The first statement, without comments."""
    predicted = _first_statement(prediction, target, context)[0]
    expected = _without_comments(target, context.language).strip()
    if not expected:
        return Match(0, 0, 0, 0)
    names, true_names = _identifiers(predicted, context.language), _identifiers(expected, context.language)
    return Match(
        100.0 * (code_lines(predicted) == code_lines(expected)),
        round(100 * SequenceMatcher(None, predicted, expected).ratio()),
        100.0 * (names == true_names),
        200 * len(set(names) & set(true_names)) / max(len(set(names)) + len(set(true_names)), 1),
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
    """A test of whether a completion holds all that will be read of it, so that stopping changes no figure."""
    context, lines = TaskContext.of(task), len(code_lines(task.target))
    if (whole_functions or metric is repoformer) and (function := context.function(task.target)):
        return partial(_has_function, function, lines)
    return partial(_has_statement, task.target, context) if metric is crosscodeeval else partial(has_lines, lines)


def _has_function(function: Function | BracedFunction, lines: int, text: str) -> bool:
    finished = text.split("\n")
    starts = ("\n".join(finished[:count]) + "\n" for count in range(2, len(finished)))
    return has_lines(lines, text) and any(map(function.has_ended, starts))


def _has_statement(target: str, context: TaskContext, text: str) -> bool:
    return _first_statement(text, target, context)[1]


def _first_statement(prediction: str, target: str, context: TaskContext) -> tuple[str, bool]:
    """The prediction's first statement without comments, and whether it is finished."""
    language = context.language
    if language.name in SCORED_AS_PUBLISHED:
        end = statement_end(prediction, target, context.prefix, language)
        return _without_comments(prediction[:end], language).strip(), end is not None
    prediction, target = _without_comments(prediction, language), _without_comments(target, language).strip()
    if statement_end(target, target, context.prefix, language) == len(target):
        end = statement_end(prediction, target, context.prefix, language)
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
