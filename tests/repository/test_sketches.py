import random
from hashlib import blake2b

import pytest
from support.toy_code import toy_repository

from codefilter.repository.files import SourceFile
from codefilter.repository.forgotten import Forgotten, forgotten_as
from codefilter.repository.sketches import Sketch, SketchIndex

REPOSITORIES = {seed: list(toy_repository(seed, files=12).values()) for seed in range(8)}
INDEX = SketchIndex({seed: Sketch.decode(Sketch.of(texts).encode()) for seed, texts in REPOSITORIES.items()})
STRANGER = list(toy_repository(99, files=12).values())
CHANGES = {
    "a line in every file": lambda texts: [f"import os\n{text}\nVERSION = 2\n" for text in texts],
    "a header": lambda texts: [f"# Copyright somebody else\n{text}" for text in texts],
    "reformatted": lambda texts: [text.replace("(", "(\n\t").replace(")", ",\n)") for text in texts],
    "files removed": lambda texts: texts[:2],
    "files added": lambda texts: texts + 3 * STRANGER,
    "files added and removed": lambda texts: texts[3:] + STRANGER[:3],
    "joined into one file": lambda texts: ["\n".join(texts)],
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_repository_matches_itself_alone(change):
    for seed, texts in REPOSITORIES.items():
        assert INDEX.matches(Sketch.of(CHANGES[change](texts)), 0.5) == [seed]


@pytest.mark.parametrize("texts", [STRANGER, [], ["x = 1"]])
def test_other_code_matches_nothing(texts):
    assert INDEX.shares(Sketch.of(texts)) == {}


def test_a_sketch_is_small_and_still_finds_a_hundredth_of_a_large_repository():
    draws = random.Random(0)
    texts = [" ".join(f"w{draws.randrange(9999)}" for _ in range(5000)) for _ in range(100)]
    stored = Sketch.of(texts).encode()
    assert len(stored) < sum(map(len, texts)) / 250
    assert SketchIndex({"large": Sketch.decode(stored)}).shares(Sketch.of(texts[:1])) == {"large": 1}
    assert Sketch.decode(stored).encode() == stored


def test_stored_sketches_stay_comparable():
    assert Sketch.of(["def total(items): return sum(items) + 1"]).encode() == "XS5mOIR0CLeTm/vX"


def test_a_forgotten_entry_of_an_earlier_release_still_recognises_a_fork():
    lines = {"".join(line.split()) for text in REPOSITORIES[0] for line in text.split("\n")}
    hashes = sorted(blake2b(line.encode(), digest_size=5).hexdigest() for line in lines if len(line) >= 16)
    entry = Forgotten(name="old", project="old", sketch=" ".join(hashes[:256]))
    found = [forgotten_as("new", [SourceFile("a.py", "\n".join(REPOSITORIES[seed]))], [entry], 0.5) for seed in (0, 1)]
    assert found == ["old", None]
