import contextlib
import json
import os
import signal
import subprocess
import sys

import pytest
from denoise.logs import COMMAND, FAILING, MARKER, PASSING, run

from codefilter.denoise import recover


@contextlib.contextmanager
def handling_sigint():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def start(script, *options):
    arguments = [*COMMAND, "denoise", *options, "--", sys.executable, "-S", "-u", "-c", script]
    # A shell starts a background job with SIGINT ignored, and the denoiser would inherit that.
    with handling_sigint():
        return subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)


def test_a_marker_serves_another_process_and_a_bare_shell():
    log = FAILING.encode().replace(b"sorts_blank", b"sorts_\xff")
    process = run("denoise", "--task", "-why does it fail?", "--exit-code", 1, stdin=log)
    first, last, _, path = MARKER.search(process.stdout.decode()).groups()
    gap = b"".join(log.splitlines(keepends=True)[int(first) - 1 : int(last)])
    assert run("recover", path).stdout == log
    assert run("recover", path, "--lines", f"{first}-{last}").stdout == gap
    assert subprocess.check_output(["sed", "-n", f"{first},{last}p", path]) == gap


def test_json(home):
    cut = json.loads(run("denoise", "--json", stdin=PASSING).stdout)
    assert cut["original_path"] == str(home / "logs" / f"{cut['handle']}.log")
    assert cut["original_path"] in cut["text"]
    assert json.loads(run("denoise", "--json", stdin="hi").stdout) == {
        "text": "hi",
        "handle": None,
        "original_path": None,
    }


def test_a_command_gets_its_input_and_arguments_and_gives_its_status():
    process = run("denoise", "--", "sh", "-c", 'cat >&2; echo "$1"; exit 7', "sh", "$(x) --json", stdin=FAILING)
    assert (process.returncode, process.stderr) == (7, b"")
    assert process.stdout.endswith(b"1 failed, 180 passed in 2.35s =======\n$(x) --json\n")
    assert len(process.stdout) < len(FAILING) / 4


@pytest.mark.parametrize(
    ("number", "handler", "status"),
    [(signal.SIGTERM, "signal.SIG_DFL", -signal.SIGTERM), (signal.SIGINT, "lambda *_: sys.exit(42)", 42)],
)
def test_a_signal_reaches_the_command_and_the_output_so_far_is_delivered(number, handler, status):
    script = (
        f"import os, signal, sys, time; signal.signal({int(number)}, {handler}); print('so far');"
        f"os.kill(os.getppid(), {int(number)}); time.sleep(30)"
    )
    with start(script) as process:
        assert process.communicate(timeout=20)[0] == b"so far\n"
    assert process.returncode == status


def test_what_had_arrived_is_on_disk_after_a_kill():
    with start("print('so far'); input()", "--quiet-after=0.01") as process:
        assert process.stdout.readline() == b"so far\n"
        os.killpg(process.pid, signal.SIGKILL)
    assert recover("latest") == b"so far\n"


@pytest.mark.parametrize("option", ["--flush-after=0.1", "--max-bytes=3", "--quiet-after=0.1"])
def test_output_past_a_limit_is_passed_on_while_the_command_runs(option):
    with start("print('waiting'); print(input())", option) as process:
        assert process.stdout.readline() == b"waiting\n"
        assert process.communicate(b"more\n", timeout=20)[0] == b"more\n"


def test_a_process_left_in_the_background_neither_blocks_nor_is_cut_off():
    with start("import os\nif not os.fork(): print(input())") as process:
        assert process.wait(timeout=20) == 0
        process.stdin.write(b"late\n")
        process.stdin.close()
        assert process.stdout.read() == b"late\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message", "output"),
    [
        (["denoise", "--", "no-such-program"], 127, b"cannot run no-such-program", b""),
        (["denoise", "--threshold", "high"], 2, b"--threshold", b"the only copy"),
        (["denoise", "--exit-code", "x"], 2, b"--exit-code", b"the only copy"),
        (["recover", "0123456789ab", "--lines", "a-b"], 2, b"120-180", b""),
    ],
)
def test_bad_input_is_explained_and_loses_nothing(arguments, status, message, output):
    process = run(*arguments, stdin="the only copy")
    assert (process.returncode, process.stdout) == (status, output)
    assert message in process.stderr
    assert b"Traceback" not in process.stderr


def test_the_default_path_imports_nothing_heavy_and_no_network_code():
    process = run("denoise", stdin=FAILING, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    after_start = process.stderr.decode().partition("| site\n")[2]
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in after_start.splitlines()}
    assert b"[omitted" in process.stdout
    # `copy` and `pickle` try a module that only Jython has.
    assert imported - set(sys.stdlib_module_names) - {"org"} == {"codefilter"}
    assert not imported & {"socket", "ssl", "http"}


def test_a_command_that_closes_its_output_and_runs_on_is_shown():
    with start(
        "import os; print('ready'); os.close(1); os.close(2); input(); os._exit(3)", "--quiet-after=0.1"
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        process.communicate(b"\n", timeout=20)
    assert process.returncode == 3
