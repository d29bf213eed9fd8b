import pytest

from codefilter.serving.prompt_parsing import parse_prompt
from codefilter.serving.requests import EditorRequest, Snippet

BEFORE, AFTER = "def f(a):\n    return g(a, ", ")\n"


@pytest.mark.parametrize(
    "template",
    [
        "<fim_prefix>{}<fim_suffix>{}<fim_middle>",
        "<|fim_prefix|>{}<|fim_suffix|>{}<|fim_middle|>",
        "<｜fim▁begin｜>{}<｜fim▁hole｜>{}<｜fim▁end｜>",
        "<｜begin▁of▁sentence｜><｜fim▁begin｜>{}<｜fim▁hole｜>{}<｜fim▁end｜>",
        "<PRE> {} <SUF>{} <MID>",
        "<s><PRE> {} <SUF>{} <MID>",
        "<|code_prefix|>{}<|code_suffix|>{}<|code_middle|>",
        "[SUFFIX]{1}[PREFIX]{0}",
        "<s>[SUFFIX]{1}[PREFIX]{0}",
        "<fim_suffix>{1}<fim_prefix>{0}<fim_middle>",
        "<[fim-suffix]>{1}<[fim-prefix]>{0}<[fim-middle]>",
        "<fim-prefix>{}<fim-suffix>{}<fim-middle>",
        "<|fim_begin|>{}<|fim_hole|>{}<|fim_end|>",
        "<PRE>{}<SUF>{}<MID>",
        "<|fim_prefix|>{}<|fim_suffix|>{}<|fim_middle|>\n",
        "<|fim_prefix|>{}<|fim_suffix|>{}",
    ],
)
def test_each_editors_template_is_taken_apart(template):
    for suffix_field in ("", "\n"):
        assert parse_prompt(template.format(BEFORE, AFTER), suffix_field) == EditorRequest(BEFORE, AFTER)


@pytest.mark.parametrize(
    "code",
    [
        'TEMPLATE = "<fim_prefix>{}<fim_suffix>{}<fim_middle>',
        "<fim_prefix> has no end",
        "# setup.py\nimport os\n",
        "# Copyright\n# Licence\nimport os\n",
        "\n\nimport os",
        "",
    ],
)
def test_plain_code_stays_as_it_is(code):
    assert parse_prompt(code, "") == EditorRequest(code)


def test_markers_in_the_code_are_not_the_cursor():
    before, after = 'A = "<fim_suffix>"\nb = ', '\nC = "<fim_prefix>x<fim_suffix>y<fim_middle>"\n'
    assert parse_prompt(f"<fim_prefix>{before}<fim_suffix>{after}<fim_middle>", "") == EditorRequest(before, after)


def test_continues_comments_become_snippets_and_the_path():
    comments = (
        "# diff --git a/keys.py b/keys.py\n# +hidden = 1\n"
        "# Path: lib/a.py\n# def g(a, b):\n# \n#     os.path\n"
        "# Path: b.py\n# self.x\n"
        "# app/main.py\n"
    )
    request = parse_prompt(f"<fim_prefix>{comments}# main.py\n{BEFORE}<fim_suffix>{AFTER}<fim_middle>", "")
    snippets = Snippet("lib/a.py", "def g(a, b):\n\n    os.path"), Snippet("b.py", "self.x")
    assert request == EditorRequest(f"# main.py\n{BEFORE}", AFTER, "app/main.py", snippets, has_partial_paths=True)


@pytest.mark.parametrize(
    "name",
    ["src/Main.java", "my app/a.py", "(admin)/a.py", "[id]/a.ts", "my%20app/a.py", ".env", "a (1).py", "é/a b.py"],
)
@pytest.mark.parametrize("snippets", ["\n", "// Path: b.py\n// print(os.path)\n// x = a.py\n// return self.x\n"])
def test_continue_names_the_file_however_it_is_called(name, snippets):
    request = parse_prompt(f"<fim_prefix>{snippets}// {name}\nclass <fim_suffix>\n<fim_middle>", "")
    assert (request.path, request.prefix) == (name, "class ")


def test_codestrals_headings_become_snippets_and_the_path():
    diff = "diff --git a/keys.py b/keys.py\n+hidden = 1\n\n"
    files = f"{diff}+++++ my app/a.py \nx = 1\n\n{diff}+++++ b.py\n"
    expected = EditorRequest(BEFORE, AFTER, "b.py", (Snippet("my app/a.py", "x = 1"),), has_partial_paths=True)
    assert parse_prompt(f"[SUFFIX]{AFTER}[PREFIX]{files}{BEFORE}", "") == expected
    assert parse_prompt(files + BEFORE, AFTER) == expected
    assert parse_prompt(BEFORE + "+++++ b.py\n", AFTER) == EditorRequest(BEFORE + "+++++ b.py\n", AFTER)


@pytest.mark.parametrize(
    ("template", "path"),
    [
        (
            "<|repo_name|>r\n<|file_sep|>a.py\nx = 1<|file_sep|>b.py\n<|fim_prefix|>{}<|fim_suffix|>{}<|fim_middle|>",
            "b.py",
        ),
        ("<repo_name>r<file_sep>a.py\nx = 1<file_sep><fim_prefix>b.py\n{}<fim_suffix>{}<fim_middle>", "b.py"),
        ("<filename>a.py\nx = 1<filename>b.py\n<fim_suffix>{1}<fim_prefix>{0}<fim_middle>", "b.py"),
        (
            "<|fim_prefix|><|repo_name|>r\n<|file_sep|>a.py\nx = 1<|fim_prefix|>{}<|fim_suffix|>{}<|fim_middle|>"
            "<|fim_suffix|><|fim_middle|>",
            "",
        ),
    ],
)
def test_other_files_in_a_template_become_snippets(template, path):
    expected = EditorRequest(BEFORE, AFTER, path, (Snippet("a.py", "x = 1"),), has_partial_paths=True)
    assert parse_prompt(template.format(BEFORE, AFTER), "") == expected
