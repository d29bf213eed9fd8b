"""Running a repository's tests on code that a model wrote: in a throwaway copy, with no network, within limits.

bubblewrap shows the command the system's programs, its own installation and the copy. It sees no home folder, no
socket and no variable of the caller's, and all that it writes is in memory.
"""

import io
import os
import shlex
import shutil
import subprocess
import tempfile
import time
import tokenize
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

from codefilter.errors import CodeFilterError, InputError
from codefilter.repository.files import read_source_file
from codefilter.runtime.progress import track
from codefilter.secrets.masking import mask_secrets

SYSTEM_PATHS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
INSTALLATION = ("bin", "lib", "lib64", "pyvenv.cfg")
ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session", "--clearenv")
MAX_PROCESSES = 256
POLL_SECONDS = 0.1
SHOWN_BYTES = 1500
# Its arguments are a memory limit, the edited file's path or nothing, and the command: none is read as shell text.
START_SCRIPT = (
    'cp -R /.trial/copy/. . && { [ -z "$2" ] || cp /.trial/edited "./$2"; } && ulimit -d "$1" && shift 2 && exec "$@"'
)


class Edit(NamedTuple):
    """The file at `path`, inside the repository, becomes `prefix + completion + suffix`."""

    path: str
    prefix: str
    completion: str
    suffix: str


@dataclass(frozen=True)
class Limits:
    """The limits of one run of the command. Past either, it is ended and has failed."""

    seconds: float = 120
    memory_mb: int = 4096


DEFAULT_LIMITS = Limits()


def run_tests(
    repository: Path,
    command: str | Sequence[str],
    edits: Sequence[tuple[str, str, str, str]],
    limits: Limits = DEFAULT_LIMITS,
) -> list[bool]:
    """For each `(path, prefix, completion, suffix)`, alone: whether `command` exits with 0 in the edited repository.

    Raises `CodeFilterError` where isolation is missing, and `InputError` if the tests fail with nothing edited.
    """
    root, wanted = repository.resolve(), [Edit(*edit) for edit in edits]
    if not root.is_dir():
        raise InputError(f"No such folder: {repository}")
    files = {edit.path: file_inside(root, edit.path) for edit in wanted}
    argv = _argv(command, root)
    with tempfile.TemporaryDirectory(prefix="codefilter-") as folder:
        scratch = Path(folder)
        sandbox = _sandbox(root, scratch, Path(argv[0]), limits)
        shutil.copytree(root, scratch / "copy", symlinks=True, ignore=_not_copied)

        def failure(path: str) -> str | None:
            start = ["/bin/sh", "-c", START_SCRIPT, "sh", str(limits.memory_mb * 1024), path]
            return _run([*sandbox, *start, *argv], limits)

        if reason := failure(""):
            raise InputError(f"The tests of {root.name} fail in the sandbox with nothing edited: {reason}")
        passed = dict.fromkeys(wanted, False)
        for edit in track(list(passed), f"Testing {root.name}", len(passed)):
            encoding = tokenize.detect_encoding(io.BytesIO(files[edit.path].read_bytes()).readline)[0]
            (scratch / "edited").write_bytes("".join(edit[1:]).encode(encoding, "replace"))
            passed[edit] = failure(str(files[edit.path].relative_to(root))) is None
    return [passed[edit] for edit in wanted]


def file_inside(root: Path, path: str) -> Path:
    """A readable source file that neither `..` nor a link leads out of the resolved folder `root`."""
    file = Path(os.path.realpath(root / path.replace("\0", "\ufffd")))
    if not file.is_relative_to(root):
        raise InputError(f"The path {path!r} leads out of the repository {root.name}.")
    read_source_file(file)
    return file


def _argv(command: str | Sequence[str], root: Path) -> list[str]:
    """The command's arguments, with the program's full path. A relative one starts at the repository."""
    try:
        argv = shlex.split(command) if isinstance(command, str) else list(command)
    except ValueError as error:
        raise InputError(f"Cannot read the test command: {str(error).lower()}.") from None
    if not argv:
        raise InputError("The test command is empty.")
    program = shutil.which(root / Path(argv[0]).expanduser() if "/" in argv[0] else argv[0])
    if not program:
        raise InputError(f"The test command's program, {argv[0]}, is neither on PATH nor in {root}.")
    return [os.path.abspath(program), *argv[1:]]  # noqa: PTH100 - resolving a link would leave its environment


