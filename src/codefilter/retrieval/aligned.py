"""Match the lines before the cursor one by one, and show what followed them elsewhere.

A window's bag of names says that two places are about the same thing. Lines that match in order say which line comes
next. The best matches are then ranked by whether their next line would fit at the cursor.
"""

import math
from collections import defaultdict

import numpy as np

from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.aligned_weights import WEIGHTS
from codefilter.retrieval.chunks import Chunk, distinct
from codefilter.retrieval.files import Files, best_places
from codefilter.retrieval.lines import Lines, terms, words
from codefilter.retrieval.next_line import ENCLOSING_LINES, Expectation

# The first pass, over every line.
LINE_WEIGHTS = (1.0, 0.55, 0.35, 0.25, 0.15, 0.1)  # the last line first
TYPED_WEIGHT = 1.2  # of the cursor's own line, once enough of it is typed
TYPED_ENOUGH = 60.0  # in squared IDF: about one rare name
NEARBY_WEIGHT = 0.6  # of the names around the cursor, wherever they stand in the next line
SHORTLIST = 100
PLACES_A_CHUNK = 6  # at least: neighbouring lines match too, and are dropped as overlaps
# The second.
SLIPPED_LINES = 7  # how far above a place a line may match, when lines were added or left out


class AlignedRetriever:
    def __init__(self, files: Files, params: RetrieveParams) -> None:
        self._files, self._params, self.lines = files, params, Lines(files)

    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        """A score is from 0 to 1, and owes nothing to rival lines: a server merges those of two indexes."""
        places, evidence = self.shortlist(cursor)
        logits = [sum(WEIGHTS[name] * value for name, value in own.items()) for own in evidence]
        # A line that several places agree on is shown once, at the likeliest of them, with the sum of their odds.
        odds: dict[str, float] = defaultdict(float)
        shown_at: dict[str, int] = {}
        for at in np.argsort(-np.array(logits), kind="stable"):
            text = self.lines.texts[places[at]].strip()
            odds[text] += math.exp(logits[at])
            shown_at.setdefault(text, places[at])
        best_first = sorted(odds, key=odds.__getitem__, reverse=True)
        ranked = (self._shown(shown_at[text], round(odds[text] / (1 + odds[text]), 6)) for text in best_first)
        return distinct(ranked, self._params.top_k)

    def shortlist(self, cursor: Cursor) -> tuple[list[int], list[dict[str, float]]]:
        """The places whose lines may be the cursor's, and the evidence for each."""
        lines, expected = self.lines, Expectation(cursor)
        above = expected.above[::-1][: len(LINE_WEIGHTS)]
        cosines = np.zeros((len(LINE_WEIGHTS), len(lines.texts)), np.float32)
        for back, line in enumerate(above):
            cosines[back] = lines.cosines(terms(line))
        held, weight = lines.shared(terms(expected.typed))
        typed = held / max(weight, TYPED_ENOUGH)  # the line need only hold what is typed
        nearby = lines.cosines({word for line in (expected.typed, *above[:4]) for word in words(line)})
        scores = TYPED_WEIGHT * typed + NEARBY_WEIGHT * nearby
        for back, (own, share) in enumerate(zip(cosines, LINE_WEIGHTS, strict=True), 1):
            scores[back:] += share * own[:-back] * (lines.depths[back:] >= back)
        self._files.hide(cursor, scores, lines.firsts)
        places = best_places(scores, max(SHORTLIST, PLACES_A_CHUNK * self._params.top_k))

        evidence = []
        for place in places:
            text, before = lines.texts[place], lines.above(place, ENCLOSING_LINES)
            follows_blank = bool(before) and lines.rows[place] - lines.rows[place - 1] > 1
            evidence.append(
                _matches(cosines[:, place - min(len(before), SLIPPED_LINES) : place])
                | {"typed": typed[place], "nearby": nearby[place], "same_as_last": cosines[0, place], "constant": 1}
                | expected.evidence(text, before, follows_blank)
            )
        return places, evidence

    def _shown(self, place: int, score: float) -> Chunk:
        lines, number = self.lines, self.lines.file_of(place)
        first = max(place - self._params.lines_before, lines.firsts[number])
        last = min(place + self._params.lines_after, lines.firsts[number + 1]) - 1
        return self._files.chunk(number, int(lines.rows[first]), int(lines.rows[last]) + 1, score, "aligned")


def _matches(cosines: np.ndarray) -> dict[str, float]:
    """From the cosines of the cursor's last lines, as rows, with the lines above a place, in their order."""
    nearest_first = [[*reversed(row), *[0.0] * SLIPPED_LINES] for row in cosines.tolist()]
    last, second, third, *_ = nearest_first
    return {
        "last_line": last[0],
        "second_line": second[1],
        "earlier_lines": sum(row[back] for back, row in enumerate(nearest_first[2:], 2)),
        "lines_added": max(last[1:3]),
        "lines_left_out": max(second[0], third[0]),
        "lines_in_any_order": sum(0.8**back * max(row) for back, row in enumerate(nearest_first)),
    }
