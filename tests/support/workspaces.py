"""Workspaces of toy repositories and a tiny model, and two ways to run them."""

import importlib
import shutil
import subprocess
import sys

import torch

from codefilter import api
from codefilter.params.file import load_params, update_params, write_params
from codefilter.params.schema import Params
from codefilter.params.yaml_file import read_yaml
from codefilter.workspace import Workspace

TOY_SETTINGS = [
    *("prompt.in_file_tokens=64", "retrieve.window=4", "retrieve.stride=2", "retrieve.query_lines=3"),
    *("sample.inside_line=0.8", "sample.kinds={line: 0.6, api: 0.3, chunk: 0.1, function: 0}"),
    *("train.learning_rate=0.003", "train.proxy_tasks=200", "evaluate.max_new_tokens=16", "runtime.workers=1"),
]
# fp32 gives the same results on every CPU. A GPU keeps its default precision.
if not torch.cuda.is_available():
    TOY_SETTINGS += ["generator.precision=fp32", "base_model.precision=fp32"]
# What the default profile needs besides, to run on the toys.
TOY_PROFILE = [
    *("sample.tasks.test=30", "retrieve.lines_before=2", "retrieve.lines_after=2", "calibrate.kept_tokens=60"),
    "quality={neg: {min: 0, max: 1}, pos: {min: 0, max: 1}, neu: {min: 0, max: 1}, min_class_examples: 0}",
]


def make_workspace(root, repositories, model, *settings):
    workspace = Workspace(api.init(root, sources=list(map(str, repositories))))
    write_params(workspace.params, Params())  # These are the paper's candidates, and fewer tasks than a profile has.
    models = [f"generator.model={model}", f"base_model.model={model}"]
    update_params(workspace.params, [*TOY_SETTINGS, *models, *settings])
    return workspace


def copy_of(workspace, root, *settings):
    shutil.copytree(workspace.root, root, symlinks=True)
    update_params(Workspace(root).params, settings)
    return Workspace(root)


def run_stages(workspace, first="resolve", last="evaluate"):
    """Run stages in this process, without Prefect or DVC, whose imports take far longer than the toy stages."""
    stages = read_yaml(workspace.pipeline)["stages"]
    names = list(stages)
    for name in names[names.index(first) : names.index(last) + 1]:
        for output in stages[name]["outs"]:
            path, options = next(iter(output.items())) if isinstance(output, dict) else (output, {})
            if not options.get("persist"):
                shutil.rmtree(workspace.root / path, ignore_errors=True)
        importlib.import_module(f"codefilter.stages.{name}").run(workspace, load_params(workspace.params))
    return workspace


def command(*arguments):
    return [sys.executable, "-m", "codefilter", *map(str, arguments)]


def codefilter(*arguments, cwd=None, status=0, **options):
    """Run the real command, and check its exit status and that it printed no traceback."""
    result = subprocess.run(command(*arguments), cwd=cwd, capture_output=True, text=True, timeout=900, **options)
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stderr
    return result
