"""Recognising the text of ignored and denied files, since editors do not always send a path.

1. Text that any public file has is public.
2. Unless its path is known to be public, text is refused if it is mostly one private file, or has grown from one.
3. If it is also mostly one public file, as a template is, only the lines that the private file adds are emptied.
4. In all other text, long passages of one private file and lines that set one of its unusual values are emptied.
5. While some private files are unread, unsaved text that could be theirs needs a public path.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codefilter.errors import InputError
from codefilter.languages import language_family
from codefilter.repository.fingerprints import STEP_BYTES, Fingerprints, FingerprintTable
from codefilter.repository.language_detection import detect_language
from codefilter.repository.shingles import distinct

# These count fingerprints, of which a line of code has about four.
MIN_MATCHES = 3
MIN_PASSAGE = 16
MAX_PASSAGE_GAP = 6
MIN_BULK_MATCHES = 24  # New code often has a few lines that some installed package has too.
MAX_EXTENDED = 16  # So many before the cursor may end in a word that was made longer.

MAX_GROWTH = 4  # Text may be this many times as long as the saved file that it grew from.
WHOLE_FILE_SHARE = 0.6

# Unrelated files share their imports.
_IMPORT = re.compile(rb"\n[ \t]*+(?:import |from [\w.]+ import |#include |using [\w.]+;)(?:\([^()]{0,4000}\)|.*)")
# The value of a variable in a .env file, or a literal that is more than a plain name or a media type.
_UNUSUAL_VALUE = re.compile(
    rb"""[=:](?:(?<=[A-Z_][A-Z\d]=)[^\s"'(]{6,200}| ?["'](?![A-Za-z_-]*["']|application/|text/)[^"'\n]{8,200})"""
    rb"(?<=[A-Za-z\d\x80-\xff])"
)


class PrivateTextError(InputError):
    def __init__(self, message: str = "This file is ignored or denied, so it is not sent to a model.") -> None:
        super().__init__(message)


@dataclass(frozen=True, eq=False)
class KnownFiles:
    """The fingerprints of the files of some working copies."""

    public: FingerprintTable
    private: FingerprintTable
    # A sample of the private packages, caches, large files and copies of public files. It is None until it is read.
    bulk: FingerprintTable | None


