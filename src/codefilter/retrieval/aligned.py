"""Match the lines before the cursor one by one, and show what followed them elsewhere.

A window's bag of names shows that two places have the same topic, but lines that match in order predict which line
comes next. The best matches are then reranked by whether their next line would fit at the cursor.
"""

import math
from collections import defaultdict

import numpy as np

from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.aligned_weights import WEIGHTS
from codefilter.retrieval.chunks import Chunk, distinct
from codefilter.retrieval.files import Files, top_positions
from codefilter.retrieval.lines import line_index, terms, words
from codefilter.retrieval.next_line import ENCLOSING_LINES, NextLineFeatures

# The first pass scores every line of the repository.
LINE_WEIGHTS = (1.0, 0.55, 0.35, 0.25, 0.15, 0.1)  # The weights of the lines above the cursor, the nearest first.
TYPED_WEIGHT = 1.2  # The weight of what is typed on the cursor's line.
MIN_TYPED_IDF = 60.0  # Typed text with less squared IDF than this, about one rare name, counts for less.
NEARBY_WEIGHT = 0.6  # The weight of the names around the cursor, wherever they stand in the next line.
SHORTLIST_SIZE = 100
MIN_POSITIONS_PER_CHUNK = 6  # Neighbouring lines match too, and are dropped as overlaps.
# The second pass reranks the shortlist.
MAX_LINE_SHIFT = 7  # When lines were added or left out, a match may lie up to this far above a position.


class AlignedRetriever:
    def __init__(self, files: Files, params: RetrieveParams) -> None:
        self._files, self._params, self.lines = files, params, line_index(files)

    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        """Scores are from 0 to 1 and do not depend on other lines, so a server can merge those of two indexes."""
        positions, features = self.shortlist(cursor)
        logits = [sum(WEIGHTS[name] * value for name, value in line_features.items()) for line_features in features]
        # A line that occurs at several positions is shown once, at the likeliest, with the sum of their odds.
        odds: dict[str, float] = defaultdict(float)
        best_position: dict[str, int] = {}
        for index in np.argsort(-np.array(logits), kind="stable"):
            text = self.lines.texts[positions[index]].strip()
            odds[text] += math.exp(logits[index])
            best_position.setdefault(text, positions[index])
        best_first = sorted(odds, key=odds.__getitem__, reverse=True)
        ranked = (self._chunk_at(best_position[text], round(odds[text] / (1 + odds[text]), 6)) for text in best_first)
        return distinct(ranked, self._params.top_k)

    def shortlist(self, cursor: Cursor) -> tuple[list[int], list[dict[str, float]]]:
        """The positions of the lines that may be the cursor's, and the features of each."""
        lines, next_line = self.lines, NextLineFeatures(cursor)
        above = next_line.above[::-1][: len(LINE_WEIGHTS)]
        cosines = np.zeros((len(LINE_WEIGHTS), len(lines.texts)), np.float32)
        for back, line in enumerate(above):
            cosines[back] = lines.cosines(terms(line))
        typed_overlap, typed_idf = lines.shared(terms(next_line.typed))
        typed = typed_overlap / max(typed_idf, MIN_TYPED_IDF)  # The line need only contain what is typed.
        nearby = lines.cosines({word for line in (next_line.typed, *above[:4]) for word in words(line)})
        scores = TYPED_WEIGHT * typed + NEARBY_WEIGHT * nearby
        for back, (line_cosines, line_weight) in enumerate(zip(cosines, LINE_WEIGHTS, strict=True), 1):
            scores[back:] += line_weight * line_cosines[:-back] * (lines.lines_above[back:] >= back)
        self._files.mask_hidden(cursor, scores, lines.offsets)
        positions = top_positions(scores, max(SHORTLIST_SIZE, MIN_POSITIONS_PER_CHUNK * self._params.top_k))

        features = []
        for position in positions:
            text, before = lines.texts[position], lines.above(position, ENCLOSING_LINES)
            after_blank = bool(before) and lines.rows[position] - lines.rows[position - 1] > 1
            alignment = _alignment_features(cosines[:, position - min(len(before), MAX_LINE_SHIFT) : position])
            first_pass = {"typed": typed[position], "nearby": nearby[position], "same_as_last": cosines[0, position]}
            features.append({**alignment, **first_pass, "constant": 1} | next_line.features(text, before, after_blank))
        return positions, features

    def _chunk_at(self, position: int, score: float) -> Chunk:
        lines, file_id = self.lines, self.lines.file_of(position)
        first = max(position - self._params.lines_before, lines.offsets[file_id])
        last = min(position + self._params.lines_after, lines.offsets[file_id + 1]) - 1
        return self._files.chunk(file_id, int(lines.rows[first]), int(lines.rows[last]) + 1, score, "aligned")


def _alignment_features(cosines: np.ndarray) -> dict[str, float]:
    """`cosines[i, j]` compares the i-th line back from the cursor with the j-th of the lines above a position."""
    nearest_first = [[*reversed(row), *[0.0] * MAX_LINE_SHIFT] for row in cosines.tolist()]
    last, second, third, *_ = nearest_first
    return {
        "last_line": last[0],
        "second_line": second[1],
        "earlier_lines": sum(row[back] for back, row in enumerate(nearest_first[2:], 2)),
        "lines_added": max(last[1:3]),
        "lines_left_out": max(second[0], third[0]),
        "lines_in_any_order": sum(0.8**back * max(row) for back, row in enumerate(nearest_first)),
    }
