"""The default profile's recipe, on the default base model and on real code."""

import importlib
import inspect
import random
from statistics import fmean

import pytest
from sklearn.metrics import average_precision_score

from codefilter.generators.identity import identify
from codefilter.generators.loading import load_generator
from codefilter.judges.interface import JudgeConfig
from codefilter.judges.tokens.judge import load
from codefilter.judges.tokens.trainer import Job, train_token_model
from codefilter.judges.tokens.training import add_head
from codefilter.labeling.tables import Example, Label
from codefilter.params.file import profile_params
from codefilter.params.schema import Policy
from codefilter.retrieval.chunks import Chunk
from codefilter.tasks.task import Task

pytestmark = pytest.mark.slow


def examples(modules, count):
    """One chunk holds the lines at the cursor, and one is from elsewhere in the module. Neither has a score."""
    draws, made = random.Random(0), []
    sources = [inspect.getsource(importlib.import_module(name)).split("\n") for name in modules]
    for number in range(count):
        lines = [line for line in sources[number % len(sources)] if line.strip()]
        cursor, other = draws.sample(range(200, len(lines) - 2, 8), 2)
        task = Task(str(number), "r", "train", "line", "", "\n".join([*lines[:cursor], ""]), lines[cursor], "")
        chunks = [Chunk.given("", "\n".join(lines[row - 3 : row + 1])) for row in (cursor, other)]
        made.append(Example(task, chunks, [Label("pos", 5.0), Label("neu", 0.0)]))
    return made


def test_it_learns_to_judge_from_a_few_tasks_and_writes_no_worse(tmp_path):
    params = profile_params("quick")
    prompt, base = (
        params.prompt.model_copy(update={"in_file_tokens": 48}),
        identify(params.base_model, "left_to_right", "auto", ""),
    )
    job = Job(base, prompt, params.train, params.runtime, tmp_path / "checkpoints")
    train, unseen = (
        examples(["argparse", "tarfile", "pickle"], 64),
        examples(["zipimport", "configparser", "ftplib"], 30),
    )
    train_token_model(train[:60], train[60:], job, tmp_path / "tokens")
    if job.train.control_head == "middle":
        add_head(train[:60], job, tmp_path / "tokens")

    tuned = load_generator(base.model_copy(update={"model": str(tmp_path / "tokens"), "is_folder": True}), job.runtime)
    judge = load(JudgeConfig("tokens", tmp_path / "tokens", prompt, Policy(), base, tuned))
    probabilities = [
        judge.start(example.task.cursor).polarity([], example.candidates, index)["pos"]
        for example in unseen
        for index in (0, 1)
    ]
    renderer = base.renderer(prompt)
    pairs = [
        renderer.pairs(renderer.frame(example.task.cursor), [[chunk]], example.task.target)[0]
        for example in unseen
        for chunk in example.candidates
    ]
    precision = average_precision_score([True, False] * len(unseen), probabilities)
    gain = fmean(tuned.score(pairs)) - fmean(load_generator(base, job.runtime).score(pairs))
    assert precision > 0.75, "Chance is 0.5."
    assert gain > -0.25
