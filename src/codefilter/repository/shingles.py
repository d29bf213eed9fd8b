"""What "the same code" means: a text as the set of its runs of five tokens.

A token is a word or one mark of punctuation. Spacing, line ends, whole-line comments and an opening block comment or
docstring do not count, so a shared licence header makes no two files alike, and a new one hides no copy.
"""

import re

import numpy as np
from numpy.typing import NDArray

from codefilter.languages import LANGUAGES

Hashes = NDArray[np.uint64]

SHINGLE_TOKENS = 5
MAX_TOKEN_BYTES = 64  # A longer token counts by its start.
MIN_SHINGLES = 24  # With fewer, as in `import os` or a bare setup.py, being alike is no sign of copying.

_MARKERS = b"|".join(sorted({re.escape(language.line_comment.encode()) for language in LANGUAGES.values()}))
_COMMENT_LINE = re.compile(rb"\n[ \t]*+(?:" + _MARKERS + rb")[^\n]*+")
_OPENING_BLOCK = re.compile(rb"""\s*+(?:/\*.*?\*/|[ru]?("{3}|'{3}).*?\1)""", re.DOTALL)
_SPACE, _LETTER, _MARK = range(3)
_CLASSES = bytes(
    _SPACE if byte <= 32 else _LETTER if byte > 127 or chr(byte).isalnum() or chr(byte) == "_" else _MARK
    for byte in range(256)
)
_WORDS_ONLY = _CLASSES.replace(bytes([_MARK]), bytes([_SPACE]))
_WORD_BYTES = 8
_FIRST_BYTES = np.array([256**count - 1 for count in range(_WORD_BYTES + 1)], np.uint64)
_ODD = np.uint64(0x9E3779B97F4A7C15)


def code_of(text: str) -> bytes:
    """The part of `text`, which has LF line ends, that is compared."""
    code = _COMMENT_LINE.sub(b"", b"\n" + text.encode(errors="replace"))
    header = _OPENING_BLOCK.match(code)
    return code[header.end() :] if header else code


def shingles_of(text: str) -> Hashes:
    """Sorted, distinct hashes of the text's shingles; none if it is too slight to call a copy."""
    return _shingles(text, _CLASSES, MIN_SHINGLES)


def word_shingles_of(text: str) -> Hashes:
    """Of its words alone, which no formatter changes. They are stored, so the hash function must never change."""
    return _shingles(text, _WORDS_ONLY, 1)


def _shingles(text: str, byte_classes: bytes, min_count: int) -> Hashes:
    """No token is ever made as an object: NumPy reads the text in words of eight bytes and hashes all at once."""
    code = b" " + code_of(text) + b" " * _WORD_BYTES
    classes = np.frombuffer(code.translate(byte_classes), np.uint8)
    boundary = (classes[1:] != classes[:-1]) | (classes[1:] == _MARK)
    edges = boundary.nonzero()[0] + 1
    tokens = (classes.take(edges) != _SPACE).nonzero()[0]
    if len(tokens) < min_count + SHINGLE_TOKENS - 1:
        return np.empty(0, np.uint64)
    token_hashes = _hash_spans(code, edges.take(tokens), edges.take(tokens + 1))
    count = len(tokens) - SHINGLE_TOKENS + 1
    hashes = token_hashes[:count].copy()
    for offset in range(1, SHINGLE_TOKENS):
        hashes *= _ODD
        hashes += token_hashes[offset : offset + count]
    hashes = distinct(hashes)
    return hashes if len(hashes) >= min_count else hashes[:0]


def distinct(hashes: Hashes) -> Hashes:
    """Like `np.unique`, which is several times slower on hashes."""
    ordered = np.sort(hashes)
    return np.concatenate([ordered[:1], ordered[1:].compress(ordered[1:] != ordered[:-1])])


def spans(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The ranges of `counts` numbers from each of the `starts`, end to end."""
    ends = counts.cumsum(dtype=np.intp)
    return (starts - ends + counts).repeat(counts) + np.arange(ends[-1] if len(ends) else 0)


def jaccard(first: Hashes, second: Hashes) -> float:
    merged = np.concatenate((first, second))
    merged.sort(kind="stable")  # This merges the two sorted runs in one pass.
    shared = int(np.count_nonzero(merged[1:] == merged[:-1]))
    return shared / (len(merged) - shared)


def _hash_spans(code: bytes, starts: NDArray[np.intp], ends: NDArray[np.intp]) -> Hashes:
    word_at = np.ndarray(len(code) - _WORD_BYTES + 1, "<u8", code, strides=(1,))  # A word starts at every byte.
    lengths = ends - starts
    hashes = mix(word_at[starts] & _FIRST_BYTES.take(lengths, mode="clip"))
    longer = (lengths > _WORD_BYTES).nonzero()[0]
    for offset in range(_WORD_BYTES, MAX_TOKEN_BYTES, _WORD_BYTES):
        if not len(longer):
            break
        left = lengths.take(longer) - offset
        words = word_at[starts.take(longer) + offset] & _FIRST_BYTES.take(left, mode="clip")
        hashes[longer] = mix(hashes.take(longer) + words)
        longer = longer.compress(left > _WORD_BYTES)
    return hashes


def mix(values: Hashes) -> Hashes:
    values *= _ODD
    values ^= values >> np.uint64(32)
    values *= _ODD
    return values
