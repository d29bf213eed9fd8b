import shutil

import pytest
from sqlalchemy import make_url

from codefilter.params.schema import RegistryParams
from codefilter.registry.client import open_registry
from codefilter.registry.runs import close_killed_run
from codefilter.workspace import Workspace

PARAMS = RegistryParams(model="shop")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A workspace whose registry has one run that is still open."""
    workspace = Workspace(tmp_path_factory.mktemp("original"))
    with open_registry(workspace, PARAMS) as registry:
        registry.client.create_run(registry.experiment())
    return workspace


@pytest.mark.parametrize("folder", ["feature%2Fx", "which?"])
def test_a_registry_that_an_unescaped_uri_put_outside_is_brought_in(original, tmp_path, folder):
    workspace = Workspace(shutil.copytree(original.root, tmp_path / folder / "w"))
    with open_registry(workspace, PARAMS):
        database = workspace.mlflow / "mlflow.db"
    stray = tmp_path / make_url(f"sqlite:///{database}").database
    stray.parent.mkdir(parents=True, exist_ok=True)
    database.rename(stray)

    moved = Workspace(workspace.root.rename(tmp_path / "moved"))
    with open_registry(moved, PARAMS) as registry:
        [run] = registry.client.search_runs([registry.experiment()])
    assert run.info.artifact_uri.startswith(moved.mlflow.as_uri())


def test_a_run_that_a_dead_process_left_open_is_marked_killed(original, tmp_path):
    with open_registry(Workspace(shutil.copytree(original.root, tmp_path / "w")), PARAMS) as registry:
        close_killed_run(registry)
        assert [run.info.status for run in registry.client.search_runs([registry.experiment()])] == ["KILLED"]
