import os

import pytest
from hypothesis import settings

from codefilter import telemetry

# Tests must never reach a user's servers or state.
for name in list(os.environ):
    if name.startswith(("MLFLOW_", "PREFECT_", "DVC_", "CODEFILTER_", "RAY_", "GX_", "OPENAI_", "AWS_PROFILE")):
        del os.environ[name]
telemetry.switch_off()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def private_state(tmp_path_factory):
    home = tmp_path_factory.mktemp("state")
    os.environ.update(
        CODEFILTER_HOME=str(home / "codefilter"),
        DVC_GLOBAL_CONFIG_DIR=str(home / "dvc-global"),
        DVC_SYSTEM_CONFIG_DIR=str(home / "dvc-system"),
        DVC_SITE_CACHE_DIR=str(home / "dvc-site"),
        GIT_CONFIG_GLOBAL=os.devnull,
    )
