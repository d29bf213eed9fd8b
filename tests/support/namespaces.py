"""Skipping a test on a machine where a process cannot have a namespace of its own."""

import shutil
import subprocess

import pytest


def needs_namespaces(kind):
    allowed = (
        shutil.which("unshare")
        and not subprocess.run(["unshare", "--map-root-user", kind, "true"], capture_output=True).returncode
    )
    return pytest.mark.skipif(not allowed, reason=f"needs `unshare {kind}`")
