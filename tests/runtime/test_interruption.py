import os
import signal
import subprocess
import sys

import psutil
import pytest

# Work that never returns, with a child that only SIGKILL can stop.
PROGRAM = """
import subprocess, threading
from codefilter.runtime.interruption import on_interrupt, run_interruptibly

def work():
    with on_interrupt(lambda: print("closed", flush=True)):
        subprocess.Popen(["sh", "-c", "trap '' INT TERM; echo $$; exec sleep 600"], start_new_session=True)
        threading.Event().wait()

run_interruptibly(work)
"""


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_work_that_hangs_is_closed_and_its_children_are_ended(signal_number):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", PROGRAM], **pipes) as process:
        child = psutil.Process(int(process.stdout.readline()))
        os.kill(process.pid, signal_number)
        assert process.communicate(timeout=60) == ("closed\n", "Interrupted. The next run goes on from here.\n")
    assert process.returncode == 128 + signal_number
    assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE
