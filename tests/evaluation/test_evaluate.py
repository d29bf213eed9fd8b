"""`eval` from end to end, on toy repositories and a model that copies."""

import json
import shutil
import sys
from dataclasses import replace

import pytest
from support.toy_code import toy_repository, write_repository
from typer.testing import CliRunner

from codefilter.api import evaluating
from codefilter.bundle.bundle import Bundle
from codefilter.bundle.evaluation import Estimate, Evaluation
from codefilter.cli.app import app
from codefilter.errors import InputError
from codefilter.evaluation import inference, intervals
from codefilter.evaluation.champion import AgainstChampion
from codefilter.evaluation.evaluate import EvaluationRun, predict
from codefilter.evaluation.overlap import is_named
from codefilter.evaluation.report import draw_charts, render_report
from codefilter.evaluation.suites import benchmark_suite, with_labels, workspace_suite
from codefilter.evaluation.summary import Prediction
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.identity import ModelIdentity
from codefilter.labeling.scoring import Scorer
from codefilter.labeling.tables import read_examples
from codefilter.params.schema import IngestParams, LabelParams, Params, RuntimeParams
from codefilter.runtime.cache import open_cache
from codefilter.runtime.storage import read_json

ONE_WORKER = RuntimeParams(workers=1)
QUICK = ["runtime.workers=1", "evaluate.max_new_tokens=12", "evaluate.self_generation=false"]
FILES = toy_repository(100, files=3)


@pytest.fixture(autouse=True)
def outside_any_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(intervals, "RESAMPLES", 20)


@pytest.fixture
def bundle(trained):
    return Bundle.open(trained.bundle)


@pytest.fixture
def repos(tmp_path):
    return write_repository(tmp_path / "repos" / "owner_toy", FILES).parent


def repoeval(line, path="m0.py", repository="owner_toy", text=FILES["m0.py"], count=1, **metadata):
    lines = text.split("\n")
    metadata |= {"task_id": "toy/idx", "fpath_tuple": [repository, *path.split("/")], "line_no": line}
    metadata.setdefault("ground_truth", "\n".join(lines[line : line + count]))
    return {"prompt": "\n".join(lines[max(line - 2, 0) : line]), "metadata": metadata}


