"""A filter that is ready to serve, and following the registry's aliases to the next one."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from codefilter.bundle.barred import barred_notice, forgotten_around, say_if_barred
from codefilter.bundle.bundle import Bundle
from codefilter.bundle.evaluation import Evaluation, JudgeMetrics
from codefilter.components import JUDGES
from codefilter.errors import CodeFilterError, InputError
from codefilter.filtering.filter import Filter, with_recorded_excludes
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.identity import ModelIdentity
from codefilter.installation import STARTER
from codefilter.judges.loading import token_model
from codefilter.params.schema import Params
from codefilter.prompt_formats import FORMATS
from codefilter.prompts.renderer import Renderer
from codefilter.registry.client import CHALLENGER, CHAMPION, Registry, open_registry
from codefilter.registry.store import folder_of, or_starter, version_to_run
from codefilter.repository.cursor import Cursor
from codefilter.repository.folder import WatchedFolder
from codefilter.retrieval.chunks import Chunk
from codefilter.retrieval.index import Index
from codefilter.runtime.progress import say
from codefilter.serving.backends import Backend, open_backend
from codefilter.serving.options import ServeOptions
from codefilter.workspace import Workspace

RETRY_POLLS = 30  # Then a refused version is tried again: its agreement may be recorded, or its judge started.


@dataclass(frozen=True)
class Release:
    """All that a request needs. A request keeps the one that it began with, so a swap disturbs none."""

    version: str
    filter: Filter
    deadline_seconds: float
    request_builder: RequestBuilder
    backend: Backend
    indexes: Mapping[str, Index]
    evaluated: JudgeMetrics | None  # This judge's results in the bundle's evaluation.
    is_validated: bool  # It was labelled for this generator, or agrees with it. Otherwise the user insisted.


class ReleaseLoader:
    """Loads releases, all for the first one's generator. With no `find_generator`, each filter is its own."""

    def __init__(
        self,
        roots: Mapping[str, Path],
        options: ServeOptions,
        params: Params,
        settings: Sequence[str],
        find_generator: Callable[[Bundle], ModelIdentity] | None,
    ) -> None:
        self.params = params
        self._roots, self._options, self._settings, self._find_generator = roots, options, settings, find_generator
        self._generator: ModelIdentity | None = None
        self._backend: Backend | None = None
        self._is_first = True
        self._indexes: WeakValueDictionary[tuple[str, str], Index] = WeakValueDictionary()

    def load(
        self, bundle: Bundle, version: str, holds_for: Callable[[ModelIdentity], bool], evaluation: Evaluation | None
    ) -> Release:
        options, is_self = self._options, self._find_generator is None
        params = self.params if Workspace.around() else with_recorded_excludes(self.params, bundle)
        if self._find_generator is None:
            generator = token_model(bundle, params.runtime)
        else:
            generator = self._generator = self._generator or self._find_generator(bundle)
        bundle = bundle.fitted_to(generator, self._settings)
        params = bundle.adapt(params, self._settings, options.judge)
        if params.prompt.mode == "fim" and FORMATS[generator.format].fim is None:
            raise InputError(f"Version {version} was labelled for fim, which {generator.model} cannot do.")
        is_validated = is_self or bundle.is_starter or holds_for(generator)
        if not (is_validated or options.insist):
            raise InputError(
                f"Version {version} was neither labelled for this generator ({generator.model}) nor found to agree "
                "with it. Measure that with `codefilter agree`, or serve it anyway with --insist."
            )
        backend = self._backend or open_backend(generator, params.runtime, options.max_requests + 1)
        self._backend = None if is_self else backend
        renderer = Renderer(backend.tokenizer, FORMATS[generator.format], params.prompt, generator.context)
        loaded = Filter.from_bundle(bundle, params, options.judge, renderer=renderer)
        judge = loaded.judge_name
        _warm_up(loaded)
        indexes, self._is_first = {name: self._index(name, params) for name in self._roots}, False
        has_control_tokens = is_self and bundle.manifest.has_control_tokens
        return Release(
            version=version,
            filter=loaded,
            deadline_seconds=(options.deadline_ms or JUDGES[judge].deadline_ms) / 1000,
            request_builder=RequestBuilder(generator, renderer, has_control_tokens, is_steady=True),
            backend=backend,
            indexes=indexes,
            evaluated=evaluation.judges.get(judge) if evaluation and loaded.policy == bundle.policy(judge) else None,
            is_validated=is_validated,
        )

    def _index(self, name: str, params: Params) -> Index:
        """Releases that retrieve alike share an index. Only the first serves before its index is built."""
        key = name, params.model_dump_json(include={"ingest", "retrieve"})
        if (index := self._indexes.get(key)) is None:
            folder = WatchedFolder(self._roots[name], params.ingest, self._options.deny, name)
            index = self._indexes[key] = Index(folder, params.retrieve, wait=not self._is_first)
        return index


