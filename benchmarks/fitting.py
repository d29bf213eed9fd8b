"""Exact match of completions as the model writes them, as commit 9d6adb1 fitted them, and as they are fitted now.

    python benchmarks/fitting.py FOLDER

The tasks are lines and API calls of the default corpus's validation repositories, with the in-file context alone.
FOLDER keeps them and the default generator's text, so that a second run only fits and counts.
"""

import io
import random
import re
import subprocess
import sys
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
from codefilter.serving.fitting import CompletionFitter
from codefilter.serving.insertion import first_lines
from codefilter.serving.question import Limits, Question
from codefilter.stages import dedup, ingest, leakage, sample, split
from codefilter.tasks.task import read_tasks
from codefilter.workspace import Workspace

RELEASE, NEW_TOKENS = "9d6adb1", 48
SETTINGS = [
    "sample.tasks.validation=200",
    "sample.kinds.chunk=0",
    "sample.kinds.function=0",
    "prompt.in_file_tokens=192",
    "runtime.workers=1",
]
CLOSER = {"(": ")", "[": "]", "{": "}"}


def inside_a_bracket(task):
    """The task with its cursor just after a bracket of its first line, and the closers that an editor has typed."""
    text, start = task.prefix + task.target + task.suffix, len(task.prefix)
    line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    stack, pairs = [], {}
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.OP and token.string in CLOSER:
            stack.append(line_starts[token.start[0] - 1] + token.start[1])
        elif token.type == tokenize.OP and token.string in CLOSER.values():
            pairs[stack.pop()] = line_starts[token.start[0] - 1] + token.start[1]
    end, line_end = start + len(task.target), start + len(task.target.partition("\n")[0])
    typed = sorted(at for at, closed in pairs.items() if line_starts[task.line - 1] <= at < line_end and closed < end)
    if not (choices := [at for at in typed if at >= start and pairs[at] > at + 1]):
        return None
    opener = random.Random(task.id).choice(choices)
    closers = "".join(CLOSER[text[at]] for at in reversed(typed) if at <= opener < pairs[at])
    moved = replace(task, prefix=text[: opener + 1], target=text[opener + 1 : end])
    return moved, closers, text[opener + 1 : pairs[opener]]


def generate(folder):
    workspace = Workspace(folder / "workspace")
    if not workspace.exists():
        create_workspace(workspace.root, "cpu", [])
    params = with_settings(load_params(workspace.params), SETTINGS)
    if not workspace.tasks.exists():
        resolve_corpus(workspace, params)
        for stage in (ingest, dedup, split, leakage, sample):
            stage.run(workspace, params)
    tasks = [task for path in sorted(workspace.tasks.glob("*.parquet")) for task in read_tasks(path)]
    tasks = [task for task in tasks if task.split == "validation"]
    cases = [(task, "", task.target) for task in tasks] + list(filter(None, map(inside_a_bracket, tasks)))
    model = resolve_generator(params.generator, params.prompt.mode, params.runtime)
    writer = RequestBuilder(model, model.renderer(params.prompt))
    requests = [  # exact match reads no more lines than the target has
        writer.request(task.cursor, [], NEW_TOKENS, partial(has_lines, len(code_lines(task.target))))
        for task, _, _ in cases
    ]
    written = load_generator(model, params.runtime).complete(requests)
    return [
        {**asdict(task), "closers": closers, "inner": inner, "text": done.text, "finish": done.finish_reason}
        for (task, closers, inner), done in zip(cases, written, strict=True)
    ]


def released_draft():
    names = {}
    for module in ("generators/insertion", "serving/fitter"):
        command = ["git", "show", f"{RELEASE}:src/codefilter/{module}.py"]
        source = subprocess.check_output(command, cwd=Path(__file__).parent, text=True)
        exec(re.sub(r"from codefilter\.generators\.insertion .*", "", source), names)
    return names["CompletionFitter"]


def is_exact(case, inserted):
    """As RepoEval counts it, on the lines that result. Before a closer, all that the bracket holds is exact too."""
    wanted = code_lines(case["target"])
    inserted = first_lines(inserted, len(wanted))
    return code_lines(inserted + case["closers"]) == wanted or code_lines(inserted) == code_lines(case["inner"])


def main(folder):
    saved = Path(folder).resolve() / "completions.json"
    if not saved.exists():
        write_json(saved, {"cases": generate(saved.parent)})
    released, limits = released_draft(), Limits(NEW_TOKENS)
    for title, has_closers in (("Nothing after the cursor on its line", False), ("Auto-closed brackets", True)):
        cases = [case for case in read_json(saved)["cases"] if bool(case["closers"]) == has_closers]
        repositories, hits = [case["repository"] for case in cases], {"raw": [], "released": [], "fitted": []}
        for case in cases:
            question, text = Question(case["prefix"], case["closers"] + case["suffix"], case["path"]), case["text"]
            fitter = CompletionFitter(question, limits, FORMATS["none"].stops, is_fim=False)
            hits["raw"].append(is_exact(case, text))
            hits["released"].append(is_exact(case, released(question, limits, False).final(text)))
            hits["fitted"].append(is_exact(case, fitter.fit_final(text, is_truncated=case["finish"] == "length")))
        print(f"{title}: {len(cases)} tasks of {len(set(repositories))} repositories")
        for name, column in hits.items():
            line = f"  {name:8} {intervals.show(intervals.percentage(column, repositories))}"
            if name != "fitted":
                gain = intervals.percentage_difference(hits["fitted"], column, repositories)
                lost = sum(before and not after for before, after in zip(column, hits["fitted"], strict=True))
                line += f"; fitting adds {intervals.show(gain, signed=True)}, and loses {lost} tasks"
            print(line)


if __name__ == "__main__":
    main(*sys.argv[1:])
