import json
import shutil

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from huggingface_hub import ModelCard
from support.services import registry_of
from support.toy_code import write_repository
from support.workspaces import run_stages

from codefilter import api
from codefilter.bundle.bundle import Bundle
from codefilter.errors import BlockedError, CodeFilterError, InputError
from codefilter.generators.local.generator import LocalGenerator
from codefilter.labeling.quality import check_drift
from codefilter.labeling.tables import LABELS, read_columns, tables
from codefilter.runtime.storage import read_rows, write_table
from codefilter.verdicts import LabelShares


def logged(workspace, number, name):
    with registry_of(workspace) as registry:
        return registry.artifact(registry.numbered(number), name)


def trained_on(lineage):
    return next(row for row in lineage["repositories"] if row["split"] == "train")


def test_an_old_version_is_traced_to_its_rows_after_later_runs(workspace, trained):
    lineage = api.trace("1")
    assert (lineage["params"]["label"]["positive"], api.trace("2")["params"]["label"]["positive"]) == (0.1, 0.12)
    assert lineage["gates"]["quality"]["passed"] and lineage["run"] and "params.yaml" in lineage["kept"]
    name = trained_on(lineage)["name"]
    assert api.trace("1", name)["rows"] == read_rows(trained.labels / f"{name}.parquet")
    uses = api.trace(repo=name)["versions"]
    assert [(use["version"], use["learned"]) for use in uses] == [(1, True), (2, True), (3, True)]
    assert api.verify("1", rescore=3)["rescored"]["scores"] == 33


def test_a_bundle_alone_gives_all_but_the_rows(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained.bundle, "filter")
    lineage = api.trace("filter")
    assert len(lineage["repositories"]) == 6
    with pytest.raises(CodeFilterError, match="does not hold its tables"):
        api.trace("filter", trained_on(lineage)["name"])
    assert (api.verify("filter")["ok"], api.verify("filter")["not_checked"]) == (True, ["scores", "labels"])
    card = ModelCard(api.card("filter"))
    assert card.data.library_name == "codefilter" and f"| {trained_on(lineage)['name']} | train |" in card.text


def test_a_registered_versions_card_has_its_figures(workspace):
    assert [result.metric_type for result in ModelCard(api.card("1")).data.eval_results] == [
        "exact_match",
        "edit_similarity",
    ]


@pytest.mark.parametrize("is_registered", [True, False])
def test_the_ml_bom_fits_the_published_schema_and_lists_each_source(workspace, trained, is_registered):
    reference = "1" if is_registered else str(trained.bundle)
    text, bundle = api.card(reference, "cyclonedx"), Bundle.open(trained.bundle)
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    bom = json.loads(text)
    parts, subject = {part["bom-ref"]: part for part in bom["components"]}, bom["metadata"]["component"]
    assert parts["generator"]["version"] == bundle.manifest.generator.revision
    assert bool(subject["modelCard"]["quantitativeAnalysis"]["performanceMetrics"]) == is_registered
    for source in bundle.provenance.repositories:
        named = [entry["license"]["name"] for entry in parts[f"source:{source.name}"]["licenses"]]
        assert named == [source.licence] * (source.licence != "unknown")
        assert (f"source:{source.name}" in bom["dependencies"][0]["dependsOn"]) == (source.split != "test")
    with pytest.raises(InputError, match="markdown or cyclonedx"):
        api.card(reference, "spdx")


@pytest.mark.parametrize("name", ["bundle/tokens/model.safetensors", "bundle/provenance.json", "evaluation.json"])
def test_one_changed_byte_is_named(workspace, name):
    path = logged(workspace, 1, name)
    content = bytearray(path.read_bytes())
    content[-9] ^= 1
    path.write_bytes(content)
    assert api.verify("1")["problems"] == [f"{path} has changed: its SHA-256 is not the recorded one"]
    assert api.verify("2")["ok"]


