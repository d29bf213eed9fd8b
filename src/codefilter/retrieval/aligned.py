"""Match the lines before the cursor one by one, and show what followed them elsewhere.

A window's bag of names shows that two places have the same topic, but lines that match in order predict which line
comes next. The best matches are then reranked by whether their next line would fit at the cursor.

Array names end in their dimensions: P positions, B lines back from one, T the query's terms, Q its parts.
"""

import math
from collections import defaultdict

import numpy as np

from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.aligned_weights import WEIGHTS
from codefilter.retrieval.chunks import Chunk, distinct
from codefilter.retrieval.files import Files, top_positions
from codefilter.retrieval.line_query import ABOVE, NEARBY, TYPED, LineQuery, line_query
from codefilter.retrieval.lines import line_index
from codefilter.retrieval.next_line import next_line_features
from codefilter.retrieval.terms import opens_run, packed, unpacked

# The first pass scores lines by how the query's parts match them and the lines above them.
LINE_WEIGHTS = (1.0, 0.55, 0.35, 0.25, 0.15, 0.1)  # The weights of the lines above the cursor, the nearest first.
TYPED_WEIGHT = 1.2  # The weight of what is typed on the cursor's line.
MIN_TYPED_IDF = 60.0  # Typed text with less squared IDF than this, about one rare name, counts for less.
NEARBY_WEIGHT = 0.6  # The weight of the names around the cursor, wherever they stand in the next line.
SHORTLIST_SIZE = 100
MIN_POSITIONS_PER_CHUNK = 6  # Neighbouring lines match too, and are dropped as overlaps.
# In a large repository it reads only the most telling postings, and then scores more lines than it needs, exactly.
MAX_POSTINGS, MAX_POSTINGS_OF_A_TERM = 40_000, 10_000
SURPLUS = 2
# The second pass reranks the shortlist.
MAX_LINE_SHIFT = 7  # When lines were added or left out, a match may lie up to this far above a position.

_PART_WEIGHTS = np.array([*LINE_WEIGHTS, TYPED_WEIGHT, NEARBY_WEIGHT], np.float32)
_LINES_BACK = np.array([*range(1, ABOVE + 1), 0, 0])  # How far above a position each part is matched.


