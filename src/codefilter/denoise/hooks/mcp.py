"""A proxy for an MCP server on standard input and output. It changes only the text of `tools/call` results."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO, Any

from codefilter.denoise.api import denoise
from codefilter.denoise.capture import exit_like, handling_signals
from codefilter.denoise.cli import report
from codefilter.denoise.hooks import CODEFILTER, settings_file
from codefilter.denoise.settings import Settings
from codefilter.denoise.task import terms
from codefilter.errors import InputError

_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_PROXY = ("hooks", "proxy")
# What a tool with such a name returns was asked for line by line, unless the name also speaks of logs or of running.
_READING = "read view cat open get fetch list ls search grep find query diff show"
_RUNNING = "log run exec execute test build"


def install(path: Path, server: str | None) -> list[str]:
    """Put the proxy in front of one server in an `mcpServers` file, or of all that a command starts."""
    with settings_file.editing(path) as settings:
        servers = _local_servers(settings, path, server)
        for entry in servers.values():
            _unwrap(entry)
            entry["args"] = [*CODEFILTER[1:], *_PROXY, "--", entry["command"], *entry.get("args", [])]
            entry["command"] = CODEFILTER[0]
    return list(servers)


def remove(path: Path, server: str | None) -> list[str]:
    with settings_file.editing(path) as settings:
        return [name for name, entry in _local_servers(settings, path, server).items() if _unwrap(entry)]


def _local_servers(settings: dict[str, Any], path: Path, name: str | None) -> dict[str, dict[str, Any]]:
    # VS Code calls the table `servers`.
    table = settings.get("mcpServers") or settings.get("servers") or {}
    local = {key: entry for key, entry in table.items() if isinstance(entry.get("command"), str)}
    if not local:
        raise InputError(f"{path} lists no MCP server that is started by a command; --file names another file")
    if name is not None and name not in local:
        raise InputError(f"{path} starts no server called {name!r}; it has {', '.join(local)}")
    if any(not isinstance(entry.get("args", []), list) for entry in local.values()):
        raise InputError(f"{path} has a server whose args are not a list, so it was left as it is")
    return local if name is None else {name: local[name]}


def _unwrap(entry: dict[str, Any]) -> bool:
    arguments, prefix = entry.get("args", []), [*CODEFILTER[1:], *_PROXY]
    if arguments[: len(prefix)] != prefix or "--" not in arguments[:-1]:
        return False
    entry["command"], *entry["args"] = arguments[arguments.index("--") + 1 :]
    if not entry["args"]:
        del entry["args"]
    return True


class Proxy:
    """Remembers each call on its way to the server, to know its result on the way back."""

    def __init__(self, task: str, settings: Settings) -> None:
        self.task, self.settings = task, settings
        self.commands: dict[str | int, str] = {}

    def record_request(self, line: bytes) -> None:
        with contextlib.suppress(*_MALFORMED):
            for message in _messages(json.loads(line)):
                if message.get("method") == "notifications/cancelled":
                    self.commands.pop(message["params"]["requestId"], None)
                elif message.get("method") == "tools/call":
                    name, arguments = message["params"]["name"], message["params"].get("arguments") or {}
                    words = terms(name)
                    if words & terms(_READING) and not words & terms(_RUNNING):
                        continue
                    command = arguments.get("command") or arguments.get("cmd") or re.sub(r"\W", "_", name)
                    self.commands[message["id"]] = command if isinstance(command, str) else " ".join(command)

    def edit_response(self, line: bytes) -> bytes:
        """The line as it came, unless a result in it was shortened."""
        with contextlib.suppress(*_MALFORMED):
            parsed = json.loads(line) if self.commands else []
            changed = [self._shorten(message) for message in _messages(parsed)]
            if any(changed):
                return json.dumps(parsed, allow_nan=False).encode() + b"\n"
        return line

    def _shorten(self, message: dict[str, Any]) -> bool:
        # The server's own requests have ids too, from a sequence of their own.
        if "method" in message or (command := self.commands.pop(message.get("id", ""), None)) is None:
            return False
        result = message.get("result", {})
        exit_code = 1 if result.get("isError") else None
        changed = False
        for part in result.get("content", []):
            if part.get("type") == "text":
                shortened = denoise(
                    part["text"], task=self.task, command=command, exit_code=exit_code, settings=self.settings
                )
                report(shortened.problem)
                part["text"] = shortened.text
                changed |= shortened.handle is not None
        return changed


def _messages(parsed: Any) -> list[dict[str, Any]]:
    return parsed if isinstance(parsed, list) else [parsed]


def serve(arguments: list[str], task: str) -> int:
    """Run the server behind the proxy, and exit as it does."""
    proxy = Proxy(task, Settings.from_environment())
    try:
        server = subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    except OSError as error:
        raise InputError(f"cannot run {arguments[0]}: {error.strerror}") from None
    assert server.stdin and server.stdout
    threading.Thread(target=_forward_requests, args=(proxy, server.stdin), daemon=True).start()
    with handling_signals((signal.SIGINT, signal.SIGTERM, signal.SIGHUP), server.send_signal):
        try:
            for line in server.stdout:
                sys.stdout.buffer.write(proxy.edit_response(line))
                sys.stdout.buffer.flush()
        except BrokenPipeError:
            server.terminate()
            raise
        status = server.wait()
    return exit_like(status)


def _forward_requests(proxy: Proxy, server_input: IO[bytes]) -> None:
    # This opens a second reader, since Python aborts at exit if a daemon thread still holds the lock of sys.stdin.
    with contextlib.suppress(BrokenPipeError), server_input, os.fdopen(os.dup(0), "rb") as requests:
        for line in requests:
            proxy.record_request(line)
            server_input.write(line)
            server_input.flush()
