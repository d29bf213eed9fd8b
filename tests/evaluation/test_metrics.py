"""The three profiles, on worked cases, and the points at which generation may stop."""

import json

import pytest
from support.workspaces import codefilter

from codefilter.api.evaluating import metrics
from codefilter.errors import InputError
from codefilter.evaluation.execution import edit_for
from codefilter.evaluation.metrics import PROFILES, Match, TaskContext, crosscodeeval, repoeval, repoformer, stop_for
from codefilter.languages import JAVA, language_of
from codefilter.tasks.task import Task

HEAD = 'é = "é"\n\nclass A:\n    def f(self, x):\n'
BODY = "        y = x\n        return y\n"


def task(prefix=HEAD, target=BODY, kind="function", path="a.py"):
    return Task("t", "r", "test", kind, path, prefix, target, "\nz = 1\n")


def test_repoeval_compares_as_many_stripped_lines_as_the_target_has():
    assert repoeval("\n  a = 1\n\nb = 2  \nc = 3", "a = 1\n    b = 2\n") == Match(100, 100)
    assert repoeval("abcd\nmore", "abxde") == Match(0, pytest.approx(60))
    assert repoeval("", "a") == Match(0, 0)


def test_repoformer_ignores_spacing_and_quotes_in_exact_match_only():
    assert repoformer("f( 'a' )\nnext()", 'f("a")') == Match(100, 50)
    assert repoformer("f(a)", "f(b)").exact == 0


@pytest.mark.parametrize("rest", ["", "\n    def g(self):\n        return 2\n", "        z = foo(1,", "x = [\n"])
def test_repoformer_reads_a_function_up_to_its_end_or_its_first_error(rest):
    match = repoformer(BODY + rest, BODY, TaskContext.of(task()))
    assert (match.exact == 100) == ("foo" not in rest)  # `z = foo` still parses, and is part of the body.
    assert match.similarity > 55


def test_repoformer_counts_a_functions_extra_lines():
    longer = BODY + "        print(y)\n"
    assert repoformer(longer, BODY, TaskContext.of(task())).exact == 0
    assert repoeval(longer, BODY).exact == 100


@pytest.mark.parametrize("prefix", ["x = f(self.", None])
def test_crosscodeeval_takes_the_first_statement_without_comments(prefix):
    assert crosscodeeval("a,\n  ')')  # why\ny = 2\n", "a,\n      ')')", TaskContext(prefix)).exact == 100
    assert crosscodeeval("a,\n  b)\ny = 2\n", "a)", TaskContext(prefix)).exact == 0


def test_crosscodeeval_ends_other_languages_at_their_punctuation():
    assert crosscodeeval("size(); // n\nint b;", "size();", TaskContext("a.", JAVA)).exact == 100


def test_crosscodeeval_rounds_its_ratio_and_compares_identifiers():
    assert crosscodeeval("abc", "abd").similarity == 67
    match = crosscodeeval("f(a, 'text', 10) if True else None", "f(b) if True else 1")
    assert (match.identifier_match, match.identifier_f1) == (0, pytest.approx(100 * 4 / 6))
    assert crosscodeeval("f(a, 1)", "f(a, 2)").identifier_match == 100


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(
    ("case", "text"),
    [
        (task("x = f(", "a)", "line"), "a,\n   b)\ny = 1\nz = 2\n"),
        (task("const x = ", "f({ a: 1 })", "line", "a.ts"), "\n// Why; not\nf({ a: 1 })\nconst y = 2;\nz()\n"),
        (task("const x = ", "f(a);", "line", "a.ts"), "f(\n  a); g();\nz()\n"),
        (task(), BODY + "        print(y)\n\n    def g(self):\n        pass\nq = 1\n"),
        (task(), '        y = """\ntext\n"""\n# note\n        return y\nq = 1\nr = 2\n'),
        (task(HEAD + "        ", BODY.lstrip()), "return x\n    def g(self):\n        pass\nq = 1\n"),
    ],
)
def test_stopping_early_changes_no_figure(profile, case, text):
    metric = PROFILES[profile]
    for whole_functions in (False, True):
        enough = stop_for(case, metric, whole_functions)
        stopped = next(text[:end] for end in range(len(text)) if enough(text[:end]))
        assert metric(stopped, case.target, TaskContext.of(case)) == metric(text, case.target, TaskContext.of(case))
    assert edit_for(case, stopped) == edit_for(case, text)


def test_an_edit_ends_where_the_function_does():
    assert edit_for(task(), BODY + "\n    def g(self):\n        return (").completion == BODY
    assert edit_for(task("x = ", "1", "line"), "2\ny = 3").completion == "2"


def test_the_command_scores_a_file_as_windows_saves_it(tmp_path):
    rows = [{"prediction": "a = 1\r\nb", "groundtruth": "a = 1"}, {"prediction": "abcd", "groundtruth": "abxde"}]
    (tmp_path / "p.jsonl").write_bytes("\r\n".join([*map(json.dumps, rows), "", ""]).encode("utf-8-sig"))
    result = json.loads(codefilter("metrics", tmp_path / "p.jsonl", "--profile", "repoeval", "--json").stdout)
    assert (result["n"], result["em"], result["es"]) == (2, 50, 80)
    assert metrics(tmp_path / "p.jsonl", "crosscodeeval")["without_prompt"] == 2


@pytest.mark.parametrize(
    ("text", "profile", "message"),
    [("", "repoeval", "no prediction"), ('{"groundtruth": "a"}', "repoeval", "line 1: pred"), ("", "x", "choose from")],
)
def test_bad_input_names_its_cause(tmp_path, text, profile, message):
    (tmp_path / "p.jsonl").write_text(text)
    with pytest.raises(InputError, match=message):
        metrics(tmp_path / "p.jsonl", profile)


