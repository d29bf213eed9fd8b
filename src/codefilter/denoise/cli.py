"""`codefilter denoise` and `recover`. They run around each tool call of an agent, so they import little."""

import argparse
import os
import signal
import stat
import sys
from collections.abc import Callable

from codefilter.denoise import capture
from codefilter.denoise.api import Denoised, shorten
from codefilter.denoise.ranking import Request
from codefilter.denoise.render import Origin
from codefilter.denoise.settings import JUDGES, Settings
from codefilter.denoise.store import recover
from codefilter.denoise.stream import Stream
from codefilter.errors import CodeFilterError, InputError
from codefilter.runtime.terminal import printable
from codefilter.secrets.masking import mask_secrets

_SETTING_HELP = {
    "judge": f"who decides on the nominated blocks: {', '.join(JUDGES)}",
    "judge_url": "a model judge's address; its key is read from CODEFILTER_JUDGE_KEY",
    "judge_model": "a model judge's model",
    "judge_timeout": "seconds to wait for a model judge",
    "threshold": "a block goes if a model judge's P(omit) reaches this",
    "request_budget": "most characters in a request to a model judge",
    "task_budget": "most characters of task, intent and command",
    "block_size": "characters in a block that is judged as one",
    "min_test_length": "a test log with fewer characters is unchanged",
    "min_generic_length": "any other log with fewer characters is unchanged",
    "min_saving": "fewest characters that a cut must save",
    "min_saving_share": "least share that a cut must save",
    "slow_ms": "a passing test this slow stays",
    "max_bytes": "a larger log passes through",
    "max_lines": "a longer log passes through",
    "keep_days": "saved logs expire at this age",
    "keep_bytes": "the oldest saved logs expire past this total",
    "max_chars": "most characters to print, markers included; the least valuable lines go first",
    "quiet_after": "show what there is when the command has been silent for this many seconds; 0 never does",
}


def main(argv: list[str]) -> int:
    """Run the command named by `argv[0]` and return its exit status."""
    return reporting_errors(run_denoise if argv[0] == "denoise" else _recover, argv[1:])


def reporting_errors(command: Callable[[list[str]], int], arguments: list[str]) -> int:
    try:
        return command(arguments)
    except BrokenPipeError:
        # The reader has seen enough, as with `| head`. Python must not try to flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (CodeFilterError, OSError) as error:
        report(str(error))
        return getattr(error, "exit_status", 1)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def report(problem: str | None) -> None:
    if problem:
        print(f"codefilter: {printable(mask_secrets(problem))}", file=sys.stderr)


def _denoise_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="codefilter denoise",
        usage="%(prog)s [options] [-- CMD...]",
        description="Shorten standard input, or run CMD, shorten its output and exit as it did. "
        "The original is saved first; `codefilter recover` prints it.",
        allow_abbrev=False,
        # With a width given, argparse does not import shutil and its compressors to find one.
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=100),
    )
    parser.add_argument("--task", default="", help="what the output is needed for")
    parser.add_argument("--command", default="", help="the command that made the output")
    parser.add_argument("--exit-code", type=int, metavar="N", help="how that command exited")
    parser.add_argument("--json", action="store_true", help="print {text, handle, original_path}")
    parser.add_argument("--transcript", metavar="FILE", help="take the task from an agent's transcript")
    parser.add_argument("--flush-after", type=float, metavar="S", help="deliver after S seconds, then pass the rest on")
    group = parser.add_argument_group("settings (also CODEFILTER_<NAME> variables)")
    for name, default in Settings._field_defaults.items():
        help_text = f"{_SETTING_HELP[name]}; default {default}" if default else _SETTING_HELP[name]
        metavar = "TEXT" if isinstance(default, str) else "N"
        group.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=help_text)
    return parser


def run_denoise(argv: list[str], host: str | None = None) -> int:
    """`codefilter denoise`. What it saves is counted for `host`, if one is given."""
    flags, wrapped = _split_at_command(argv)
    parser = _denoise_parser()
    is_piped = wrapped is None and sys.stdin is not None and not sys.stdin.isatty()
    try:
        options = parser.parse_args(flags)
        if not (wrapped or is_piped):
            parser.error("pipe a log in, or give a command: codefilter denoise -- pytest -v")
        settings = Settings.from_environment(vars(options))
    except (InputError, SystemExit) as error:
        is_help = error.args == (0,)
        if is_piped and "--json" not in flags and not is_help:
            # The piped log may not exist anywhere else.
            sys.stdout.buffer.writelines(sys.stdin.buffer)
        raise

    def deliver(output: bytes, status: int | None, settings: Settings, origin: Origin | None) -> Denoised:
        exit_code = options.exit_code if status is None else status
        request = Request(options.task, "", options.command or _command_line(wrapped or []), exit_code)
        if options.transcript and not options.task:
            from codefilter.denoise.hooks.transcript import shorten_for

            result = shorten_for(options.transcript, output, request, settings, origin)
        else:
            result = shorten(output, request, settings, origin=origin)
        report(result.problem)
        if host:
            from codefilter.denoise.hooks import savings

            savings.record(host, output, result)
        sys.stdout.buffer.write(_as_json(result) if options.json else result.to_bytes())
        sys.stdout.buffer.flush()
        return result

    # A file on standard input is already on disk, and never keeps us waiting.
    is_file = not wrapped and stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
    # One JSON value must hold all of the output, so it cannot be passed on in parts.
    overflow = sys.stderr.buffer if options.json else sys.stdout.buffer
    stream = Stream(deliver, overflow, settings, options.flush_after, in_parts=not options.json, saves=not is_file)
    return capture.exit_like(capture.run_command(wrapped, stream) if wrapped else capture.filter_input(stream))


def _split_at_command(argv: list[str]) -> tuple[list[str], list[str] | None]:
    flags: list[str] = []
    arguments = iter(argv)
    for argument in arguments:
        if argument == "--":
            return flags, list(arguments)
        # argparse would take a task that starts with a dash for an option.
        if argument in ("--task", "--command") and (value := next(arguments, None)) is not None:
            argument = f"{argument}={value}"
        flags.append(argument)
    return flags, None


def _command_line(arguments: list[str]) -> str:
    if len(arguments) == 3 and arguments[0].endswith("sh") and arguments[1] in ("-c", "-lc"):
        return arguments[2]
    import shlex

    return shlex.join(arguments)


def _as_json(result: Denoised) -> bytes:
    import json

    text = result.to_bytes().decode(errors="replace")
    path = str(result.original_path) if result.original_path else None
    return json.dumps({"text": text, "handle": result.handle, "original_path": path}).encode() + b"\n"


def _recover(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="codefilter recover", description="Print a saved log's exact bytes.")
    parser.add_argument("handle", metavar="HANDLE", help="a handle, the path in a marker, or `latest`")
    parser.add_argument("--lines", metavar="A-B", help="only these lines, counted from 1; A alone is one line")
    options = parser.parse_args(argv)
    lines = None
    if options.lines is not None:
        first, dash, last = options.lines.partition("-")
        try:
            lines = int(first), int(last if dash else first)
        except ValueError:
            raise InputError(f"--lines takes a range such as 120-180, not {options.lines!r}") from None
    sys.stdout.buffer.write(recover(options.handle, lines))
    sys.stdout.buffer.flush()
    return 0
