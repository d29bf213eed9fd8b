"""Finds kept text that is an exact copy of earlier kept text. A reference to the first copy loses nothing."""

from typing import NamedTuple

from codefilter.denoise.log import NOMINATED, Log

_MIN_COPY_CHARS = 200


class Reference(NamedTuple):
    lines: range
    source: range


def find_references(log: Log) -> list[Reference]:
    # A runner's failure is replaced whole or not at all, so two that differ anywhere both stay whole.
    references = []
    first_copies: dict[tuple[str, ...], range] = {}
    # A line is usable if it is kept and is not yet part of a reference.
    usable = bytearray(mark not in NOMINATED for mark in log.marks)
    for body in sorted(log.failures, key=lambda body: body.start):
        if not body or not all(usable[body.start : body.stop]):
            continue
        usable[body.start : body.stop] = bytes(len(body))
        source = first_copies.setdefault(tuple(log.lines[body.start : body.stop]), body)
        if source != body:
            references.append(Reference(body, source))
    return references + _copied_runs(log.lines, usable)


def _copied_runs(lines: list[str], usable: bytearray) -> list[Reference]:
    references = []
    first: dict[str, int] = {}
    latest: dict[str, int] = {}
    index = 0
    while index < len(lines):
        line = lines[index]
        if usable[index] and line in first:
            size, length, source = max(_match(lines, usable, start, index) for start in (first[line], latest[line]))
            if size >= _MIN_COPY_CHARS:
                references.append(Reference(range(index, index + length), range(source, min(source + length, index))))
                usable[index : index + length] = bytes(length)
                index += length
                continue
        if usable[index] and line.strip():
            first.setdefault(line, index)
            latest[line] = index
        index += 1
    return references


def _match(lines: list[str], usable: bytearray, source: int, start: int) -> tuple[int, int, int]:
    """How far the text at `start` repeats that at `source`. They overlap if a block repeats many times."""
    size = length = 0
    while start + length < len(lines) and usable[start + length] and usable[source + length]:
        if lines[start + length] != lines[source + length]:
            break
        size += len(lines[start + length]) + 1
        length += 1
    return size, length, source
