"""Judging completed functions by their repository's own tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from codefilter.evaluation.cuts import BracedFunction
from codefilter.evaluation.metrics import Setting, code_lines
from codefilter.evaluation.sandbox import DEFAULT_LIMITS, Edit, Limits, run_tests
from codefilter.evaluation.summary import Prediction
from codefilter.serving.insertion import first_lines
from codefilter.tasks.task import Task


def edit_for(task: Task, prediction: str) -> Edit:
    """The prediction in the target's place: up to its function's end, or else the target's count of lines."""
    function = Setting.of(task).function(task.target)
    code = function.cut(prediction)[0] if function else first_lines(prediction, len(code_lines(task.target)))
    replaced = function.cut(task.target)[0] if isinstance(function, BracedFunction) else task.target.rstrip()
    return Edit(task.path, task.prefix, code.rstrip() + task.target[len(replaced) :], task.suffix)


def broken_edit(task: Task) -> Edit:
    """A body that fails at once. Tests that pass with it say nothing about this function."""
    statement, function = task.cursor.language.failing_statement, Setting.of(task).function(task.target)
    if isinstance(function, BracedFunction):
        # The body stays behind it, so that the compiler still finds every result returned and every name used.
        at = function.first_statement(task.target)
        end_of_call = ";" * task.target[:at].endswith(")")
        body = f"{task.target[:at]}{end_of_call} {statement} {task.target[at:].removeprefix(end_of_call)}"
        return Edit(task.path, task.prefix, body, task.suffix)
    indentation = task.target[: len(task.target) - len(task.target.lstrip())]
    return Edit(task.path, task.prefix, f"{indentation}{statement}\n", task.suffix)


@dataclass(frozen=True)
class UnitTests:
    folders: Mapping[str, Path]  # by repository
    command: str | Sequence[str]
    limits: Limits = DEFAULT_LIMITS

    def covered(self, tasks: Sequence[Task]) -> list[Task]:
        """The tasks whose function the tests do run."""
        passed = self._run([(task.repository, broken_edit(task)) for task in tasks])
        return [task for task, unnoticed in zip(tasks, passed, strict=True) if not unnoticed]

    def judged(self, tasks: Sequence[Task], predictions: Sequence[Prediction]) -> list[Prediction]:
        """`predictions`, with `passed` set in those of `tasks`."""
        by_id = {task.id: task for task in tasks}
        tried = [own for own in predictions if own.task in by_id]
        edits = [(own.repository, edit_for(by_id[own.task], own.prediction)) for own in tried]
        passed = {(own.arm, own.task): result for own, result in zip(tried, self._run(edits), strict=True)}
        return [replace(own, passed=passed.get((own.arm, own.task))) for own in predictions]

    def _run(self, edits: Sequence[tuple[str, Edit]]) -> list[bool]:
        passed: dict[tuple[str, Edit], bool] = {}
        for repository in dict.fromkeys(name for name, _ in edits):
            own = [entry for entry in edits if entry[0] == repository]
            results = run_tests(self.folders[repository], self.command, [edit for _, edit in own], self.limits)
            passed.update(zip(own, results, strict=True))
        return [passed[entry] for entry in edits]
