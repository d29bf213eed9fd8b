"""A registered version is an MLflow model, and the registry reads alike with and without MLflow."""

import json
import os
import sys
from pathlib import Path

import httpx
import mlflow
import pytest
from support.services import registry_of, service

from codefilter import Chunk, Cursor, Filter, api
from codefilter.registry.database import local_database, tracking_uri_of
from codefilter.registry.mlflow_model import EXAMPLE


@pytest.fixture
def model_uri(workspace, monkeypatch):
    """It is version 2, which has the light judge."""
    with registry_of(workspace) as registry:
        registry.client.set_registered_model_alias(registry.model, "challenger", "2")
    monkeypatch.setattr(
        "mlflow.tracking._tracking_service.utils._tracking_uri", tracking_uri_of(local_database(workspace))
    )
    return f"models:/{registry.model}@challenger"


def expected(row):
    candidates = [Chunk.given(given.get("path"), given["text"]) for given in row["candidates"]]
    selection = Filter.load(2).select(
        Cursor(row["prefix"], row.get("suffix", ""), row.get("path", "")), candidates=candidates
    )
    return [{"kept": decision.kept, **decision.probabilities} for decision in selection.decisions]


def test_pyfunc_selects_as_the_filter_does_and_leaves_the_version_whole(model_uri, workspace):
    model = mlflow.pyfunc.load_model(model_uri)
    bare = {"prefix": "    ban.dix.kon\n    ban", "candidates": [{"text": "    ban.dix.kon.mux(zan)"}] * 2}
    for row in (EXAMPLE, bare):
        [chunks] = model.predict([row])["chunks"]
        assert len(chunks) == 2 and chunks[: len(expected(row))] == expected(row)
    assert expected(bare) and len(model.predict(model.input_example)) == 1
    assert api.verify("2")["ok"]
    with registry_of(workspace) as registry:
        assert "Exact match is" in registry.client.get_model_version(registry.model, "2").description
        (registry.bundle_folder(registry.numbered(2)) / "MLmodel").write_text("flavors: {}")
    assert not api.verify("2")["ok"]


@pytest.mark.slow
def test_mlflow_serves_it(model_uri, workspace, tmp_path):
    arguments = ["models", "serve", "-m", model_uri, "--env-manager", "local"]
    settings = {
        "MLFLOW_TRACKING_URI": mlflow.get_tracking_uri(),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    with service(tmp_path / "served", "mlflow", arguments, "/ping", **settings) as url:
        reply = httpx.post(f"{url}/invocations", json={"dataframe_records": [EXAMPLE]}, trust_env=False, timeout=60)
    [row] = json.loads(reply.raise_for_status().text)["predictions"]
    assert row["chunks"][: len(expected(EXAMPLE))] == expected(EXAMPLE) and len(row["chunks"]) == 2


def test_the_sqlite_file_is_read_as_mlflow_reads_it(workspace):
    with registry_of(workspace) as registry:
        registry.client.delete_model_version(registry.model, "1")
        theirs = sorted(
            registry.client.search_model_versions(f"name = '{registry.model}'"), key=lambda row: row.version
        )
        assert [vars(row) for row in registry.versions()] == [
            {name: getattr(row, name) for name in vars(registry.versions()[0])} for row in theirs
        ]
        assert registry.stored_aliases() == registry.client.get_registered_model(registry.model).aliases != {}