def write(folder, *records):
    (folder / "tasks.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return folder / "tasks.jsonl"


def test_a_repoeval_task_gets_its_whole_file_and_candidates_from_the_others(bundle, repos, tmp_path):
    records = [repoeval(10), repoeval(11), repoeval(12, ground_truth="other()"), repoeval(3, repository="absent")]
    suite = benchmark_suite(write(tmp_path, *records, repoeval(3, "A.cs"), repoeval(6)), repos, bundle, IngestParams())
    assert [example.task.line for example in suite.examples] == [11, 12]
    assert len({example.task.id for example in suite.examples}) == 2
    for example in suite.examples:
        assert example.task.prefix + example.task.target + example.task.suffix == FILES["m0.py"]
        assert {chunk.path for chunk in example.candidates} == {"m1.py", "m2.py"}
    for reason, words in zip(suite.skipped, ["another revision", "no folder", ".cs", "empty"], strict=True):
        assert words in reason


@pytest.mark.parametrize("retriever", ["jaccard", "aligned"])
def test_jaccard_is_the_baseline_of_another_retriever(bundle, repos, tmp_path, retriever):
    retrieve = bundle.manifest.retrieve.model_copy(update={"retriever": retriever})
    other = replace(bundle, manifest=bundle.manifest.model_copy(update={"retrieve": retrieve}))
    suite = benchmark_suite(write(tmp_path, repoeval(10)), repos, other, IngestParams())
    assert {chunk.source for chunk in suite.examples[0].candidates} == {retriever}
    baseline = {chunk.source for chunks in (suite.jaccard or {}).values() for chunk in chunks}
    assert baseline == {"jaccard"} - {retriever}


def test_a_smaller_sample_is_part_of_a_larger_one(bundle, repos, tmp_path):
    file = write(tmp_path, *map(repoeval, range(7, 13)))
    few, more = (
        {example.task.id for example in benchmark_suite(file, repos, bundle, IngestParams(), limit).examples}
        for limit in (2, 4)
    )
    assert (len(few), len(more)) == (2, 4)
    assert few < more


@pytest.mark.parametrize("place", [{"path": "../../outside.py"}, {"path": "link.py"}, {"repository": ".."}])
def test_a_record_never_leads_out_of_its_repository(bundle, repos, tmp_path, place):
    (tmp_path / "outside.py").write_text(FILES["m0.py"])
    (repos / "owner_toy" / "link.py").symlink_to(tmp_path / "outside.py")
    with pytest.raises(InputError, match="leads out"):
        benchmark_suite(write(tmp_path, repoeval(10, **place)), repos, bundle, IngestParams())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--repos"),
        ({"limit": 0}, "at least 1"),
        ({"tests": "true"}, "--tests with both"),
        ({"settings": ["retrieve.top_k=3"]}, "cannot change retrieve"),
    ],
)
def test_bad_input_names_its_cause(trained, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        evaluating.evaluate(write(tmp_path, repoeval(10)), str(trained.bundle), **options)


def test_the_command_reports_every_arm_and_the_overlap(trained, tmp_path):
    example = next(example for example in read_examples(trained, "train") if example.labels and example.having("pos"))
    task, seen = example.task, example.task.repository
    record = {"prompt": task.prefix, "groundtruth": task.target, "right_context": task.suffix}
    record["metadata"] = {"repository": f"owner-{seen}-abc1234", "file": task.path}
    found = [{"filename": chunk.path, "retrieved_chunk": chunk.text} for chunk in example.candidates]
    tasks = write(tmp_path, *(record | {"crossfile_context": {"list": chunks}} for chunks in (found, [])))
    arguments = ["eval", str(tasks), "--model", str(trained.bundle), "--predictions", "out"]
    arguments += [f"--set={setting}" for setting in QUICK]

    summary = json.loads(CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False).stdout)
    assert {"none", "all", "top_k", "filter", "oracle_positive"} < set(summary["arms"])
    assert {arm["n"] for arm in summary["arms"].values()} == {2}
    assert summary["arms"]["oracle_positive"]["versus"]["none"]["log_likelihood"]["value"] > 0
    assert (summary["profile"], summary["candidates"]["given"]) == ("crosscodeeval", 2)
    assert summary["overlap"]["repositories"] == [f"owner-{seen}-abc1234"]
    assert (seen, task.path) in [(file["repository"], file["path"]) for file in summary["overlap"]["files"]]
    assert {file["repository"] for file in summary["overlap"]["files"]} == {seen}
    again, arm = evaluating.metrics("out/all.jsonl", "crosscodeeval"), summary["arms"]["all"]
    figures = [arm[name]["value"] for name in ("exact_match", "edit_similarity", "identifier_f1")]
    assert [again["em"], again["es"], again["id_f1"]] == pytest.approx(figures, abs=0.01)

    shutil.copytree(trained.bundle, tmp_path / "alone")
    options = ["--model", str(tmp_path / "alone"), "--no-labels", "--limit=1"]
    text = CliRunner().invoke(app, [*arguments, *options], catch_exceptions=False).stdout
    assert "Id. F1" in text
    assert "Oracle" not in text
    assert "compared by their sketches" in text


def test_a_benchmarks_repository_is_recognised_by_its_code_with_the_bundle_alone(trained, toy_repositories, tmp_path):
    seen = next(read_examples(trained, "train")).task.repository
    files = {path.name: "import os\n" + path.read_text() for path in toy_repositories[0].with_name(seen).iterdir()}
    for name, texts in (("moved", files), ("owner_toy", FILES)):
        write_repository(tmp_path / "repos" / name, texts)
    file = write(tmp_path, repoeval(10), repoeval(10, repository="moved", text=files["m0.py"]))
    alone = shutil.copytree(trained.bundle, tmp_path / "alone")
    overlap = evaluating.evaluate(file, str(alone), repos=tmp_path / "repos", labels=False, settings=QUICK)["overlap"]
    assert (overlap["repositories"], overlap["same_code"], overlap["not_compared"]) == (["moved"], {"moved": seen}, 0)


def test_without_a_file_it_repeats_the_pipelines_figures(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained.root, tmp_path / "copy", symlinks=True))
    monkeypatch.setattr(inference, "map_with_generator", None)  # The pipeline has generated all of it.
    summary, recorded = evaluating.evaluate(model="models/filter"), read_json(trained.evaluation)
    for part in ("arms", "tasks_with_a_negative"):
        figures = [
            {name: arm["edit_similarity"]["value"] for name, arm in run[part].items()} for run in (summary, recorded)
        ]
        assert figures[1].pop("starter") > 0  # Only the stage compares with it.
        assert figures[0] == pytest.approx(figures[1])
    assert (summary["overlap"]["repositories"], summary["overlap"]["not_compared"]) == ([], 0)