def _sandbox(root: Path, scratch: Path, program: Path, limits: Limits) -> list[str]:
    refusal = "Generated code is run only in isolation, which needs Linux and bubblewrap 0.8 or later"
    if not (bwrap := shutil.which("bwrap")):
        raise CodeFilterError(f"{refusal}. Install the package bubblewrap.")
    in_memory = ["--size", str(limits.memory_mb * 2**20), "--tmpfs"]
    visible = [*map(Path, SYSTEM_PATHS), *_installation(program, root)]
    mounts = {path: ["--ro-bind-try", str(path)] for path in visible}
    # The copy stands where the repository does, so that an editable install finds it.
    mounts |= {Path("/tmp"): in_memory, Path("/dev/shm"): in_memory, root: in_memory}
    arguments = [bwrap, *ISOLATION, "--proc", "/proc", "--dev", "/dev", "--ro-bind", str(scratch), "/.trial"]
    for path in sorted(mounts):  # A folder is mounted before what lies in it.
        arguments += [*mounts[path], str(path)]
    variables = {"PATH": f"{program.parent}:/usr/local/bin:/usr/bin:/bin", "HOME": "/tmp", "LANG": "C.UTF-8"}
    for name, value in (variables | {"USER": "tester", "OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}).items():
        arguments += ["--setenv", name, value]
    (scratch / "hosts").write_text("127.0.0.1 localhost\n")  # A test may start a server on the sandbox's loopback.
    arguments += ["--ro-bind", str(scratch / "hosts"), "/etc/hosts"]
    arguments += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", str(root), "--"]
    if reason := _run([*arguments, "true"], DEFAULT_LIMITS):
        raise CodeFilterError(f"{refusal}, allowed to make namespaces. Here: {reason}")
    return arguments


def _installation(program: Path, root: Path) -> Iterator[Path]:
    """The folders that the program runs from, and those of the interpreter that its environment links to."""
    for link in (program, program.with_name("python")):
        while link.exists():
            prefix = link.parent.parent
            if not link.is_relative_to(root) or _is_environment(prefix):
                yield from (prefix / name for name in INSTALLATION) if link.parent.name == "bin" else [link]
            if not link.is_symlink():
                break
            link = Path(os.path.normpath(link.parent / link.readlink()))


def _is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").is_file() or (folder / "conda-meta").is_dir()


def _not_copied(folder: str, names: list[str]) -> list[str]:
    def is_wanted(path: Path) -> bool:
        is_plain = path.is_symlink() or path.is_file() or (path.is_dir() and not _is_environment(path))
        return is_plain and path.name not in (".git", "__pycache__")

    return [name for name in names if not is_wanted(Path(folder, name))]


def _run(arguments: Sequence[str], limits: Limits) -> str | None:
    """Why the command failed, or None."""
    deadline = time.monotonic() + limits.seconds
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env={})
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_SECONDS)
                    break
                if time.monotonic() > deadline:
                    return f"it did not finish in {limits.seconds:g} s."
                # `ulimit` holds each process to the limit; this holds all of them together, and their output.
                processes = psutil.Process(process.pid).children(recursive=True)
                used = sum(map(_resident_bytes, processes)) + os.fstat(output.fileno()).st_size
                if used > limits.memory_mb * 2**20 or len(processes) > MAX_PROCESSES:
                    return f"it took more than {limits.memory_mb} MB or {MAX_PROCESSES} processes."
        finally:
            process.kill()  # The whole namespace goes with it.
            process.wait()
        output.seek(max(os.fstat(output.fileno()).st_size - SHOWN_BYTES, 0))
        tail = mask_secrets(output.read(SHOWN_BYTES).decode(errors="replace").strip())
    return f"exit status {process.returncode}.\n{tail}".strip() if process.returncode else None


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0
