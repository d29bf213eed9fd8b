"""`codefilter hooks`: installs, removes and runs the agent hooks and the MCP proxy."""

import argparse
import json
import shlex
import sys
from pathlib import Path

from codefilter.denoise import cli
from codefilter.denoise.hooks import CODEFILTER, claude_code, opencode
from codefilter.errors import InputError

_HOSTS = ("claude-code", "opencode", "mcp")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="codefilter hooks", description="Shorten an agent's tool output as it arrives."
    )
    actions = parser.add_subparsers(dest="action", required=True)
    for action, summary in (("install", "hook into a host"), ("remove", "undo `install`")):
        command = actions.add_parser(action, help=summary, description=f"{summary}; other settings are kept")
        command.add_argument("host", choices=_HOSTS)
        command.add_argument("--project", action="store_true", help="for this folder alone, not for the user")
        command.add_argument("--file", type=Path, help="the settings or plug-in file (for mcp, default .mcp.json)")
        command.add_argument("--server", help="mcp: only this server")
        if action == "install":
            command.add_argument("--failures", action="store_true", help="claude-code: shorten failing commands too")
    proxy = actions.add_parser("proxy", help="run an MCP server and shorten its results: proxy -- CMD...")
    proxy.add_argument("--task", default="", help="what the results are needed for")
    proxy.add_argument("server", nargs="+", metavar="CMD")
    actions.add_parser("run", help="answer one event (the host calls this)").add_argument("host", choices=_HOSTS[:2])
    pipe = actions.add_parser("filter", help="shorten standard input (the end of a pipe that --failures adds)")
    pipe.add_argument("--transcript", required=True)
    pipe.add_argument("--flush-after", required=True)
    return parser


def main(argv: list[str]) -> int:
    return cli.reporting_errors(_hooks, argv[1:])


def _hooks(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    if options.action == "run":
        return _answer_event(options.host)
    if options.action == "filter":
        # Users allow this command for good, so unlike `denoise` it can neither run a program nor name a judge.
        cli.main(["denoise", f"--transcript={options.transcript}", f"--flush-after={options.flush_after}"])
        return 0
    if options.action == "proxy":
        from codefilter.denoise.hooks import mcp

        return mcp.serve(options.server, options.task)
    if options.server and options.host != "mcp":
        raise InputError("--server is for mcp")
    print(_install(options) if options.action == "install" else _remove(options))
    return 0


def _answer_event(host: str) -> int:
    """Answer one event of the host. The status is always 0, since 2 would block the user's command in Claude Code."""
    try:
        respond = claude_code.respond if host == "claude-code" else opencode.respond
        reply, problem = respond(json.load(sys.stdin.buffer))
    except Exception as error:
        reply, problem = None, f"the output is unchanged: {type(error).__name__}: {error}"
    cli.report(problem)
    if reply:
        print(json.dumps(reply))
    return 0


def _path(options: argparse.Namespace) -> Path:
    if options.file or options.host == "mcp":
        return options.file or Path(".mcp.json")
    if options.host == "opencode":
        return opencode.default_plugin_path(options.project)
    return claude_code.default_settings_path(options.project)


def _install(options: argparse.Namespace) -> str:
    from codefilter.denoise.hooks import mcp

    path = _path(options)
    if options.host == "mcp":
        return f"Put the proxy in front of {', '.join(mcp.install(path, options.server))} in {path}. Restart the host."
    if options.host == "opencode":
        opencode.install(path)
        return f"Wrote {path}. Restart OpenCode."
    claude_code.install(path, options.failures)
    done = f"Added the hook to {path}. Restart Claude Code.\n"
    if not options.failures:
        advice = "It sees only commands that succeed; install with --failures to shorten failing tests and builds too."
        return done + advice
    rules = f"Bash(set -o pipefail)\n  Bash({shlex.join(CODEFILTER)} hooks filter *)"
    return done + f"Test and build commands are now piped into a filter. To be spared a prompt, allow:\n  {rules}"


def _remove(options: argparse.Namespace) -> str:
    from codefilter.denoise.hooks import mcp

    path = _path(options)
    if options.host == "mcp":
        found = bool(mcp.remove(path, options.server))
    else:
        found = claude_code.remove(path) if options.host == "claude-code" else opencode.remove(path)
    return f"Removed codefilter from {path}." if found else f"codefilter is not installed in {path}."
