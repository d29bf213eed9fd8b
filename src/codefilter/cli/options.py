"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print JSON alone.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a parameter, for this command only.")
]
Repo = Annotated[Path, Option(help="The repository's folder.", metavar="DIR")]
File = Annotated[Path, Option(help="The file being completed, inside the repository.", metavar="PATH")]
Line = Annotated[int, Option(help="The cursor's line, from 1.")]
Column = Annotated[int, Option(help="The cursor's column, from 1, in characters.")]
Model = Annotated[
    str | None,
    Option(
        metavar="REF",
        help="An alias, a version, a bundle's folder or `starter`. By default the champion, else the challenger.",
    ),
]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would happen, and change nothing.")]
Reason = Annotated[str | None, Option(metavar="TEXT", help="For the log.")]
