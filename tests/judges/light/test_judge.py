import json
import subprocess
import sys
from dataclasses import replace
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codefilter import Filter
from codefilter.labeling.tables import read_examples
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import Chunk


@pytest.fixture(scope="module")
def judge(trained):
    return Filter.load(trained.bundle, judge="light").judge


def test_it_selects_without_torch(trained, toy_repositories):
    script = """
import json, sys
from codefilter import api
print(json.dumps([api.select(sys.argv[1], "m0.py", 5, model=sys.argv[2])["outcome"], "torch" in sys.modules]))
"""
    printed = subprocess.check_output([sys.executable, "-c", script, toy_repositories[0], trained.bundle])
    outcome, has_torch = json.loads(printed)
    assert outcome != "fallback"
    assert not has_torch


@given(st.text(), st.text(), st.lists(st.text(), min_size=1, max_size=3))
def test_any_text_gets_probabilities(judge, prefix, path, texts):
    session, candidates = judge.start(Cursor(prefix, path=path)), [Chunk.given(path, text) for text in texts]
    given = session.polarity(candidates[:1], candidates, len(candidates) - 1)
    assert sum(given.values()) == pytest.approx(1)
    assert all(
        0 <= probability <= 1
        for probability in (*given.values(), session.needs_more([]), session.needs_more(candidates[:1]))
    )


def test_a_chunk_is_worth_less_once_its_twin_is_kept(trained, judge):
    alone, beside = [], []
    for example in read_examples(trained, "test"):
        for chunk in example.having("pos")[:1]:
            session, twins = judge.start(example.task.cursor), [chunk, replace(chunk, path="twin.py")]
            alone.append(session.polarity([], twins, 1)["pos"])
            beside.append(session.polarity([chunk], twins, 1)["pos"])
    assert fmean(beside) < 0.7 * fmean(alone)


def test_left_to_right_it_never_reads_the_suffix(trained, judge):
    example = next(read_examples(trained, "test"))
    cursors = [replace(example.task.cursor, suffix=suffix) for suffix in ("", example.candidates[0].text)]
    first, second = (judge.start(cursor).polarity([], example.candidates, 0) for cursor in cursors)
    assert first == second
