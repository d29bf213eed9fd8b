"""The filter as an object. Calibration, evaluation, promotion, the commands and the server all select through it."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from codefilter.bundle.bundle import Bundle
from codefilter.components import JUDGES
from codefilter.errors import InputError
from codefilter.filtering.loop import Selection, admit
from codefilter.generators.interface import Generator
from codefilter.generators.loading import map_with_generator
from codefilter.judges.interface import Judge
from codefilter.judges.loading import load_judge, token_model
from codefilter.languages import normalize_newlines
from codefilter.params.file import workspace_params
from codefilter.params.schema import Params, Policy, RuntimeParams
from codefilter.prompts.renderer import Renderer
from codefilter.prompts.tokenizer import Ids
from codefilter.registry.store import find_bundle
from codefilter.repository.cursor import Cursor, PathName, Window, repository_root
from codefilter.repository.egress import clear
from codefilter.repository.folder import WatchedFolder
from codefilter.repository.private_text import TextMatch
from codefilter.repository.summary import unmatched_warnings
from codefilter.repository.watcher import FileWatcher
from codefilter.retrieval.chunks import Chunk
from codefilter.retrieval.index import Index
from codefilter.runtime import proxies, telemetry
from codefilter.runtime.progress import say
from codefilter.workspace import Workspace

Shard = TypeVar("Shard")
Result = TypeVar("Result")

_INDEXING = threading.Lock()  # An index is refreshed by one thread at a time.


@dataclass(frozen=True)
class RenderedPrompt:
    """One prompt in two forms. Send the ids where a server takes them: text is tokenized again."""

    ids: Ids
    text: str


@dataclass(frozen=True)
class Filter:
    """A bundle's judge with its thresholds, and the renderer of the generator that it selects for."""

    bundle: Bundle
    judge_name: str
    judge: Judge
    policy: Policy
    renderer: Renderer
    params: Params
    _roots: dict[str, Path] = field(default_factory=dict, repr=False)  # The last one, by `Cursor.repository`.
    _indexes: dict[Path, Index] = field(default_factory=dict, repr=False)
    _watchers: dict[Path, FileWatcher] = field(default_factory=dict, repr=False)

    @classmethod
    def load(
        cls,
        ref: PathName | int | Bundle | None = None,
        *,
        workspace: PathName | None = None,
        judge: str | None = None,
        settings: Sequence[str] = (),
    ) -> "Filter":
        """Load an alias, a version number or a bundle's folder; by default the champion, challenger or starter.

        Aliases and versions are those of `workspace`, by default the one around the current folder. `judge` is by
        default the one that the bundle serves. `settings` are `KEY=VALUE` strings, as for `--set`.
        """
        telemetry.switch_off()
        proxies.normalize_environment()
        start = None if workspace is None else Path(workspace).expanduser()
        found = Workspace.find(start) if start else Workspace.around()
        params = workspace_params(found, settings)
        if isinstance(ref, Path):
            ref = ref.expanduser().absolute()  # A folder called `champion` must not be taken for the alias.
        bundle = ref if isinstance(ref, Bundle) else find_bundle(None if ref is None else str(ref), start)
        params = params if found else with_recorded_excludes(params, bundle)
        return cls.from_bundle(bundle, bundle.adapt(params, settings, judge), judge)

    @classmethod
    def from_bundle(
        cls,
        bundle: Bundle,
        params: Params,
        judge: str | None = None,
        model: Generator | None = None,
        renderer: Renderer | None = None,
    ) -> "Filter":
        """`params` come from `bundle.adapt`. `model` is the judge's language model, if the caller already runs it.

        `renderer` is by default that of the generator that made the labels.
        """
        name = judge or bundle.manifest.judge
        policy = params.filter.policy(bundle.policy(name).thresholds)
        return cls(
            bundle,
            name,
            load_judge(bundle, name, policy, params.runtime, model),
            policy,
            renderer or bundle.renderer,
            params,
        )

    def select(
        self,
        cursor: Cursor,
        *,
        repo: PathName | None = None,
        candidates: Sequence[Chunk] | Callable[[Cursor], Sequence[Chunk]] | None = None,
        deadline: float | None = None,
    ) -> Selection:
        """Choose the chunks that the generator should see, from a repository's folder or from the caller's candidates.

        A repository is indexed on first use, and its saved changes are followed. `candidates` are in rank order; a
        function is called only if the judge wants context. Past `deadline`, a `time.monotonic` reading, or after any
        fault, the outcome is `fallback` and nothing is kept.
        """
        if (repo is None) == (candidates is None):
            raise InputError("Give either a repository's folder or the candidates.")
        if candidates is not None and not callable(candidates):
            candidates = list(candidates)
            if not all(isinstance(chunk, Chunk) for chunk in candidates):
                raise InputError("Each candidate must be a Chunk, such as Chunk.given(path, text).")
        self.bundle.require_language(cursor.path)
        cursor = _with_lf(cursor)
        if repo is not None:
            root = self._roots[cursor.repository] = repository_root(repo)
            cursor = _relative_to(root, cursor)
            if self.params.runtime.judge_server:
                cursor = self._cleared(cursor, root)
            candidates = partial(self._retrieve, root)
        retrieve = candidates if callable(candidates) else lambda _: candidates or ()
        return admit(cursor, retrieve, self.judge, self.policy, self.renderer, deadline)

    def render(self, cursor: Cursor, chunks: Sequence[Chunk]) -> RenderedPrompt:
        """The generator's prompt for a cursor and the kept chunks, in the format that the labels were made with.

        Once `select` has been given the cursor's repository, the text of its private files is refused here.
        """
        cursor = _with_lf(cursor)
        if root := self._roots.get(cursor.repository):
            cursor = self._cleared(_relative_to(root, cursor), root)
        ids = self.renderer.ids(self.renderer.frame(cursor), self.renderer.within_budget(chunks))
        return RenderedPrompt(ids, self.renderer.tokenizer.spell(ids))

    def window(self, cursor: Cursor) -> Window | None:
        """What the cursor's prompt shows, if this filter takes candidates from the rest of the edited file."""
        return self.renderer.window(cursor) if self.params.retrieve.edited_file else None

    def _retrieve(self, root: Path, cursor: Cursor) -> list[Chunk]:
        if self.params.retrieve.edited_file:  # Chunks are cut from the cursor's own text.
            cursor = self._cleared(cursor, root, may_refuse=False)
        return self._index(root).snapshot.retrieve(cursor, window=self.window(cursor))

    def _index(self, root: Path) -> Index:
        with _INDEXING:
            if root in self._indexes:
                self._indexes[root].refresh()
            else:
                self._indexes[root] = open_index(root, self.params)
        return self._indexes[root]

    def _cleared(self, cursor: Cursor, root: Path, may_refuse: bool = True) -> Cursor:
        """The cursor as a generator or a remote judge may see it. A private file is refused, by path or by text."""
        index, pieces = self._index(root), [cursor.prefix, cursor.suffix]
        if cursor.path and may_refuse:
            index.folder.working_copy.require_public(cursor.path)
        if (saved := index.snapshot.contents.files.get(cursor.path)) and saved.text == "".join(pieces):
            return cursor
        if root not in self._watchers:
            self._watchers[root] = FileWatcher(lambda: [index.folder.working_copy], {root: index.folder.store})
        watcher = self._watchers[root]
        if watcher.is_stale(thorough=True):
            watcher.refresh()
        watcher.poll()
        if not cursor.path:
            watcher.poll_bulk()
        rows = TextMatch(pieces, watcher.known).private_rows(is_public=bool(cursor.path) or not may_refuse)
        prefix, suffix = clear(pieces, rows, index.snapshot.contents.secrets)
        return replace(cursor, prefix=prefix, suffix=suffix)