class ReleaseTracker:
    """The release that a reference stands for. Whatever goes wrong later, `current` stays the last good one.

    It starts with a barred version only if that was named, and never moves to one.
    """

    def __init__(self, reference: str | None, loader: ReleaseLoader, poll_seconds: float) -> None:
        self._reference, self._loader, self._retry_seconds = reference, loader, RETRY_POLLS * poll_seconds
        self._workspace: Workspace | None = None
        self._refused: tuple[int | None, float] = None, -math.inf
        self._failure: str | None = None
        self.forgotten: list[str] = []  # The forgotten repositories that the current release learned from.
        if folder := folder_of(or_starter(reference)):
            bundle = Bundle.open(folder).verified()
            version = STARTER if bundle.is_starter else bundle.hash[:12]
            self.current = loader.load(bundle, version, bundle.is_labelled_for, _evaluation_near(bundle))
            self._check_forgotten(forgotten_around(bundle))
            return
        self._workspace = Workspace.find()
        with open_registry(self._workspace, loader.params.registry) as registry:
            self._check_champion(registry)
            registered = version_to_run(registry, reference)
            self.current = self._load(registry, registered)
            self._check_forgotten(registry.forgotten(registered))

    @property
    def problem(self) -> str | None:
        barred = barred_notice(self.current.version, self.forgotten) if self.forgotten else None
        return " ".join(filter(None, (barred, self._failure))) or None

    def poll(self) -> None:
        try:
            if self._workspace is None:
                failure = None
                self._check_forgotten(forgotten_around(self.current.filter.bundle))
            else:
                with open_registry(self._workspace, self._loader.params.registry) as registry:
                    failure = self._follow(registry)
                    served = registry.numbered(int(self.current.version))
                    self._check_forgotten(registry.forgotten(served, self.current.filter.bundle))
        except Exception as error:
            failure = f"The {'registry' if self._workspace else 'workspace'} cannot be read: {_describe(error)}"
        if failure and failure != self._failure:
            say(f"{failure} Version {self.current.version} stays.")
        self._failure = failure

    def _check_forgotten(self, forgotten: list[str]) -> None:
        if forgotten != self.forgotten:
            say_if_barred(self.current.version, forgotten)
        self.forgotten = forgotten

    def _follow(self, registry: Registry) -> str | None:
        self._check_champion(registry)
        alias = (self._reference or CHALLENGER).removeprefix("@")
        if alias.removeprefix("v").isdecimal():
            return None
        if (wanted := registry.alias(alias)) is None:
            return f"The registry has no {alias}."
        if str(wanted) == self.current.version:
            return None
        if wanted == self._refused[0] and time.monotonic() - self._refused[1] < self._retry_seconds:
            return self._failure
        try:
            if forgotten := registry.forgotten(version := registry.numbered(wanted)):
                raise InputError(barred_notice(wanted, forgotten))
            self.current, self.forgotten = self._load(registry, version), []
        except Exception as error:
            self._refused = wanted, time.monotonic()
            return f"Version {wanted} is refused: {_describe(error)}"
        say(f"Loaded version {wanted}, the {alias}.")
        return None

    def _check_champion(self, registry: Registry) -> None:
        """Once there has been a champion, a challenger is never served in its place."""
        if self._reference is None and registry.alias(CHAMPION):
            self._reference = CHAMPION

    def _load(self, registry: Registry, version: Any) -> Release:
        bundle, evaluation = registry.bundle(version), registry.evaluation(version)
        return self._loader.load(bundle, str(version.version), partial(registry.holds_for, version, bundle), evaluation)


def _warm_up(context_filter: Filter) -> None:
    """A judge that cannot run at all is found now, and not by every request. One that is merely unsure may serve."""
    chunks = [Chunk.given("b.py", "def total(items):\n    return sum(items)")]
    reason = context_filter.select(Cursor("def total(items):\n"), candidates=chunks).reason
    if reason and reason.isidentifier():  # It is the name of an exception.
        raise CodeFilterError(f"The judge fails on a simple cursor ({reason}).")


def _evaluation_near(bundle: Bundle) -> Evaluation | None:
    workspace = Workspace.around(bundle.folder)
    evaluation = Evaluation.read(workspace.evaluation) if workspace and workspace.evaluation.is_file() else None
    return evaluation if evaluation and evaluation.bundle == bundle.hash else None


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, CodeFilterError) else f"{type(error).__name__}."
