"""Which files hold a line, known by hashes alone."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from codefilter.repository.working_copy import Stamp, stamp

MIN_LINE_BYTES = 6  # a shorter line is in too many files to tell one
OPENING_BYTES = 12  # of a file's first line, by which it is known before that line is whole
MAX_FILE_BYTES = 4_000_000  # of a longer file, which is data, only the start is read
FILE_BITS = 22  # a table's entry is a line's hash with a file's number in its last bits

# What an editor adds to a line that it quotes, what a formatter changes, and what sets UTF-16 and BOMs apart.
_IGNORED_BYTES = b" \t\f\v#/*+-;\"'\0\xef\xbb\xbf\xfe\xff"
# Unrelated files share their imports, so these tell nothing.
_IMPORT = re.compile(rb"\n(?:import |from [\w.]+ import |#include )[^\r\n]*")
_FILE_MASK = np.uint64((1 << FILE_BITS) - 1)
_TEXT_MARKS = (b"\xff\xfe", b"\xfe\xff")


def bare_lines(content: bytes) -> list[bytes]:
    """The lines, in the form in which they are compared."""
    return _IMPORT.sub(b"\n", b"\n" + content).translate(None, _IGNORED_BYTES).splitlines()[1:] or [b""]


def hash_lines(lines: Iterable[bytes]) -> np.ndarray:
    return np.fromiter(map(hash, lines), np.int64).view(np.uint64) & ~_FILE_MASK


def telling(lines: Iterable[bytes], with_opening: bool = True) -> list[bytes]:
    """The distinct lines that are long enough to tell a file by."""
    found = list(dict.fromkeys([line for line in lines if len(line) >= MIN_LINE_BYTES]))
    return [*found, found[0][:OPENING_BYTES]] if with_opening and found and len(found[0]) > OPENING_BYTES else found


def read_text_bytes(path: str) -> bytes:
    """Nothing, for a file that is binary or cannot be read: no editor has its text either."""
    try:
        with Path(path).open("rb") as file:
            head = file.read(4096)
            return b"" if b"\0" in head and not head.startswith(_TEXT_MARKS) else head + file.read(MAX_FILE_BYTES)
    except OSError:
        return b""


class LineHashes:
    """The lines of a set of files. It never changes, so requests read it without a lock."""

    def __init__(self, files: dict[str, tuple[Stamp, np.ndarray]] | None = None, is_complete: bool = True) -> None:
        self._files, self.is_complete = files or {}, is_complete
        self._paths = [path for path, (_, hashes) in self._files.items() if len(hashes)]
        numbered = [self._files[path][1] | np.uint64(number) for number, path in enumerate(self._paths)]
        # A last entry above all others lets a search run off the end.
        self._table = np.concatenate([*numbered, np.array([2**64 - 1], np.uint64)])
        self._table.sort()

    def __bool__(self) -> bool:
        return bool(self._paths)

    def updated(self, paths: Iterable[str], max_lines: int) -> "LineHashes":
        """For these files as they are now, as far as `max_lines` go. Only those that changed are read."""
        files: dict[str, tuple[Stamp, np.ndarray]] = {}
        lines, is_changed, is_complete = 0, False, True
        for path in paths:
            if lines > max_lines or len(files) == _FILE_MASK:
                is_complete = False
                break
            now, known = stamp(path), self._files.get(path)
            if known is None or known[0] != now:
                known, is_changed = (now, hash_lines(telling(bare_lines(read_text_bytes(path))))), True
            files[path] = known
            lines += len(known[1])
        is_same = not is_changed and (len(files), is_complete) == (len(self._files), self.is_complete)
        return self if is_same else LineHashes(files, is_complete)

    def holds(self, hashes: np.ndarray) -> np.ndarray:
        """For each hash, whether any file has that line."""
        return self._table[self._table.searchsorted(hashes)] & ~_FILE_MASK == hashes

    def best_match(self, hashes: np.ndarray) -> tuple[str, int]:
        """The file that holds most of these lines, and how many."""
        starts, ends = self._table.searchsorted(hashes), self._table.searchsorted(hashes | _FILE_MASK)
        counts = ends - starts
        if not counts.any():
            return "", 0
        places = np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        held = np.bincount((self._table[places] & _FILE_MASK).astype(np.intp))
        return self._paths[held.argmax()], int(held.max())

    def lines_of(self, path: str) -> np.ndarray:
        return self._files[path][1]
