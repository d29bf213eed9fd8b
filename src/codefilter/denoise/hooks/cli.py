"""`codefilter hooks`: installs, removes and runs the agent hooks and the MCP proxy."""

import argparse
import json
import os
import sys
from pathlib import Path

from codefilter.denoise import cli
from codefilter.denoise.hooks import claude_code, codex, gemini, hook_table, opencode, savings
from codefilter.errors import InputError
from codefilter.runtime.terminal import printable

# Each of these modules has `HOST`, `default_path`, `install` and `respond`.
_AGENTS = {module.HOST: module for module in (claude_code, codex, gemini, opencode)}
_HOSTS = (*_AGENTS, "mcp")
_MCP_FILE = Path(".mcp.json")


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
    actions.add_parser("status", help="show which hooks are installed, and what they have saved")
    proxy = actions.add_parser("proxy", help="run an MCP server and shorten its results: proxy -- CMD...")
    proxy.add_argument("--task", default="", help="what the results are needed for")
    proxy.add_argument("server", nargs="+", metavar="CMD")
    actions.add_parser("run", help="answer one event (the host calls this)").add_argument("host", choices=_AGENTS)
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
        flags = [f"--transcript={options.transcript}", f"--flush-after={options.flush_after}"]
        flags.append(f"--max-chars={os.environ.get('CODEFILTER_MAX_CHARS') or claude_code.MAX_PIPED_CHARS}")
        cli.reporting_errors(lambda flags: cli.run_denoise(flags, claude_code.HOST), flags)
        return 0
    if options.action == "status":
        print(_status())
        return 0
    if options.action == "proxy":
        from codefilter.denoise.hooks import mcp

        return mcp.serve(options.server, options.task)
    if options.server and options.host != "mcp":
        raise InputError("--server is for mcp")
    print(_install(options) if options.action == "install" else _remove(options))
    return 0


def _answer_event(host: str) -> int:
    """Answer one event of the host. The status is always 0, since 2 would block the user's command or its result."""
    try:
        reply, problem = _AGENTS[host].respond(json.load(sys.stdin.buffer))
    except Exception as error:
        reply, problem = None, f"the output is unchanged: {type(error).__name__}: {error}"
    cli.report(problem)
    if reply:
        print(json.dumps(reply))
    return 0


def _path(options: argparse.Namespace) -> Path:
    return options.file or (_MCP_FILE if options.host == "mcp" else _AGENTS[options.host].default_path(options.project))


def _install(options: argparse.Namespace) -> str:
    from codefilter.denoise.hooks import mcp

    path = _path(options)
    if options.failures and options.host != claude_code.HOST:
        print(f"--failures changes nothing here, since the {options.host} hook sees failures anyway.")
    if options.host == "mcp":
        return f"Put the proxy in front of {', '.join(mcp.install(path, options.server))} in {path}. Restart the host."
    if options.host == claude_code.HOST:
        return claude_code.install(path, options.failures)
    return _AGENTS[options.host].install(path)


def _remove(options: argparse.Namespace) -> str:
    from codefilter.denoise.hooks import mcp

    path = _path(options)
    if options.host == "mcp":
        found = bool(mcp.remove(path, options.server))
    else:
        found = opencode.remove(path) if options.host == opencode.HOST else hook_table.remove(path, options.host)
    return f"Removed codefilter from {path}." if found else f"codefilter is not installed in {path}."


def _status() -> str:
    totals = savings.totals()
    lines = []
    for host in _HOSTS:
        paths = [_MCP_FILE] if host == "mcp" else [_AGENTS[host].default_path(project) for project in (False, True)]
        places = [place for path in dict.fromkeys(map(Path.absolute, paths)) if (place := _installation(host, path))]
        lines.append(f"{host:<12} {'; '.join(places) or 'not installed'}")
        if host in totals:
            logs, before, after = totals[host]
            saved = f"saved {before - after:,} of {before:,} characters ({1 - after / max(before, 1):.0%})"
            lines.append(f"{'':<12} shortened {logs:,} log{'s' * (logs != 1)}, and {saved}")
    return "\n".join(map(printable, lines))


def _installation(host: str, path: Path) -> str | None:
    from codefilter.denoise.hooks import mcp

    try:
        if host == "mcp":
            servers = mcp.proxied_servers(path)
            return f"installed in {path}, for {', '.join(servers)}" if servers else None
        found = opencode.is_installed(path) if host == opencode.HOST else hook_table.is_installed(path, host)
    except (InputError, OSError):
        return f"cannot read {path}"
    return f"installed in {path}" if found else None
