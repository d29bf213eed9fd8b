"""Finds repetition in any tool's output, by what is left of a line when its values are masked."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from codefilter.denoise.wording import is_activity

# A word with a digit, a slash or an inner dot is a value: a number, version, path, address or hash.
_VALUE = re.compile(r"(?<![A-Za-z_+~@-])[A-Za-z_+~@-]*+(?:[0-9/\\]|\.[A-Za-z_])[\w.+~@%/\\-]*+", re.ASCII)
_QUOTED_NAME = re.compile("(?<!\\w)[`'\u2018]\\w+[`'\u2019]")
# A position is a name, not a status, once this many different words have stood in it.
_MIN_DISTINCT_NAMES = 6
_MAX_WORDS = 12
# Long lines, such as compiler commands, are alike if they begin alike.
_MAX_TEMPLATE_CHARS = 300
_WINDOW_ROWS = 2_000


@functools.lru_cache(maxsize=4_096)
def template(view: str) -> str:
    return " ".join(_VALUE.sub("*", view[:_MAX_TEMPLATE_CHARS]).split())


def group(shapes: Iterable[tuple[str, list[int]]], *, by_name: bool) -> list[list[int]]:
    """Group lines that differ only in values, or in values and a name (`Collecting flask`, `Collecting rich`).

    Unless `by_name`, only a name in quotes may differ.
    """
    members = defaultdict(list)
    for shape, lines in shapes:
        members[template(shape if by_name else _QUOTED_NAME.sub("*", shape))].extend(lines)
    keys = {shape: list(_generalisations(shape)) if by_name else [] for shape in members}
    variety = Counter(itertools.chain.from_iterable(keys.values()))
    merged = defaultdict(list)
    for shape, lines in members.items():
        merged[next((key for key in keys[shape] if variety[key] >= _MIN_DISTINCT_NAMES), shape)].extend(lines)
    return [sorted(lines) for lines in merged.values()]


def _generalisations(shape: str) -> Iterator[str]:
    words = shape.split(" ")
    if 2 <= len(words) <= _MAX_WORDS:
        for position in range(len(words)):
            rest = " ".join([*words[:position], "\n", *words[position + 1 :]])
            # Without a word in common, lines are a list of names and not one message.
            if rest.strip("\n *-+>#:,=|"):
                yield rest
    if is_activity(shape):
        yield f"{words[0]}\n\n{len(words)}"


def outliers(views: list[str], indices: list[int], *, spikes: bool, measured: bool = False) -> Iterator[int]:
    """Lines with a rare value in a steady field (one 500 among 200s), or a number far from the others.

    A `measured` series moves smoothly, so a smaller jump counts.
    """
    for start in range(0, len(indices), _WINDOW_ROWS):
        rows = indices[max(0, min(start, len(indices) - _WINDOW_ROWS)) : start + _WINDOW_ROWS]
        if len(rows) < 20:
            return
        for column in zip(*(views[index][:_MAX_TEMPLATE_CHARS].split() for index in rows), strict=False):
            counts = Counter(column)
            if len(counts) == 1:
                continue
            if len(counts) <= 4:
                yield from (index for index, value in zip(rows, column, strict=True) if counts[value] * 20 <= len(rows))
            elif (spikes or measured) and re.fullmatch(r"(?:\w+[=:])?[\d.]+m?s?", column[0]):
                yield from _spikes(rows, column, measured)
            # One empty result among full ones is an outlier, unless it is where a count starts.
            is_lone_zero = counts["0"] == 1 and column[0] != "0"
            if is_lone_zero and all(value.isdecimal() and len(value) > 2 for value in counts.keys() - {"0"}):
                yield rows[column.index("0")]


def _spikes(rows: list[int], column: tuple[str, ...], measured: bool) -> list[int]:
    number = re.compile(r"(?:\w+[=:])?(\d+(?:\.\d+)?)").match
    values = [float(match[1]) if (match := number(value)) else 0.0 for value in column]
    percentile_90 = sorted(values)[len(values) * 9 // 10]
    limit = (3 if measured else 10) * percentile_90
    spikes = [(value, index) for index, value in zip(rows, values, strict=True) if value > limit > 0]
    return [index for _, index in sorted(spikes, reverse=True)[:5]]
