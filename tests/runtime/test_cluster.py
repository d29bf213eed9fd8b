import os
import shutil
import socket
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from support.namespaces import needs_namespaces
from support.workspaces import copy_of

from codefilter.errors import CodeFilterError
from codefilter.runtime.parallel import on_cluster
from codefilter.runtime.storage import folder_digests

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")]


@needs_namespaces("--net")
@pytest.mark.skipif(not shutil.which("ip"), reason="needs `ip`, from iproute2")
def test_two_nodes_give_the_local_tables_though_a_worker_dies(trained, tmp_path):
    """Starting Ray queries cloud metadata addresses, so it starts where there is no network."""
    workspace = copy_of(trained, tmp_path / "w")
    workspace.results.unlink()
    with tempfile.TemporaryDirectory() as short_folder:  # Ray's socket paths must be short.
        Path(short_folder, "ray").mkdir()
        settings = {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_TMPDIR": short_folder,
            "PYTHONPATH": str(Path(__file__).parents[1]),
        }
        isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        arguments = [*isolated, sys.executable, "-m", "support.ray_cluster", workspace.root]
        result = subprocess.run(arguments, env=os.environ | settings, capture_output=True, text=True, timeout=600)
    assert "nodes 2, killed 1" in result.stdout, result.stderr
    for name in ("duplicates", "candidates", "scores"):
        assert folder_digests(getattr(workspace, name)) == folder_digests(getattr(trained, name))


def test_an_unreachable_cluster_is_named_at_once():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(CodeFilterError, match="Cannot join"), on_cluster(f"127.0.0.1:{closed.getsockname()[1]}"):
            pass
