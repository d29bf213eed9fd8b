import re
from pathlib import Path

import pytest

from codefilter.errors import InputError
from codefilter.params.file import PROFILES, load_params, profile_params, update_params, with_settings, write_params
from codefilter.params.schema import Params, Section


@pytest.fixture
def path(tmp_path):
    write_params(tmp_path / "params.yaml", Params())
    return tmp_path / "params.yaml"


@pytest.mark.parametrize("profile", PROFILES)
def test_a_profile_survives_being_written(path, profile):
    write_params(path, profile_params(profile))
    assert load_params(path) == profile_params(profile)


def test_the_checkouts_file_has_every_key_and_comment(path):
    def without_values(file):
        return {re.sub(r":[^#]*", ":", line, count=1) for line in file.read_text().splitlines()}

    checkout = Path(__file__).parents[2] / "params.yaml"
    load_params(checkout)
    assert without_values(path) <= without_values(checkout)


@pytest.mark.parametrize("profile", [name for name in PROFILES if name != "starter"])  # Its lists are long.
def test_each_comment_is_a_sentence_that_fits_its_line(path, profile):
    write_params(path, profile_params(profile))
    for line in path.read_text().splitlines():
        assert len(line) <= 120
        assert " # " not in line or line.endswith(".")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("label.postive=0.2", "did you mean label.positive"),
        ("epochs=2", "did you mean train.epochs"),
        ("label.positive=much", "label.positive"),
        ("label.positive=.nan", "finite"),
        ("label.positive", "KEY=VALUE"),
        ("prompt.placement=after_suffix", "needs mode fim"),
        ("runtime.ray_address=local", "ray_address: must be HOST:PORT"),
        (
            "retrieve.retriever=Jaccard",
            r"^params.yaml: retrieve.retriever must be one of jaccard, aligned, symbols, "
            r"dense, hybrid \(did you mean jaccard\?\)$",
        ),
        ("train.deepspeed=none", "must be one of zero2, zero3, null"),
        ("train.judges=light", "train.judges must be a list"),
        ("retrieve.top_k=true", "top_k: must be a number, not true or false"),
        ("retrieve.top_k=0", "top_k must be at least 1"),
        ("generator.model=12", "must be text: put it in quotes"),
        ("ingest.exclude=[*.py]", r"starts with \* in quotes"),
    ],
)
def test_a_mistake_is_named_and_the_file_stays_as_it_was(path, setting, message):
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        update_params(path, ["train.epochs=3", setting])
    assert path.read_bytes() == before


def test_a_setting_keeps_the_users_comments_and_line_ends_do_not_matter(path):
    path.write_bytes(b"\xef\xbb\xbf# mine\r\nlabel:\r\n  floor: 0  # as in the paper\r\n")
    params = update_params(path, ["train.learning_rate=2e-5", "generator.revision=1234567"])
    assert (params.label.floor, params.train.learning_rate, params.generator.revision) == (0, 2e-5, "1234567")
    assert load_params(path) == params
    assert "# as in the paper" in path.read_text()


def keys_of(section, above=""):
    for name, value in section:
        yield above + name
        if isinstance(value, Section):
            yield from keys_of(value, f"{above}{name}.")


@pytest.mark.parametrize("value", ["Wrong!", "-7", "1.5", "true", "null", "[]", "[1]", "{1: 2}", "2024-01-02", "''"])
def test_no_mistake_in_any_key_is_told_in_pydantics_words(value):
    refused = 0
    for key in keys_of(Params()):
        try:
            with_settings(Params(), [f"{key}={value}"])
        except InputError as error:
            refused += 1
            assert key.partition(".")[0] in str(error)
            assert not re.search(r"should|literal\[|function-|constrained|pattern|\[key\]|Params|Error", str(error))
    assert refused > 50


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label:\n\tfloor: 0\n", "line 2: indent with spaces"),
        ("```yaml\nlabel: {}\n```\n", "line 1: remove the lines of backticks"),
        ("label:\n  floor:\xa00\n  positive: 1\n", "line 2: replace the no-break space"),
    ],
)
def test_a_mistake_from_pasting_is_named_on_its_line(path, text, message):
    path.write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        load_params(path)
