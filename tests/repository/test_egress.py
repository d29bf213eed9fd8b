from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st
from support.generators import FIM, make_renderer

from codefilter.repository.cursor import Cursor
from codefilter.repository.egress import clear
from codefilter.retrieval.chunks import Chunk
from codefilter.secrets.masking import SOURCE_MASK, mask_source

TOKEN = "ghp_" + "a1B2" * 9
CODE = f"a = 1\nkey = '{TOKEN}'\nb = 2\nother = '{TOKEN}'\n"


@given(st.lists(st.integers(0, len(CODE)), max_size=4))
def test_wherever_a_file_is_cut_its_pieces_join_to_the_masked_file(cuts):
    bounds = [0, *sorted(cuts), len(CODE)]
    pieces = [CODE[start:end] for start, end in pairwise(bounds)]
    assert "".join(clear(pieces)) == mask_source(CODE) == CODE.replace(TOKEN, SOURCE_MASK)


def test_no_part_of_a_prompt_holds_a_secret():
    prompts = make_renderer(**FIM)
    frame = prompts.frame(Cursor(f"{CODE}password = '", f"'\n{CODE}", f"{TOKEN}.py"))
    [pair] = prompts.pairs(frame, [[Chunk(f"{TOKEN}.py", 1, 4, CODE)]], "Summer2024!prod")
    assert "a1B2" not in prompts.tokenizer.decode(pair.context)
    assert prompts.tokenizer.decode(pair.target) == SOURCE_MASK
