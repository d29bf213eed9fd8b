"""`eval` and `metrics`."""

from typer import Typer

commands = Typer()
