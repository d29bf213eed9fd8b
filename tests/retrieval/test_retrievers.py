import random
import re
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.toy_code import toy_repository, write_repository

from codefilter import api
from codefilter.errors import InputError
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor, cursor_in_text
from codefilter.repository.files import SourceFile
from codefilter.retrieval.retrievers import build_retriever, pinned

LEXICAL = ["jaccard", "aligned", "symbols", "hybrid"]
TOY = toy_repository(0)
LINES = st.lists(st.lists(st.sampled_from("abcdefg"), min_size=1, max_size=3).map(" ".join), min_size=1, max_size=30)


def retriever(files, name="jaccard", **params):
    return build_retriever([SourceFile(*entry) for entry in files.items()], RetrieveParams(retriever=name, **params))


@given(st.lists(LINES, min_size=1, max_size=5), LINES, st.integers(0, 900))
def test_jaccard_gives_what_a_plain_scan_does(texts, query, filler_lines):
    rng = random.Random(filler_lines)
    texts = [*texts, [" ".join(rng.sample(string.ascii_letters, 2)) for _ in range(filler_lines + 1)]]
    files = {f"{number}.py": lines for number, lines in enumerate(texts)}
    query_names = set(" ".join(query[-3:]).split())
    scan = []
    for path, lines in files.items():
        for start in range(0, max(len(lines) - 4, 0) + 2, 2):
            names, end = set(" ".join(lines[start : start + 4]).split()), min(start + 6, len(lines))
            scan.append((-len(names & query_names) / len(names | query_names), path, max(end - 4, 0) + 1))
    expected = {}
    for negated, *place in sorted(scan):
        if negated:
            expected.setdefault(tuple(place), -negated)
    jaccard = retriever(
        {path: "\n".join(lines) for path, lines in files.items()}, window=4, stride=2, query_lines=3, top_k=5
    )
    found = jaccard.retrieve(Cursor("\n".join(query) + "\n", path="query.py"))
    assert [((chunk.path, chunk.start_line), chunk.score) for chunk in found] == list(expected.items())[:5]


@pytest.mark.parametrize("name", LEXICAL)
def test_chunks_are_real_lines_of_other_files_and_never_of_a_copy(name):
    index = retriever({**TOY, "copy.py": TOY["m0.py"], "near.py": TOY["m0.py"] + "\nextra = 1\n"}, name)
    found = 0
    for line in range(2, 28):
        for path in ("m0.py", ""):
            chunks = index.retrieve(cursor_in_text(TOY["m0.py"], path, "", line))
            assert [chunk.score for chunk in chunks] == sorted((chunk.score for chunk in chunks), reverse=True)
            for chunk in chunks:
                assert chunk.path in TOY and chunk.path != "m0.py"
                assert chunk.text.split("\n") == TOY[chunk.path].split("\n")[chunk.start_line - 1 : chunk.end_line]
            assert name == "jaccard" or not any(
                chunk.overlaps(other) for number, chunk in enumerate(chunks) for other in chunks[:number]
            )
            found += len(chunks)
    assert found > 100


@pytest.mark.parametrize("name", LEXICAL)
@given(st.lists(st.text(max_size=60), max_size=3), st.text(max_size=60))
def test_any_text_can_be_indexed_and_asked_about(name, texts, prefix):
    index = retriever({f"{number}.py": text for number, text in enumerate(texts)}, name, top_k=2)
    assert len(index.retrieve(Cursor(prefix, path="other.py"))) <= 2


def test_aligned_shows_what_followed_the_same_lines_in_the_same_order():
    files = {
        "right.py": "lock.take()\nrows = load(path)\nsave(rows)\n",
        "shuffled.py": "rows = load(path)\nlock.take()\nstop()\n",
    }
    best = retriever(files, "aligned").retrieve(Cursor("lock.take()\nrows = load(path)\n", path="new.py"))[0]
    assert (best.path, best.text.split("\n")[-1]) == ("right.py", "save(rows)")


def first_aligned(files, prefix, **params):
    return retriever(files, "aligned", **params).retrieve(Cursor(prefix, path="new.py"))[0]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("save(rows)", "save(foreign)"),  # The cursor's file lacks this name.
        ("save(rows)", "# save(rows)"),
        ("save(rows)", "lock.take()"),  # This line was just written.
    ],
)
def test_after_equal_matches_aligned_prefers_the_line_that_could_stand_at_the_cursor(right, wrong):
    above = "lock.take()\nrows = load(path)\n"
    files = {"a.py": f"foreign = 1\n{above}{wrong}\n", "b.py": f"foreign = 1\n{above}{right}\n"}
    assert first_aligned(files, f"from store import save\n{above}", lines_after=1).text.endswith(f"\n{right}")


def test_aligned_prefers_the_method_of_the_same_name_however_far_up_it_starts():
    steps = "".join(f"        self.step({number})\n" for number in range(20))
    files = {
        f"{name}.py": f"{TOY[toy]}    def {name}(self):\n{steps}        self.{name}_done()\n"
        for name, toy in (("close", "m0.py"), ("open", "m1.py"))
    }
    for name in ("close", "open"):
        assert first_aligned(files, f"{TOY['m2.py']}    def {name}(self):\n{steps}").path == f"{name}.py"


