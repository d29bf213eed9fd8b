"""From settings to a pinned generator, and from a pinned generator to one that runs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from codefilter.errors import InputError
from codefilter.generators import hardware
from codefilter.generators.identity import ModelIdentity, identify, read_tokenizer
from codefilter.generators.interface import Generator
from codefilter.parallel import map_shards, usable_cores
from codefilter.params.schema import GeneratorParams, RuntimeParams

Shard = TypeVar("Shard")
Result = TypeVar("Result")


def resolve_generator(
    params: GeneratorParams,
    mode: str,
    runtime: RuntimeParams,
    format_setting: str = "generator.format",
    known: ModelIdentity | None = None,
) -> ModelIdentity:
    """`known` is what the name stood for last time: a server that still answers alike keeps that identity."""
    return identify(params, mode, runtime.device, format_setting)


def load_generator(identity: ModelIdentity, runtime: RuntimeParams) -> Generator:
    from codefilter.generators.local import LocalGenerator

    folder = identity.folder()
    model = load_model(folder, identity.precision).to(hardware.worker_device(runtime.device))
    return LocalGenerator(model, read_tokenizer(folder))


def load_model(folder: Path, precision: str) -> Any:
    import torch
    from safetensors import SafetensorError
    from transformers import AutoModelForCausalLM
    from transformers.utils import logging

    logging.disable_progress_bar()
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    try:
        return AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, trust_remote_code=False)
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"Cannot load {folder} as a causal language model: {str(error).splitlines()[0]}") from error


def map_with_generator(
    function: Callable[[Generator, Shard], Result],
    shards: Iterable[Shard],
    identity: ModelIdentity,
    runtime: RuntimeParams,
) -> Iterator[Result]:
    """Yield `function(generator, shard)` in order, from one copy of the model on each core or GPU."""
    fitting = 1 if identity.server else hardware.model_workers(runtime.device, identity.parameters, identity.precision)
    workers = runtime.workers or fitting
    placement = _Placement(identity.model_dump_json(), runtime.model_dump_json(), max(usable_cores() // workers, 1))
    try:
        yield from map_shards(partial(_call, function, placement), shards, workers)
    finally:
        _resident.cache_clear()


@dataclass(frozen=True)
class _Placement:
    identity: str
    runtime: str
    threads: int


def _call(function: Callable[[Generator, Shard], Result], placement: _Placement, shard: Shard) -> Result:
    return function(_resident(placement), shard)


@lru_cache(maxsize=1)
def _resident(placement: _Placement) -> Generator:
    """A worker loads its model for its first shard, and keeps it."""
    import torch

    torch.set_num_threads(min(placement.threads, torch.get_num_threads()))
    identity = ModelIdentity.model_validate_json(placement.identity)
    return load_generator(identity, RuntimeParams.model_validate_json(placement.runtime))
