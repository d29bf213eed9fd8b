"""Writes the kept lines, with a marker for each gap, within a length if one is given."""

import bisect
import itertools
from pathlib import Path
from typing import NamedTuple

from codefilter.denoise.log import Log, Mark, Value
from codefilter.denoise.references import find_references

# A gap costs the reader some attention, so it must save this much beyond its marker.
_MIN_SAVING_CHARS = 80
_COUNTED = {Mark.FAILURE: "error line", Mark.WARNING: "warning", Mark.SKIP: "skip"}
# A longer line keeps only its ends. Under a limit, one line takes at most this share of it.
_MAX_LINE_CHARS = 32_000
_MAX_LINE_SHARE = 1 / 4
# Copies become references, so lines of several times the limit may still fit.
_MAX_OVERBOOKING = 4


class Origin(NamedTuple):
    """Where a log is saved. A part of a running command's output starts after `lines_before` line feeds."""

    path: Path
    lines_before: int = 0
    # Whether an earlier part has already given the path.
    is_known: bool = False


def span(lines: range, offset: int = 0) -> str:
    return f"{lines.start + offset + 1}-{lines.stop + offset}"


def gaps_between(kept: list[int], length: int) -> list[range]:
    return [range(a + 1, b) for a, b in itertools.pairwise([-1, *kept, length]) if b > a + 1]


class Renderer:
    def __init__(self, log: Log, origin: Origin) -> None:
        self.log, self.origin = log, origin
        self.counted = {noun: log.marked(mark) for mark, noun in _COUNTED.items() if mark in log.marks}

    def render(self, kept: list[int], max_line: int = _MAX_LINE_CHARS, place: str | None = None) -> str:
        """`kept` is in order. The first marker gives `place`, by default the saved file's path."""
        log = self.log
        gaps = [(lines, self._note(lines)) for lines in gaps_between(kept, len(log))]
        offset = self.origin.lines_before
        gaps += [(lines, f"repeat of {span(source, offset)}") for lines, source in find_references(log, kept)]
        output: list[str] = []
        unsaid = [] if self.origin.is_known else [place or str(self.origin.path)]

        def mark(lines: range, note: str) -> None:
            if unsaid:
                output.append(f"[omitted lines {span(lines, offset)} ({note or self._kind(lines)}): {unsaid.pop()}]")
            else:
                output.append(f"[omitted {span(lines, offset)}{f' ({note})' if note else ''}]")

        def copy(lines: range) -> None:
            for index in lines:
                line = log.shown(index)
                if index in log.without_redraws:
                    mark(range(index, index + 1), "redraws")
                if len(line) > max_line:
                    output.append(line[: max_line * 2 // 3])
                    mark(range(index, index + 1), "the middle of the line")
                    line = line[len(line) - max_line // 3 :]
                output.append(line)

        position = 0
        for lines, note in sorted(gaps, key=lambda gap: gap[0].start):
            if log.size(lines) >= len(span(lines)) + len(note) + _MIN_SAVING_CHARS:
                copy(range(position, lines.start))
                mark(lines, note)
                position = lines.stop
        copy(range(position, len(log)))
        return "\n".join(output) + "\n" * log.ends_with_newline

    def fit(self, kept: list[int], limit: int) -> str:
        """The most valuable of the kept lines that fit in `limit` characters, with a notice if evidence had to go."""
        log = self.log
        max_line = min(int(limit * _MAX_LINE_SHARE), _MAX_LINE_CHARS)
        ranked = sorted(kept, key=log.values.__getitem__, reverse=True)
        evidence = sum(log.values[index] >= Value.EVIDENCE for index in ranked)
        sizes = list(itertools.accumulate(min(len(log.shown(index)), max_line) + 1 for index in ranked))
        # A long path gives way to the handle, which `recover` takes too.
        place = self.origin.path.stem if len(str(self.origin.path)) > limit / 3 else None

        def text_with(count: int) -> str:
            chosen = sorted(ranked[:count])
            clipped = sum(len(log.shown(i)) > max_line and log.values[i] >= Value.EVIDENCE for i in chosen)
            lost = max(0, evidence - count) + clipped
            notice = f"[over the length limit: {_count(lost, 'line')} of evidence had to go]\n" if lost else ""
            return notice + self.render(chosen, max_line, place)

        best = text_with(0)
        low, high = 0, bisect.bisect_right(sizes, _MAX_OVERBOOKING * limit)
        while low < high:
            middle = (low + high + 1) // 2
            if len(text := text_with(middle)) <= limit:
                low, best = middle, text
            else:
                high = middle - 1
        return best[:limit]

    def _note(self, lines: range) -> str:
        counts = {
            noun: bisect.bisect_left(indices, lines.stop) - bisect.bisect_left(indices, lines.start)
            for noun, indices in self.counted.items()
        }
        return ", ".join(_count(count, noun) for noun, count in counts.items() if count)

    def _kind(self, lines: range) -> str:
        marks = self.log.marks[lines.start : lines.stop]
        return max((Mark.OTHER, Mark.PASS, Mark.PROGRESS, Mark.REPEAT), key=marks.count)


def _count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
