import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codefilter.prompt_formats import FORMATS, SHARED_STOPS
from codefilter.secrets.masking import SOURCE_MASK
from codefilter.serving import fitting
from codefilter.serving.fitting import CompletionFitter
from codefilter.serving.requests import CompletionLimits


def stream(tokens, prefix="x = ", suffix="", is_fim=False, family="none", is_truncated=False, chunks="", **limits):
    """Each text that a stream has shown, and the final one."""
    fitter = CompletionFitter(
        prefix, suffix, CompletionLimits(99, **limits), FORMATS[family].stops, is_fim, chunks + prefix
    )
    text, shown = "", []
    for token in tokens:
        text += token
        settled, ended = fitter.fit_partial(text)
        shown.append(settled)
        if ended:
            return shown, fitter.fit_final(text)
    return shown, fitter.fit_final(text, is_truncated)


def inserted(text, around="x = ¦", **case):
    """What is inserted at the ¦, the same whether the text comes at once or a character at a time."""
    prefix, suffix = around.split("¦")
    shown, final = stream(text, prefix, suffix, **case)
    assert all(map(final.startswith, shown))
    assert stream([text], prefix, suffix, **case)[1] == final
    return final


@pytest.mark.parametrize("is_fim", [False, True])
@pytest.mark.parametrize(
    ("around", "text", "final"),
    [
        ("def add(¦)", "self, item):\n        pass", "self, item"),
        ("def add(¦):", "self) -> int:", "self"),
        ("f(a, ¦)", "b)\nprint(1)", "b"),
        ("f(a, ¦)", "g(b)", "g(b)"),
        ("f(a, ¦)", "g(b))  # why", "g(b)"),
        ("f(a, ¦)", "b,\n  c)\nd", "b,\n  c"),
        ("f(¦, c):", "b, c) + 1", "b"),
        ("f(g(¦))", "a), b)", "a"),
        ("f(g(¦))", "a), h(b))", "a), h(b"),
        ("f(g(¦)", "a), b).c", "a), b"),
        ("f(a[¦)", "0]) + 1", "0]"),
        ("if f(¦):", "a) and g(b):", "a) and g(b"),
        ("x = [{¦}]", "1: 2}];", "1: 2"),
        ("b, ¦)", "c) + 1", "c"),
        ("f(¦)", '\':)\', "\\")") + 1', '\':)\', "\\")"'),
        ("f('(', ¦)", "b):", "b"),
        ("# it's (\nf(a // 2, ¦)", "b):", "b"),
        ('of a docstring.\n"""\nf(¦)', "b):", "b"),
        ('d["¦"]', 'name"] = 1', "name"),
        ('print("¦")', 'a) don\'t", end="")', 'a) don\'t", end="'),
        ('print("¦")', 'done", n)', "done"),
        ('print("¦)', 'done");', 'done"'),
        ('f"{¦}"', 'name}!"', "name"),
        ("`${¦}`", "name}!`;", "name"),
        ("# see f(¦)", "a) for more", "a"),
        ('    """¦"""', 'Sum it."""\n    return 1', "Sum it."),
        ('    """\n    ¦\n    """', 'Sum it."""\n    return 1', "Sum it."),
        ('def f():\n    """¦\ndef g():\n    """G."""', 'F."""\n    pass', 'F."""\n    pass'),
        ("f(¦)", "a, g(b,", "a, g"),
        ("f(¦)", 'key="ab', "key="),
        ("f(¦)", "a  # why", "a"),
        ("f(¦)  # why", "a) + 1", "a"),
        ("x = ¦ + 1", "total + 1", "total"),
        ("if ¦:", "ready:", "ready"),
        ("x = ¦s.pop()", "items", "items"),
        ("x = ¦f(a)", "f(a)  # why", ""),
        ("f(\n    a, ¦\n)", "b)\nc", "b"),
        ("f(\n    ¦\n)", "g(a),\n    b,\n)\nc", "g(a),\n    b,"),
        ("f(\n    g(¦\n)", "a),\n    b\n)", "a),\n    b"),
        ("x = f(¦\ny = g(1)", "a)", "a)"),
        ("int f() {\n  ¦\n  b();\n}", "if (a) {\n    c();\n  }\n}\nint g() {", "if (a) {\n    c();\n  }"),
        ("int f() {\n  if (a) {¦\n  b();\n}", "\n    c();\n  }", "\n    c();\n  }"),
        ("int f(int a,\n      int b) {\n  ¦\n  b();\n}", "c(); }", "c(); "),
        ("f(\n    a,\n    ¦)", "b,\n    )", "b,\n    "),
    ],
)
def test_closers_that_are_already_typed_are_not_written_again(around, text, final, is_fim):
    assert inserted(text, around, is_fim=is_fim) == final


@pytest.mark.parametrize("is_fim", [False, True])
@pytest.mark.parametrize(
    ("around", "text", "final"),
    [
        ("for x in ¦:", "items:  # all", "items"),
        ("for x in ¦:\n    pass", "items:\n    print(x)", "items"),
        ("for x in ¦:", "items[1:] + [':']: go()", "items[1:] + [':']"),
        ("for x in ¦:", "f(\n    a\n):\n    go()", "f(\n    a\n)"),
        ("for x in ¦:", "f(a, ", "f"),
        ("for ¦ in xs:", "x in ys:", "x"),
        ("while ¦:", "n := f():\n", "n := f()"),
        ("case ¦:", "Kind::A: return 1;", "Kind::A"),
        ("if ¦ and b:", "a and c:  # why", "a and c"),
        ("def f(a) ¦:", "-> int:\n    return 1", "-> int"),
        ("int x = ¦;", "1; // why", "1"),
        ("int x = ¦ + 1;", "y;\nreturn x;", "y"),
        ("class A¦ {", " extends B {\n  int x;", " extends B"),
        ("const ¦ = f();", "x = g();", "x"),
        ("¦ = 5", "x = 6\n", "x"),
        ("from ¦ import x", "os import path", "os"),
        ('{\n  "k": ¦,\n}', "1,  # why", "1"),
        ("List<¦> x;", "String> x = new ArrayList<>();", "String"),
        ("List<¦> x;", "Map<A, B>> names = f();", "Map<A, B>"),
        ("List<¦>", "Map<A, B>", "Map<A, B>"),
        ("List<Set<¦>> x;", "String>> y;", "String"),
        ("<a ¦>", "onClick={() => a > b}>Go</a>", "onClick={() => a > b}"),
        ("<img ¦/></p>", 'src="a" />', 'src="a" '),
        ("total = ¦ * qty", "price * qty + tax", "price"),
        ("total = ¦ * qty + tax  # why", "price*qty - 1", "price"),
        ("total = ¦ * qty", "price *", "price"),
        ("f(¦ * qty)", "price * qty + tax)", "price"),
        ("x = ¦ + 1", "a  # why", "a"),
        ("total = ¦ * qty", "price * rate", "price * rate"),
        ("total = ¦ * qty", "f(a * qty) * qty_rate", "f(a * qty) * qty_rate"),
        ("x = ¦self.b", "self.a + ", "self.a + "),
        ("f(¦, c=1)", "a, b=2", "a, b=2"),
        ("a(); ¦b();", "c(); ", "c(); "),
    ],
)
def test_the_rest_of_the_line_is_not_written_again(around, text, final, is_fim):
    assert inserted(text, around, is_fim=is_fim) == final


@pytest.mark.parametrize("is_fim", [False, True])
@pytest.mark.parametrize(
    ("around", "text"),
    [
        ("¦\ntry:\n    b()", "try:\n    a()\nexcept E:\n    pass"),
        ("¦\nfor x in xs:\n    for y in x:\n        b(y)", "# First.\nfor x in xs:\n    for y in x:\n        a(y)"),
        ("¦\nif (a) {\n  b();\n}", "if (a) {\n  c();\n}"),
        ("¦\nparser.add(\n    'b',\n)", "parser.add(\n    'a',\n)"),
        ("¦\n/**\n * B.\n */", "/**\n * A.\n */"),
        ("¦\nx = a // 2", "x = a // 3"),
        ("¦\nx = '# a #b'", "x = '# a #c'"),
        ("¦\n#include <b>", "#include <a>"),
    ],
)
def test_other_code_that_starts_as_the_next_line_does_is_kept(around, text, is_fim):
    assert inserted(text, around, is_fim=is_fim) == text


def test_a_block_after_other_code_is_new_only_if_the_model_saw_the_suffix():
    text, around = "1\ntry:\n    a()", "x = ¦\ntry:\n    b()"
    assert inserted(text, around, is_fim=True) == text
    assert inserted(text, around, is_fim=False) == "1"


@pytest.mark.parametrize("is_fim", [False, True])
@pytest.mark.parametrize(
    ("around", "text", "final"),
    [
        ("¦\nreturn result", "return result  # done", ""),
        ("¦\nreturn result  # done", "return result\n", ""),
        ("¦\nreturn f('a', b)", 'return f("a",b)', ""),
        ("¦\nreturn result;", "return result // all done", ""),
        ("¦\nreturn result; // (1)", "return result; /* done */", ""),
        ("x = ¦\n\n# Done.\nreturn x", "1\nreturn x\n", "1"),
        ("x = ¦\n\n# Done.\nreturn x", "1\n# Done.\nreturn y", "1"),
        ("x = ¦\n/*\n * Done.\n */\nreturn x;", "1;\nreturn x;", "1;"),
        ("¦\ntry:\n    b()", "try:\n    b()\nexcept E:", ""),
        ("¦\ntry:\n    b()", "try:\n", ""),
        ("¦\ndef g():\n    b()", "def g():\n    a()", ""),
        ("¦\nelse:\n    b()", "else:\n    a()", ""),
        ("a\n¦\n    return result", "    return result\n\ndef g():", ""),
        ("a\n¦\n    return result", "return result", ""),
        ("a\n    ¦\n\n    return result", "return result", ""),
        ("a\n    ¦\n    return result", "    return result", ""),
        ("a\n    ret¦\n    return result", "urn result", ""),
        ("a\n    ¦return result", "return result\n", ""),
        ("a\n    ¦return result", "b = 1\n    return result\n", "b = 1\n    "),
        ("a\n    ¦return result", "b = 1\n    return 2\n", "b = 1\n    return 2\n    "),
        ("a\n    ¦f()", "await f()\n", "await "),
        ("x = 1\n¦return y\n", "y = 2\nreturn y\n", "y = 2\n"),
        ("x = ¦\n\nreturn y\n", "1\ny = 2\n\nreturn y\nz", "1\ny = 2"),
        ("x = ¦\r\nreturn y\r\n", "1\r\nreturn y\r\n", "1"),
        ("x = ¦\nreturn y\n", "1\nreturn y + 1", "1\nreturn y + 1"),
        ("if a:\n    ¦\nreturn y", "return y\nreturn y", "return y"),
        ("f() {\n¦\n}", "if (a) {\nb();\n}\n}", "if (a) {\nb();\n}"),
        ("¦\n@test\ndef b():", "@test\ndef a():\n    pass\n\n@test\ndef b():\n", "@test\ndef a():\n    pass"),
    ],
)
def test_the_next_line_is_never_repeated(around, text, final, is_fim):
    assert inserted(text, around, is_fim=is_fim) == final


BLOCK = "if a:\n    b()\nc()"


@pytest.mark.parametrize(
    ("around", "text", "final"),
    [
        ("    assert ¦", "f(1) == 2" + "\n    assert f(1) == 2" * 10, "f(1) == 2"),
        ("¦", "go(1)\n" + "stop(1)\n\n" * 9, "go(1)\nstop(1)"),
        ("¦", "x = 0\n" + f"{BLOCK}\n" * 4, f"x = 0\n{BLOCK}"),
        ("x = ¦", "self" + ".parent" * 20, "self.parent"),
        ("f(¦)", "old_name" + ", new_name" * 20, "old_name, new_name"),
        ("x = ¦", "[1" + ", 0" * 100, "[1, 0"),
        ("x = ¦", "1" + "\n" * 100, "1"),
    ],
)
def test_a_loop_is_stopped_and_its_first_copy_kept(around, text, final):
    assert inserted(text, around) == final
    assert len(stream(text, *around.split("¦"))[0]) < len(text)


@pytest.mark.parametrize(
    "text",
    [
        "f(g(h(i(j(k(l(m(n()))))))))",
        "a\n" + "}\n" * 8,
        "[\n" + "    [0, 0, 0, 0],\n" * 16 + "]",
        "[\n" + '    ("x", None),\n' * 6 + "]",
        "| a | b |\n" * 5,
        "".join(f"x{number} = f({number})\n" for number in range(30)),
        "next(rows)\nnext(rows)\nnext(rows)\nf()",
        f"{BLOCK}\n{BLOCK}\nd()",
        "1  # " + "-" * 110,
        "(" + "None, " * 12 + ")",
        "'" + "%s, " * 8 + "'",
    ],
)
def test_repetition_that_code_has_is_kept(text):
    assert inserted(text) == text


def test_what_the_token_limit_cut_off_is_judged_by_its_start():
    assert inserted("f(1)\nassert f(1)\nass", "assert ¦", is_truncated=True) == "f(1)"
    assert inserted("1\nreturn res", "x = ¦\nreturn result", is_truncated=True) == "1"
    assert inserted("1\nreturn res", "x = ¦\nreturn result") == "1\nreturn res"
    assert inserted("1<|endof", is_truncated=True) == "1"


@pytest.mark.parametrize("family", FORMATS)
def test_every_marker_and_end_of_text_ends_a_completion(family):
    for stop in (*FORMATS[family].markers, *FORMATS[family].end_tokens, *SHARED_STOPS):
        assert inserted(f"a < b{stop}other.py\nc", family=family) == "a < b"
    assert inserted("'<div>' + a <b", family=family) == "'<div>' + a <b"


@pytest.mark.parametrize(
    ("family", "stop"),
    [
        *(("none", stop) for stop in ("<|fim_middle|>", "<|fim_pad|>", "<fim_suffix>", "<|im_start|>")),
        *(("starcoder", stop) for stop in ("<filename>", "<reponame>", "<file_sep>")),
        ("starcoder2", "<|file_sep|>"),
        ("qwen2.5-coder", "<file_sep>"),
    ],
)
def test_a_marker_that_the_template_lacks_ends_a_completion_too(family, stop):
    assert inserted(f"1{stop}a.py", family=family) == "1"


def test_markup_that_is_only_another_familys_marker_is_kept():
    assert inserted("'/<filename>' + '<s>a</s>'") == "'/<filename>' + '<s>a</s>'"


def test_sentencepieces_markers_are_known_with_a_space():
    assert inserted("a <EOT>b", family="codellama") == "a"


@pytest.mark.parametrize(
    "copy", [SOURCE_MASK, "REDACTED_SECRET", "<redacted_secret>", "<REDACTED_TOKEN>", "[REDACTED]", "REDACTED"]
)
def test_a_completion_ends_before_a_mask(copy):
    assert inserted(f'f("{copy}")\ny', f'key = "{SOURCE_MASK}"\nx = ¦') == 'f("'
    assert inserted(f'key="{copy}")', "f(¦)", chunks=SOURCE_MASK) == "key="


@pytest.mark.parametrize("size", range(1, len(SOURCE_MASK)))
def test_no_part_of_a_mask_is_inserted(size):
    start, rest = SOURCE_MASK[:size], SOURCE_MASK[size:]
    assert inserted(f'"{start}', is_truncated=True) == '"'
    assert inserted(f'{rest}"', f'x = "{start}¦') == ""


def test_a_next_line_that_holds_a_secret_is_not_repeated_up_to_its_mask():
    assert inserted(f'1\nkey = "{SOURCE_MASK}"', 'x = ¦\nkey = "hunter2"') == "1"


@pytest.mark.parametrize("text", ['"REDACTED"', '"[REDACTED]"', '"<redacted>"', "redacted_secret", "RED"])
def test_a_word_is_no_copy_of_a_mask_that_the_prompt_lacks(text):
    assert inserted(text, is_truncated=True) == text


