"""Output that arrives over time. The tests give the time themselves."""

import io

import pytest
from denoise.logs import ANY_MARKER, FAILING, PASSING, build_log
from hypothesis import given
from hypothesis import strategies as st

from codefilter.denoise import Settings, recover
from codefilter.denoise.api import shorten
from codefilter.denoise.ranking import Request
from codefilter.denoise.stream import Stream


def stream_to(output, flush_after=None, **settings):
    def deliver(part, status, settings, origin):
        result = shorten(part, Request(exit_code=status), settings, origin=origin)
        output.write(result.to_bytes())
        return result

    return Stream(deliver, output, Settings(**settings), flush_after)


def test_output_is_on_disk_before_it_is_delivered_and_is_saved_once(home):
    stream = stream_to(output := io.BytesIO())
    stream.advance(FAILING.encode(), 0)
    [live] = (home / "logs").iterdir()
    assert (output.getvalue(), recover("latest"), live.stat().st_mode & 0o777) == (b"", FAILING.encode(), 0o600)
    stream.finish(1)
    [saved] = (home / "logs").iterdir()
    assert str(saved) in output.getvalue().decode()


def test_output_that_is_delivered_whole_leaves_no_file(home):
    stream = stream_to(io.BytesIO())
    stream.advance(b"hello\n", 0)
    stream.finish(0)
    assert list((home / "logs").iterdir()) == []


@pytest.mark.parametrize(
    ("text", "too_soon", "late"), [(b"Proceed? [y/N] ", 0.4, 0.6), (b"Password:", 0.4, 0.6), (b"ready\n", 2.9, 3.1)]
)
def test_what_there_is_is_shown_when_the_command_goes_quiet(text, too_soon, late):
    stream = stream_to(output := io.BytesIO())
    stream.advance(text, 0)
    stream.advance(b"", too_soon)
    assert output.getvalue() == b""
    stream.advance(b"", late)
    assert output.getvalue() == text


def test_a_server_that_is_never_quiet_is_shown_too():
    stream = stream_to(output := io.BytesIO())
    for second in range(17):
        stream.advance(b"GET /health\n", second)
        stream.advance(b"", second + 0.5)
    assert output.getvalue() == b"GET /health\n" * 16


def test_a_document_stays_whole_across_a_pause():
    stream = stream_to(output := io.BytesIO())
    for second, chunk in ((0, "diff --git a/x b/x\n"), (9, ""), (10, PASSING)):
        stream.advance(chunk.encode(), second)
    stream.finish(1)
    assert output.getvalue().decode() == "diff --git a/x b/x\n" + PASSING


def test_a_log_that_cannot_be_saved_is_still_delivered(home):
    home.write_text("a file")
    stream = stream_to(output := io.BytesIO())
    for second, chunk in ((0, PASSING), (9, ""), (10, FAILING)):
        stream.advance(chunk.encode(), second)
    stream.finish(1)
    assert output.getvalue().decode() == PASSING + FAILING


PARTS = st.lists(st.sampled_from([PASSING, build_log(200), "ready\n", "Proceed? "]), max_size=4)


@given(PARTS, st.sampled_from([0, 200, 1_000, 3_000]), st.sampled_from([None, 15]))
def test_the_parts_of_a_run_share_one_file_and_one_limit(parts, limit, flush_after):
    stream = stream_to(output := io.BytesIO(), flush_after, max_chars=limit)
    for number, part in enumerate([*parts, FAILING]):
        stream.advance(b"", 10 * number)
        stream.advance(part.encode(), 10 * number + 1)
    stream.finish(1)
    text, whole = output.getvalue().decode(), "".join([*parts, FAILING])
    assert len(text) <= (limit or len(whole))
    if limit not in (0, 3_000) or flush_after:
        return
    assert "E       assert 300 == 299" in text
    markers = list(ANY_MARKER.finditer(text))
    [path] = [marker[4] for marker in markers if marker[4]]
    assert recover(path).decode() == whole
    for marker in markers:
        following = text[marker.end() + 1 :].partition("\n")[0]
        assert following.startswith("[o") or whole.split("\n")[int(marker[2])].startswith(following)


def test_a_server_that_starts_with_much_output_is_shown_too():
    stream = stream_to(output := io.BytesIO())
    stream.advance(build_log().encode(), 0)
    for second in range(1, 18):
        stream.advance(b"GET /health\n", second)
        stream.advance(b"", second + 0.5)
    assert b"GET /health\n" in output.getvalue()


def test_a_prompt_is_shown_when_earlier_parts_have_used_their_half_of_the_limit():
    stream = stream_to(output := io.BytesIO(), max_chars=4_000)
    for second, chunk in ((0, "x" * 1_998 + "\n"), (9, ""), (10, "Proceed? [y/N] "), (11, "")):
        stream.advance(chunk.encode(), second)
    assert output.getvalue().endswith(b"Proceed? [y/N] ")


def test_an_endless_command_does_not_grow_one_file_for_ever(home):
    stream = stream_to(io.BytesIO(), keep_bytes=100)
    for second in range(0, 500, 10):
        stream.advance(b"GET /health\n", second)
        stream.advance(b"", second + 5)
    assert sum(path.stat().st_size for path in (home / "logs").iterdir()) <= 100
