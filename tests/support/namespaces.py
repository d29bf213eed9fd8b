"""Skipping a test on a machine where a process cannot have a namespace of its own."""

import shutil
import subprocess

import pytest


def needs_namespaces(kind):
    command = ["unshare", "--map-root-user", kind, "true"]
    allowed = shutil.which("unshare") and subprocess.run(command, capture_output=True).returncode == 0
    return pytest.mark.skipif(not allowed, reason=f"needs `unshare {kind}`")
