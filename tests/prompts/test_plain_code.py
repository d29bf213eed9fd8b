import inspect
import io
import tokenize

import pytest

from codefilter.prompts.plain_code import self_contained


@pytest.mark.parametrize(
    ("code", "opener", "closer"),
    [
        ('def f():  # noqa\n    """Begun', "", '\n"""'),
        ('def f():\n    """\n    Begun', "", '\n"""'),
        ("    return '''Begun \\", "", "\n'''"),
        ('    it\'s ended.\n    """\n    return 1', '"""\n', ""),
        ('    ended.\n    """\n\ndef g():\n    """Begun', '"""\n', '\n"""'),
        ('def f():\n    """Options are:"""', "", ""),
        ("quotes = '\"\"\"'  # Or '''.", "", ""),
    ],
)
def test_python_strings_are_opened_and_closed(code, opener, closer):
    assert self_contained(code, "#") == f"{opener}{code}{closer}\n\n# ...\n\n"


@pytest.mark.parametrize(
    ("code", "closer"), [("/** Begun", "\n*/"), ('glob("src/*");', ""), ("const page = `<p>", "\n`"), ("/* a */", "")]
)
def test_comments_and_templates_of_braced_languages_are_closed(code, closer):
    assert self_contained(code, "//") == f"{code}{closer}\n\n// ...\n\n"


def test_no_cut_of_a_real_module_leaves_a_string_open():
    lines = inspect.getsource(inspect).split("\n")
    for start in range(0, 1500, 3):
        # Indentation is dropped, since a chunk may start at any depth.
        shown = self_contained("\n".join(map(str.strip, lines[start : start + 15])), "#")
        try:
            list(tokenize.generate_tokens(io.StringIO(shown).readline))
        except tokenize.TokenError as error:
            assert "multi-line string" not in str(error), shown
