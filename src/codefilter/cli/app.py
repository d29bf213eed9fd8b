"""The command line: every command, and the one place where an error becomes a message and an exit status."""

import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

from typer import Exit, Option, Typer

from codefilter import __version__
from codefilter.cli import auditing, completing, evaluating, inspecting, releasing, retraining, running, serving
from codefilter.errors import CodeFilterError
from codefilter.runtime.progress import keep_logs_printable, say, working
from codefilter.runtime.storage import as_user_error

LOG_COMMANDS = {
    "denoise": "Shorten a tool's output, recoverably.",
    "recover": "Print a shortened log's original.",
    "hooks": "Connect the denoiser to a coding agent.",
}

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for group in (running, inspecting, completing, evaluating, serving, retraining, releasing, auditing):
    app.add_typer(group.commands)
for name, summary in LOG_COMMANDS.items():
    app.command(name, help=summary)(lambda: None)  # This only lists it: `__main__` runs it without this module.


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, Option("--version", help="Print the version.")] = False) -> None:
    """Decide which context a code model gets to see, by its measured effect on the completion."""
    if version:
        print(__version__)
        raise Exit


def main() -> None:
    keep_logs_printable()
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may lack a character of a name.
    try:
        with as_user_error(Path()), working("Working"):
            app(prog_name="codefilter")
    except CodeFilterError as error:
        say(str(error))
        sys.exit(error.exit_status)
