"""Groups of exact and near copies among many texts.

MinHash proposes pairs and their exact Jaccard similarity decides, so no pair below the threshold is ever joined.
Memory holds a signature a text; the shingles wait in a temporary file.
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

Numbers = NDArray[np.int64]

NO_GROUP = -1
PERMUTATIONS = 128
# A pair exactly at the threshold shares no band with probability (1 - J**rows)**bands. At J = 0.8, the widest bands
# that keep this under the limit are 25 of 5 rows: 5e-5.
MAX_MISS_RATE = 1e-4
ESTIMATE_MARGIN = 4.5  # standard errors by which a signature may understate a pair that is still checked
# Two bounds keep the work linear when thousands of files come from one template.
NEIGHBOURS = 32  # a text meets this many others in each of its buckets
MAX_REFUSALS = 16  # after this many failed checks, a text gets no more benefit of the margin
PAIRS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Sketches:
    """For each text of a shard, its shingles; and for each that has any, its MinHash signature."""

    shingles: list[Hashes]
    signatures: NDArray[np.uint16]


@dataclass(frozen=True)
class Copies:
    """For each text, in order."""

    groups: Numbers  # equal for copies; NO_GROUP for a text too slight to compare
    variants: Numbers  # equal for exact copies
    sizes: Numbers  # in shingles


def sketch_shard(texts: list[str], seed: int) -> Sketches:
    shingles = [shingles_of(text) for text in texts]
    solid = [hashes for hashes in shingles if len(hashes)]
    if not solid:
        return Sketches(shingles, np.empty((0, PERMUTATIONS), np.uint16))
    offsets = np.cumsum([0, *map(len, solid)], dtype=np.uint64)
    matrix = RMinHash.digest_matrix_from_flat_token_hashes(np.concatenate(solid), offsets, PERMUTATIONS, seed)
    # Sixteen bits of each minimum are enough: two different ones then agree once in 65,536 times.
    return Sketches(shingles, np.array(matrix.to_rows(), np.uint32).astype(np.uint16))


def find_copies(
    texts: Iterable[str], similarity: float, workers: int | None = 1, scratch: Path | None = None, seed: int = 0
) -> Copies:
    """Join texts whose Jaccard similarity is at least `similarity`, and through them their own copies."""
    known: dict[bytes, int] = {}
    variants, sizes, offsets, signatures = array("q"), array("q"), array("q", [0]), bytearray()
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
                variants.append(known.setdefault(hashlib.sha256(hashes.data).digest()[:16], len(known)))
                if len(known) == len(offsets):
                    offsets.append(offsets[-1] + spill.write(hashes.data))
                    signatures += signature.tobytes()
        spill.flush()

        def load(variant: int) -> Hashes:
            start, end = offsets[variant], offsets[variant + 1]
            return np.frombuffer(os.pread(spill.fileno(), end - start, start), np.uint64)

        labels = _join(np.frombuffer(signatures, np.uint16).reshape(-1, PERMUTATIONS), load, similarity)
    return Copies(np.append(labels, NO_GROUP)[np.asarray(variants)], np.asarray(variants), np.asarray(sizes))


def rows_per_band(similarity: float) -> int:
    safe = (rows for rows in range(1, 17) if (1 - similarity**rows) ** (PERMUTATIONS // rows) <= MAX_MISS_RATE)
    return max(safe, default=1)


def _join(signatures: NDArray[np.uint16], load: Callable[[int], Hashes], similarity: float) -> Numbers:
    count = len(signatures)
    labels = np.arange(count)
    refusals = np.zeros(count, np.int64)
    refused: set[int] = set()
    margin = ESTIMATE_MARGIN * (similarity * (1 - similarity) / PERMUTATIONS) ** 0.5
    for firsts, seconds in _candidates(signatures, rows_per_band(similarity)):
        apart = labels[firsts] != labels[seconds]
        firsts, seconds = firsts[apart], seconds[apart]
        estimates = np.count_nonzero(signatures[firsts] == signatures[seconds], axis=1) / PERMUTATIONS
        patient = np.minimum(refusals[firsts], refusals[seconds]) < MAX_REFUSALS
        likely = estimates >= similarity - margin * patient
        joined = []
        for first, second in zip(firsts[likely].tolist(), seconds[likely].tolist(), strict=True):
            if (pair := min(first, second) * count + max(first, second)) in refused:
                continue
            if jaccard(load(first), load(second)) >= similarity:
                joined.append((labels[first], labels[second]))
            else:
                refused.add(pair)
                refusals[first] += 1
                refusals[second] += 1
        if joined:
            links = coo_array((np.ones(len(joined)), tuple(np.transpose(joined))), shape=(count, count))
            labels = connected_components(links, directed=False)[1][labels]
    return labels.astype(np.int64)


def _candidates(signatures: NDArray[np.uint16], rows: int) -> Iterator[tuple[Numbers, Numbers]]:
    """Pairs that agree on a whole band. A bucket is sorted by the next bands, so that the most alike are neighbours."""
    bands = PERMUTATIONS // rows
    weights = np.cumprod(np.full(rows, 0x9E3779B97F4A7C15, np.uint64))

    def keys_of(band: int) -> Hashes:
        start = band % bands * rows
        return np.matmul(signatures[:, start : start + rows], weights, dtype=np.uint64)

    for band in range(bands):
        keys = keys_of(band)
        order = np.lexsort((keys_of(band + 2), keys_of(band + 1), keys))
        keys, places = keys[order], np.arange(len(keys))
        for distance in range(1, NEIGHBOURS + 1):
            places = places[places + distance < len(keys)]
            places = places[keys[places] == keys[places + distance]]
            for start in range(0, len(places), PAIRS_AT_ONCE):
                some = places[start : start + PAIRS_AT_ONCE]
                yield order[some], order[some + distance]
