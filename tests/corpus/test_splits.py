from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codefilter.corpus.splits import assign_splits, read_splits
from codefilter.errors import InputError
from codefilter.params.schema import SPLITS, SplitParams

BASE = {"a": "train", "b": "validation", "c": "test"}
NAMES = st.sampled_from("defghijk")
CORPORA = st.tuples(st.dictionaries(NAMES, st.sampled_from([None, None, *SPLITS])), st.lists(st.tuples(NAMES, NAMES)))


def assign(pins, links=(), earlier=None, **shares):
    forks = {}
    for first, second in links:
        forks.setdefault(first, []).append(second)
        forks.setdefault(second, []).append(first)
    return assign_splits(pins, forks, SplitParams(**shares), earlier)


def test_the_shares_are_met():
    sizes = Counter(assign(dict.fromkeys(f"repo{number}" for number in range(3000))).assignments.values())
    assert [sizes[split] / 3000 for split in SPLITS] == pytest.approx([0.55, 0.15, 0.30], abs=0.025)


@settings(max_examples=200)
@given(CORPORA, CORPORA)
def test_forks_never_span_splits_and_a_second_run_changes_nothing(earlier, now):
    pins, links = BASE | now[0], now[1]
    splits = assign(pins, links, assign(BASE | earlier[0], earlier[1]))
    assert all(len({splits.split_of(first), splits.split_of(second)} - {None}) < 2 for first, second in links)
    assert all(splits.split_of(name) in (None, pin) for name, pin in pins.items() if pin)
    assert all(splits.split_of(name) or splits.set_aside[name] for name in pins)
    again = assign(pins, links, splits)
    assert [again.split_of(name) for name in pins] == [splits.split_of(name) for name in pins]


@given(st.sets(NAMES, min_size=3), st.lists(NAMES, max_size=3), st.sampled_from([None, *SPLITS]))
def test_a_new_repository_does_not_reshuffle_the_rest(names, forks_of_new, pin):
    before = assign(dict.fromkeys(names))
    after = assign(dict.fromkeys(names) | {"a-new": pin}, [("a-new", name) for name in forks_of_new], before)
    assert {name: after.split_of(name) for name in names} == before.assignments


def test_a_new_fork_joins_its_original_and_a_bridge_is_set_aside():
    pins = dict.fromkeys([*BASE, "fork", "bridge"])
    splits = assign(pins, [("fork", "b"), ("bridge", "a"), ("bridge", "c")], assign(BASE))
    assert splits.assignments == BASE | {"fork": "validation"}
    assert splits.clusters["fork"] == "b"
    assert splits.set_aside == {"bridge": "it bridges c (test) and a (train)"}


def test_a_test_repository_that_becomes_a_fork_of_a_training_one_is_set_aside():
    earlier = assign(BASE | {"d": "test"})
    splits = assign(dict.fromkeys("abcd"), [("a", "d")], earlier)
    assert splits.set_aside == {"d": "in test, but a fork of a (train)"}


def test_new_shares_draw_the_splits_anew():
    pins = dict.fromkeys("abcdefgh")
    redrawn = assign(pins, (), assign(pins), train=0.5, validation=0, test=0.5)
    assert set(redrawn.assignments.values()) == {"train", "test"}


def test_an_empty_split_says_what_is_needed():
    with pytest.raises(InputError, match=r"at least 3 repositories.*has 2 once forks count as one\. Add 1 more"):
        assign(dict.fromkeys("abc"), [("a", "b")])
    with pytest.raises(InputError, match="give one `split: validation`"):
        assign(BASE | {"b": "train"})


@pytest.mark.parametrize("text", ["<<<<<<< HEAD", '{"format_version": 1, "shares": {}, "assignments": {"a": "tset"}}'])
def test_a_damaged_file_of_splits_says_how_to_recover(tmp_path, text):
    (tmp_path / "splits.json").write_text(text)
    with pytest.raises(InputError, match="Restore it from git"):
        read_splits(tmp_path / "splits.json")
