import os
import shutil

import pytest
from filelock import FileLock
from hypothesis import settings
from support.skips import pytest_make_collect_report, pytest_runtest_makereport  # noqa: F401

from codefilter.runtime import telemetry

# Tests must never reach a user's servers or state.
for name in list(os.environ):
    if name.startswith(("MLFLOW_", "PREFECT_", "DVC_", "CODEFILTER_", "RAY_", "GX_", "OPENAI_", "AWS_")):
        del os.environ[name]
telemetry.switch_off()
# Tiny models gain nothing from threads, and on a busy machine they lose a great deal.
os.environ.update(OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")


@pytest.fixture(autouse=True, scope="session")
def private_state(tmp_path_factory):
    home = tmp_path_factory.mktemp("state")
    os.chdir(home)  # the checkout is itself a workspace, with a user's parameters and cache
    (home / "empty").touch()
    os.environ.update(
        CODEFILTER_HOME=str(home / "codefilter"),
        DVC_GLOBAL_CONFIG_DIR=str(home / "dvc-global"),
        DVC_SYSTEM_CONFIG_DIR=str(home / "dvc-system"),
        DVC_SITE_CACHE_DIR=str(home / "dvc-site"),
        GIT_CONFIG_GLOBAL=os.devnull,
        XDG_CONFIG_HOME=str(home / "config"),  # git's global ignore file
        AWS_CONFIG_FILE=str(home / "empty"),
        AWS_SHARED_CREDENTIALS_FILE=str(home / "empty"),
        AWS_EC2_METADATA_DISABLED="true",
    )


@pytest.fixture(scope="session")
def shared(tmp_path_factory, private_state):
    """`shared(name, build)` is a folder that `build(folder)` fills once, for all test processes. Never change it."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base

    def folder_of(name, build):
        with FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.built").exists():
                shutil.rmtree(base / name, ignore_errors=True)
                build(base / name)
                (base / f"{name}.built").touch()
        return base / name

    return folder_of


@pytest.fixture(scope="session")
def copier(shared):
    """The folder of a tiny model that has learned to copy from its context."""
    from support.tiny_models import train_copier

    return shared("copier", train_copier)


@pytest.fixture(scope="session")
def fim_model(shared):
    """The folder of a tiny random model with StarCoder's markers, and more embedding rows than tokens."""
    from support.tiny_models import MARKERS, save_random_model

    return shared("starcoder-tiny", lambda folder: save_random_model(folder, markers=MARKERS, spare_rows=16))


@pytest.fixture(scope="session")
def toy_repositories(shared):
    from support.toy_code import toy_repository, write_repository

    folder = shared(
        "toy", lambda root: [write_repository(root / f"r{seed}", toy_repository(seed)) for seed in range(6)]
    )
    return sorted(folder.iterdir())


@pytest.fixture(scope="session")
def trained(shared, toy_repositories, copier):
    """A workspace after every stage, with both judges in `trained.bundle`. Nothing is registered."""
    from support.workspaces import make_workspace, run_stages

    from codefilter.workspace import Workspace

    return Workspace(shared("trained", lambda root: run_stages(make_workspace(root, toy_repositories, copier))))


@pytest.fixture(scope="session")
def default(shared, toy_repositories, copier):
    """Like `trained`, with the default profile's retriever, prompt and policy, and the light judge alone."""
    from support.workspaces import TOY_PROFILE, TOY_SETTINGS, run_stages

    from codefilter import api
    from codefilter.params.file import update_params
    from codefilter.workspace import Workspace

    def build(root):
        workspace = Workspace(api.init(root, sources=list(map(str, toy_repositories))))
        settings = [*TOY_SETTINGS, *TOY_PROFILE, f"generator.model={copier}", "train.judges=[light]"]
        update_params(workspace.params, settings)
        run_stages(workspace)

    return Workspace(shared("default-profile", build))


@pytest.fixture(scope="session")
def three_versions(shared, trained):
    """Version 1 has both judges. Versions 2 and 3 have the light one alone, and 3 keeps nothing."""
    from support.services import registered
    from support.workspaces import copy_of, run_stages

    from codefilter.params.file import update_params
    from codefilter.workspace import Workspace

    def build(root):
        workspace = copy_of(trained, root)
        registered(workspace)
        for first, changes in (
            ("resolve", ["train.judges=[light]", "label.positive=0.12"]),
            ("calibrate", ["filter.thresholds.pos=1"]),
        ):
            update_params(workspace.params, changes)
            registered(run_stages(workspace, first))

    return Workspace(shared("three-versions", build))


@pytest.fixture
def workspace(three_versions, tmp_path, monkeypatch):
    """A copy of `three_versions`, as the current folder."""
    from support.workspaces import copy_of

    copy = copy_of(three_versions, tmp_path / "w")
    monkeypatch.chdir(copy.root)
    return copy