@pytest.mark.parametrize("where", ["registry", "workspace"])
def test_one_flipped_label_is_named(workspace, where):
    path = tables(logged(workspace, 3, "labels") if where == "registry" else workspace.labels)[0]
    rows = read_rows(path)
    was, rows[4]["polarity"] = rows[4]["polarity"], "neg" if rows[4]["polarity"] == "pos" else "pos"
    write_table(path, LABELS, rows)
    changed, flipped = api.verify("3")["problems"]
    assert str(path) in changed
    assert f"row 5: task {rows[4]['task']}" in flipped and flipped.endswith(f"the raw scores give {was}")


def test_rescoring_finds_scores_that_were_never_true(workspace, monkeypatch):
    real = LocalGenerator.score
    monkeypatch.setattr(LocalGenerator, "score", lambda self, pairs: [0.8 * score - 1 for score in real(self, pairs)])
    assert "scored now as" in api.verify("3", rescore=2)["problems"][0]


def test_an_unknown_format_is_refused_by_name(workspace):
    manifest = workspace.bundle / "bundle.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 7}))
    with pytest.raises(InputError, match="format version 7"):
        Bundle.open(workspace.bundle)


@pytest.mark.slow
def test_a_generator_agrees_with_itself_and_not_with_a_stranger(workspace, copier, fim_model):
    assert not api.agree(str(copier), "2", ["retrain.tasks=2"])["holds"]
    same = api.agree(str(copier), "2", ["retrain.tasks=20"])
    assert (same["holds"], same["kappa"]["value"], same["confusion"]["pos"]["neg"]) == (True, 1, 0)
    other = api.agree(str(fim_model), "2", ["retrain.tasks=20"])
    assert not other["holds"] and other["kappa"]["high"] < 0.4
    assert list(other["arms"]) == ["none", "all", "filter", "oracle_positive"]
    assert api.models()["versions"][1]["holds_for"] == [str(copier)]


def test_drift_is_measured_from_the_champions_shares(trained):
    labels = read_columns(trained.labels, LABELS, ["role", "polarity"]).to_pandas()
    assert check_drift(labels, Bundle.open(trained.bundle).provenance.gates["quality"].shares["all"], 0.01)[0].passed
    distant = LabelShares(n=100, tasks=10, pos=0.9, neg=0, neu=0.1)
    assert "above the maximum of 0.15" in str(check_drift(labels, distant, 0.15)[0])


def test_forgetting_bars_versions_and_later_forks_and_deletes_only_when_asked(workspace, toy_repositories, tmp_path):
    name = trained_on(api.trace("1"))["name"]
    source = toy_repositories[0].with_name(name)
    api.promote("1", override="first"), api.promote("2", override="second")
    with pytest.raises(InputError, match=f"did you mean {name}"):
        api.forget(name + "x")
    assert api.forget(name, dry_run=True)["versions"] == [1, 2, 3] and not workspace.forgotten.exists()

    result = api.forget(name, reason="licence withdrawn")
    assert result["champion_learned_from_it"]
    assert str(workspace.tasks / f"{name}.parquet") in [location["place"] for location in result["holdings"]]
    assert api.forget(name)["holdings"] == result["holdings"]
    [record] = api.models()["forgets"]
    assert (record["name"], record["reason"]) == (name, "licence withdrawn") and "@" in record["who"]
    kept = workspace.forgotten.rename(
        tmp_path / "forgotten.json"
    )  # A teammate has the registry, and not yet this file.
    assert api.trace("1")["forgets"] == [record]
    kept.rename(workspace.forgotten)
    assert not api.promote("3", override="please")["promoted"]
    with pytest.raises(BlockedError):
        api.rollback()
    api.forget(name, delete=True)
    assert api.forget(name)["holdings"] == [] and source.exists()

    edited = {f"new_{path.name}": path.read_text().replace("def ", "def x") for path in source.iterdir()}
    workspace.sources.write_text(f"{workspace.sources.read_text()}  - {write_repository(tmp_path / 'fork', edited)}\n")
    run_stages(workspace, last="split")
    splits = json.loads(workspace.splits.read_text())
    assert list(splits["set_aside"]) == ["fork"]
    assert not (workspace.snapshots / f"files/{name}.parquet").exists()
