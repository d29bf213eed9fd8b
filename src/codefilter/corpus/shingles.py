"""What "the same code" means: a text as the set of its runs of five tokens.

A token is a word or one mark of punctuation. Spacing, line ends, whole-line comments and an opening block comment or
docstring do not count, so a shared licence header makes no two files alike, and a new one hides no copy.
"""

import re
from functools import cache

import numpy as np
from numpy.typing import NDArray

from codefilter.languages import LANGUAGES

Hashes = NDArray[np.uint64]

SHINGLE_TOKENS = 5
MIN_SHINGLES = 24  # with fewer, as in `import os` or a bare setup.py, being alike is no sign of copying

_MARKERS = b"|".join(sorted({re.escape(language.line_comment.encode()) for language in LANGUAGES.values()}))
_COMMENT_LINE = re.compile(rb"\n[ \t]*+(?:" + _MARKERS + rb")[^\n]*+")
_OPENING_BLOCK = re.compile(rb"""\s*+(?:/\*.*?\*/|[ru]?("{3}|'{3}).*?\1)""", re.DOTALL)
_SPACE = bytes(range(33))
_WORD, _MARK = 1, 2
_CLASSES = bytes(
    0 if byte in _SPACE else _WORD if byte > 127 or chr(byte).isalnum() or chr(byte) == "_" else _MARK
    for byte in range(256)
)
_BASE = 0x9E3779B97F4A7C15  # odd, so it has an inverse modulo 2**64
_MIXER = np.uint64(0xBF58476D1CE4E5B9)


def code_of(text: str) -> bytes:
    """The part of `text`, which has LF line ends, that is compared."""
    code = _COMMENT_LINE.sub(b"", b"\n" + text.encode(errors="replace"))
    header = _OPENING_BLOCK.match(code)
    return code[header.end() :] if header else code


def shingles_of(text: str) -> Hashes:
    """Sorted, distinct hashes of the text's shingles; none if it is too slight to call a copy.

    No token is ever made. With running sums of byte * BASE**position, the polynomial hash of any span is one
    subtraction and one multiplication, so NumPy hashes all of a file's shingles at once.
    """
    code = b" " + code_of(text)
    classes = np.frombuffer(code.translate(_CLASSES), np.uint8)
    current = classes[1:]
    starts_token = (current == _MARK) | (current != classes[:-1])
    solid = np.frombuffer(code.translate(None, _SPACE), np.uint8)
    bounds = np.append(np.flatnonzero(starts_token[current != 0]), len(solid))
    if len(bounds) < MIN_SHINGLES + SHINGLE_TOKENS:
        return np.empty(0, np.uint64)
    powers, inverse_powers = _powers(len(solid).bit_length())
    sums = np.zeros(len(solid) + 1, np.uint64)
    np.cumsum(solid * powers[: len(solid)], out=sums[1:])
    at_bounds = sums[bounds]
    hashes = (at_bounds[SHINGLE_TOKENS:] - at_bounds[:-SHINGLE_TOKENS]) * inverse_powers[bounds[:-SHINGLE_TOKENS]]
    hashes ^= hashes >> np.uint64(32)  # a polynomial's low bits are weak
    hashes *= _MIXER
    hashes.sort()
    distinct = hashes[np.append(True, hashes[1:] != hashes[:-1])]
    return distinct if len(distinct) >= MIN_SHINGLES else distinct[:0]


def jaccard(first: Hashes, second: Hashes) -> float:
    merged = np.concatenate((first, second))
    merged.sort(kind="stable")  # merges the two sorted runs in one pass
    shared = int(np.count_nonzero(merged[1:] == merged[:-1]))
    return shared / (len(merged) - shared)


@cache
def _powers(bits: int) -> tuple[Hashes, Hashes]:
    base, inverse = (np.full(1 << bits, factor, np.uint64) for factor in (_BASE, pow(_BASE, -1, 1 << 64)))
    return np.cumprod(base), np.cumprod(inverse)
