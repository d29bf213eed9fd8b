"""Serving the filter to editors."""

import gc
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codefilter.api.settings import PathName, current_params, generator_for
from codefilter.errors import InputError
from codefilter.params.yaml_file import validate
from codefilter.runtime.progress import say, stop_working
from codefilter.serving.options import ServeOptions

if TYPE_CHECKING:
    import socket

    import uvicorn

    from codefilter.serving.service import Service

GC_THRESHOLD = 700  # This is Python's own. The command raises it to start faster, and a server would grow with that.


@dataclass(frozen=True)
class Server:
    """Loaded and bound to `url`, but not yet answering."""

    url: str
    service: "Service"
    _listener: "socket.socket"
    _uvicorn: "uvicorn.Server"

    def run(self) -> None:
        """Answer until interrupted, or until another thread calls `stop`."""
        with suppress(KeyboardInterrupt):
            self._uvicorn.run([self._listener])

    def stop(self) -> None:
        self._uvicorn.should_exit = True


def serve(
    repo: PathName | Sequence[PathName],
    model: str | None = None,
    generator: str | None = None,
    upstream: str | None = None,
    settings: Sequence[str] = (),
    **options: Any,
) -> None:
    """Answer editors until interrupted.

    `repo` is one folder or several, each `DIR` or `NAME=DIR`. `model` is an alias, which is followed, a version number
    or a bundle's folder; by default the champion, challenger or starter. `generator` is a model's id or folder, or
    `self` for the filter's own model; by default, the labels' generator. It runs here, unless `upstream` is the URL
    of a model server that holds it. `options` are the fields of `serving.options.ServeOptions`.
    """
    with open_server(repo, model, generator, upstream, settings, **options) as server:
        release = server.service.tracker.current
        identity = release.request_builder.model
        if identity.server and identity.revision and not identity.probes:
            say(f"{identity.server} cannot score a prompt, so it is taken on trust to hold {identity.model}.")
        if not release.is_validated:
            say("This filter is not known to hold for this generator.")
        folders = {name: index.snapshot.contents for name, index in release.indexes.items()}
        for name, contents in folders.items():
            say(f"{name}: {contents.summary()}" if len(folders) > 1 else contents.summary())
        indexed = ", ".join(f"{name} ({len(contents.files)} files)" for name, contents in folders.items())
        subject = "The starter" if release.filter.bundle.is_starter else f"Version {release.version}"
        prompt = f"{identity.format}, {release.filter.params.prompt.mode}"
        say(f"{subject} filters {indexed} for {identity.model} ({prompt}). Listening on {server.url}")
        stop_working()
        gc.freeze()  # A full collection over the libraries and the index would take longer than the filter's deadline.
        gc.set_threshold(GC_THRESHOLD)
        server.run()


@contextmanager
def open_server(
    repo: PathName | Sequence[PathName],
    model: str | None = None,
    generator: str | None = None,
    upstream: str | None = None,
    settings: Sequence[str] = (),
    **options: Any,
) -> Iterator[Server]:
    """As `serve`, for a caller that runs and stops the server itself."""
    chosen, roots = validate(ServeOptions, options, "serve"), _roots(repo)
    if upstream and generator == "self":
        raise InputError("With --generator self the filter's own model runs here; leave out --upstream.")
    settings = [*settings, *([f"generator.server={upstream}"] if upstream else [])]
    params = current_params(settings)

    from codefilter.repository.summary import unmatched_warnings
    from codefilter.serving.access import Access
    from codefilter.serving.app import bind, create_app, create_server, is_loopback, url_of
    from codefilter.serving.releases import ReleaseLoader
    from codefilter.serving.service import Service

    with bind(chosen.host, chosen.port) as listener:
        access = Access(chosen, roots, is_loopback(listener))
        find_generator = None if generator == "self" else partial(generator_for, model=generator, settings=settings)
        service = Service(model, ReleaseLoader(roots, chosen, params, settings, find_generator), chosen)
        folders = [index.folder for index in service.tracker.current.indexes.values()]
        for warning in unmatched_warnings(folder.working_copy.unmatched_patterns() for folder in folders):
            say(warning)
        yield Server(url_of(listener), service, listener, create_server(create_app(service, access)))


def _roots(repo: PathName | Sequence[PathName]) -> dict[str, Path]:
    roots: dict[str, Path] = {}
    given: Sequence[PathName] = [repo] if isinstance(repo, str | os.PathLike) else repo
    for entry in [os.fspath(path) for path in given]:
        named = None if Path(entry).is_dir() else re.fullmatch(r"([\w.-]+)=(.+)", entry)
        root = Path(named[2] if named else entry).expanduser().resolve()
        if not root.is_dir():
            raise InputError(f"No such folder: {named[2] if named else entry}")
        name = named[1] if named else root.name
        if roots.setdefault(name, root) != root:
            raise InputError(f"Two repositories are called {name}. Name one yourself: --repo NAME=DIR.")
    if not roots:
        raise InputError("Name at least one repository's folder.")
    return roots
