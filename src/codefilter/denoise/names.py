"""Values the lines that share a rare name with an error. The cause of a failure is often such an ordinary line."""

import bisect
import math
import re
from collections import defaultdict

from codefilter.denoise.log import Log, Value
from codefilter.denoise.task import stop_words

_NAME = re.compile(r"[a-z]{3,}")
_MAX_ERRORS = 60
_MAX_NAMES = 16
_FEW = 3
_MAX_LINES_PER_NAME = 15
# A name on a larger share of the log's shapes does not point at any of them.
_MAX_SHARE = 0.04
_MAX_READ_CHARS = 300
_MAX_SHAPES = 100_000


def value_shared_names(log: Log, errors: list[int]) -> None:
    # The most valuable errors count most. The folders in an error's place are not what it is about.
    in_errors: dict[str, float] = defaultdict(float)
    for rank, index in enumerate(errors[:_MAX_ERRORS]):
        for name in _names(" ".join(word.rpartition("/")[2] for word in log.views[index].split())):
            in_errors[name] += 1 / (1 + rank / 4)
    if not in_errors:
        return
    # For each word, the first line of each shape that holds it and is not yet evidence.
    places = defaultdict(list)
    for shape, lines in list(log.shapes.items())[-_MAX_SHAPES:]:
        if log.values[lines[0]] < Value.EVIDENCE:
            for word in _names(shape):
                places[word].append(lines[0])
    words = sorted(places)
    ranked = []
    for name in in_errors.keys() - stop_words():
        # `tls` also names `tlsconfig`.
        relatives = words[bisect.bisect_left(words, name) : bisect.bisect_left(words, name + "{")]
        count = sum(len(places[word]) for word in relatives)
        if 0 < count <= max(_FEW, _MAX_SHARE * len(log.shapes)):
            weight = math.log2(1 + in_errors[name]) * math.log2(1 + len(log.shapes) / count)
            ranked.append((-weight, name, count, relatives))
    for rank, (_, name, count, relatives) in enumerate(sorted(ranked)[:_MAX_NAMES]):
        # The first mention of each word is where it was fetched, built or set.
        firsts = [places[word][0] for word in relatives]
        lines = list(dict.fromkeys(firsts + places.get(name, [])[::-1]))
        is_rare = count <= _MAX_LINES_PER_NAME
        for order, index in enumerate(lines[:_MAX_LINES_PER_NAME]):
            is_evidence = count <= _FEW or (rank < _MAX_NAMES / 2 and (is_rare or order < len(firsts) <= _FEW))
            value = Value.EVIDENCE + 1 if is_evidence else Value.EVIDENCE - 1 - (rank + order) / 2
            log.raise_to(value, [index], "shares a rare name with an error")


def _names(view: str) -> set[str]:
    return set(_NAME.findall(view[:_MAX_READ_CHARS].lower()))
