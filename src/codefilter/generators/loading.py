"""From settings to a pinned generator, and from a pinned generator to one that runs."""

import socket
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TypeVar

from codefilter.errors import InputError
from codefilter.generators.identity import ModelIdentity, folder_revision, identify, read_tokenizer
from codefilter.generators.interface import Generator
from codefilter.generators.local import hardware
from codefilter.generators.probes import probe
from codefilter.params.schema import GeneratorParams, RuntimeParams
from codefilter.runtime.parallel import is_on_cluster, map_in_threads, map_shards, usable_cores

Shard = TypeVar("Shard")
Result = TypeVar("Result")

SHARDS_PER_CHECK, SECONDS_PER_CHECK = 32, 30


def resolve_generator(
    params: GeneratorParams,
    mode: str,
    runtime: RuntimeParams,
    format_setting: str = "generator.format",
    known: ModelIdentity | None = None,
    must_score: bool = True,
) -> ModelIdentity:
    """`known` is what the name stood for last time: a server that still answers alike keeps that identity."""
    if params.server:
        from codefilter.generators.remote import identify_served

        return identify_served(params, mode, runtime, format_setting, known, must_score)
    return identify(params, mode, runtime.device, format_setting, known=known)


def load_generator(identity: ModelIdentity, runtime: RuntimeParams) -> Generator:
    if identity.server:
        from codefilter.generators.remote import RemoteGenerator

        return RemoteGenerator.connect(identity, runtime)

    from codefilter.generators.local.generator import LocalGenerator
    from codefilter.generators.local.weights import load_model

    folder = identity.folder(with_weights=True)
    model = load_model(folder, identity.precision).to(hardware.worker_device(runtime.device))
    generator = LocalGenerator(model, read_tokenizer(folder))
    generator.prepack()
    return generator


def map_with_generator(
    function: Callable[[Generator, Shard], Result],
    shards: Iterable[Shard],
    identity: ModelIdentity,
    runtime: RuntimeParams,
) -> Iterator[Result]:
    """Yield `function(generator, shard)` in order, from a server or from a copy of the model on each core or GPU."""
    if identity.server:
        yield from _map_served(function, shards, identity, runtime)
        return
    workers = runtime.workers or hardware.model_workers(runtime.device, identity.parameters, identity.precision)
    threads = None if is_on_cluster() else max(usable_cores() // workers, 1)
    config = _WorkerConfig(identity.model_dump_json(), runtime.model_dump_json(), threads)
    try:
        yield from map_shards(partial(_call, function, config), shards, workers, needs_gpu=identity.backend == "cuda")
    finally:
        _worker_generator.cache_clear()


def probe_in_a_worker(identity: ModelIdentity, runtime: RuntimeParams) -> list[float]:
    """In a worker, since one may already hold the model."""
    [probes] = map_with_generator(_probe, [None], identity, runtime)
    return probes


def _probe(generator: Generator, _: None) -> list[float]:
    return probe(generator)


def _map_served(
    function: Callable[[Generator, Shard], Result],
    shards: Iterable[Shard],
    identity: ModelIdentity,
    runtime: RuntimeParams,
) -> Iterator[Result]:
    """Results are handed over in groups, each only after the server has shown that it still holds the same model."""
    from codefilter.generators.remote import RemoteGenerator

    generator = RemoteGenerator.connect(identity, runtime)
    pending: list[Result] = []
    checked = time.monotonic()
    for result in map_in_threads(partial(function, generator), shards, runtime.requests):
        pending.append(result)
        if len(pending) >= SHARDS_PER_CHECK or time.monotonic() - checked > SECONDS_PER_CHECK:
            generator.require(identity)
            yield from pending
            pending, checked = [], time.monotonic()
    generator.require(identity)
    yield from pending


@dataclass(frozen=True)
class _WorkerConfig:
    identity: str
    runtime: str
    threads: int | None  # None on a cluster, which sets its workers' threads


def _call(function: Callable[[Generator, Shard], Result], config: _WorkerConfig, shard: Shard) -> Result:
    return function(_worker_generator(config), shard)


@lru_cache(maxsize=1)
def _worker_generator(config: _WorkerConfig) -> Generator:
    """A worker loads its model for its first shard, and keeps it."""
    import torch

    identity = ModelIdentity.model_validate_json(config.identity)
    if config.threads:
        torch.set_num_threads(min(config.threads, torch.get_num_threads()))
    elif identity.is_folder and folder_revision(identity.folder()) != identity.revision:
        raise InputError(f"{identity.model} holds other weights on the node {socket.gethostname()}.")
    return load_generator(identity, RuntimeParams.model_validate_json(config.runtime))
