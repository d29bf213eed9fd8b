"""The files of release 0.1.0, from this checkout's history."""

import io
import subprocess
import tarfile
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
RELEASE = "9d6adb136e2ae9ae88c94b106dc86125fcb09662"


def extract_release(folder, *paths):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("needs a git checkout")
    archive = subprocess.run(["git", "archive", RELEASE, *paths], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.fail(
            f"Upgrades are tested from commit {RELEASE}, which git cannot read here. In a shallow clone, run "
            f"`git fetch --unshallow`. {archive.stderr.decode()}"
        )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder
