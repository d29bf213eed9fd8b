"""Each benchmark's record, in the shape that its own scripts write."""

import json

import pytest

from codefilter.errors import InputError
from codefilter.repository.cursor import Cursor
from codefilter.tasks.records import read_predictions, read_records


def context(mark, *fragments):
    text = f"{mark} Here are some relevant code fragments from other files of the repo:\n\n"
    for path, code in fragments:
        lines = ["the below code fragment can be found in:", path, *code.split("\n")]
        text += "".join(f"{mark} {line}\n" for line in lines) + "\n"
    return text


@pytest.fixture
def read(tmp_path):
    def first(document, name="tasks.jsonl", reader=read_records):
        (tmp_path / name).write_text(json.dumps(document) + "\n")
        return next(reader(tmp_path / name))

    return first


def chunks(record):
    return [(chunk.path, chunk.text.rstrip("\n")) for chunk in record.chunks]


@pytest.mark.parametrize(
    ("name", "fields", "kind"),
    [
        ("line_level_completion_2k_context_codex.test.jsonl", {"line_no": 7}, "line"),
        ("api_level_completion_1k_context_codegen.test.jsonl", {"line_no": 7}, "api"),
        ("renamed.jsonl", {"lineno": 7, "function_name": "f"}, "function"),
    ],
)
def test_repoeval(read, name, fields, kind):
    metadata = {"task_id": "o_r/0", "ground_truth": "    b = 1", "fpath_tuple": ["o_r", "pkg", "a.py"], **fields}
    record = read({"prompt": "def f():", "metadata": metadata}, name)
    assert record.cursor == Cursor("def f():\n", "", "pkg/a.py", "o_r")
    assert (record.target, record.line, record.kind, record.profile) == ("    b = 1", 7, kind, "repoeval")
    assert not record.has_candidates


def test_crosscodeeval(read):
    metadata = {"task_id": "project_cc_python/1", "repository": "o-r-abc1234", "file": "pkg/a.py"}
    retrieved = {"text": "unused", "list": [{"retrieved_chunk": "y = 2", "filename": "b.py", "score": 3.5}]}
    document = {"prompt": "x.", "groundtruth": "y()", "right_context": "\n", "metadata": metadata}
    record = read(document | {"crossfile_context": retrieved})
    assert record.cursor == Cursor("x.", "\n", "pkg/a.py", "o-r-abc1234")
    assert (chunks(record), record.profile, record.has_candidates) == ([("b.py", "y = 2")], "crosscodeeval", True)
    assert not read(document).has_candidates


@pytest.mark.parametrize("mark", ["#", "//"])
@pytest.mark.parametrize(
    "metadata",
    [
        {"filepath": "o_r/pkg/a.py", "repository": "https://example.org/o/r"},
        {"filepath": "o_r/pkg/a.py", "repository": "o_r"},
        {"filename": "o_r/pkg/a.py"},
    ],
)
def test_repoformer_keeps_its_chunks_in_one_comment(read, metadata, mark):
    code = f"def g():\n\n    {mark} a note\n    return 1"
    document = {"prompt": "x = ", "groundtruth": "g()", "right_context": "\na", "full_right_context": "\na\nb"}
    document |= {"metadata": metadata, "crossfile_context": context(mark, ("o_r/b.py", code), ("o_r/c.py", "z"))}
    record = read(document, "python_chunk_completion_sparse_rg1.jsonl")
    assert record.cursor == Cursor("x = ", "\na\nb", "pkg/a.py", "o_r")
    assert (chunks(record), record.profile, record.kind) == ([("b.py", code), ("c.py", "z")], "repoformer", "chunk")


def test_crosscodelongeval_is_known_by_its_files_name(read):
    document = {"prompt": "def f():\n    ", "groundtruth": "pass", "metadata": {"file": "a.py"}}
    record = read(document, "python_function_completion_sparse_rg1.jsonl")
    assert (record.kind, record.profile) == ("function", "repoformer")


def test_an_empty_context_means_that_nothing_was_found(read):
    record = read({"prompt": "a", "groundtruth": "b", "metadata": {"filepath": "r/a.py"}, "crossfile_context": ""})
    assert record.has_candidates
    assert record.chunks == []


def test_line_ends_are_normalised(read):
    record = read({"prefix": "a\r\n", "target": "b\r\nc", "suffix": None, "chunks": [{"text": "d\r\ne"}]})
    assert (record.cursor, record.target, chunks(record)) == (Cursor("a\n"), "b\nc", [("", "d\ne")])


@pytest.mark.parametrize(
    "document",
    [
        {"prediction": "a", "groundtruth": "b"},
        {"pred": "a", "target": "b"},
        {"choices": [{"text": "a"}], "metadata": {"ground_truth": "b"}},
    ],
)
def test_predictions_as_each_benchmark_writes_them(read, document):
    record = read(document, reader=read_predictions)
    assert (record.prediction, record.target, record.prefix) == ("a", "b", None)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"prefix": "a"}, "target"),
        ({"prefix": 1, "target": "b"}, "prefix"),
        ({"prefix": "a", "target": "\ud800"}, "target"),
        ({"prompt": "a", "metadata": {"ground_truth": "b", "fpath_tuple": ["r", "a.py"], "line_no": -1}}, "line_no"),
    ],
)
def test_a_bad_record_is_named_by_line_and_field(read, document, message):
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        read(document)


@pytest.mark.parametrize(
    ("key", "value", "field"),
    [
        *((key, [{"text": "c"}], "chunks") for key in ("candidates", "Chunks", "chunk", "chunks ", "neighbours")),
        *((key, ["c"], "chunks") for key in ("retrieved_chunks", "contexts")),
        *((key, "a.py", "path") for key in ("file", "file_path", "fileName")),
        ("sufix", "c", "suffix"),
        ("repo", "r", "repository"),
    ],
)
def test_a_misnamed_field_is_named_with_the_right_name(read, key, value, field):
    with pytest.raises(InputError, match=f"line 1: '{key}' is not read.*rename it to '{field}'"):
        read({"prefix": "a", "target": "b", key: value})


def test_a_misnamed_field_of_a_chunk_or_a_prediction_is_named(read):
    with pytest.raises(InputError, match=r"chunks\.0: 'content' .* 'text'"):
        read({"prefix": "a", "target": "b", "chunks": [{"content": "c"}]})
    with pytest.raises(InputError, match=r"'ground_truth' .* 'target'"):
        read({"prediction": "a", "ground_truth": "b"}, reader=read_predictions)


def test_other_keys_are_allowed(read):
    extra = {"id": 1, "score": 0.5, "language": "python", "line_no": 3, "tags": ["x"], "file": "unused"}
    record = read({"prefix": "a", "target": "b", "path": "a.py", "crossfile_context": [{"text": "c"}], **extra})
    assert (record.path, chunks(record)) == ("a.py", [("", "c")])
