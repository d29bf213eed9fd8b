"""Exact match of completions as the model writes them, and after they are fitted to the file.

    python benchmarks/fitting.py FOLDER [--tasks N]

The tasks are lines and API calls of the default corpus's validation repositories, with the in-file context alone.
Each that has a bracket is asked again with the cursor inside it, before the closers that an editor has typed.
FOLDER keeps the tasks and the default generator's text, so that a second run only fits and counts.
"""

import argparse
import io
import random
import tokenize
from dataclasses import asdict, replace
from functools import partial
from itertools import accumulate
from pathlib import Path

from codefilter.corpus.resolve import resolve_corpus
from codefilter.evaluation import intervals
from codefilter.evaluation.metrics import code_lines
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.decoding import has_lines
from codefilter.generators.loading import load_generator, resolve_generator
from codefilter.params.file import load_params, with_settings
from codefilter.pipeline.scaffold import create_workspace
from codefilter.prompt_formats import FORMATS
from codefilter.runtime.storage import read_json, write_json
from codefilter.serving.brackets import CLOSER_OF
from codefilter.serving.fitting import CompletionFitter
from codefilter.serving.insertion import first_lines
from codefilter.serving.requests import CompletionLimits
from codefilter.stages import dedup, ingest, leakage, sample, split
from codefilter.tasks.task import read_tasks
from codefilter.workspace import Workspace

NEW_TOKENS = 48
SETTINGS = ["sample.kinds={line: 0.5, api: 0.5, chunk: 0, function: 0}", "runtime.workers=1"]


def inside_a_bracket(task):
    """The task with its cursor just after a bracket of its first line, the typed closers, and the bracket's content."""
    text, start = task.prefix + task.target + task.suffix, len(task.prefix)
    line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    stack, closed_at = [], {}
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.OP and token.string in CLOSER_OF:
            stack.append(line_starts[token.start[0] - 1] + token.start[1])
        elif token.type == tokenize.OP and token.string in CLOSER_OF.values():
            closed_at[stack.pop()] = line_starts[token.start[0] - 1] + token.start[1]
    end, line_end = start + len(task.target), start + len(task.target.partition("\n")[0])
    openers = sorted(at for at in closed_at if line_starts[task.line - 1] <= at < line_end and closed_at[at] < end)
    if not (choices := [at for at in openers if at >= start and closed_at[at] > at + 1]):
        return None
    opener = random.Random(task.id).choice(choices)
    closers = "".join(CLOSER_OF[text[at]] for at in reversed(openers) if at <= opener < closed_at[at])
    moved = replace(task, prefix=text[: opener + 1], target=text[opener + 1 : end])
    return moved, closers, text[opener + 1 : closed_at[opener]]


def generate(workspace, task_count):
    if not workspace.exists():
        create_workspace(workspace.root, "cpu", [])
    params = with_settings(load_params(workspace.params), [*SETTINGS, f"sample.tasks.validation={task_count}"])
    resolve_corpus(workspace, params)
    for stage in (ingest, dedup, split, leakage, sample):
        stage.run(workspace, params)
    tasks = [task for path in sorted(workspace.tasks.glob("*.parquet")) for task in read_tasks(path)]
    tasks = [task for task in tasks if task.split == "validation"]
    cases = [(task, "", task.target) for task in tasks] + list(filter(None, map(inside_a_bracket, tasks)))
    model = resolve_generator(params.generator, params.prompt.mode, params.runtime)
    builder = RequestBuilder(model, model.renderer(params.prompt))
    # Exact match reads no more lines than the target has.
    requests = [
        builder.request(task.cursor, [], NEW_TOKENS, partial(has_lines, len(code_lines(task.target))))
        for task, _, _ in cases
    ]
    completions = load_generator(model, params.runtime).complete(requests)
    return [
        {**asdict(task), "closers": closers, "content": content, "text": done.text, "finish": done.finish_reason}
        for (task, closers, content), done in zip(cases, completions, strict=True)
    ]


def is_raw_exact(case):
    """As evaluation counts it: the model's own lines, with nothing after the cursor."""
    target = code_lines(case["target"])
    return code_lines(case["text"])[: len(target)] == target


def is_fitted_exact(case):
    """With the typed closers after it, the insertion is the target; or it is just what the bracket holds."""
    prefix, suffix, target = case["prefix"], case["closers"] + case["suffix"], code_lines(case["target"])
    fitter = CompletionFitter(
        prefix, suffix, CompletionLimits(NEW_TOKENS), FORMATS["none"].stops, is_fim=False, prompt=prefix
    )
    inserted = first_lines(fitter.fit_final(case["text"], is_truncated=case["finish"] == "length"), len(target))
    return code_lines(inserted + case["closers"]) == target or code_lines(inserted) == code_lines(case["content"])


def report(title, cases):
    repositories = [case["repository"] for case in cases]
    raw, fitted = list(map(is_raw_exact, cases)), list(map(is_fitted_exact, cases))
    lost = sum(before and not after for before, after in zip(raw, fitted, strict=True))
    print(f"{title}: {len(cases)} tasks of {len(set(repositories))} repositories, with 95% intervals")
    print(f"  Raw         {intervals.show(intervals.percentage(raw, repositories))}")
    print(f"  Fitted      {intervals.show(intervals.percentage(fitted, repositories))}")
    print(f"  Difference  {intervals.show(intervals.percentage_difference(fitted, raw, repositories), signed=True)}")
    print(f"  Of {sum(raw)} exact completions, fitting loses {lost}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", type=int, default=200)
    options = parser.parse_args()
    saved = options.folder.resolve() / f"completions-{options.tasks}.json"
    if not saved.exists():
        write_json(saved, {"cases": generate(Workspace(saved.parent / "workspace"), options.tasks)})
    cases = read_json(saved)["cases"]
    report("Nothing after the cursor on its line", [case for case in cases if not case["closers"]])
    report("Auto-closed brackets", [case for case in cases if case["closers"]])


if __name__ == "__main__":
    main()
