import os
import time
from pathlib import Path

import pytest
from denoise.logs import PASSING
from hypothesis import given
from hypothesis import strategies as st

from codefilter.denoise import Settings, denoise, recover, store
from codefilter.errors import CodeFilterError, InputError


def saved(original, hours_ago=0, **limits):
    path = store.path_for(original)
    store.save(original, path, Settings(**limits))
    os.utime(path, (time.time() - hours_ago * 3600,) * 2)
    return path


@given(st.binary())
def test_any_bytes_come_back(original):
    assert recover(saved(original).stem) == original


def test_only_the_user_can_read_a_log():
    path = denoise(PASSING).original_path
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_only_a_line_feed_ends_a_line():
    path = saved("a\rb\x0c\u2028\r\nc\nd".encode())
    assert recover(str(path), (2, 2)) == b"c\n"
    assert recover(path.stem, (2, 99)) == b"c\nd"
    for lines in [(0, 1), (3, 2), (4, 5)]:
        with pytest.raises(InputError, match="within 1-3"):
            recover(path.stem, lines)


@pytest.mark.parametrize(("handle", "message"), [("../notes.txt", "not a handle"), ("0123456789ab", "expired")])
def test_a_wrong_handle_is_explained(handle, message):
    with pytest.raises(InputError, match=message):
        recover(handle)


def test_a_changed_log_is_not_passed_off_as_the_original():
    path = saved(b"one")
    path.write_bytes(b"two")
    with pytest.raises(CodeFilterError, match="has changed"):
        recover(path.stem)


def test_logs_expire_by_age_and_other_files_stay():
    recent, old = saved(b"recent", hours_ago=6 * 24), saved(b"old", hours_ago=8 * 24)
    notes = old.with_name("notes.log")
    notes.touch()
    os.utime(notes, (0, 0))
    new = saved(b"new")
    assert set(old.parent.iterdir()) == {recent, notes, new}


def test_the_oldest_logs_go_first_when_over_the_size():
    paths = [saved(bytes([hours]) * 100, hours_ago=hours) for hours in (2, 3, 4)]
    saved(b"n" * 100, keep_bytes=250)
    assert [path.exists() for path in paths] == [True, False, False]


def test_a_log_just_handed_out_outlives_any_limit():
    again = saved(b"handed out again", hours_ago=999)
    saved(b"handed out again", keep_days=0, keep_bytes=0)
    saved(b"another", keep_days=0, keep_bytes=0)
    assert recover(again.stem) == b"handed out again"


def test_a_home_that_cannot_be_made_delivers_the_original(home):
    home.write_text("a file")
    result = denoise(PASSING)
    assert (result.text, result.handle, result.original_path) == (PASSING, None, None)
    assert "the log is unchanged" in result.problem


def test_a_failed_save_leaves_no_part_behind(home, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "replace", full)
    assert denoise(PASSING).text == PASSING
    assert list((home / "logs").iterdir()) == []
