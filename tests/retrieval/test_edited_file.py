"""Candidates from the file being edited: never the answer, the cursor's line, or what the prompt already shows."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.generators import FIM, make_renderer

from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor
from codefilter.repository.files import SourceFile
from codefilter.retrieval.edited_file import spliced
from codefilter.retrieval.retrievers import build_retriever

# Every line resembles every other, and its number says which it is.
LINES = [f"total = add(total, row{number}x)" for number in range(60)]
OTHER = SourceFile("other.py", "total = add(total, other)\nprint(total)\n")


def rows_in(text):
    return set(map(int, re.findall(r"row(\d+)x", text)))


def cursor_at(lines, row, typed=0):
    """The line at `row` is to be written, and its first characters are typed."""
    prefix = "".join(f"{line}\n" for line in lines[:row]) + lines[row][:typed]
    return Cursor(prefix, "".join(f"\n{line}" for line in lines[row + 1 :]), "edited.py")


def retriever_for(name, renderer):
    saved = "\n".join(LINES)
    files = [OTHER, SourceFile("edited.py", saved), SourceFile("copy.py", saved)]
    return build_retriever(files, RetrieveParams(retriever=name, edited_file=True, top_k=30), renderer.window)


@pytest.mark.parametrize("name", ["aligned", "jaccard", "hybrid"])
@given(row=st.integers(1, 59), typed=st.sampled_from([0, 8]), tokens=st.integers(30, 200), fim=st.booleans())
def test_only_what_the_prompt_leaves_out_is_offered(name, row, typed, tokens, fim):
    renderer, cursor = make_renderer(in_file_tokens=tokens, **(FIM if fim else {})), cursor_at(LINES, row, typed)
    chunks = retriever_for(name, renderer).retrieve(cursor)
    shown = rows_in(renderer.tokenizer.decode(renderer.ids(renderer.frame(cursor), [])))
    edited = [chunk for chunk in chunks if chunk.path == "edited.py"]
    assert {chunk.path for chunk in chunks} <= {"edited.py", "other.py"}
    assert edited
    for chunk in edited:
        assert rows_in(chunk.text).isdisjoint({row, *shown})
        assert chunk.text.split("\n") == LINES[chunk.start_line - 1 : chunk.end_line]


def test_the_rest_of_the_cursors_line_is_not_offered():
    cursor = Cursor(LINES[0] + "\n", "\n".join(LINES[1:]), "edited.py")
    offered = rows_in("".join(chunk.text for chunk in retriever_for("aligned", make_renderer()).retrieve(cursor)))
    assert 2 in offered and 1 not in offered


@pytest.mark.parametrize("side", ["above", "below"])
def test_the_same_steps_elsewhere_in_the_file_come_first(side):
    steps = "handle = open_socket(port)\nhandle.set_timeout(seconds)\n"
    twin, filler = steps + "handle.listen(backlog)\n", "\n".join(LINES) + "\n"
    cursor = (
        Cursor(twin + filler + steps, "\n", "a.py") if side == "above" else Cursor(steps, f"\n{filler}{twin}", "a.py")
    )
    best = retriever_for("aligned", make_renderer(in_file_tokens=64)).retrieve(cursor)[0]
    assert best.path == "a.py" and "handle.listen(backlog)" in best.text


@given(
    row=st.integers(0, 59),
    above=st.integers(0, 700),
    below=st.integers(0, 700),
    changed=st.sets(st.integers(0, 59), max_size=3),
    saved_is_newer=st.booleans(),
)
def test_a_saved_file_only_extends_what_the_editor_sent(row, above, below, changed, saved_is_newer):
    shorter = [line for number, line in enumerate(LINES) if number == row or number not in changed]
    buffer, saved = (shorter, LINES) if saved_is_newer else (LINES, shorter)
    whole = cursor_at(buffer, buffer.index(LINES[row]))
    sent = Cursor(whole.prefix[max(len(whole.prefix) - above, 0) :], whole.suffix[:below], whole.path)
    joined = spliced(sent, "\n".join(saved) + "\n")
    assert joined.prefix.endswith(sent.prefix) and joined.suffix.startswith(sent.suffix)
    assert all(number < row for number in rows_in(joined.prefix))
    assert all(number > row for number in rows_in(joined.suffix))
    if not changed and sent.prefix.count("\n") > 4 and sent.suffix.count("\n") > 5:
        assert (joined.prefix, joined.suffix.rstrip("\n")) == (whole.prefix, whole.suffix)


@given(first=st.integers(0, 50), place=st.integers(0, 50), above=st.integers(200, 900), below=st.integers(0, 900))
def test_the_answer_in_a_moved_blocks_old_place_is_not_spliced_on(first, place, above, below):
    block, others = LINES[first : first + 10], LINES[:first] + LINES[first + 10 :]
    whole = cursor_at(others[:place] + block + others[place:], place + 5)
    sent = Cursor(whole.prefix[-above:], whole.suffix[:below], whole.path)
    joined = spliced(sent, "\n".join(LINES) + "\n")
    assert first + 5 not in rows_in(joined.prefix + joined.suffix)


def test_nothing_is_spliced_on_where_the_place_is_in_doubt():
    sent = cursor_at(LINES[10:40], 15)
    assert spliced(sent, "\n".join(LINES * 2)) == sent
    assert spliced(sent, "\n".join(LINES[25:] + LINES[:25])) == sent
