"""Installed outside the checkout, the product works on a user's own folders."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support.workspaces import TOY_PROFILE, TOY_SETTINGS

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[1]


def run(*arguments, **options):
    result = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_init_and_run(tmp_path, toy_repositories, copier, origin):
    source = tmp_path / "source"
    shutil.copytree(CHECKOUT / "src/codefilter", source / "src/codefilter", symlinks=True)
    for name in ("pyproject.toml", "MANIFEST.in", "README.md", "LICENSE", "flows"):
        shutil.copy(CHECKOUT / name, source, follow_symlinks=False)
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source)
        [requirement] = tmp_path.glob("*.whl")
    else:
        for step in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "a"]):
            run("git", *step, cwd=source)
        requirement = f"git+{source.as_uri()}"
    # The dependencies are borrowed from this environment; the product itself is not.
    environment = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = [environment / "bin/python", "-m", "pip", "install"]
    options = ["--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(*pip, *options, requirement, env=os.environ | {"PIP_DISABLE_PIP_VERSION_CHECK": "1"})
    shutil.rmtree(source)

    installed, workspace = environment / "bin/codefilter", tmp_path / "my work"
    run(installed, "init", workspace, *(word for folder in toy_repositories for word in ("--source", folder)))
    assert (workspace / ".codefilter/src").resolve().is_relative_to(environment)
    settings = [*TOY_SETTINGS, *TOY_PROFILE, f"generator.model={copier}", "train.judges=[light]"]
    assert "registered as the challenger" in run(
        installed, "run", *(word for setting in settings for word in ("--set", setting)), cwd=workspace
    )
