"""Building an index's arrays file by file. With a store, only the files that it has not seen are scanned."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

from codefilter.repository.files import SourceFile
from codefilter.repository.index_store import Arrays, IndexStore, Part, joined
from codefilter.runtime.allocator import return_freed_memory
from codefilter.runtime.parallel import usable_cores

Scan = Callable[[Sequence[SourceFile]], list[Arrays]]  # It gives each file the same named arrays.
Derive = Callable[[Arrays], Arrays]  # It adds what depends on all the files.
Indexer = Callable[[str, Scan, Derive], Arrays]

BATCH_CHARACTERS = 250_000  # A batch's arrays stay in the CPU's cache.
MAX_THREADS = 4


def indexed(files: Sequence[SourceFile], store: IndexStore | None, name: str, scan: Scan, derive: Derive) -> Arrays:
    """The files' arrays, as `joined` gives them, and the derived ones. `name` must stand for all that `scan` does."""
    paths, stored = [file.path for file in files], store.load(name) if store else None
    keys = [f"{file.language.name} {file.digest}" for file in files] if store else []
    if stored and (stored.paths, stored.keys) == (paths, keys):
        return stored.arrays
    known = {key: number for number, key in enumerate(stored.keys)} if stored else {}
    numbers = [known.get(key) for key in keys] if known else [None] * len(files)
    scanned = _scan_all([file for file, number in zip(files, numbers, strict=True) if number is None], scan)
    by_file = [stored.of_file(number) if stored and number is not None else next(scanned) for number in numbers]
    if by_file:
        arrays = joined(by_file)
    else:  # The arrays still need their names and types.
        blank = joined(scan([SourceFile("", "")]))
        arrays = {column: values[: int(column.endswith(" offsets"))] for column, values in blank.items()}
    del by_file, scanned, stored
    if store is None:
        return arrays | derive(arrays)
    return_freed_memory()
    arrays |= derive(arrays)
    store.save(name, Part(paths, keys, arrays))
    # Mapped from the disk, only the pages that requests touch take memory, and processes share them.
    saved = store.load(name)
    arrays = saved.arrays if saved and (saved.paths, saved.keys) == (paths, keys) else arrays
    return_freed_memory()
    return arrays


def _scan_all(files: Sequence[SourceFile], scan: Scan) -> Iterator[Arrays]:
    batches: list[list[SourceFile]] = []
    size = BATCH_CHARACTERS
    for file in files:
        if size >= BATCH_CHARACTERS:
            batches.append([])
            size = 0
        batches[-1].append(file)
        size += len(file.text)
    if len(batches) < 4:
        return chain.from_iterable(map(scan, batches))
    with ThreadPoolExecutor(min(usable_cores(), MAX_THREADS)) as pool:  # NumPy lets go of the interpreter's lock.
        return chain.from_iterable(list(pool.map(scan, batches)))
