"""The table of stages must name all that a stage reads, or a stale result would look fresh."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

from codefilter import dependencies
from codefilter.components import JUDGES, RETRIEVERS
from codefilter.dependencies import INFRASTRUCTURE, PACKAGE, STAGES, Stage, code_digest, stages_through
from codefilter.params.schema import Params
from codefilter.params.yaml_file import parse_yaml
from codefilter.pipeline import dvc_yaml
from codefilter.pipeline.scaffold import OUTPUTS

REGENERATE = "run `python -m codefilter.pipeline.dvc_yaml > dvc.yaml`"
TRACKED = [name for name, stage in STAGES.items() if not stage.always_runs]


@pytest.fixture(scope="module")
def imports():
    """The real imports, with those that go through a table."""
    graph = grimp.build_graph("codefilter", cache_dir=None, exclude_type_checking_imports=True)
    for entry in JUDGES.values():
        graph.add_import(importer="codefilter.judges.loading", imported=f"codefilter.judges.{entry.folder}.judge")
        graph.add_import(importer="codefilter.stages.train", imported=f"codefilter.judges.{entry.folder}.training")
    for entry in RETRIEVERS.values():
        graph.add_import(importer="codefilter.retrieval.retrievers", imported=f"codefilter.retrieval.{entry.module}")
    return graph


def test_no_modules_import_each_other_in_a_circle(imports):
    edges = {module: imports.find_modules_directly_imported_by(module) - {module} for module in imports.modules}
    TopologicalSorter(edges).prepare()


def path_of(module):
    path = Path(*module.split(".")[1:])
    return (path / "__init__.py" if (PACKAGE / path).is_dir() else path.with_suffix(".py")).as_posix()


def is_among(path, entries):
    return any(Path(path).is_relative_to(entry) for entry in entries)


def imported_by(name, imports):
    """The paths that a stage imports at any depth, without looking inside the infrastructure."""
    found, waiting = set(), [f"codefilter.stages.{name}"]
    while waiting:
        module = waiting.pop()
        if path_of(module) not in found:
            found.add(path_of(module))
            if not is_among(path_of(module), INFRASTRUCTURE):
                waiting += imports.find_modules_directly_imported_by(module)
    return found


@pytest.mark.parametrize("name", TRACKED)
def test_a_stage_lists_the_code_that_it_imports_and_no_other(name, imports):
    listed, imported = STAGES[name].code, imported_by(name, imports)
    to_add = sorted(path for path in imported if not is_among(path, [*listed, *INFRASTRUCTURE]))
    templates = [
        entry for entry in listed if entry.startswith(("templates/", "starter")) and (PACKAGE / entry).exists()
    ]
    to_remove = [
        entry for entry in listed if entry not in templates and not any(is_among(path, [entry]) for path in imported)
    ]
    assert not to_add + to_remove, (
        f"In {Path(dependencies.__file__).name}, to the code of {name}: add {to_add}, remove {to_remove}. "
        f"Then {REGENERATE}."
    )
    assert len(set(listed)) == len(listed)


@pytest.mark.parametrize("name", TRACKED)
def test_a_stage_lists_the_parameters_that_it_reads(name):
    stage = STAGES[name]
    listed = {key.partition(".")[0] for key in stage.params}
    if dependencies.RETRIEVER in stage.inputs:
        listed.add("retrieve")
    source = "".join((PACKAGE / path).read_text() for path in stage.code if path.startswith(f"stages/{name}"))
    to_add = set(re.findall(r"\bparams\.(\w+)", source)) & set(Params.model_fields) - listed - {"runtime"}
    assert not to_add, f"Add {sorted(to_add)} to the params of {name}. Then {REGENERATE}."


def test_provenance_records_the_parameters_of_every_earlier_stage():
    sections = {key.partition(".")[0] for name in stages_through("calibrate") for key in STAGES[name].params}
    assert sections <= set(STAGES["calibrate"].params)


def test_the_checkout_has_the_file_that_init_writes():
    assert (Path(__file__).parents[1] / "dvc.yaml").read_text() == dvc_yaml.render(), f"It is stale: {REGENERATE}."


def test_the_file_says_what_the_table_says():
    document = parse_yaml(dvc_yaml.render(), "dvc.yaml")
    assert document["stages"] == dvc_yaml.definitions()
    assert document["vars"][-1] == {"codefilter": dvc_yaml.record()}


def test_git_ignores_every_output_that_dvc_caches():
    for stage in STAGES.values():
        cached = [path for path, options in stage.outputs.items() if options.get("cache", True)]
        assert all(is_among(path, OUTPUTS) for path in [*cached, *stage.metrics, *stage.plots])


def test_the_hash_of_code_follows_its_logic_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(dependencies, "PACKAGE", tmp_path)

    def hashed(path, source):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(source)
        monkeypatch.setitem(STAGES, "toy", Stage({}, code=[Path(path).parts[0]]))
        return code_digest.__wrapped__("toy")

    source = "from codefilter.a import f\nfrom math import log\ndef g(x):\n    return f(log(x), 'a')\n"
    moved = '"""Moved."""\nfrom math import log\nfrom codefilter.b.c import f\n\ndef g(x):  # why\n    "What."\n'
    assert hashed("one.py", source) == hashed("folder/two.py", moved + '    return f(log(x), "a")\n')
    changes = [("'a'", "'b'"), ("math", "cmath"), ("import f", "import h as f")]
    assert len({hashed("one.py", source.replace(*change)) for change in [("", ""), *changes]}) == 4
