import pytest
from support.services import registered
from support.workspaces import copy_of, run_stages

from codefilter.params.file import update_params
from codefilter.workspace import Workspace


@pytest.fixture(scope="session")
def three_versions(shared, trained):
    """Version 1 has both judges. Versions 2 and 3 have the light one alone, and 3 keeps nothing."""

    def build(root):
        workspace = copy_of(trained, root)
        registered(workspace)
        for first, settings in (
            ("resolve", ["train.judges=[light]", "label.positive=0.12"]),
            ("calibrate", ["filter.thresholds.pos=1"]),
        ):
            update_params(workspace.params, settings)
            registered(run_stages(workspace, first))

    return Workspace(shared("three-versions", build))


@pytest.fixture
def workspace(three_versions, tmp_path, monkeypatch):
    copy = copy_of(three_versions, tmp_path / "w")
    monkeypatch.chdir(copy.root)
    return copy
