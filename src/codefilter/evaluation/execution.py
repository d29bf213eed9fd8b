"""Judging completed functions by their repository's own tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from codefilter.evaluation.cuts import BracedFunction
from codefilter.evaluation.metrics import TaskContext, code_lines
from codefilter.evaluation.sandbox import DEFAULT_LIMITS, Edit, Limits, run_tests
from codefilter.evaluation.summary import Prediction
from codefilter.serving.insertion import first_lines
from codefilter.tasks.task import Task


def edit_for(task: Task, prediction: str) -> Edit:
    """The prediction in the target's place: up to its function's end, or else the target's count of lines."""
    function = TaskContext.of(task).function(task.target)
    code = function.cut(prediction)[0] if function else first_lines(prediction, len(code_lines(task.target)))
    replaced = function.cut(task.target)[0] if isinstance(function, BracedFunction) else task.target.rstrip()
    return Edit(task.path, task.prefix, code.rstrip() + task.target[len(replaced) :], task.suffix)


def broken_edit(task: Task) -> Edit:
    """A body that fails at once. Tests that pass with it say nothing about this function."""
    statement, function = task.cursor.language.failing_statement, TaskContext.of(task).function(task.target)
    if isinstance(function, BracedFunction):
        # The body stays behind it, so that the compiler still finds every result returned and every name used.
        start = function.first_statement(task.target)
        end_of_call = ";" if task.target[:start].endswith(")") else ""
        body = f"{task.target[:start]}{end_of_call} {statement} {task.target[start:].removeprefix(end_of_call)}"
        return Edit(task.path, task.prefix, body, task.suffix)
    indentation = task.target[: len(task.target) - len(task.target.lstrip())]
    return Edit(task.path, task.prefix, f"{indentation}{statement}\n", task.suffix)


@dataclass(frozen=True)
class UnitTests:
    folders: Mapping[str, Path]  # The keys are repositories.
    command: str | Sequence[str]
    limits: Limits = DEFAULT_LIMITS

    def covered(self, tasks: Sequence[Task]) -> list[Task]:
        """The tasks whose function the tests do run."""
        passed = self._run([(task.repository, broken_edit(task)) for task in tasks])
        return [task for task, unnoticed in zip(tasks, passed, strict=True) if not unnoticed]

    def judged(self, tasks: Sequence[Task], predictions: Sequence[Prediction]) -> list[Prediction]:
        """`predictions`, with `passed` set in those of `tasks`."""
        by_id = {task.id: task for task in tasks}
        tested = [row for row in predictions if row.task in by_id]
        results = self._run([(row.repository, edit_for(by_id[row.task], row.prediction)) for row in tested])
        passed = {(row.arm, row.task): result for row, result in zip(tested, results, strict=True)}
        return [replace(row, passed=passed.get((row.arm, row.task))) for row in predictions]

    def _run(self, edits: Sequence[tuple[str, Edit]]) -> list[bool]:
        results = {}
        for repository in dict.fromkeys(name for name, _ in edits):
            batch = [edit for name, edit in edits if name == repository]
            results[repository] = iter(run_tests(self.folders[repository], self.command, batch, self.limits))
        return [next(results[name]) for name, _ in edits]