def test_labels_come_from_the_generator_in_use(trained, bundle, fim_model, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained.root, tmp_path / "copy", symlinks=True))
    summary = evaluating.evaluate(model="models/filter", generator=str(fim_model), limit=2, settings=QUICK)
    assert not summary["labelled_for_generator"]
    examples, positives = workspace_suite(trained, "test", bundle, 2).examples, []
    for model in (str(fim_model), None):
        with open_cache(None) as cache:
            scorer = Scorer(evaluating.generator_for(bundle, model), bundle.manifest.prompt, ONE_WORKER, cache)
            positives.append(sum(len(row.having("pos")) for row in with_labels(examples, scorer, LabelParams())))
    assert 2 * summary["arms"]["oracle_positive"]["chunks"] == positives[0] != positives[1]


def test_functions_are_judged_only_by_tests_that_run_them(bubblewrap, trained, tmp_path):
    text = "def used():\n    return 1\n\n\ndef unused():\n    return 2\n"
    write_repository(tmp_path / "repos" / "r", {"a.py": text, "check.py": "import a\nassert a.used() == 1\n"})
    file = write(tmp_path, *(repoeval(line, "a.py", "r", text, function_name="f") for line in (1, 5)))
    options = {"repos": tmp_path / "repos", "labels": False, "settings": QUICK}
    summary = evaluating.evaluate(file, str(trained.bundle), tests=[sys.executable, "-S", "check.py"], **options)
    assert summary["tests"] == {"judged": 1, "not_covered": ["toy/idx#2"]}
    assert {(arm["passed"]["n"], arm["passed"]["value"]) for arm in summary["arms"].values()} == {(1, 0)}
    with pytest.raises(InputError, match="pass even with each function broken"):
        evaluating.evaluate(file, str(trained.bundle), tests="true", **options)


def test_no_prompt_is_generated_twice(trained, bundle, monkeypatch):
    generator, asked, complete = ModelIdentity.read(trained.resolved_generator), [], inference._complete
    monkeypatch.setattr(inference, "_complete", lambda model, shard: asked.extend(shard) or complete(model, shard))
    example = next(read_examples(trained, "test"))
    arms = {name: {example.task.id: example.candidates[:count]} for name, count in (("a", 1), ("b", 1), ("c", 0))}
    builder = RequestBuilder(generator, generator.renderer(bundle.manifest.prompt))
    with open_cache(None) as cache:
        first, second = (predict([example], arms, builder, Params(runtime=ONE_WORKER), cache) for _ in range(2))
    assert first == second
    assert (len(first), len(asked)) == (3, 2)


def test_the_report_escapes_source_text(trained, bundle):
    markup, example = "<script>alert(1)</script>", next(read_examples(trained, "test"))
    task = replace(example.task, path=f"{markup}.py", prefix=example.task.prefix + markup, target=markup)
    example = replace(example, task=task, candidates=[replace(chunk, text=markup) for chunk in example.candidates])
    policy = bundle.manifest.policies["light"]
    policy = policy.model_copy(update={"thresholds": policy.thresholds.model_copy(update={"more": 0})})
    with open_cache(None) as cache:
        selections = inference.select_all([example], bundle, ONE_WORKER, cache, "light", policy)
    written = [
        Prediction(arm, task.id, "r", "line", markup, arm == "filter", 0, 0, 0, 0, 0, 0)
        for arm in ("jaccard_all", "filter")
    ]
    run = EvaluationRun(Evaluation.read(trained.evaluation), written, selections)
    champion = AgainstChampion(7, Estimate(-3.0, -5.0, -1.0, 30))
    page = render_report(run, [example], bundle, draw_charts(run.summary, bundle), champion)
    assert "and worse than the champion, version 7 (-3.0 [-5.0, -1.0] points" in page
    assert (
        page.index("This filter is") < page.index("<img") < page.index("With the filter: right") < page.index("<table")
    )
    assert "<script" not in page
    assert page.count("&lt;script&gt;") >= 6


@pytest.mark.parametrize(
    ("benchmark", "source", "same"),
    [
        ("maxhumber_redframes", "redframes", True),
        ("lucidrains_imagen-pytorch", "lucidrains--imagen_pytorch", True),
        ("turboderp-exllama-a544085", "ExLlama", True),
        ("maxhumber_redframes", "frames", False),
        ("pytorch_rl", "pytorch", False),
    ],
)
def test_a_repository_is_recognised_by_name(benchmark, source, same):
    assert is_named(benchmark, source) == same
