import os
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from codefilter.errors import InputError
from codefilter.repository.programs import run_program

ENDS_WHILE_A_THREAD_WAITS = """
import os, threading, time
from codefilter.repository import programs
threading.Thread(target=programs.run_program, args=("sleep", ["sleep", "30"], os.environ, 60), daemon=True).start()
while not programs._running:
    time.sleep(0.01)
print(*(process.pid for process in programs._running))
"""


def test_a_program_that_hangs_or_is_absent_is_named():
    with pytest.raises(InputError, match="sleep did not finish"):
        run_program("sleep", ["sleep", "30"], os.environ, 0.05)
    with pytest.raises(InputError, match="cannot run git: No such file"):
        run_program("git", ["git"], {"PATH": os.devnull + "-folder"}, 10)


def test_a_download_does_not_outlive_the_run():
    pid = int(subprocess.run([sys.executable, "-c", ENDS_WHILE_A_THREAD_WAITS], capture_output=True, check=True).stdout)
    with suppress(psutil.TimeoutExpired, psutil.NoSuchProcess):
        psutil.Process(pid).wait(1)
    # In a container, nothing may be there to collect an orphan that has ended.
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
