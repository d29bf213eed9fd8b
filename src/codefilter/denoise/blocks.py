"""Splits the lines that the ranking would leave out into blocks, for a judge to decide on."""

from collections import Counter
from typing import NamedTuple

from codefilter.denoise.log import Log, Mark
from codefilter.denoise.render import gaps_between

# A span shorter than this saves nothing once its marker is written.
_MIN_SPAN_CHARS = 120


class Block(NamedTuple):
    """A run of nominated lines. `kinds` are their marks, the commonest first."""

    lines: range
    kinds: tuple[str, ...]


class Nominations(NamedTuple):
    log: Log
    # These blocks need no judge.
    plain_progress: list[Block]
    candidates: list[Block]

    def kept_without(self, omitted: list[Block]) -> list[int]:
        """The lines that stay once plain progress and the `omitted` candidates go."""
        gone = {index for block in self.plain_progress + omitted for index in block.lines}
        # A block that stays needs its heading.
        gone -= {heading for index, heading in self.log.headings.items() if index not in gone}
        return [index for index in range(len(self.log)) if index not in gone]


def nominate(log: Log, kept: list[int], block_size: int, wants_progress: bool) -> Nominations:
    nominations = Nominations(log, [], [])
    for gap in gaps_between(kept, len(log)):
        start = gap.start
        for index in gap if log.size(gap) >= _MIN_SPAN_CHARS else ():
            lines = range(start, index + 1)
            if log.size(lines) >= block_size or lines.stop == gap.stop:
                marks = Counter(log.marks[start : lines.stop]).most_common()
                kinds = tuple(mark for mark, _ in marks if mark != Mark.BLANK) or (Mark.PROGRESS,)
                is_plain = kinds == (Mark.PROGRESS,) and not wants_progress
                (nominations.plain_progress if is_plain else nominations.candidates).append(Block(lines, kinds))
                start = lines.stop
    return nominations
