"""Stored documents keep their JSON, and a damaged one is named."""

import re
import shutil
from functools import reduce
from operator import getitem

import pytest
from support.services import registry_of

from codefilter import api
from codefilter.bundle.bundle import PROVENANCE, Bundle
from codefilter.bundle.calibration import Calibration
from codefilter.bundle.evaluation import Evaluation
from codefilter.bundle.provenance import Provenance
from codefilter.errors import CodeFilterError, InputError
from codefilter.repository.forgotten import Forgotten, write_forgotten
from codefilter.runtime.storage import read_json, write_json
from codefilter.verdicts import Verdict

KINDS = {
    "models/filter/provenance.json": Provenance,
    "models/filter/calibration.json": Calibration,
    "reports/evaluation.json": Evaluation,
    "data/gates/leakage.json": Verdict,
    "data/gates/quality.json": Verdict,
}


def remove(path, key):
    document, (*parents, name) = read_json(path), key.split(".")
    del reduce(getitem, parents, document)[name]
    write_json(path, document)


@pytest.mark.parametrize("name", KINDS)
def test_a_document_gives_back_the_json_that_it_was_read_from(trained, name):
    assert KINDS[name].read(trained.root / name).as_json() == read_json(trained.root / name)


def test_an_earlier_provenance_gains_no_key(trained, tmp_path):
    path = tmp_path / PROVENANCE
    shutil.copy(trained.bundle / PROVENANCE, path)
    remove(path, "sketches")
    remove(path, "params.ingest.include")
    provenance = Provenance.read(path)
    assert (provenance.decoded_sketches(), provenance.as_json()) == ({}, read_json(path))


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        ("code.version", "code.version: Field required"),
        ("data.labels", "it does not list each kind of table"),
        ("projects.r1", "a repository has no project"),
        ("gates.quality", "the labels' shares are missing"),
    ],
)
def test_a_damaged_provenance_is_named_though_it_has_its_hash(workspace, key, reason):
    remove(workspace.bundle / PROVENANCE, key)
    Bundle.seal(workspace.bundle, Bundle.open(workspace.bundle).manifest)
    write_forgotten(workspace.forgotten, [Forgotten(name="other", project="other", word_sketch="")])
    result = api.verify("models/filter")
    assert (result["ok"], result["problems"]) == (False, [f"{workspace.bundle / PROVENANCE} is damaged ({reason})."])
    for command in (api.trace, api.card):
        with pytest.raises(CodeFilterError, match=re.escape(reason)):
            command("models/filter")


@pytest.mark.parametrize("key", ["tasks", "arms.filter"])
def test_a_damaged_evaluation_is_named_with_its_version(workspace, key):
    with registry_of(workspace) as registry:
        path = registry.artifact(registry.numbered(2), "evaluation.json")
    remove(path, key)
    with pytest.raises(InputError, match=r"^Version 2: evaluation\.json is damaged"):
        api.models()
    assert api.verify("2")["problems"] == [f"{path} has changed: its SHA-256 is not the recorded one"]
