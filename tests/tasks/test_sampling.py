from collections import Counter
from itertools import islice

import pytest
from support.workspaces import copy_of, run_stages

from codefilter.labeling.tables import tables
from codefilter.params.schema import KindWeights, SampleParams
from codefilter.repository.cursor import cursor_in_text
from codefilter.repository.files import SourceFile
from codefilter.secrets.masking import SOURCE_MASK
from codefilter.tasks.sampling import draw_spans
from codefilter.tasks.task import read_tasks

PYTHON = '''"""A licence."""
import os
import sys
from lib import helper
\x0c
def work(a):
    """Prose is no target."""
    s = "é\u2028"; y = helper(a,
        2)
    # nor is a comment
    if y:
        print(s)
    return y
'''
BODY = """{
  int y = 0;
  y = helper(a,
    2);
  // nor is a comment
  if (y > 1) {
    y += 1;
  }
  return y;
}
"""
LANGUAGES = {
    "py": (PYTHON, "def helper(a, b):\n    pass\n"),
    "java": (
        f"/* A licence. */\npackage p;\nimport a.B;\nclass A {{\nint work(int a) {BODY}}}\n",
        "class B { int helper() {} }",
    ),
    "cpp": (f"/* A licence. */\n#include <a>\n#include <b>\n\nint work(int a) {BODY}", "int helper(int a, int b);\n"),
    "ts": (
        f"/* A licence. */\nimport a from 'a';\n\n\nfunction work(a) {BODY.replace('int', 'let')}",
        "function helper() {{}}",
    ),
    "c": (f"/* A licence. */\n#include <a>\n\n\n#include <b>\nint work(int a) {BODY}", "int helper(int a, int b);\n"),
    "cs": (
        f"/* A licence. */\n\n\nusing imports;\nnamespace imported;\n/// Prose is no target.\n"
        f"class A {{\nint work(int a) {BODY}}}\n",
        "class B { int helper() {} }",
    ),
    "js": (
        f"/* A licence. */\n\n\nconst a = require('import');\nexports.work = function (a) {BODY.replace('int', 'let')}",
        "exports.helper = function () {};",
    ),
    "go": (
        f'// A licence.\npackage p\n\nimport (\n"import"\n)\nfunc (s *S) work(a int) int {BODY.replace("int", "var")}',
        "package p\nfunc helper(a, b int) {}\n",
    ),
    "rs": (
        f"// A licence.\n\n\nuse a::import;\nmod imported;\nfn work(a: u8) -> u8 {BODY.replace('int', 'let mut')}",
        "impl B { fn helper() {} }",
    ),
}
LANGUAGES["tsx"] = LANGUAGES["ts"]


def targets(extension, kind, inside_line=0):
    text, library = LANGUAGES[extension]
    files = [SourceFile(f"a.{extension}", text), SourceFile(f"lib.{extension}", library)]
    kinds = KindWeights(**{name: float(name == kind) for name in KindWeights.model_fields})
    params = SampleParams(kinds=kinds, inside_line=inside_line, max_target_tokens=99)
    return [text[span.start : span.end] for span in islice(draw_spans("r", files, params), 50)]


@pytest.mark.parametrize("extension", LANGUAGES)
def test_each_language_has_all_four_kinds(extension):
    assert len(lines := targets(extension, "line")) >= 5
    assert not any(
        word in line for line in lines for word in ("licence", "import", "include", "Prose", "comment", "\n")
    )
    [call] = targets(extension, "api", inside_line=1)
    assert "".join(call.split()).rstrip(";") == "helper(a,2)"
    assert all("\n" in target for target in targets(extension, "chunk")) and targets(extension, "chunk")
    [body] = targets(extension, "function")
    assert "helper" in body and "return y" in body and "Prose" not in body


@pytest.mark.parametrize("extension", ["tsx", "jsx"])
def test_using_another_files_component_is_an_api_call(extension):
    page = "\n\n\nconst Page = () => (\n  <main>\n    <Row item={first} />\n  </main>\n);\n"
    files = [SourceFile(f"page.{extension}", page), SourceFile("row.js", "const Row = () => 1, main = () => 2;\n")]
    params = SampleParams(kinds=KindWeights(line=0, api=1, chunk=0, function=0), inside_line=0)
    assert [page[span.start : span.end] for span in draw_spans("r", files, params)] == ["    <Row item={first} />"]


@pytest.mark.parametrize("inside_line", [0, 1])
def test_no_target_holds_the_mask_or_a_part_of_it(inside_line):
    body = 'def work{0}(a):\n    b = helper(a, "{1}", a, {0})\n    c = a + b + {0}\n    return b + c + a\n'
    text = "".join(body.format(number, SOURCE_MASK) for number in range(30))
    files = [SourceFile("a.py", text), SourceFile("lib.py", "def helper(a, b):\n    pass\n")]
    spans = list(draw_spans("r", files, SampleParams(inside_line=inside_line)))
    assert len(spans) > 10
    assert not any(SOURCE_MASK[-2:] in text[span.start : span.end] for span in spans)


def test_columns_are_characters_and_lines_are_the_parsers():
    cursor = cursor_in_text(PYTHON.replace("\n", "\r\n"), "a.py", "", line=8, column=15)
    assert cursor.suffix.startswith("y = helper")
    assert cursor.prefix + cursor.suffix == PYTHON


def test_tasks_rebuild_their_files_and_more_tasks_keep_the_earlier_ones(trained, toy_repositories, tmp_path):
    def tasks(workspace):
        return {task for path in tables(workspace.tasks) for task in read_tasks(path)}

    before = tasks(trained)
    assert Counter(task.split for task in before) == {"train": 50, "validation": 20, "test": 30}
    for task in before:
        assert (
            task.prefix + task.target + task.suffix
            == (toy_repositories[0].parent / task.repository / task.path).read_text()
        )
    assert before < tasks(run_stages(copy_of(trained, tmp_path / "w", "sample.tasks.train=80"), "sample", "sample"))