def test_a_name_of_the_users_is_no_mask():
    assert inserted("REDACTED + b", "REDACTED = '***'\nx = ¦", chunks=SOURCE_MASK) == "REDACTED + b"
    assert inserted("REDACTED + b", chunks=f"REDACTED = '{SOURCE_MASK}'") == "REDACTED + b"
    assert inserted(f"'{SOURCE_MASK}'", "REDACTED = '***'\nx = ¦") == "'"
    assert inserted("RED", "x = [¦]") == "RED"


@pytest.mark.parametrize(
    ("text", "case", "final"),
    [
        ("1\ny", {"around": "x = ¦ + 2"}, "1"),
        ("1 # END 2", {"stops": ("END", " #")}, "1"),
        ("1 # EN", {"stops": ("END",)}, "1 # EN"),
        ("1\n    y\n\ndef g():", {"indent": 4}, "1\n    y"),
        ("1\n\ny\nz", {"lines": 2}, "1\n\ny"),
        ("1\ny\n\nz", {"around": "a\r\nx = ¦", "stops": ("\r\n\r\n",)}, "1\r\ny"),
    ],
)
def test_the_callers_limits_end_a_completion(text, case, final):
    assert inserted(text, **case) == final


def test_text_is_shown_as_soon_as_it_is_certain():
    shown, _ = stream(["a", "E", "z", "\n", "re", "ly"], suffix="\nreturn", stops=("END",))
    assert shown == ["a", "a", "aEz", "aEz", "aEz", "aEz\nrely"]


def test_when_time_is_up_the_line_is_finished(monkeypatch):
    clock = iter(range(1, 100))
    monkeypatch.setattr(fitting, "monotonic", lambda: next(clock))
    assert stream(["a", "\nb", "c", "d", "\ne", "f"], seconds=2.5)[1] == "a\nbcd"


PARTS = [*"ab \n\n\r()[]{}\"'@#", "  ", "ab", '"""', "a\na\n", "<RED", "ACTED_SECRET>", "<file", "_sep>"]
PARTS += [*":;,<>=*", "try:\n", " # ", "//", "/*"]
parts = st.sampled_from(PARTS)
texts = st.lists(parts, max_size=5).map("".join)
options = st.fixed_dictionaries(
    {
        "is_fim": st.booleans(),
        "is_truncated": st.booleans(),
        "stops": st.lists(texts, max_size=2).map(tuple),
        "indent": st.integers(0, 2),
        "lines": st.sampled_from([None, 1, 2]),
    }
)


@settings(max_examples=600)
@given(st.lists(parts, max_size=12), texts, texts, options)
def test_a_stream_equals_the_plain_reply_however_it_is_split(tokens, prefix, suffix, case):
    shown, final = stream(tokens, prefix, suffix, **case)
    assert all(map(final.startswith, shown))
    assert final == stream(["".join(tokens)], prefix, suffix, **case)[1]
    assert SOURCE_MASK not in final and "<file_sep>" not in final


def calls(arguments):
    return st.builds(
        lambda pair, inner: f"f{pair[0]}{', '.join(inner)}{pair[1]}", st.sampled_from(["()", "[]"]), arguments
    )


expressions = st.recursive(
    st.sampled_from(["a", "1", "')'", '"(["']), lambda inner: calls(st.lists(inner, min_size=1, max_size=3))
)


@given(calls(st.lists(expressions, min_size=1, max_size=3)), st.data(), st.booleans())
def test_a_line_with_auto_closed_brackets_stays_valid_wherever_the_model_stops(line, data, is_fim):
    plain = line.replace("')'", "'_'").replace('"(["', '"__"')
    cursor = data.draw(st.sampled_from([at + 1 for at, character in enumerate(plain) if character in "(["]))
    typed = ""
    for character in plain[:cursor]:
        typed = {"(": ")" + typed, "[": "]" + typed, ")": typed[1:], "]": typed[1:]}.get(character, typed)
    text = (line + ".b\nc")[cursor : data.draw(st.integers(cursor + 1, len(line) + 4))]
    completion = inserted(text, f"{line[:cursor]}¦{typed}", is_fim=is_fim)
    compile(line[:cursor] + (completion or "a") + typed, "line", "eval")
