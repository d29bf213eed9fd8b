"""Running git, pip and npm so that they can neither ask a question nor show a credential."""

import atexit
import os
import re
import signal
import subprocess
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from codefilter.errors import InputError
from codefilter.secrets.masking import mask_secrets, strip_url_credentials

# Inside a git hook these are set, and would point every command at the user's own repository.
_HOOK_VARIABLES = re.compile(r"GIT_(?:DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR|\w+_PATHSPECS)")

_running: set[subprocess.Popen[bytes]] = set()


def run_git(
    arguments: Sequence[str],
    settings: Mapping[str, str],
    seconds: float,
    stdin: bytes,
    statuses: Collection[int] = (0,),
) -> bytes:
    environment = {name: value for name, value in os.environ.items() if not _HOOK_VARIABLES.fullmatch(name)}
    return run_program("git", ["git", *arguments], {**environment, "LC_ALL": "C", **settings}, seconds, stdin, statuses)


def run_program(
    name: str,
    command: Sequence[str],
    environment: Mapping[str, str],
    seconds: float,
    stdin: bytes = b"",
    statuses: Collection[int] = (0,),
) -> bytes:
    """The program's output, or an `InputError` with its error message."""
    pipe = subprocess.PIPE
    try:
        # A session of its own has no terminal, so ssh cannot open one to ask for a passphrase.
        process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
        )
    except OSError as error:
        raise InputError(f"cannot run {name}: {error.strerror}.") from None
    _running.add(process)
    with process:
        try:
            output, stderr = process.communicate(stdin, timeout=seconds)
        except subprocess.TimeoutExpired:
            raise InputError(f"{name} did not finish in {seconds:.0f} s.") from None
        finally:
            _stop(process)
    if process.returncode not in statuses:
        raise InputError(f"{name} says: {_error_summary(stderr.decode(errors='replace'))}")
    return output


def _stop(process: subprocess.Popen[bytes]) -> None:
    _running.discard(process)
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@atexit.register
def _stop_all() -> None:
    """Ctrl-C reaches neither another session nor the thread that waits for it, so a download would go on."""
    for process in list(_running):
        _stop(process)


def _error_summary(stderr: str) -> str:
    if "after connection broken" in stderr:  # Pip would go on to blame the package.
        return "its index cannot be reached. Check the network and pip's index settings."
    lines = [line.strip() for line in stderr.splitlines() if line.strip()]
    starts = ("fatal:", "ERROR: No", "ssh:", "Host key", "npm error", "npm ERR!")
    errors = [line for line in lines if line.startswith(starts) or "denied" in line]
    return mask_secrets(strip_url_credentials(" ".join(errors[:2] or lines[-1:])))[:400]
