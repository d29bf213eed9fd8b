"""What holds for any input."""

import pytest
from denoise.logs import FAILING, PASSING, TIMED, build_log, expand
from hypothesis import given
from hypothesis import strategies as st

from codefilter.denoise import Settings, api, denoise, recover
from codefilter.denoise.log import strip_colour
from codefilter.errors import InputError

ODD = ["\x1b[31m", "\r\n", "\x0c", "\u2028", "\0", "错误: 无法连接\n", "not ok 3\n", "warning: old\n", "##[error]x\n"]
PIECES = st.one_of(
    st.sampled_from([PASSING, FAILING, TIMED, build_log(200), "x" * 3_000, *ODD]).map(str.encode),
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


@given(st.binary(max_size=2_000))
def test_any_bytes_in_a_cut_log_come_back(noise):
    log = PASSING.encode() + noise
    assert recover(denoise(log).handle) == log


@pytest.mark.parametrize("limit", [Settings(max_bytes=len(PASSING) - 1), Settings(max_lines=100)])
def test_a_log_past_a_limit_passes_through(limit):
    assert denoise(PASSING, settings=limit) == (PASSING, None, None, None, 0, 0)


def test_a_fault_in_the_rules_delivers_the_original(monkeypatch):
    monkeypatch.setattr(api, "render", lambda *_: 1 / 0)
    result = denoise(PASSING)
    assert (result.text, result.handle) == (PASSING, None)
    assert "ZeroDivisionError" in result.problem


@pytest.mark.parametrize(
    ("name", "value"), [("THRESHOLD", "70"), ("THRESHOLD", "nan"), ("BLOCK_SIZE", "1.5"), ("JUDGE", "oracle")]
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"CODEFILTER_{name}", value)
    with pytest.raises(InputError, match=f"CODEFILTER_{name}"):
        denoise(PASSING)
