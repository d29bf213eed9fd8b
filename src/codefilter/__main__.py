"""The `codefilter` command."""

import sys
from importlib import import_module

# These run around every tool call of an agent, so they must not wait for Typer, Rich and pydantic to load.
LOG_COMMANDS = {"denoise": "denoise.cli", "recover": "denoise.cli", "hooks": "denoise.hooks.cli"}


def main() -> None:
    if sys.argv[1:2] and sys.argv[1] in LOG_COMMANDS:
        sys.exit(import_module(f"codefilter.{LOG_COMMANDS[sys.argv[1]]}").main(sys.argv[1:]))

    import gc
    import signal

    gc.set_threshold(50_000)  # By default it collects after every 700 objects, which is a tenth of each start.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C during these imports ends without a traceback
    from codefilter.cli.app import main as run_command

    signal.signal(signal.SIGINT, handler)
    run_command()


if __name__ == "__main__":
    main()
