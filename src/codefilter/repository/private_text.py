"""Recognising the text of ignored and denied files by its lines, since editors do not always send a path."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from codefilter.errors import InputError
from codefilter.languages import language_name
from codefilter.repository.line_hashes import (
    MIN_LINE_BYTES,
    LineHashes,
    bare_lines,
    hash_lines,
    read_text_bytes,
    telling,
)
from codefilter.repository.working_copy import WorkingCopy

MAX_LINES = 10_000_000  # in each of the three tables; a line takes 16 bytes
MIN_PACKAGE_LINES = 8  # new code often has a few lines that some installed package has too
PACKAGE_FOLDERS = frozenset({"node_modules", "site-packages", "dist-packages", "bower_components"})

# An editor's copy of a private file is often not ignored, and must not make its lines public.
_BACKUP = re.compile(r"(?:~|#|\.(?:bak|backup|old|orig|save|tmp))$")


class PrivateTextError(InputError):
    def __init__(self, message: str = "This file is ignored or denied, so it is not sent to a model.") -> None:
        super().__init__(message)


@dataclass(frozen=True)
class KnownLines:
    """The lines of some working copies. A line that a public file has is public, whatever else has it."""

    public: LineHashes = field(default_factory=LineHashes)
    private: LineHashes = field(default_factory=LineHashes)
    packages: LineHashes = field(default_factory=LineHashes)  # installed in private folders

    def updated(self, copies: Sequence[WorkingCopy]) -> "KnownLines":
        """With the public and the private files as they are now."""
        public = [f"{copy.root}/{path}" for copy in copies for path in copy.public_paths() if not _BACKUP.search(path)]
        public.sort(key=lambda path: language_name(path) is None)  # data must not crowd out source
        private = (path for path in _private_paths(copies) if not _is_folder(path))
        return replace(
            self, public=self.public.updated(public, MAX_LINES), private=self.private.updated(private, MAX_LINES)
        )

    def current_packages(self, copies: Sequence[WorkingCopy]) -> LineHashes:
        """Installed packages are large and seldom change, so they are read apart."""
        folders = filter(_is_folder, _private_paths(copies))
        return self.packages.updated((path for folder in folders for path in _walk(folder, frozenset())), MAX_LINES)

    def saved_file(self, text: str) -> str:
        """The absolute path of a public file that has most of the lines of `text`, or nothing."""
        hashes = hash_lines(telling(_lines(text), with_opening=False))
        path, held = self.public.best_match(hashes)
        return path if 2 * held > len(hashes) > 1 else ""

    def private_rows(self, pieces: Sequence[str], is_public: bool) -> list[int]:
        """Which lines of the joined pieces only private files have. It refuses text that is such a file's."""
        if not (self.private or self.packages):
            return []
        lines = _lines("".join(pieces))
        distinct = telling(lines, with_opening=False)
        hashes = hash_lines(telling(distinct) if len(distinct) == 1 else distinct)
        is_new = ~self.public.holds(hashes)
        if not is_new.any():
            return []
        in_private = self.private.holds(hashes)
        if not is_public:
            if in_private.any() and self._is_private_file(hashes, pieces):
                raise PrivateTextError
            self._refuse_if_not_saved_here(hashes, is_new)
        exclusive = hashes[is_new & in_private]
        if len(exclusive) > max(len(hashes) / 2, 1):  # whatever the caller called it
            raise PrivateTextError
        return np.flatnonzero(np.isin(hash_lines(lines), exclusive)).tolist() if len(exclusive) else []

    def _is_private_file(self, hashes: np.ndarray, pieces: Sequence[str]) -> bool:
        """Whether a private file explains the text better than any public one, such as its own template."""
        private, in_private = self.private.best_match(hashes)
        public, in_public = self.public.best_match(hashes)
        if in_private < in_public:
            return False
        parts = _parts_of_lines(pieces, private, public)
        saved = self.private.lines_of(private)
        exclusive = saved[~self.public.holds(saved)]
        matched = np.isin(exclusive, hashes).sum() + parts
        # Either most of the text is in the file, or the text has grown from the file since that was saved.
        is_close = 2 * (in_private + parts) > len(hashes) or 2 * matched >= len(exclusive)
        return bool(matched > 0 and is_close and in_private + parts > in_public)

    def _refuse_if_not_saved_here(self, hashes: np.ndarray, is_new: np.ndarray) -> None:
        new = hashes[is_new]
        if 2 * len(new) <= len(hashes):
            return
        if self.packages.best_match(new)[1] >= max(len(new) / 2, MIN_PACKAGE_LINES):
            raise PrivateTextError
        if not self.private.is_complete:
            raise PrivateTextError(
                f"The ignored and denied files have over {MAX_LINES:,} lines, too many to tell this text from them. "
                "Save the file, or send its path."
            )


def _lines(text: str) -> list[bytes]:
    return bare_lines(text.encode(errors="replace"))


def _parts_of_lines(pieces: Sequence[str], private: str, public: str) -> int:
    """A piece may start or end inside a line, which hashes get wrong. This corrects the private file's lead."""
    edges = {edge for piece in pieces for edge in (piece.partition("\n")[0], piece.rpartition("\n")[2])}
    parts = [part for edge in edges if len(part := _lines(edge)[0]) >= MIN_LINE_BYTES]
    in_private, in_public = (bare_lines(read_text_bytes(path)) for path in (private, public))
    private_text, public_text = b"\n".join(in_private), b"\n".join(in_public)
    missed = sum(part in private_text and part not in in_private and part not in public_text for part in parts)
    return missed - sum(part in in_private and part not in in_public and part in public_text for part in parts)


def _private_paths(copies: Iterable[WorkingCopy]) -> Iterator[str]:
    """Each private file, and with a final slash each private folder of installed packages."""
    for path in sorted((f"{copy.root}/{path}" for copy in copies for path in copy.private_paths()), key=_is_folder):
        if not _is_folder(path):
            if os.path.isfile(path):  # noqa: PTH113 - it survives loops; reading a pipe would block
                yield path
        elif path.split("/")[-2] in PACKAGE_FOLDERS:
            yield path
        else:
            yield from _walk(path, PACKAGE_FOLDERS)


def _walk(folder: str, not_entered: frozenset[str]) -> Iterator[str]:
    pending = [folder]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    if os.path.isfile(entry.path) if entry.is_symlink() else entry.is_file():  # noqa: PTH113
                        yield entry.path
                elif entry.name in not_entered:
                    yield entry.path + "/"
                elif entry.name not in ("__pycache__", ".git"):
                    pending.append(entry.path)


def _is_folder(path: str) -> bool:
    return path.endswith("/")
