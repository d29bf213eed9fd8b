"""Runs real coding agents with the hooks installed, against a scripted model on loopback, and reports what it is sent.

    npm install --prefix HOSTS @anthropic-ai/claude-code @google/gemini-cli @openai/codex
    python benchmarks/denoise_hosts.py HOSTS/node_modules/.bin [--only NAME...]

Each agent runs in a temporary home with its telemetry off. The model asks for one command, whose log has an error in
the middle, and the table says how much of the result came back to it, without and with the hook.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

TASK = "Does the build cover the mailer?"
ERROR = "src/total.c:3:14: error: 'total' undeclared"
NAMED = "src/mailer.c.o"
MCP_SERVER = """
import json, subprocess, sys
for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "initialize":
        version = request["params"]["protocolVersion"]
        server = {"name": "ci", "version": "1"}
        result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": server}
    elif request["method"] == "tools/list":
        schema = {"type": "object", "properties": {"log": {"type": "string"}}, "required": ["log"]}
        result = {"tools": [{"name": "run_build", "inputSchema": {"type": "object"}, "outputSchema": schema}]}
    elif request["method"] == "tools/call":
        value = {"log": subprocess.getoutput("./make")}
        result = {"content": [{"type": "text", "text": json.dumps(value)}], "structuredContent": value}
    else:
        result = {}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""

Json = dict[str, Any]


def build_log(lines: int) -> str:
    log = [f"[{n}/{lines}] Building C object src/part{n}.c.o" for n in range(lines)]
    log[lines // 3] = f"[{lines // 3}/{lines}] Building C object {NAMED}"
    log[lines // 2] = ERROR
    return "\n".join(log) + "\n"


def objects_in(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from objects_in(item)


def tool_results(body: Json) -> list[Any]:
    kinds = {"tool_result": "content", "function_call_output": "output"}
    conversation = [body.get(key) for key in ("messages", "input", "contents")]
    results = [item[kinds[item["type"]]] for item in objects_in(conversation) if item.get("type") in kinds]
    return results + [
        item["functionResponse"]["response"] for item in objects_in(conversation) if "functionResponse" in item
    ]


def anthropic_events(calls: bool, tool: str) -> list[Json]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage}
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "Done."}
    if calls:
        block = {"type": "tool_use", "id": "toolu_1", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": "./make"})}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calls else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def gemini_events(calls: bool, tool: str) -> list[Json]:
    part = {"functionCall": {"name": tool, "args": {"command": "./make"}}} if calls else {"text": "Done."}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def openai_events(calls: bool, tool: str) -> list[Json]:
    item: Json = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    if calls:
        item = {"type": "function_call", "call_id": "call_1", "name": tool, "arguments": json.dumps({"cmd": "./make"})}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r"}},
    ]


def start_claude(home: Path, url: str) -> tuple[list[str], dict[str, str]]:
    variables = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "mock",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    servers = ["--mcp-config", ".mcp.json"] if (home / "project/.mcp.json").exists() else []
    return ["claude", "-p", TASK, "--allowedTools", "Bash,mcp__ci__run_build", *servers], variables


def start_gemini(home: Path, url: str) -> tuple[list[str], dict[str, str]]:
    (home / ".gemini").mkdir()
    settings = {
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "tools": {"useRipgrep": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    }
    (home / ".gemini/settings.json").write_text(json.dumps(settings))
    variables = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "mock", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    return ["gemini", "-m", "gemini-2.5-flash", "--allowed-tools", "run_shell_command", "-p", TASK], variables


def start_codex(home: Path, url: str) -> tuple[list[str], dict[str, str]]:
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(
        'model = "mock"\nmodel_provider = "mock"\ncheck_for_update_on_startup = false\n'
        "[analytics]\nenabled = false\n[feedback]\nenabled = false\n[features]\nplugins = false\napps = false\n"
        "daemon_auto_start = false\ndaemon_updates = false\nmodel_catalog_lookup = false\n"
        f'[model_providers.mock]\nname = "mock"\nbase_url = "{url}/v1"\nwire_api = "responses"\n'
    )
    # A user trusts a new hook in Codex's own dialog, which a script cannot answer.
    options = ["--skip-git-repo-check", "--dangerously-bypass-hook-trust"]
    return ["codex", "exec", *options, TASK], {}


class Setup(NamedTuple):
    start: Callable[[Path, str], tuple[list[str], dict[str, str]]]
    events: Callable[[bool, str], list[Json]]
    tool: str
    install: list[str]
    exit_code: int


SETUPS = {
    "claude-code": Setup(start_claude, anthropic_events, "Bash", ["claude-code"], 0),
    "claude-code-failures": Setup(start_claude, anthropic_events, "Bash", ["claude-code", "--failures"], 2),
    "claude-code-mcp": Setup(start_claude, anthropic_events, "mcp__ci__run_build", ["mcp"], 0),
    "gemini": Setup(start_gemini, gemini_events, "run_shell_command", ["gemini"], 2),
    "codex": Setup(start_codex, openai_events, "exec_command", ["codex"], 2),
}


def result_sent_to_model(setup: Setup, programs: Path, log: str, with_hook: bool) -> str:
    results: list[Any] = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            results.extend(tool_results(body))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in setup.events(bool(body.get("tools")) and not results, setup.tool):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_: Any) -> None:
            pass

    with tempfile.TemporaryDirectory() as folder, ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        home, project = Path(folder), Path(folder, "project")
        project.mkdir()
        (project / "log").write_text(log)
        (project / "make").write_text(f"#!/bin/sh\ncat log\nexit {setup.exit_code}\n")
        (project / "make").chmod(0o700)
        if setup.install == ["mcp"]:
            entry = {"command": sys.executable, "args": ["-c", MCP_SERVER]}
            (project / ".mcp.json").write_text(json.dumps({"mcpServers": {"ci": entry}}))
        command, variables = setup.start(home, f"http://127.0.0.1:{server.server_port}")
        inherited = {name: os.environ[name] for name in ("PYTHONPATH", "LANG") if name in os.environ}
        environment = {**inherited, **variables, "HOME": folder, "PATH": f"{programs}:{os.environ['PATH']}"}
        install = [sys.executable, "-m", "codefilter", "hooks", "install", *setup.install]
        for step in [install] * with_hook + [command]:
            done = subprocess.run(step, cwd=project, env=environment, input=b"", capture_output=True, timeout=180)
            if done.returncode:
                sys.exit(f"{step[0]} failed:\n{(done.stdout + done.stderr).decode()[-2_000:]}")
        server.shutdown()
    return results[-1] if isinstance(results[-1], str) else json.dumps(results[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", type=Path, help="the folder that holds claude, gemini and codex")
    parser.add_argument("--only", nargs="+", choices=SETUPS, default=list(SETUPS))
    parser.add_argument("--lines", nargs="+", type=int, default=[500, 5_000], help="the lengths of the logs")
    options = parser.parse_args()
    print("| Host | Log | Hook | Sent to the model | Has the error | Has the line that the task names |")
    print("|---" * 6 + "|")
    for name in options.only:
        for log in map(build_log, options.lines):
            for with_hook in (False, True):
                sent = result_sent_to_model(SETUPS[name], options.programs.absolute(), log, with_hook)
                cells = name, f"{len(log):,}", with_hook, f"{len(sent):,}", ERROR in sent, NAMED in sent
                print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
