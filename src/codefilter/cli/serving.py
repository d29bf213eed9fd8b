"""`serve`."""

from typing import Annotated

from typer import Option, Typer

from codefilter.api import serving
from codefilter.cli.options import Model, Settings
from codefilter.serving.options import KEY_VARIABLE, ServeOptions

commands = Typer()
DEFAULTS = ServeOptions()


@commands.command()
def serve(
    repo: Annotated[list[str], Option(metavar="DIR", help="A repository's folder, or NAME=DIR. Repeat it for more.")],
    model: Model = None,
    generator: Annotated[
        str | None, Option(metavar="ID", help="Another generator than the labels', or `self` for the filter's model.")
    ] = None,
    upstream: Annotated[
        str | None, Option(metavar="URL", help="A vLLM or other OpenAI-compatible server that holds the generator.")
    ] = None,
    host: Annotated[str, Option(help="Beyond loopback, a key is needed.")] = DEFAULTS.host,
    port: Annotated[int, Option(metavar="N", help="0 takes a free one.")] = DEFAULTS.port,
    key: Annotated[
        list[str] | None,
        Option(
            metavar="VARIABLE[=REPO,...]",
            help=f"An environment variable that holds a key, besides {KEY_VARIABLE}, and the repositories it opens.",
        ),
    ] = None,
    allow_host: Annotated[list[str] | None, Option(metavar="NAME", help="Another name for this server.")] = None,
    deny: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="Paths that never reach a generator, as in .gitignore.")
    ] = None,
    judge: Annotated[str | None, Option(metavar="NAME", help="Another of the bundle's judges.")] = None,
    insist: Annotated[bool, Option("--insist", help="Serve a filter not known to hold for this generator.")] = False,
    deadline_ms: Annotated[
        int | None, Option(metavar="N", help="For the filter. By default 250 for light, 5000 for tokens.")
    ] = None,
    timeout_seconds: Annotated[float, Option(metavar="N", help="For a completion.")] = DEFAULTS.timeout_seconds,
    max_requests: Annotated[int, Option(metavar="N", help="At once; the next gets 429.")] = DEFAULTS.max_requests,
    shadow: Annotated[
        str | None, Option(metavar="REF", help="Compare with this filter, such as `challenger`, or with `full`.")
    ] = None,
    shadow_share: Annotated[float, Option(metavar="X", help="Of requests.")] = DEFAULTS.shadow_share,
    settings: Settings = None,
) -> None:
    """Answer editors: filter their context, then generate here or upstream."""
    serving.serve(
        repo,
        model,
        generator,
        upstream,
        settings or (),
        host=host,
        port=port,
        keys=key or [],
        allow_hosts=allow_host or [],
        deny=deny or [],
        judge=judge,
        insist=insist,
        deadline_ms=deadline_ms,
        timeout_seconds=timeout_seconds,
        max_requests=max_requests,
        shadow=shadow,
        shadow_share=shadow_share,
    )