class TextMatch:
    """Consecutive pieces of one file, such as a prefix and a suffix, compared with the known files."""

    def __init__(self, pieces: Sequence[str], known: KnownFiles) -> None:
        self._pieces, self._known = pieces, known
        self._content = "".join(pieces).encode(errors="replace")
        self._fingerprints = Fingerprints(self._content)
        self._hashes = self._fingerprints.hashes
        self._unsaved = (~known.public.holds(self._hashes)).nonzero()[0]
        self.is_mostly_unsaved = 2 * len(self._unsaved) > len(self._hashes)

    def public_file(self) -> str:
        """The absolute path of a public file that has most of the text, or nothing."""
        path, count = self._known.public.best_match(self._hashes)
        return path if 2 * count > len(self._hashes) >= MIN_MATCHES else ""

    def may_be(self, public_path: str) -> bool:
        """Whether the text shares anything with this public file, or is too short to tell."""
        _, hashes = self._known.public.files.get(public_path, (None, ()))
        return len(self._hashes) < MIN_MATCHES or bool(np.isin(self._hashes, hashes).any())

    def matching_rows(self) -> list[int]:
        """The lines, counted from 0, that have any text that only private files have."""
        return self._rows(self._private)

    def private_rows(self, is_public: bool) -> list[int]:
        """The lines to empty, counted from 0. It raises PrivateTextError for the text of a private file."""
        if self.is_mostly_unsaved and not is_public:
            self._refuse_bulk_and_unread()
        if not len(self._private):
            return []
        found = [self._passages(), self._unusual_values()]
        if not is_public:
            found.append(self._closest_private_file())
        return self._rows(np.concatenate(found))

    @cached_property
    def _private(self) -> np.ndarray:
        """The indices of the fingerprints that only private files have."""
        known, unsaved = self._known, self._unsaved
        if not (len(unsaved) and known.private.files):
            return unsaved[:0]
        is_private = known.private.holds(self._hashes[unsaved])
        # Typing on at the end of a saved word changes its fingerprint, so shorter forms of the word are tried.
        cursor = len(self._pieces[0].encode(errors="replace"))
        recent = (~is_private & (self._fingerprints.ends[unsaved] <= cursor)).nonzero()[0][-MAX_EXTENDED:]
        shorter = self._fingerprints.shortened(unsaved[recent, None], np.arange(STEP_BYTES - 1, 0, -1))
        rows, columns = (known.private.holds(shorter) & ~known.public.holds(shorter)).nonzero()
        self._hashes[unsaved[recent[rows]]] = shorter[rows, columns]
        is_private[recent[rows]] = True
        return unsaved[is_private]

    @cached_property
    def _is_import(self) -> np.ndarray:
        bounds = [bound for found in _IMPORT.finditer(b"\n" + self._content) for bound in found.span()]
        return np.searchsorted(bounds, self._fingerprints.ends) % 2 == 1

    @cached_property
    def _value_bounds(self) -> list[int]:
        return [bound for found in _UNUSUAL_VALUE.finditer(self._content) for bound in found.span()]

    def _closest_private_file(self) -> np.ndarray:
        """Refuse the text if it is this file's. If it may be, return the fingerprints that the file adds."""
        known, hashes = self._known, self._hashes
        saved = known.private.files[known.private.best_match(distinct(hashes[self._private]))[0]][1]
        is_shared = saved[saved.searchsorted(hashes).clip(max=len(saved) - 1)] == hashes
        added, nothing = self._private[is_shared[self._private]], self._private[:0]
        shared_count, added_count = is_shared.sum(), len(distinct(hashes[added]))
        # A few shared imports say nothing, but a long list of them does.
        counts = ~self._is_import | (added_count >= MIN_PASSAGE and 2 * shared_count > len(hashes))
        is_most_of_text = 2 * is_shared[counts].sum() >= counts.sum() > 0
        is_most_of_file = len(saved) <= MAX_GROWTH * len(hashes) and (
            added_count >= WHOLE_FILE_SHARE * (~known.public.holds(saved)).sum()
        )
        if not (is_most_of_text or is_most_of_file):
            return nothing
        public_count = known.public.best_match(hashes)[1]
        if 2 * public_count > len(hashes) and is_most_of_text:  # This is a near tie.
            lacks_public_text = (~is_shared).sum() > (~is_shared[self._unsaved]).sum()
            if is_most_of_file and not lacks_public_text:
                raise PrivateTextError
            return added[counts[added]] if shared_count > public_count else nothing
        has_grown_from_file = is_most_of_file and public_count < shared_count >= len(hashes) / MAX_GROWTH
        evidence = added[counts[added]]
        is_in_value = np.searchsorted(self._value_bounds, self._fingerprints.ends[evidence]) % 2 == 1
        is_distinctive = len(distinct(hashes[evidence])) >= MIN_MATCHES or is_in_value.any()
        if has_grown_from_file or (is_most_of_text and is_distinctive):
            raise PrivateTextError
        return added if is_most_of_file and added_count >= MIN_MATCHES else nothing

    def _passages(self) -> np.ndarray:
        if len(self._private) < MIN_PASSAGE:
            return self._private[:0]
        private = self._private[~self._is_import[self._private]]
        is_first = np.zeros(len(self._hashes), bool)  # A line that is repeated does not make a passage.
        is_first[np.unique(self._hashes, return_index=True)[1]] = True
        indices, files = self._known.private.matches(self._hashes[private])
        stride = len(self._hashes) + MAX_PASSAGE_GAP
        places = np.sort(files * stride + private[indices])
        runs, indices = (np.diff(places, prepend=0) > MAX_PASSAGE_GAP).cumsum(), places % stride
        in_passage = indices[np.bincount(runs, is_first[indices])[runs] >= MIN_PASSAGE]
        return private[np.isin(self._hashes[private], self._hashes[in_passage])]

    def _unusual_values(self) -> np.ndarray:
        return self._private[np.isin(self._fingerprints.ends[self._private], self._value_bounds[1::2])]

    def _refuse_bulk_and_unread(self) -> None:
        if (bulk := self._known.bulk) is None:
            raise PrivateTextError("The ignored files are still being read. Try again shortly, or send the path.")
        hashes = distinct(self._hashes[self._unsaved[~self._is_import[self._unsaved]]])
        sample = hashes[bulk.is_sampled(hashes)]
        if bulk.best_match(sample)[1] >= max(len(sample) / 2, MIN_BULK_MATCHES / bulk.sampling):
            raise PrivateTextError
        if unread := bulk.unread | self._known.private.unread:
            language = detect_language(self._pieces[0], "".join(self._pieces[1:]))
            if language is None or language_family(language) in unread:
                raise PrivateTextError(
                    "The ignored and denied files are too large to tell this text from them. "
                    "Save the file, or send its path."
                )

    def _rows(self, indices: np.ndarray) -> list[int]:
        if not len(indices):
            return []
        line_ends = (np.frombuffer(self._content, np.uint8) == ord("\n")).nonzero()[0]
        return np.unique(line_ends.searchsorted(self._fingerprints.ends[indices])).tolist()
