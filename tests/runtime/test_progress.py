import io
import logging

from rich.console import Console
from support.workspaces import codefilter

from codefilter.runtime import progress

NAME = "a\x1b]0;title\x07\x9b2J[/b]\r.py"
SHOWN = "a\ufffd]0;title\ufffd\ufffd2J[/b]\ufffd.py"


def test_messages_and_bars_show_an_escape_code_as_text(monkeypatch):
    console = Console(file=io.StringIO(), force_terminal=True, markup=False, highlight=False, width=200)
    monkeypatch.setattr(progress, "console", console)
    progress.say(NAME)
    assert list(progress.track([1], NAME, 1)) == [1]
    assert console.file.getvalue().count(SHOWN) >= 2
    assert "\x1b]" not in console.file.getvalue()


def test_a_librarys_log_shows_an_escape_code_as_text(caplog):
    factory = logging.getLogRecordFactory()
    try:
        progress.keep_logs_printable()
        logging.getLogger("library").warning("cannot read %s", NAME)
    finally:
        logging.setLogRecordFactory(factory)
    assert caplog.messages == [f"cannot read {SHOWN}"]


def test_an_error_shows_a_file_names_escape_code_as_text():
    assert codefilter("score", NAME, status=2).stderr.removeprefix("Working.\n") == (
        f"Cannot read {SHOWN}: No such file or directory\n"
    )
