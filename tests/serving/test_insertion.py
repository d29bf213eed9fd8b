from codefilter.serving.insertion import first_lines, with_line_ends_of


def test_a_completion_takes_the_files_line_ends():
    assert with_line_ends_of("a\r\nb", "c\nd\r\n") == "c\r\nd\r\n"
    assert with_line_ends_of("a\nb", "c\nd") == "c\nd"


def test_blank_lines_are_not_counted():
    assert first_lines("\na\n\nb\nc", 2) == "\na\n\nb"
    assert first_lines("a\n", 2) == "a\n"
