"""Retrievers by name, and the hybrid that merges them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path

from codefilter.components import RETRIEVERS
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor, Window, WindowOf
from codefilter.repository.files import SourceFile
from codefilter.retrieval.chunks import Chunk, Retriever, distinct
from codefilter.retrieval.dense import encoder_revision
from codefilter.retrieval.edited_file import EditedFile, Remainder
from codefilter.retrieval.files import Files

MAX_EDITED_FILES = 64  # About so many people may be typing at once.


class HybridRetriever:
    def __init__(self, files: Files, params: RetrieveParams) -> None:
        self._retrievers = [create_retriever(name, files, params) for name in dict.fromkeys(params.hybrid)]
        self._top_k = params.top_k

    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        chunks = [_weighted(chunk) for retriever in self._retrievers for chunk in retriever.retrieve(cursor)]
        return distinct(sorted(chunks, key=lambda chunk: -chunk.score), self._top_k)


def _weighted(chunk: Chunk) -> Chunk:
    return replace(chunk, score=round(chunk.score * RETRIEVERS[chunk.source].hybrid_weight, 5))


def create_retriever(name: str, files: Files, params: RetrieveParams) -> Retriever:
    entry = RETRIEVERS[name]
    return getattr(import_module(f"codefilter.retrieval.{entry.module}"), entry.class_name)(files, params)


class Pool:
    """Adds the edited file's chunks to those that were retrieved from `files`, and keeps the best."""

    def __init__(self, files: Files | None, params: RetrieveParams) -> None:
        self._top_k = params.top_k
        self._retriever_of = lru_cache(MAX_EDITED_FILES)(
            lambda remainder: create_retriever(params.retriever, EditedFile(remainder, files), params)
        )

    def best(self, chunks: list[Chunk], cursor: Cursor, window: Window) -> list[Chunk]:
        edited = self._retriever_of(Remainder.of(cursor, window)).retrieve(cursor)
        return distinct(sorted([*edited, *chunks], key=lambda chunk: -chunk.score), self._top_k)


class PooledRetriever:
    """A retriever over the other files and the edited one."""

    def __init__(self, files: Files, params: RetrieveParams, window_of: WindowOf) -> None:
        self._retriever = create_retriever(params.retriever, files, params)
        self._pool, self._window_of = Pool(files, params), window_of

    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        return self._pool.best(self._retriever.retrieve(cursor), cursor, self._window_of(cursor))


def build_retriever(
    files: Iterable[SourceFile], params: RetrieveParams, window_of: WindowOf | None = None
) -> Retriever:
    """`window_of` says what a cursor's prompt shows. It is needed with `params.edited_file`."""
    if not params.edited_file:
        return create_retriever(params.retriever, Files(files), params)
    assert window_of is not None
    return PooledRetriever(Files(files), params, window_of)


def pinned(params: RetrieveParams) -> RetrieveParams:
    """`params` with its encoder's revision, if it uses one: new weights under an old name are another retriever."""
    if "dense" not in (params.hybrid if params.retriever == "hybrid" else [params.retriever]):
        return params
    folder = Path(params.encoder).expanduser()
    encoder = str(folder.resolve()) if folder.is_dir() else params.encoder
    return params.model_copy(update={"encoder": encoder, "revision": encoder_revision(encoder, params.revision)})