def with_recorded_excludes(params: Params, bundle: Bundle) -> Params:
    """For a bundle that is used outside any workspace: what was kept out of its corpus stays out of its prompts."""
    if bundle.is_starter:  # Its corpus was not the user's.
        return params
    recorded = bundle.provenance.params.ingest.exclude
    return params.model_copy(update={"ingest": params.ingest.model_copy(update={"exclude": recorded})})


def open_index(root: Path, params: Params) -> Index:
    """Index a repository, and say what is left out of it."""
    index = Index(WatchedFolder(root, params.ingest), params.retrieve)
    if index.snapshot.contents.dropped:
        say(index.snapshot.contents.summary())
    for warning in unmatched_warnings([index.folder.working_copy.unmatched_patterns()]):
        say(warning)
    return index


def map_with_filter(
    function: Callable[[Filter, Shard], Result],
    shards: Iterable[Shard],
    bundle: Bundle,
    judge: str,
    policy: Policy,
    runtime: RuntimeParams,
) -> Iterator[Result]:
    """Yield `function(filter, shard)` in order. A language model's shards are spread over the cores or GPUs."""
    bundle = replace(bundle, manifest=bundle.manifest.model_copy(update={"policies": {judge: policy}}))
    load = partial(Filter.from_bundle, bundle, bundle.adapt(Params(runtime=runtime), (), judge), judge)
    if not JUDGES[judge].is_language_model:
        return map(partial(function, load()), shards)
    return map_with_generator(partial(_call, function, load), shards, token_model(bundle, runtime), runtime)


def _call(
    function: Callable[[Filter, Shard], Result], load: Callable[[Generator], Filter], model: Generator, shard: Shard
) -> Result:
    return function(load(model), shard)


def _relative_to(root: Path, cursor: Cursor) -> Cursor:
    if cursor.path and (path := (root / Path(cursor.path).expanduser()).resolve()).is_relative_to(root):
        return replace(cursor, path=path.relative_to(root).as_posix())
    return cursor


def _with_lf(cursor: Cursor) -> Cursor:
    if "\r" not in cursor.prefix and "\r" not in cursor.suffix:
        return cursor
    return replace(cursor, prefix=normalize_newlines(cursor.prefix), suffix=normalize_newlines(cursor.suffix))
