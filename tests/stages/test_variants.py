"""The stages again, in FIM mode and in other languages."""

import re

import pytest
from support.toy_code import toy_repository, write_repository
from support.workspaces import make_workspace, run_stages

from codefilter import api
from codefilter.bundle.bundle import Bundle
from codefilter.errors import InputError
from codefilter.labeling.tables import read_examples
from codefilter.runtime.storage import read_json

FEW = ["sample.tasks={train: 12, validation: 6, test: 6}", "train.proxy_tasks=50"]
# A random model's labels mean nothing, so these runs test mechanics alone.
ANY_LABELS = [
    "quality={min_class_examples: 0, min_answer_positive: 0}",
    *(f"quality.{name}={{min: 0, max: 1}}" for name in ("pos", "neg", "neu")),
]
HEADERS = {"java": r"void \1(int \2) {", "cpp": r"void \1(int \2) {", "ts": r"function \1(\2) {"}


def translated(text, extension):
    body = re.sub(r"def (\w+)\((\w+)\):", HEADERS[extension], re.sub(r"(?m)\)$", ");", text))
    body = re.sub(r";\n(\n|$)", ";\n}\n", body)
    return f"class A {{\n{body}}}\n" if extension == "java" else body


@pytest.mark.slow
def test_fim_runs_through_in_bf16_and_its_bundle_refuses_the_other_mode(tmp_path, toy_repositories, fim_model):
    settings = [
        "prompt.mode=fim",
        "prompt.placement=after_suffix",
        "train.judges=[tokens-batched, tokens]",
        "train.method=lora",
    ]
    settings += ["generator.precision=bf16", "base_model.precision=bf16", "calibrate.kept_tokens=60"]
    workspace = run_stages(make_workspace(tmp_path, toy_repositories, fim_model, *FEW, *ANY_LABELS, *settings))
    assert {"filter_own", "filter"} < set(read_json(workspace.evaluation)["arms"])
    with pytest.raises(InputError, match="labelled for fim"):
        api.select(
            toy_repositories[0],
            "m0.py",
            5,
            model=str(workspace.bundle),
            settings=["prompt.mode=left_to_right", "prompt.placement=before_prefix"],
        )


@pytest.mark.slow
def test_java_cpp_and_typescript_run_through_with_the_hybrid_retriever(tmp_path, copier):
    repositories = []
    for seed, extension in enumerate(2 * list(HEADERS)):
        files = {f"{path[:-2]}{extension}": translated(text, extension) for path, text in toy_repository(seed).items()}
        repositories.append(write_repository(tmp_path / f"r{seed}", files))
    settings = ["ingest.languages=[java, cpp, typescript]", "retrieve.retriever=hybrid", "train.judges=[light]"]
    settings += ["calibrate.kept_tokens=60", "evaluate.non_negative=true", "base_model.model=/not/needed"]
    workspace = run_stages(make_workspace(tmp_path / "w", repositories, copier, *FEW, *ANY_LABELS, *settings))

    examples = [example for split in ("train", "validation", "test") for example in read_examples(workspace, split)]
    assert {example.task.path.rpartition(".")[2] for example in examples} == set(HEADERS)
    assert {"jaccard_all", "jaccard_top_k", "filter_non_negative"} < set(read_json(workspace.evaluation)["arms"])
    bundle = Bundle.open(workspace.bundle)
    assert bundle.renderer.tokenizer.decode(bundle.renderer.chunk_ids(examples[0].candidates[0])).startswith(
        "// Path: "
    )
    with pytest.raises(InputError, match="not python"):
        bundle.require_language("a.py")
