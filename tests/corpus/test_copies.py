import random
import re

import pytest
from corpus.builders import code, forked, project, write_folder
from hypothesis import given
from hypothesis import strategies as st

from codefilter.corpus import shards
from codefilter.corpus.copies import NO_GROUP, find_copies
from codefilter.corpus.dedup import cluster_folders
from codefilter.errors import InputError
from codefilter.params.schema import Params
from codefilter.repository.shingles import MIN_SHINGLES, jaccard, shingles_of

LICENCE = " ".join(f"term{number}" for number in range(200))
PIECES = ["a", "b", "é", "_x1", "a_long_name_with_1_in_it", "a_long_name_with_2_in_it", "(", ")", "=", " ", "\n"]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=80, max_size=200).map(lambda pieces: ".".join(pieces))


def plain_shingles(text):
    tokens = re.findall(r"\w+|\S", text)
    return {tuple(tokens[start : start + 5]) for start in range(len(tokens) - 4)}


def words(count, seed):
    rng = random.Random(seed)
    return [f"w{rng.getrandbits(40)}" for _ in range(count)]


@given(TEXTS, TEXTS)
def test_hashed_shingles_agree_with_plain_sets(shared, added):
    first, second = plain_shingles(shared), plain_shingles(shared + " " + added)
    assert len(shingles_of(shared)) == (len(first) if len(first) >= MIN_SHINGLES else 0)
    if len(first) >= MIN_SHINGLES:
        similarity = jaccard(shingles_of(shared), shingles_of(shared + " " + added))
        assert similarity == len(first & second) / len(first | second)


def test_line_ends_spacing_and_headers_hide_no_copy():
    text = code(1)
    copies = [text, text.replace("\n", "\r\n"), text.replace("    ", "\t"), f'# {LICENCE}\n"""{LICENCE}"""\n{text}']
    assert find_copies([*copies, code(2)], 0.8).variants.tolist() == [0, 0, 0, 0, 1]


def test_short_files_and_a_shared_licence_are_no_copies():
    short = ["A = 1\n", "import os\n", "", f"# {LICENCE}\n", f'"""{LICENCE}"""\nimport os\n'] * 2
    assert set(find_copies(short, 0.8).groups) == {NO_GROUP}
    licensed = [header + code(seed, 2) for seed, header in enumerate([f"# {LICENCE}\n", f'"""{LICENCE}"""\n'] * 2)]
    assert len(set(find_copies(licensed, 0.8).groups) - {NO_GROUP}) == 4


@pytest.mark.parametrize("similarity", [0.5, 0.8, 0.95])
def test_pairs_at_the_threshold_are_found_and_those_just_below_are_not(similarity):
    texts, kept = [], round(200 * similarity) + 4
    for seed in range(300):
        whole = words(204, seed)
        texts += [" ".join(whole), " ".join(whole[: kept - seed % 2])]
    groups = find_copies(texts, similarity).groups
    assert (groups[::2] == groups[1::2]).tolist() == [True, False] * 150


def test_a_copy_is_found_among_many_files_from_one_template():
    template = words(150, "template")
    texts = [" ".join(template + words(40, seed)) for seed in range(1000)]
    groups = find_copies([*texts, texts[500] + " one more line"], 0.8).groups
    assert groups[-1] == groups[500]
    assert len(set(groups)) == 1000


@pytest.mark.slow
def test_workers_do_not_change_the_result(monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 3000)
    texts = [code(number % 7) + f"x = {number}" for number in range(20)]
    assert find_copies(texts, 0.8, workers=2).groups.tolist() == [number % 7 for number in range(20)]


def test_a_fork_is_clustered_but_one_borrowed_file_is_not(tmp_path):
    borrowed = {"six.py": code("six", 200)}
    repositories = {
        "app": project("app"),
        "app-fork": forked(project("app")) | project("additions", 8),
        "small": project("small", 2) | borrowed,
        "other": project("other", 2) | borrowed,
        "empty": {},
    }
    folders = [write_folder(tmp_path / name, files) for name, files in repositories.items()]
    assert cluster_folders(folders, Params()) == [["app", "app-fork"], ["empty"], ["other"], ["small"]]


def test_folders_of_one_name_stay_apart(tmp_path):
    folders = [write_folder(tmp_path / parent / "src", {}) for parent in "ab"]
    assert cluster_folders(folders, Params()) == [[str(folder)] for folder in folders]
    with pytest.raises(InputError, match="No such folder"):
        cluster_folders([tmp_path / "gone"], Params())
