"""Fingerprints of text, and a table of the files that have them.

A fingerprint hashes the 16 letters and digits before the end of a word, within one line or comma-separated field.
Spacing and punctuation do not count, so most of a line's fingerprints survive quoting, reformatting and an edit.
"""

import codecs
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from codefilter.languages import language_family, language_name
from codefilter.repository.index_store import Part, joined
from codefilter.repository.shingles import Hashes, distinct, mix, spans
from codefilter.repository.working_copy import Stamp, stamp

WINDOW_BYTES = 16
STEP_BYTES = 8  # A long word has a fingerprint this often, so that its start is recognised.
BLOCK_BYTES = 4_000_000
MAX_FILE_BYTES = 100_000_000
MAX_FINGERPRINTS = 20_000_000  # Each takes 16 bytes of a table, and a line of code has about four.
FILE_BITS = 22  # A table's entry is a fingerprint with a file's number in its last bits.

_FILE_MASK = np.uint64((1 << FILE_BITS) - 1)
_OTHER, _LETTER, _SEPARATOR = range(3)
# A `|` or `>` ends a margin, such as a prompt template's marker.
_CLASSES = bytes(
    _LETTER if byte > 127 or chr(byte).isalnum() else _SEPARATOR if byte in b"\n\r,|>" else _OTHER
    for byte in range(256)
)
_DIGITS_AND_COLONS = bytes.maketrans(b"123456789\t", b"000000000:")
_NOT_LETTERS = bytes(byte for byte in range(256) if _CLASSES[byte] != _LETTER)
_LEGACY_ENCODINGS = ("cp1252", "cp1251", "gb18030", "shift_jis", "euc_kr")


class Fingerprints:
    """The fingerprints of UTF-8 text, in order, and the offsets at which they end."""

    def __init__(self, content: bytes) -> None:
        # A colon or a tab after a digit may end a line number, so it separates too.
        shape = (b"\n" + content + b"\n").translate(_DIGITS_AND_COLONS).replace(b"0:", b"0|")
        classes = np.frombuffer(shape.translate(_CLASSES), np.uint8)
        is_letter = classes == _LETTER
        edges = (is_letter[1:] != is_letter[:-1]).nonzero()[0]
        starts, lengths = edges[::2], edges[1::2] - edges[::2]
        opens_field = np.zeros(len(starts) + 1, bool)
        opens_field[starts.searchsorted((classes == _SEPARATOR).nonzero()[0])] = True
        letters_before = lengths.cumsum() - lengths
        field_starts = np.maximum.accumulate(np.where(opens_field[:-1], letters_before, 0))

        steps = (lengths + STEP_BYTES - 1) // STEP_BYTES
        words = np.arange(len(steps)).repeat(steps)
        step_numbers = np.arange(1, len(words) + 1) - (steps.cumsum() - steps)[words]
        in_word = np.minimum(STEP_BYTES * step_numbers, lengths[words])
        in_letters = letters_before[words] + in_word
        in_field = in_letters - field_starts[words]
        kept = ((in_field >= STEP_BYTES) | opens_field[1:][words]).nonzero()[0]

        letters = bytes(WINDOW_BYTES + STEP_BYTES) + content.translate(None, _NOT_LETTERS)
        self._eight_bytes_at = np.ndarray(len(letters) - 7, "<u8", letters, strides=(1,))
        self._in_letters, self._in_field = in_letters[kept], in_field[kept]
        self.ends = (starts[words] + in_word)[kept]
        self.hashes = self.shortened(slice(None), 0)

    def shortened(self, indices: np.ndarray | slice, by: np.ndarray | int) -> Hashes:
        """The fingerprints that these would be without their last `by` letters."""
        starts, in_field = self._in_letters[indices] + STEP_BYTES - by, self._in_field[indices] - by
        # A short field says little alone, so its window reaches back into the fields before it.
        outside = np.where(in_field < STEP_BYTES, 0, np.maximum(WINDOW_BYTES - in_field, 0))
        first_half = self._eight_bytes_at[starts] >> (8 * outside).astype(np.uint64)
        return mix(mix(first_half) + self._eight_bytes_at[starts + 8]) & ~_FILE_MASK


