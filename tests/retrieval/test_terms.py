from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from codefilter.languages import IDENTIFIER, NAME_PART, WORD
from codefilter.retrieval.terms import ScannedText

TEXTS = st.text("abzABZ_09 \t\n\x0c.(é漢€٣\ud800", max_size=80)


def hash_of(word):
    return ScannedText(word).words[0]


@given(TEXTS)
def test_array_operations_find_what_the_regular_expressions_do(text):
    scanned = ScannedText(text)
    lines = {row: line for row, line in enumerate(text.split("\n")) if line.strip()}
    assert scanned.rows.tolist() == list(lines)
    (term_lines, terms), (name_lines, names) = scanned.terms(), scanned.names
    for number, line in enumerate(lines.values()):
        start, words = scanned.starts[number], WORD.findall(line)
        assert text[start : start + scanned.lengths[number]] == line.strip()
        assert names[name_lines == number].tolist() == [hash_of(word) for word in words if IDENTIFIER.match(word)]
        singles = {*words, *map(str.lower, NAME_PART.findall(line))}
        held = set(terms[term_lines == number].tolist())
        assert held >= set(map(hash_of, singles))
        assert len(held) == len(singles) + len(set(pairwise(["", *words])))