class AlignedRetriever:
    def __init__(self, files: Files, params: RetrieveParams) -> None:
        self._files, self._params, self.lines = files, params, line_index(files)
        self._size = max(SHORTLIST_SIZE, MIN_POSITIONS_PER_CHUNK * params.top_k)

    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        """Scores are from 0 to 1 and do not depend on other lines, so a server can merge those of two indexes."""
        positions, texts, features = self.shortlist(cursor)
        logits = np.array([WEIGHTS[name] for name in features]) @ np.array(list(features.values()), float)
        # A line that occurs at several positions is shown once, at the likeliest, with the sum of their odds.
        odds: dict[str, float] = defaultdict(float)
        best_position: dict[str, int] = {}
        for index in np.argsort(-logits.round(5), kind="stable").tolist():
            odds[texts[index]] += math.exp(logits[index])
            best_position.setdefault(texts[index], positions[index])
        best_first = sorted(odds, key=odds.__getitem__, reverse=True)
        ranked = (self._chunk_at(best_position[text], round(odds[text] / (1 + odds[text]), 6)) for text in best_first)
        return distinct(ranked, self._params.top_k)

    def shortlist(self, cursor: Cursor) -> tuple[np.ndarray, list[str], dict[str, np.ndarray]]:
        """The positions of the lines that may be the cursor's, their texts, and each feature's values."""
        lines, query = self.lines, line_query(cursor.prefix, cursor.language)
        weights_TQ = self._weights(query)
        positions_P = self._likely_positions(cursor, query, weights_TQ)
        back_B = np.arange(MAX_LINE_SHIFT + 1)
        is_in_file_PB = back_B <= lines.lines_above(positions_P)[:, None]
        needed, which = np.unique((positions_P[:, None] - back_B) * is_in_file_PB, return_inverse=True)
        matches = lines.shared(needed, query.terms, weights_TQ)
        typed = matches[:, TYPED].copy()  # The line need only contain what is typed.
        matches /= lines.norms[needed, None]
        matches[:, TYPED] = typed
        matches_PBQ = matches[which.reshape(is_in_file_PB.shape)] * is_in_file_PB[..., None]
        scores_P = (matches_PBQ[:, _LINES_BACK, np.arange(len(_LINES_BACK))] * _PART_WEIGHTS).sum(1)

        best = top_positions(scores_P, self._size)
        positions_P, matches_PBQ = positions_P[best], matches_PBQ[best]
        texts = lines.texts(positions_P)
        features = _alignment_features(matches_PBQ) | next_line_features(query, lines, positions_P, texts)
        return positions_P, texts, features

    def _weights(self, query: LineQuery) -> np.ndarray:
        """What each term adds to a line's match with each part, before the line's own norm makes that a cosine."""
        weights_TQ = query.holds_TQ * self.lines.squared_idf(query.terms)[:, None]
        totals_Q = weights_TQ.sum(0)
        scales_Q = np.sqrt(np.where(totals_Q > 0, totals_Q, 1))
        scales_Q[TYPED] = max(totals_Q[TYPED], MIN_TYPED_IDF)
        return (weights_TQ / scales_Q).astype(np.float32)

    def _likely_positions(self, cursor: Cursor, query: LineQuery, weights_TQ: np.ndarray) -> np.ndarray:
        """The positions with the highest scores from the postings that give the most weight for their length."""
        lines, (terms, parts) = self.lines, weights_TQ.nonzero()
        starts, counts = (column[terms] for column in lines.postings.find(query.terms))
        gains = weights_TQ[terms, parts] * _PART_WEIGHTS[parts]
        order = np.argsort(counts / gains, kind="stable")
        counts = np.minimum(counts, MAX_POSTINGS_OF_A_TERM)
        order = order[counts[order].cumsum() <= MAX_POSTINGS]
        parts, counts = parts[order], counts[order]
        matched = lines.postings.rows(starts[order], counts)
        shares = gains[order].repeat(counts) / np.where((parts == TYPED).repeat(counts), 1, lines.norms[matched])
        keys = packed(matched + _LINES_BACK[parts].repeat(counts), shares.view(np.uint32))
        keys.sort()
        positions, shares = unpacked(keys)
        firsts = np.flatnonzero(opens_run(positions))
        positions, scores = positions[firsts].astype(np.intp), np.add.reduceat(shares.view(np.float32), firsts)
        offsets = positions.searchsorted(lines.offsets)
        scores[offsets[-1] :] = 0
        self._files.mask_hidden(cursor, scores, offsets)
        return np.sort(positions[top_positions(scores, SURPLUS * self._size)])

    def _chunk_at(self, position: int, score: float) -> Chunk:
        lines, file_id = self.lines, int(self.lines.file_of(np.asarray(position)))
        first = max(position - self._params.lines_before, lines.offsets[file_id])
        last = min(position + self._params.lines_after, lines.offsets[file_id + 1]) - 1
        return self._files.chunk(file_id, int(lines.rows[first]), int(lines.rows[last]) + 1, score, "aligned")


def _alignment_features(matches_PBQ: np.ndarray) -> dict[str, np.ndarray]:
    """Part 0 is the last line before the cursor, and line 1 the last before a position."""
    own_PQ, above_PBQ, parts = matches_PBQ[:, 0], matches_PBQ[:, 1:, :ABOVE], np.arange(ABOVE)
    return {
        "last_line": above_PBQ[:, 0, 0],
        "second_line": above_PBQ[:, 1, 1],
        "earlier_lines": above_PBQ[:, parts[2:], parts[2:]].sum(1),
        "lines_added": above_PBQ[:, 1:3, 0].max(1),
        "lines_left_out": above_PBQ[:, 0, 1:3].max(1),
        "lines_in_any_order": above_PBQ.max(1) @ 0.8**parts,
        "typed": own_PQ[:, TYPED],
        "nearby": own_PQ[:, NEARBY],
        "same_as_last": own_PQ[:, 0],
        "constant": np.ones(len(own_PQ)),
    }
