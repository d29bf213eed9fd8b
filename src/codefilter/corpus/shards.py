"""Cutting a corpus into shards of a bounded size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

SHARD_BYTES = 2_000_000
PARALLEL_FROM_BYTES = 200_000_000  # For less, starting worker processes costs about as much time as they save.


def workers_for(source_bytes: int, workers: int | None) -> int | None:
    return workers if source_bytes >= PARALLEL_FROM_BYTES else 1


def batches(items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Consecutive items, about `SHARD_BYTES` at a time. The last batch may be empty, so there is always one."""
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= SHARD_BYTES:
            yield batch
            batch, size = [], 0
    yield batch
