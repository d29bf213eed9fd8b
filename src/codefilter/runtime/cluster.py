"""Joining a user's Ray cluster. None is ever started here: starting Ray queries cloud metadata addresses."""

import logging
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from codefilter.dependencies import CLUSTER_STAGES, code_digest
from codefilter.errors import CodeFilterError, InputError, first_line

CONNECT_SECONDS = 10
MAX_ATTEMPTS = 4  # Ray reruns a shard whose worker or node died.


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            import ray
        except ImportError:
            raise InputError('runtime.ray_address needs Ray: install the extra, with pip install ".[ray]".') from None
        host, _, port = address.removeprefix("ray://").rpartition(":")
        try:
            # Ray itself would keep trying for many minutes.
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, RuntimeError, ValueError) as error:
            raise CodeFilterError(f"Cannot join the Ray cluster at {address}: {first_line(error)}") from error
        self._ray = ray

    def leave(self) -> None:
        self._ray.shutdown()

    @contextmanager
    def running(
        self, function: Callable[[Any], Any], needs_gpu: bool
    ) -> Iterator[tuple[Callable[[Any], Future[Any]], int]]:
        """Yield a function that submits a shard to `function`, and the number of shards that can run at once."""
        ray, resource = self._ray, "GPU" if needs_gpu else "CPU"
        if not (slots := int(ray.cluster_resources().get(resource, 0))):
            raise InputError(f"The Ray cluster has no {resource}. Add a node, or set runtime.device.")
        # With max_calls=0 a worker lives on, and keeps its model.
        options = {"num_gpus": int(needs_gpu), "max_calls": 0, "max_retries": MAX_ATTEMPTS - 1}
        remote = ray.remote(**options)(_run_shard)
        try:
            yield (lambda shard: remote.remote(code_digest(*CLUSTER_STAGES), function, shard).future()), slots
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), CodeFilterError):
                raise cause from None
            raise CodeFilterError(f"A shard failed on the Ray cluster: {first_line(cause or error)}") from error


def _run_shard(expected_digest: str, function: Callable[[Any], Any], shard: Any) -> Any:
    if expected_digest != code_digest(*CLUSTER_STAGES):
        raise InputError(f"The Ray node {socket.gethostname()} has another version of codefilter than this machine.")
    return function(shard)
