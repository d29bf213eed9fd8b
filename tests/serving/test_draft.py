import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codefilter.serving import draft as draft_module
from codefilter.serving.draft import Draft
from codefilter.serving.question import Limits, Question


def written(tokens, prefix="x = ", suffix="", infills=False, **limits):
    """Each text that a stream has shown, and the final one."""
    draft, text, shown = Draft(Question(prefix, suffix), Limits(99, **limits), infills), "", []
    for token in tokens:
        text += token
        settled, ended = draft.settled(text)
        shown.append(settled)
        if ended:
            break
    return shown, draft.final(text)


@pytest.mark.parametrize(
    ("text", "case", "final"),
    [
        ("b)\nprint(1)", {"prefix": "f(a, ", "suffix": ")"}, "b"),
        ("b,\n  c)", {"prefix": "f(a, ", "suffix": ")", "infills": True}, "b,\n  c"),
        ("1\ny = 2\n\nreturn y\nz", {"suffix": "\n\nreturn y\n"}, "1\ny = 2"),
        ("1\nreturn y + 1", {"suffix": "\nreturn y\n"}, "1\nreturn y + 1"),
        ("1\nreturn y", {"suffix": "\nreturn y\n", "infills": True}, "1\nreturn y"),
        ("y = 2\nreturn y\n", {"prefix": "x = 1\n", "suffix": "return y\n"}, "y = 2\n"),
        ("return y\n", {"prefix": "x = 1\n", "suffix": "return y\n"}, ""),
        ("1 # END 2", {"stops": ("END", " #")}, "1"),
        ("1 # EN", {"stops": ("END",)}, "1 # EN"),
        ("1\n    y\n\ndef g():", {"indent": 4}, "1\n    y"),
        ("1\ny\n\nz", {"prefix": "a\r\nx = ", "stops": ("\r\n\r\n",)}, "1\r\ny"),
    ],
)
def test_where_a_completion_ends(text, case, final):
    assert written(text, **case)[1] == final


def test_text_is_shown_as_soon_as_it_is_certain():
    shown, _ = written(["a", "E", "x", "\n", "ret", "ry"], suffix="\nreturn", stops=("END",))
    assert shown == ["a", "a", "aEx", "aEx", "aEx", "aEx\nretry"]


def test_when_time_is_up_the_line_is_finished(monkeypatch):
    clock = iter(range(1, 100))
    monkeypatch.setattr(draft_module, "monotonic", lambda: next(clock))
    assert written(["a", "\nb", "c", "d", "\ne", "f"], seconds=2.5)[1] == "a\nbcd"


parts = st.sampled_from(["a", "b", " ", "  ", "\n", "\n", "\r", ")", "(", "ab"])
texts = st.lists(parts, max_size=4).map("".join)


@settings(max_examples=600)
@given(st.lists(parts, max_size=10), texts, texts, st.booleans(), st.lists(texts, max_size=2), st.integers(0, 2))
def test_a_stream_never_shows_what_the_plain_reply_lacks(tokens, prefix, suffix, infills, stops, indent):
    shown, final = written(tokens, prefix, suffix, infills, stops=tuple(stops), indent=indent)
    assert all(map(final.startswith, shown))
