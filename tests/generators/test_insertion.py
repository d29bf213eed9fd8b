import pytest

from codefilter.generators.insertion import first_lines, with_line_ends_of, without_overlap


@pytest.mark.parametrize(
    ("completion", "suffix", "inserted"),
    [
        ("b)", ")", "b"),
        ("b)\n", ")\nnext()", "b"),
        ("g(b)", ")", "g(b)"),
        ("g(b))", ")", "g(b)"),
        ("b, c)", ", c)", "b"),
        ("b)", "):", "b"),
        ('name"]', '"]', "name"),
        ("total + 1", " + 1", "total"),
        ("ready:", ":", "ready"),
        ("items", "s.pop()", "items"),
        ("b)", "\n)", "b)"),
        ("", ")", ""),
    ],
)
def test_what_the_line_already_has_is_not_inserted_again(completion, suffix, inserted):
    assert without_overlap(completion, suffix) == inserted


def test_a_completion_takes_the_files_line_ends():
    assert with_line_ends_of("a\r\nb", "c\nd\r\n") == "c\r\nd\r\n"
    assert with_line_ends_of("a\nb", "c\nd") == "c\nd"


def test_blank_lines_are_not_counted():
    assert first_lines("\na\n\nb\nc", 2) == "\na\n\nb"
    assert first_lines("a\n", 2) == "a\n"