@dataclass(frozen=True, eq=False)
class FingerprintTable:
    """The fingerprints of a set of files. It never changes, so requests read it without a lock."""

    sampling: int = 1  # One fingerprint in this many is kept.
    keeps_history: bool = False  # An editor may still hold a deleted file, or an earlier version.
    files: dict[str, tuple[Stamp, Hashes]] = field(default_factory=dict)
    unread: frozenset[str] = frozenset()  # The languages of the files beyond the limits; "" stands for data.

    @classmethod
    def from_parts(cls, parts: Mapping[Path, Part]) -> "FingerprintTable":
        """The table that was stored for each folder. `updated` then reads only what has changed."""
        files: dict[str, tuple[Stamp, Hashes]] = {}
        for root, part in parts.items():
            for number, (path, key) in enumerate(zip(part.paths, part.keys, strict=True)):
                modified, changed, size = map(int, key.split())
                files[f"{root}/{path}"] = (modified, changed, size), part.of_file(number)["hashes"]
        return cls(files=files)

    def part(self, root: Path) -> Part | None:
        inside = [(path, at, hashes) for path, (at, hashes) in self.files.items() if at and path.startswith(f"{root}/")]
        paths, keys = (
            [path.removeprefix(f"{root}/") for path, *_ in inside],
            [" ".join(map(str, at)) for _, at, _ in inside],
        )
        return Part(paths, keys, joined([{"hashes": hashes} for *_, hashes in inside])) if inside else None

    def updated(self, paths: Iterable[str]) -> "FingerprintTable":
        """The table of these files as they are now. Only those that changed are read."""
        files: dict[str, tuple[Stamp, Hashes]] = {}
        room, unread = MAX_FINGERPRINTS, set()
        for path in paths:
            current, entry = stamp(path), self.files.get(path)
            if room < 0 or len(files) >= _FILE_MASK or (current and current[2] > MAX_FILE_BYTES):
                if (language := language_family(language_name(path) or "")) not in unread and _read_text(path, 0):
                    unread.add(language)
                continue
            if entry is None or entry[0] != current:
                earlier = [entry[1]] if entry and self.keeps_history else []
                entry = current, self._read(path, earlier)
            files[path] = entry
            room -= len(entry[1])
        for path, entry in self.files.items() if self.keeps_history else ():
            if path not in files and len(entry[1]) and room > 0 and len(files) < _FILE_MASK:
                files[path] = entry
                room -= len(entry[1])
        is_same = len(files) == len(self.files) and all(self.files.get(path) is files[path] for path in files)
        is_same &= unread == self.unread
        table = self if is_same else FingerprintTable(self.sampling, self.keeps_history, files, frozenset(unread))
        table.holds(np.zeros(1, np.uint64))  # The entries are sorted now, so that no request waits for it.
        return table

    def is_sampled(self, hashes: Hashes) -> np.ndarray:
        return (hashes >> np.uint64(FILE_BITS)) % np.uint64(self.sampling) == 0

    def holds(self, hashes: Hashes) -> np.ndarray:
        """For each fingerprint, whether any file has it."""
        return self._entries[self._entries.searchsorted(hashes)] & ~_FILE_MASK == hashes

    def matches(self, hashes: Hashes) -> tuple[np.ndarray, np.ndarray]:
        """Each pair of an index into `hashes` and the number of a file that has that fingerprint."""
        starts = self._entries.searchsorted(hashes)
        counts = self._entries.searchsorted(hashes | _FILE_MASK) - starts
        return np.arange(len(hashes)).repeat(counts), (self._entries[spans(starts, counts)] & _FILE_MASK).astype(
            np.intp
        )

    def best_match(self, hashes: Hashes) -> tuple[str, int]:
        """The file that has most of these fingerprints, and how many."""
        counts = np.bincount(self.matches(hashes)[1])
        return (self._paths[counts.argmax()], int(counts.max())) if len(counts) else ("", 0)

    def ending_in(self, name: str) -> list[str]:
        """The existing files whose paths end in `name`."""
        namesakes = self._by_name.get(name.rpartition("/")[2], ())
        return [path for path in namesakes if path.endswith(f"/{name}") and os.path.lexists(path)]

    def _read(self, path: str, earlier: list[Hashes]) -> Hashes:
        content = _read_text(path, MAX_FILE_BYTES)
        blocks = (Fingerprints(content[at : at + BLOCK_BYTES]).hashes for at in range(0, len(content), BLOCK_BYTES))
        sampled = [hashes[self.is_sampled(hashes)] for hashes in blocks]
        return distinct(np.concatenate([np.empty(0, np.uint64), *earlier, *sampled]))

    @cached_property
    def _paths(self) -> list[str]:
        return list(self.files)

    @cached_property
    def _entries(self) -> Hashes:
        numbered = [hashes | np.uint64(number) for number, (_, hashes) in enumerate(self.files.values())]
        # A last entry above all others lets a search run off the end.
        entries = np.concatenate([*numbered, np.array([2**64 - 1], np.uint64)])
        entries.sort()
        return entries

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self.files:
            paths[path.rpartition("/")[2]].append(path)
        return paths


def _read_text(path: str, max_bytes: int) -> bytes:
    """A file in UTF-8, as an editor would send it. No editor has the text of a binary or unreadable file."""
    try:
        with Path(path).open("rb") as file:
            head = file.read(4096)
            is_utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            if b"\0" in head and not is_utf16:
                return b""
            content = head + file.read(min(max_bytes, os.fstat(file.fileno()).st_size))
    except OSError:
        return b""
    if content.isascii():
        return content
    with suppress(UnicodeError):
        return content.decode("utf-16" if is_utf16 else "utf-8-sig").encode()
    # The editor's guess at the encoding is unknown, so each likely one is tried.
    readings = [content.decode(errors="replace")]
    for encoding in _LEGACY_ENCODINGS:
        with suppress(UnicodeError):
            readings.append(content.decode(encoding))
    return "\n".join(readings).encode()
