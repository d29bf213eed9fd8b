"""Installed outside the checkout, the product works on a user's own folders."""

import sysconfig

import pytest
from support.installs import install, run
from support.workspaces import TOY_PROFILE, TOY_SETTINGS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_init_and_run(tmp_path, toy_repositories, copier, origin):
    environment = install(tmp_path, origin, sysconfig.get_path("purelib"))
    installed, workspace = environment / "bin/codefilter", tmp_path / "my work"
    run(installed, "init", workspace, *(word for folder in toy_repositories for word in ("--source", folder)))
    assert (workspace / ".codefilter/src").resolve().is_relative_to(environment)
    settings = [*TOY_SETTINGS, *TOY_PROFILE, f"generator.model={copier}", "train.judges=[light]"]
    assert "registered as the challenger" in run(
        installed, "run", *(word for setting in settings for word in ("--set", setting)), cwd=workspace
    )