def scored(tmp_path, profile, *rows, language=None):
    (tmp_path / "p.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return metrics(tmp_path / "p.jsonl", profile, language)


RUNS_ON = {"prompt": "var n = items.", "prediction": "Count(x); return n;\n}", "groundtruth": "Count(x);"}


@pytest.mark.parametrize(
    "stated",
    [
        *({"path": f"src/A.{extension}"} for extension in ("java", "cs", "CS", "tsx", "js", "jsx", "mjs", "hpp")),
        {"metadata": {"file": "A.cs"}},
        {"task_id": "project_cc_csharp/12"},
        {"language": "C#"},
    ],
)
def test_a_statement_ends_at_its_semicolon_in_each_language_with_braces(tmp_path, stated):
    assert scored(tmp_path, "crosscodeeval", RUNS_ON | stated)["em"] == 100


@pytest.mark.parametrize("path", ["a.ts", "a.tsx", "a.js", "a.jsx", "a.cpp", "a.c", "a.go", "a.rs"])
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("const total = sum(items)", "const total = sum(prices)"),
        ("<Row key={item.id} item={item} />", "<Row key={item.id} />"),
        ("import { a } from './a';", "import { a } from './b';"),
        ("call(\n  a,\n)", "call(\n  b,\n)"),
        ("this.#a = 1;", "this.#b = 9;"),
        ("#count = 0", "#count = 1"),
        ('get("http://a/b");', 'get("http://a/c");'),
        ("}", ")"),
    ],
)
def test_a_line_is_right_or_wrong_whatever_marks_it_holds(tmp_path, path, right, wrong):
    predictions = [right, f"{right} // Why.\nnext();\n", wrong, f"{wrong}\nnext();\n"]
    rows = [{"prediction": prediction, "groundtruth": right, "path": path} for prediction in predictions]
    assert [scored(tmp_path, "crosscodeeval", row)["em"] for row in rows] == [100, 100, 0, 0]


@pytest.mark.parametrize("path", ["a.py", "A.java", "A.cs"])
def test_the_published_scorer_takes_a_hash_in_a_string_for_a_comment(tmp_path, path):
    row = {"prediction": 'paint("#fff");', "groundtruth": 'paint("#000");', "path": path}
    assert scored(tmp_path, "crosscodeeval", row)["em"] == 100


def test_each_language_has_its_own_keywords(tmp_path):
    row = {"prediction": "foreach (string a in b) {", "groundtruth": "using (a.b) {"}
    assert [scored(tmp_path, "crosscodeeval", row, language=name)["id_em"] for name in ("csharp", "java")] == [100, 0]


@pytest.mark.parametrize("path", ["a.kt", "a.rb"])
def test_another_language_is_compared_by_lines_or_refused_by_name(tmp_path, path):
    row = {"prompt": "f {\n", "prediction": "a := 1\nb := 2", "groundtruth": "a := 1", "path": path}
    assert [scored(tmp_path, profile, row)["em"] for profile in ("repoeval", "repoformer")] == [100, 100]
    for profile in ("crosscodeeval", "repoformer"):
        with pytest.raises(InputError, match=f"not known for {path[1:]}"):
            scored(tmp_path, profile, row | {"kind": "function"})


def test_lines_that_are_plainly_not_python_need_their_language(tmp_path):
    with pytest.raises(InputError, match="--language"):
        scored(tmp_path, "crosscodeeval", RUNS_ON)


@pytest.mark.parametrize("path", ["A.java", "A.cs", "a.tsx"])
def test_a_function_with_braces_ends_at_its_own(tmp_path, path):
    body = '    if (a) { log("}"); } // }\n    return 1;'
    row = {"prompt": "int f() {\n", "groundtruth": body, "kind": "function", "path": path}
    rows = [row | {"prediction": body + rest} for rest in ("\n}\nint g() {", "\n    more();\n}")]
    assert [scored(tmp_path, "repoformer", row)["em"] for row in rows] == [100, 0]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("a.rs", "    'rows: loop { if c == '}' { break 'rows; } }\n    r#\"a\"}\"#"),
        ("a.go", "\tif a == `\\` { log(`}`) }\n\treturn 1"),
        ("A.cs", '    if (a == @"\\") { Log("}"); }\n    return 1;'),
    ],
)
def test_a_languages_own_kinds_of_string_hide_their_braces(path, body):
    function = TaskContext("f() {\n", language_of(path), is_function=True).function(body)
    assert function.cut(body + "\n}\nnext() {\n}")[0] == body


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("truth", ["", " \t", "\n\n", "\u00a0"])
def test_an_empty_truth_matches_nothing_and_is_counted(tmp_path, profile, truth):
    assert {PROFILES[profile](given, truth, TaskContext()) for given in ("", "x = 1", truth)} <= {
        Match(0, 0),
        Match(0, 0, 0, 0),
    }
    empty = {"prediction": "x = 1", "groundtruth": truth}
    result = scored(tmp_path, profile, empty, {"prediction": "a", "groundtruth": "b"})
    assert (result["n"], result["em"], result["without_truth"]) == (1, 0, 1)
    with pytest.raises(InputError, match="blank or a comment"):
        scored(tmp_path, profile, empty)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("truth", ["        # note", "        // note", "        /* note */"])
@pytest.mark.parametrize(
    "context",
    [TaskContext(), TaskContext(HEAD + '        """Doc."""\n', is_function=True), TaskContext("f() {\n", JAVA, True)],
)
def test_a_comment_for_a_truth_is_matched_by_no_other_text(profile, truth, context):
    assert {PROFILES[profile](given, truth, context).exact for given in ("", "        # other", "// other", ")(")} == {
        0
    }
