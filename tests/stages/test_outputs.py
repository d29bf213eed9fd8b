"""What the stages leave behind, on toy repositories and a model that copies."""

import re
from html import escape

import pytest
from support.toy_code import WORDS

from codefilter.bundle.bundle import Bundle
from codefilter.gates import pass_report
from codefilter.labeling.tables import read_examples
from codefilter.runtime.storage import read_json


def test_both_controls_are_reported(trained):
    shares = pass_report(trained, "quality").shares
    assert shares["answer"].pos > 0.8
    assert shares["placebo"].n > 10
    assert shares["placebo"].pos < shares["all"].pos


def test_every_arm_is_evaluated_on_the_test_tasks(trained):
    summary = read_json(trained.evaluation)
    arms = summary["arms"]
    assert {"none", "all", "top_k", "retrieve_or_not", "filter", "filter_own"} < set(arms)
    assert {arm["n"] for arm in arms.values()} == {30}
    assert arms["none"]["tokens"] == 0 < arms["filter"]["tokens"] < arms["all"]["tokens"]
    assert arms["top_k"]["tokens"] == pytest.approx(arms["filter"]["tokens"], abs=2)
    assert arms["oracle_positive"]["versus"]["none"]["log_likelihood"]["low"] > 0
    assert arms["oracle_positive"]["exact_match"]["value"] > arms["none"]["exact_match"]["value"]
    for judge in summary["judges"].values():
        assert sum(judge["outcomes"].values()) == 30
        assert judge["outcomes"]["fallback"] == 0


def test_the_light_judge_finds_the_chunks_that_help(trained):
    ranking = read_json(trained.evaluation)["judges"]["light"]["average_precision"]
    assert ranking["judge"]["low"] > ranking["chance"]


def test_the_report_stands_alone_and_shows_real_chunks(trained):
    page = trained.report.read_text()
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert "Too few tasks to tell" in page
    chunks = [chunk.text for example in read_examples(trained, "test") for chunk in example.candidates]
    assert any(escape(text) in page for text in chunks)


def test_a_bundle_holds_no_pickle_and_no_source_text(trained):
    bundle = Bundle.open(trained.bundle).verified()
    assert {name.rpartition(".")[2] for name in bundle.manifest.files} <= {"json", "gz", "md", "txt", "safetensors"}
    statement = re.compile(rf"(?:{'|'.join(WORDS)})\.\w+\.\w+".encode())
    assert statement.search(trained.report.read_bytes())
    for path in [*(trained.bundle / name for name in bundle.manifest.files), trained.evaluation]:
        assert not statement.search(path.read_bytes()), path
