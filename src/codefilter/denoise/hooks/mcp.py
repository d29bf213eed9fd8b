"""A proxy for an MCP server on standard input and output. It changes only the logs in `tools/call` results."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from codefilter.denoise.capture import exit_like, handling_signals
from codefilter.denoise.cli import report
from codefilter.denoise.hooks import CODEFILTER, settings_file
from codefilter.denoise.hooks.limits import Limit, shorten_within
from codefilter.denoise.ranking import Request
from codefilter.denoise.settings import Settings
from codefilter.denoise.task import terms
from codefilter.errors import InputError

HOST = "mcp"
# Claude Code shows only the start of a result past 50,000 characters. This leaves room for JSON's escapes.
_MAX_CHARS = 45_000
# Where a result has very many texts, each may still be this long.
_MIN_CHARS = 4_000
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


def proxied_servers(path: Path) -> list[str]:
    with settings_file.editing(path, dry_run=True) as settings:
        return [name for name, entry in _servers(settings).items() if _unwrap(entry)]


def _servers(settings: dict[str, Any]) -> dict[str, dict[str, Any]]:
    # VS Code calls the table `servers`.
    return settings.get("mcpServers") or settings.get("servers") or {}


def _local_servers(settings: dict[str, Any], path: Path, name: str | None) -> dict[str, dict[str, Any]]:
    local = {key: entry for key, entry in _servers(settings).items() if isinstance(entry.get("command"), str)}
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

    def __init__(self, task: str) -> None:
        self.task = task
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
        structured = result.get("structuredContent")
        parts = [part for part in result.get("content", []) if part.get("type") == "text"]
        values = [_parsed(part["text"]) for part in parts]
        # A log usually comes twice, as text and as a field, and is shortened once.
        logs = dict.fromkeys(text for text in _strings([structured, values]) if "\n" in text.strip())
        request = Request(self.task, "", command, 1 if result.get("isError") else None)
        shortened = {}
        room = _MAX_CHARS
        for position, log in enumerate(sorted(logs, key=len)):
            outcome = shorten_within(Limit(HOST, max(room // (len(logs) - position), _MIN_CHARS)), log, request)
            report(outcome.problem)
            room -= len(outcome.text)
            if outcome.handle:
                shortened[log] = outcome.text
        # Some hosts give the model only the structured content, and others only the text.
        if structured is not None:
            result["structuredContent"] = _replaced(structured, shortened)
        for part, value in zip(parts, values, strict=True):
            if (new := _replaced(value, shortened)) != value:
                part["text"] = new if isinstance(new, str) else json.dumps(new, ensure_ascii=False)
        return bool(shortened)


def _parsed(text: str) -> Any:
    """The object that a text holds as JSON, or else the text."""
    with contextlib.suppress(ValueError):
        return json.loads(text) if text.lstrip().startswith("{") else text
    return text


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _replaced(value: Any, strings: dict[str, str]) -> Any:
    """Keys and types stay, so the value still has the layout of the tool's output schema."""
    if isinstance(value, dict):
        return {key: _replaced(item, strings) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, strings) for item in value]
    return strings.get(value, value) if isinstance(value, str) else value


def _messages(parsed: Any) -> list[dict[str, Any]]:
    return parsed if isinstance(parsed, list) else [parsed]


def serve(arguments: list[str], task: str) -> int:
    """Run the server behind the proxy, and exit as it does."""
    # A bad setting is reported now, and not at each result.
    Settings.from_environment()
    proxy = Proxy(task)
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
