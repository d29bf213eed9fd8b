import shutil
import subprocess

import pytest


@pytest.fixture(scope="session")
def bubblewrap():
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap (bwrap) is not installed")
    probe = ["bwrap", "--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "--proc", "/proc"]
    if subprocess.run([*probe, "--size", "4096", "--tmpfs", "/tmp", "true"], capture_output=True).returncode:
        pytest.skip("bubblewrap (bwrap) is older than 0.8, or may not make namespaces here")
