"""Finds kept text that is an exact copy of earlier kept text. A reference to the first copy loses nothing."""

from typing import NamedTuple

from codefilter.denoise.log import MAX_LINE_CHARS, Log, Value

_MIN_COPY_CHARS = 200


class Reference(NamedTuple):
    lines: range
    source: range


def find_references(log: Log, kept: list[int]) -> list[Reference]:
    """Lines are compared without their prefixes. `kept` is in order."""
    # A line is usable if it is kept and is not yet part of a reference.
    usable = set(kept)
    references = []
    first_copies: dict[tuple[str, ...], range] = {}
    # A runner's failure is replaced whole or not at all, so two that differ anywhere both stay whole.
    for _, body in sorted(log.failures, key=lambda failure: failure[0].start):
        if body and usable.issuperset(body) and log.whole.issuperset(body):
            usable.difference_update(body)
            source = first_copies.setdefault(tuple(_text(log, index) for index in body), body)
            if source != body:
                references.append(Reference(body, source))
    # The last lines always stand as they are.
    usable = {index for index in usable if log.values[index] < Value.ESSENTIAL}
    return references + _copied_runs(log, kept, usable)


def _text(log: Log, index: int) -> str:
    return log.views[index] if len(log.lines[index]) <= MAX_LINE_CHARS else log.lines[index]


def _copied_runs(log: Log, kept: list[int], usable: set[int]) -> list[Reference]:
    references = []
    first: dict[str, int] = {}
    latest: dict[str, int] = {}
    for index in kept:
        if index not in usable or not (line := _text(log, index)):
            continue
        if line in first:
            length, source = max((_match(log, usable, start, index), start) for start in (first[line], latest[line]))
            copy = range(index, index + length)
            if log.size(copy) >= _MIN_COPY_CHARS:
                references.append(Reference(copy, range(source, min(source + length, index))))
                usable.difference_update(copy)
                continue
        first.setdefault(line, index)
        latest[line] = index
    return references


def _match(log: Log, usable: set[int], source: int, start: int) -> int:
    """How many lines from `start` repeat those from `source`. They overlap if a block repeats many times."""
    length = 0
    while start + length in usable and source + length in usable:
        if _text(log, start + length) != _text(log, source + length):
            break
        length += 1
    # A heading stays if a line under it does.
    heading = log.headings.get(start + length, -1)
    return heading - start if heading >= start else length
