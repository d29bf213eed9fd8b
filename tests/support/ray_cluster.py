"""Two Ray nodes, and three stages on them. Run only inside a network namespace that has nothing but loopback."""

import socket
import sys
import threading
import time
from pathlib import Path

import psutil
from support.workspaces import run_stages

from codefilter.runtime.parallel import map_shards, on_cluster
from codefilter.workspace import Workspace


def kill_a_scoring_worker(workspace, killed):
    while not (workspace.results.exists() and workspace.results.stat().st_size > 16_000):
        time.sleep(0.01)
    while not killed:
        for process in psutil.Process().children(recursive=True):
            if process.cmdline()[:1] == ["ray::_run_shard"] and not killed:
                process.kill()
                killed.append(process.pid)


def main(root):
    assert [name for name, state in psutil.net_if_stats().items() if state.isup] == ["lo"], socket.if_nameindex()
    import ray
    from ray.cluster_utils import Cluster

    workspace, killed = Workspace(Path(root)), []
    node = {"num_cpus": 1, "object_store_memory": 100_000_000}
    cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    try:
        cluster.add_node(**node)
        with on_cluster(cluster.address):
            nodes = set(map_shards(lambda _: time.sleep(0.5) or ray.get_runtime_context().get_node_id(), range(12), 1))
            threading.Thread(target=kill_a_scoring_worker, args=(workspace, killed), daemon=True).start()
            for name in ("dedup", "retrieve", "score"):
                run_stages(workspace, name, name)
    finally:
        cluster.shutdown()
    print(f"nodes {len(nodes)}, killed {len(killed)}")


if __name__ == "__main__":
    main(sys.argv[1])
