"""Groups of exact and near copies among many texts.

MinHash proposes pairs and their exact Jaccard similarity decides, so no pair below the threshold is ever joined.
Memory holds one signature per text; the shingles are spilled to a temporary file.
"""

import hashlib
import os
import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from codefilter.corpus.shards import batches
from codefilter.repository.shingles import Hashes, jaccard, shingles_of
from codefilter.runtime.parallel import map_shards

IntArray = NDArray[np.int64]

NO_GROUP = -1
PERMUTATIONS = 128
# A pair exactly at the threshold shares no band with probability (1 - J**rows)**bands. At J = 0.8, the widest bands
# that keep this under the limit are 25 of 5 rows: 5e-5.
MAX_MISS_RATE = 1e-4
ESTIMATE_MARGIN = 4.5  # A pair is still checked if its estimate is this many standard errors below the threshold.
# Two bounds keep the work linear when thousands of files come from one template.
MAX_NEIGHBOURS = 32  # A text is paired with at most this many others in each LSH bucket.
MAX_FAILED_CHECKS = 16  # After this many dissimilar pairs, a text's pairs are checked without the margin.
PAIRS_PER_BATCH = 16_384


@dataclass(frozen=True)
class Sketches:
    """The shingles of each text in a shard, and the MinHash signatures of the texts that have any."""

    shingles: list[Hashes]
    signatures: NDArray[np.uint16]


@dataclass(frozen=True)
class Copies:
    """Arrays with one element per text."""

    groups: IntArray  # Near copies share a group. A text that is too short to compare has NO_GROUP.
    variants: IntArray  # Exact copies share a variant.
    sizes: IntArray  # The number of shingles.


def sketch_shard(texts: list[str], seed: int) -> Sketches:
    shingles = [shingles_of(text) for text in texts]
    non_empty = [hashes for hashes in shingles if len(hashes)]
    if not non_empty:
        return Sketches(shingles, np.empty((0, PERMUTATIONS), np.uint16))
    offsets = np.cumsum([0, *map(len, non_empty)], dtype=np.uint64)
    matrix = RMinHash.digest_matrix_from_flat_token_hashes(np.concatenate(non_empty), offsets, PERMUTATIONS, seed)
    # Sixteen bits of each minimum are enough: two different ones then agree once in 65,536 times.
    return Sketches(shingles, np.array(matrix.to_rows(), np.uint32).astype(np.uint16))


def find_copies(
    texts: Iterable[str], similarity: float, workers: int | None = 1, scratch: Path | None = None, seed: int = 0
) -> Copies:
    """Group texts into the connected components of the pairs with a Jaccard similarity of at least `similarity`."""
    variant_ids: dict[bytes, int] = {}
    variants, sizes, offsets = array("q"), array("q"), array("q", [0])
    signatures = bytearray()
    if scratch:
        scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=scratch) as spill:
        for sketches in map_shards(partial(sketch_shard, seed=seed), batches(texts, len), workers):
            rows = iter(sketches.signatures)
            for hashes in sketches.shingles:
                sizes.append(len(hashes))
                if not len(hashes):
                    variants.append(NO_GROUP)
                    continue
                signature = next(rows)
                variants.append(variant_ids.setdefault(hashlib.sha256(hashes.data).digest()[:16], len(variant_ids)))
                if len(variant_ids) == len(offsets):  # This variant is new.
                    offsets.append(offsets[-1] + spill.write(hashes.data))
                    signatures += signature.tobytes()
        spill.flush()

        def load(variant: int) -> Hashes:
            start, end = offsets[variant], offsets[variant + 1]
            return np.frombuffer(os.pread(spill.fileno(), end - start, start), np.uint64)

        labels = _cluster(np.frombuffer(signatures, np.uint16).reshape(-1, PERMUTATIONS), load, similarity)
    return Copies(np.append(labels, NO_GROUP)[np.asarray(variants)], np.asarray(variants), np.asarray(sizes))


def rows_per_band(similarity: float) -> int:
    safe = (rows for rows in range(1, 17) if (1 - similarity**rows) ** (PERMUTATIONS // rows) <= MAX_MISS_RATE)
    return max(safe, default=1)


def _cluster(signatures: NDArray[np.uint16], load: Callable[[int], Hashes], similarity: float) -> IntArray:
    count = len(signatures)
    labels = np.arange(count)
    failed_checks = np.zeros(count, np.int64)
    dissimilar: set[int] = set()
    margin = ESTIMATE_MARGIN * (similarity * (1 - similarity) / PERMUTATIONS) ** 0.5
    for lefts, rights in _lsh_candidates(signatures, rows_per_band(similarity)):
        apart = labels[lefts] != labels[rights]
        lefts, rights = lefts[apart], rights[apart]
        estimates = np.count_nonzero(signatures[lefts] == signatures[rights], axis=1) / PERMUTATIONS
        has_margin = np.minimum(failed_checks[lefts], failed_checks[rights]) < MAX_FAILED_CHECKS
        likely = estimates >= np.where(has_margin, similarity - margin, similarity)
        joined = []
        for left, right in zip(lefts[likely].tolist(), rights[likely].tolist(), strict=True):
            if (pair := min(left, right) * count + max(left, right)) in dissimilar:
                continue
            if jaccard(load(left), load(right)) >= similarity:
                joined.append((labels[left], labels[right]))
            else:
                dissimilar.add(pair)
                failed_checks[left] += 1
                failed_checks[right] += 1
        if joined:
            links = coo_array((np.ones(len(joined)), tuple(np.transpose(joined))), shape=(count, count))
            labels = connected_components(links, directed=False)[1][labels]
    return labels.astype(np.int64)


def _lsh_candidates(signatures: NDArray[np.uint16], rows: int) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield pairs that agree on a whole band. Sorting a bucket by the next bands puts similar texts side by side."""
    bands = PERMUTATIONS // rows
    weights = np.cumprod(np.full(rows, 0x9E3779B97F4A7C15, np.uint64))

    def keys_of(band: int) -> Hashes:
        start = band % bands * rows
        return np.matmul(signatures[:, start : start + rows], weights, dtype=np.uint64)

    for band in range(bands):
        keys = keys_of(band)
        order = np.lexsort((keys_of(band + 2), keys_of(band + 1), keys))
        keys, positions = keys[order], np.arange(len(keys))
        for distance in range(1, MAX_NEIGHBOURS + 1):
            positions = positions[positions + distance < len(keys)]
            positions = positions[keys[positions] == keys[positions + distance]]
            for start in range(0, len(positions), PAIRS_PER_BATCH):
                batch = positions[start : start + PAIRS_PER_BATCH]
                yield order[batch], order[batch + distance]
