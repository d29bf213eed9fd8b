"""What holds for any input."""

import re

import pytest
from denoise.logs import ANY_MARKER, FAILING, PASSING, TIMED, build_log, expand
from hypothesis import given
from hypothesis import strategies as st

from codefilter.denoise import Settings, api, denoise, recover
from codefilter.denoise.log import strip_colour
from codefilter.errors import InputError

ERRORS = "".join(f"src/m{n}.c:{n}:1: error: 'total{n}' undeclared\n   return total{n};\n" for n in range(60))
ODD = ["\x1b[31m", "\r\n", "\x0c", "\u2028", "\0", "错误: 无法连接\n", "not ok 3\n", "warning: old\n", "##[error]x\n"]
PIECES = st.one_of(
    st.sampled_from([PASSING, FAILING, TIMED, build_log(200), ERRORS, "x" * 3_000, *ODD]).map(str.encode),
    st.binary(max_size=60),
)
LOGS = st.lists(PIECES, max_size=8).map(b"".join)
TASKS = st.one_of(st.sampled_from(["", "Why did it fail?", "登录测试通过了吗", "the 3 fastest"]), st.text(max_size=30))


@given(LOGS, TASKS, st.sampled_from([None, 0, 1]))
def test_any_log_is_never_longer_in_order_and_recoverable(log, task, exit_code):
    result = denoise(log, task=task, exit_code=exit_code)
    assert result.problem is None
    if result.handle is None:
        assert result.to_bytes() == log
        return
    plain = strip_colour(log.decode(errors="surrogateescape"))
    assert len(result.to_bytes()) < len(log)
    assert len(plain) - len(result.text) >= max(300, len(plain) / 10)
    assert expand(result, plain) == plain
    assert recover(result.handle) == log
    assert result.text.count(str(result.original_path)) == 1


@given(LOGS, st.sampled_from(["", "Show the full output"]), st.sampled_from(["", "cat x"]), st.integers(200, 9_000))
def test_any_output_fits_the_limit_in_order_and_is_recoverable(log, task, command, limit):
    result = denoise(log, task=task, command=command, exit_code=1, settings=Settings(max_chars=limit))
    assert (result.problem, len(result.text) <= limit) == (None, True)
    if result.handle is None:
        assert result.to_bytes() == log
        return
    assert recover(result.handle) == log
    plain, position = strip_colour(log.decode(errors="surrogateescape")), 0
    for line in result.text.split("\n"):
        if not ANY_MARKER.fullmatch(line) and not line.startswith("[over the length limit: "):
            position = plain.index(line, position) + len(line)


def test_a_limit_takes_the_least_valuable_lines_first_and_says_when_evidence_goes():
    log = build_log() + "warning: the cache is cold\n" + build_log() + ERRORS + "make: *** [all] Error 2\n"
    roomy, tight = (denoise(log, exit_code=2, settings=Settings(max_chars=limit)).text for limit in (4_400, 1_500))
    assert ERRORS in roomy
    assert "had to go" not in roomy
    assert re.match(r"\[over the length limit: \d+ lines of evidence had to go\]\n", tight)
    assert "'total0' undeclared\n   return total0;" in tight
    assert "cache is cold" not in tight
    assert tight.endswith("Error 2\n")


@pytest.mark.parametrize("limits", [{}, {"max_bytes": 10}])
def test_under_a_limit_one_long_line_keeps_its_ends(limits):
    text = denoise("start " + "word " * 9_000 + "end", settings=Settings(max_chars=2_000, **limits)).text
    notice, head, marker, tail = text.split("\n")
    assert (head[:10], tail[-8:], len(text) <= 2_000) == ("start word", "word end", True)
    assert "had to go" in notice
    assert "the middle of the line" in marker


@given(st.binary(max_size=2_000))
def test_any_bytes_in_a_cut_log_come_back(noise):
    log = PASSING.encode() + noise
    assert recover(denoise(log).handle) == log


@pytest.mark.parametrize("limit", [Settings(max_bytes=len(PASSING) - 1), Settings(max_lines=100)])
def test_a_log_past_a_limit_passes_through(limit):
    assert denoise(PASSING, settings=limit) == (PASSING, None, None, None, 0, 0)


def test_a_fault_in_the_rules_delivers_the_original(monkeypatch):
    monkeypatch.setattr(api, "rank", lambda *_: 1 / 0)
    result = denoise(PASSING)
    assert (result.text, result.handle) == (PASSING, None)
    assert "ZeroDivisionError" in result.problem


@pytest.mark.parametrize(
    ("name", "value"),
    [("THRESHOLD", "70"), ("THRESHOLD", "nan"), ("BLOCK_SIZE", "1.5"), ("JUDGE", "oracle"), ("MAX_CHARS", "50")],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"CODEFILTER_{name}", value)
    with pytest.raises(InputError, match=f"CODEFILTER_{name}"):
        denoise(PASSING)
