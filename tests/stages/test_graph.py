"""`dvc.yaml` must name all that a stage reads, or a stale result would look fresh."""

import ast
import re
from pathlib import Path

import pytest

import codefilter
from codefilter.params.schema import Params
from codefilter.params.yaml_file import read_yaml
from codefilter.stages.scaffold import OUTPUTS

PACKAGE = Path(codefilter.__file__).parent
STAGES = read_yaml(PACKAGE / "templates/pipeline.yaml")["stages"]
LATER = [name for name in STAGES if name != "resolve"]
# They move, store or show data, and compute nothing that is stored.
PLUMBING = ("cache", "errors", "gates", "parallel", "params", "progress", "storage", "telemetry", "workspace")
READERS = ("corpus/store.py", "corpus/files.py", "tasks/task.py", "stages/resolved.py", "bundle/")


def source_of(name):
    return "".join(
        path.read_text() for path in PACKAGE.glob(f"stages/{name}*.py") if re.match(rf"{name}\b|{name}_", path.name)
    )


@pytest.mark.parametrize("name", LATER)
def test_a_stage_depends_on_the_code_that_it_calls(name):
    listed = tuple(own.removeprefix("${src}/") for own in STAGES[name]["deps"] if own.startswith("${src}/"))
    assert all((PACKAGE / own).exists() for own in listed)
    imports = [node.module for node in ast.walk(ast.parse(source_of(name))) if isinstance(node, ast.ImportFrom)]
    used = {
        own.removeprefix("codefilter.").replace(".", "/") + ".py" for own in imports if own.startswith("codefilter.")
    }
    assert [own for own in {f"stages/{name}.py", *used} if not own.startswith((*listed, *PLUMBING, *READERS))] == []


@pytest.mark.parametrize("name", LATER)
def test_a_stage_lists_the_parameters_that_it_reads(name):
    listed = {own.partition(".")[0] for own in STAGES[name].get("params", [])}
    listed |= {"retrieve"} if "data/resolved/retriever.json" in STAGES[name]["deps"] else set()
    read = set(re.findall(r"\bparams\.(\w+)", source_of(name))) & set(Params.model_fields)
    assert read - {"runtime"} <= listed


def test_git_ignores_every_output_that_dvc_caches():
    for stage in STAGES.values():
        for output in (*stage["outs"], *stage.get("metrics", [])):
            path, options = next(iter(output.items())) if isinstance(output, dict) else (output, {})
            assert path.startswith(OUTPUTS) or options.get("cache") is False
