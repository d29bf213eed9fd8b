"""Near-duplicate search against datasketch: processor time on one core, and recall against an exact search.

    pip install datasketch
    python benchmarks/near_duplicates.py FOLDER...    # several Python installations give many real near copies

Each side starts from the same texts in memory and ends with groups. datasketch does not check its pairs; we do.
"""

import argparse
import random
import re
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from datasketch import MinHash, MinHashLSH
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from codefilter.corpus.copies import PERMUTATIONS, find_copies
from codefilter.errors import InputError
from codefilter.languages import normalize_newlines
from codefilter.params.schema import IngestParams
from codefilter.repository.files import read_source_file
from codefilter.repository.shingles import SHINGLE_TOKENS, code_of, shingles_of

SIMILARITY = 0.8
PEER_BANDS = (16, 8)  # These find 95% of pairs at exactly 0.8, where datasketch's default finds 40%.
TOKEN = re.compile(rb"[\w\x80-\xff]+|[^\x00-\x20]")


def read_texts(folders: list[Path], count: int) -> list[str]:
    paths = sorted({path for folder in folders for path in folder.rglob("*.py") if path.is_file()})
    random.Random(0).shuffle(paths)
    texts: list[str] = []
    for path in paths:
        try:
            text = normalize_newlines(read_source_file(path))
        except InputError:
            continue
        if len(text) <= IngestParams().max_file_bytes and len(shingles_of(text)):
            texts.append(text)
        if len(texts) == count:
            break
    return texts


def token_shingles(text: str) -> set[bytes]:
    tokens = TOKEN.findall(code_of(text))
    return set(map(b" ".join, zip(*(tokens[start:] for start in range(SHINGLE_TOKENS)), strict=False)))


def datasketch_groups(shingles: Iterable[Iterable], hash_function: Callable) -> np.ndarray:
    index = MinHashLSH(num_perm=PERMUTATIONS, params=PEER_BANDS)
    pairs = []
    for number, signature in enumerate(MinHash.generator(shingles, num_perm=PERMUTATIONS, hashfunc=hash_function)):
        index.insert(number, signature, check_duplication=False)
        pairs += [(number, other) for other in index.query(signature)]
    return connected_components(coo_array((np.ones(len(pairs)), tuple(np.transpose(pairs)))), directed=False)[1]


def exact_pairs(texts: list[str], queries: list[int]) -> Iterator[tuple[int, int, float]]:
    """Every file at or above the threshold with one of `queries`, by counting all shared shingles."""
    sets = [shingles_of(texts[query]) for query in queries]
    sizes = np.array([len(hashes) for hashes in sets])
    known, rows = np.unique(np.concatenate(sets), return_inverse=True)
    postings = csr_array((np.ones(len(rows), bool), (rows, np.repeat(np.arange(len(sets)), sizes))))
    for number, text in enumerate(texts):
        hashes = shingles_of(text)
        positions = np.searchsorted(known, hashes).clip(max=len(known) - 1)
        shared = np.bincount(postings[positions[known[positions] == hashes]].indices, minlength=len(sets))
        similarities = shared / (sizes + len(hashes) - shared)
        yield from ((queries[i], number, similarities[i]) for i in np.flatnonzero(similarities >= SIMILARITY))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--queries", type=int, default=5_000, help="files whose true copies are all found, for recall")
    arguments = parser.parse_args()

    texts = read_texts(arguments.folders, arguments.files)
    true_pairs = np.array(list(exact_pairs(texts, list(range(min(arguments.queries, len(texts)))))))
    near = true_pairs[(true_pairs[:, 2] < 1) & (true_pairs[:, 0] < true_pairs[:, 1])]  # Exact copies are too easy.
    firsts, seconds, hardest = near[:, 0].astype(int), near[:, 1].astype(int), near[:, 2] < SIMILARITY + 0.05
    print(f"{len(texts):,} files, {sum(map(len, texts)) / 1e6:,.0f} million characters")
    print(f"{len(near):,} true near pairs, {hardest.sum():,} of them below {SIMILARITY + 0.05:.2f}")

    searches: dict[str, Callable[[], np.ndarray]] = {
        "codefilter": lambda: find_copies(texts, SIMILARITY).groups,
        "datasketch": lambda: datasketch_groups(map(token_shingles, texts), zlib.crc32),
        "datasketch on our shingle hashes": lambda: datasketch_groups(
            ((shingles_of(text) >> np.uint64(32)).tolist() for text in texts), int
        ),
    }
    our_seconds = None
    for name, search in searches.items():
        started = time.process_time()
        groups = search()
        seconds_taken = time.process_time() - started
        our_seconds = our_seconds or seconds_taken
        found = groups[firsts] == groups[seconds]
        print(
            f"{name:34}{seconds_taken:7.1f} s {seconds_taken / our_seconds:5.1f}x   recall {found.mean():.4f}, "
            f"{found[hardest].mean():.4f} on the lower pairs",
            flush=True,
        )


if __name__ == "__main__":
    main()
