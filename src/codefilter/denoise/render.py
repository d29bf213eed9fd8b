"""Writes the kept lines, with a marker for each gap."""

from collections import Counter

from codefilter.denoise.log import Log
from codefilter.denoise.plan import Block, Plan

# A gap costs the reader some attention, so it must save this much beyond its marker.
_MIN_SAVING_CHARS = 40


def span(lines: range) -> str:
    return f"{lines.start + 1}-{lines.stop}"


def render(plan: Plan, omitted: list[Block], path: str) -> str:
    log = plan.log
    gaps = merge(omitted) + [(lines, f"repeat of {span(source)}") for lines, source in plan.references]
    output: list[str] = []
    position = 0
    for lines, note in sorted(gaps, key=lambda gap: gap[0].start):
        marker = _marker(lines, note, path)
        if log.size(lines) >= len(marker) + _MIN_SAVING_CHARS:
            _copy(log, range(position, lines.start), path, output)
            output.append(marker)
            position = lines.stop
    _copy(log, range(position, len(log)), path, output)
    return "\n".join(output) + "\n" * log.ends_with_newline


def _marker(lines: range, note: str, path: str) -> str:
    return f"[omitted lines {span(lines)} ({note}): {path}]"


def _copy(log: Log, lines: range, path: str, output: list[str]) -> None:
    for index in lines:
        if index in log.without_redraws:
            output.append(_marker(range(index, index + 1), "redraws", path))
        output.append(log.shown(index))


def merge(blocks: list[Block]) -> list[tuple[range, str]]:
    """The lines of each run of adjacent blocks, with the commonest kind among its blocks."""
    runs: list[list[Block]] = []
    for block in sorted(blocks, key=lambda block: block.lines.start):
        if runs and runs[-1][-1].lines.stop == block.lines.start:
            runs[-1].append(block)
        else:
            runs.append([block])
    return [
        (range(run[0].lines.start, run[-1].lines.stop), Counter(block.kinds[0] for block in run).most_common()[0][0])
        for run in runs
    ]