def test_aligned_shows_once_and_first_the_line_that_most_places_agree_on():
    endings = ["stop(rows)", "save(rows)", "save(rows)", "save(rows)"]
    files = {
        f"{number}.py": f"first{number} = {number}\nrows = load(path)\n{line}\n" for number, line in enumerate(endings)
    }
    found = retriever(files, "aligned", lines_after=1).retrieve(Cursor("rows = load(path)\n", path="new.py"))
    assert [chunk.text.split("\n")[-1] for chunk in found[:2]] == ["save(rows)", "stop(rows)"]
    agreed, lone = (chunk.score / (1 - chunk.score) for chunk in found[:2])
    assert agreed == pytest.approx(3 * lone, rel=0.2)


def test_an_aligned_score_does_not_rise_when_better_rivals_are_in_another_index():
    above = "lock.take()\nrows = load(path)\n"
    weak = {"a.py": TOY["m0.py"] + above + "stop(rows)\n"}
    competitors = {f"{number}.py": f"first{number} = {number}\n{above}save(rows)\n" for number in range(12)}
    alone, among = (
        retriever(files, "aligned", lines_after=1).retrieve(Cursor(f"def run():\n{above}", path="new.py"))
        for files in (weak, weak | competitors)
    )
    first, second = (
        next(chunk.score for chunk in found if chunk.text.endswith("stop(rows)")) for found in (alone, among)
    )
    assert among[0].score > 0.5 and first == pytest.approx(second, rel=0.25)


def test_a_line_that_is_indented_past_the_limit_spoils_no_score():
    files = {"a.py": "x = 1\n" + " " * 400 + "y\nz = 2\nrows = load(path)\nkeep(rows)\n"}
    assert 0 < first_aligned(files, "rows = load(path)\n").score < 1


def test_aligned_is_not_led_by_the_answer_in_the_indexed_file():
    above, answers = "def run(path):\n    rows = load(path)\n", ["    keep(rows)\n", "    drop(rows)\n"]
    files = {f"{number}.py": TOY[f"m{number}.py"] + above + answer for number, answer in enumerate(answers)}
    prefix, score_ratios = TOY["m2.py"] + above, []
    for answer in answers:
        found = retriever({**files, "new.py": prefix + answer}, "aligned").retrieve(Cursor(prefix, path="new.py"))
        keep, drop = (next(chunk.score for chunk in found if chunk.text.endswith(line.rstrip())) for line in answers)
        score_ratios.append(keep / drop)
    assert score_ratios[0] == pytest.approx(score_ratios[1], rel=0.1)  # The file still counts toward each word's IDF.


@pytest.mark.parametrize(
    ("extension", "library", "prefix"),
    [
        (
            "py",
            "def other():\n    pass\n\n\ndef parse_row(\n    text,\n):\n    pass\n",
            "from lib import parse_row\nx = ",
        ),
        (
            "java",
            "class Lib {\n  void other() {}\n\n  int parse_row(String text) { return 1; }\n}\n",
            "x = lib.parse_row(",
        ),
        ("cpp", "void other();\n\nint parse_row(const char *text) { return 1; }\n", "int x = parse_row("),
        (
            "ts",
            "function other() {}\n\nexport const parse_row = (text: string) => 1;\n",
            "import { parse_row } from './lib';\n",
        ),
    ],
)
def test_symbols_finds_the_signature_of_what_is_imported_or_being_called(extension, library, prefix):
    best = retriever({f"lib.{extension}": library}, "symbols").retrieve(Cursor(prefix, path=f"new.{extension}"))[0]
    assert re.search(r"parse_row[^)]*text", best.text)
    assert "other" not in best.text


def test_line_ends_and_encodings_change_no_chunk(tmp_path):
    files = {**TOY, "m1.py": "# coding: latin-1\n" + TOY["m1.py"].replace("def ", "def é\x0c")}
    for name, line_end in (("unix", "\n"), ("windows", "\r\n")):
        write_repository(tmp_path / name, {path: text.replace("\n", line_end) for path, text in files.items()})
        (tmp_path / name / "m1.py").write_bytes(files["m1.py"].replace("\n", line_end).encode("latin-1"))
    (tmp_path / "windows/m0.py").write_bytes(b"\xef\xbb\xbf" + (tmp_path / "windows/m0.py").read_bytes())
    unix, windows = (
        api.retrieve(tmp_path / name, "m0.py", 12, settings=["retrieve.top_k=50"]) for name in ("unix", "windows")
    )
    assert unix == windows
    shown = [chunk for chunk in unix["chunks"] if chunk["path"] == "m1.py"]
    assert shown and all(
        chunk["text"].split("\n")[0] == files["m1.py"].split("\n")[chunk["start_line"] - 1] for chunk in shown
    )


@pytest.mark.parametrize(
    ("file", "line", "message"), [("m0.py", 999, "no line 999"), ("../x.py", 1, "not a file inside")]
)
def test_a_wrong_place_is_named(toy_repositories, file, line, message):
    with pytest.raises(InputError, match=message):
        api.retrieve(toy_repositories[0], file, line)


@pytest.mark.slow
def test_dense_finds_code_that_means_the_same_in_other_words():
    files = {
        "a.py": "def area(radius):\n    return 3.14 * radius ** 2\n",
        "b.py": "def fetch_webpage(link):\n    return http.get(link).body\n",
        "c.py": "def shuffle(cards):\n    random.shuffle(cards)\n",
    }
    params = pinned(RetrieveParams(retriever="dense"))
    found = retriever(files, "dense", revision=params.revision).retrieve(
        Cursor("# download a site by its URL\n", path="d.py")
    )
    assert re.fullmatch("[0-9a-f]{40}", params.revision)
    assert found[0].path == "b.py"
