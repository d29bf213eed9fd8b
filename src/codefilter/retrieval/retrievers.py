"""Retrievers by name, and the hybrid that merges them."""

from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from codefilter.components import RETRIEVERS
from codefilter.params.schema import RetrieveParams
from codefilter.repository.cursor import Cursor, Window, WindowOf
from codefilter.repository.files import SourceFile
from codefilter.retrieval.chunks import Chunk, Retriever, distinct
from codefilter.retrieval.dense import encoder_revision
from codefilter.retrieval.edited_file import EditedFile
from codefilter.retrieval.files import Files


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


class PooledRetriever:
    """A retriever over the other files and the edited one."""

    def __init__(self, files: Files, params: RetrieveParams, window_of: WindowOf) -> None:
        self._files, self._params, self._window_of = files, params, window_of
        self._retriever = create_retriever(params.retriever, files, params)

    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        return pooled(self._retriever.retrieve(cursor), cursor, self._window_of(cursor), self._files, self._params)


def pooled(
    chunks: list[Chunk], cursor: Cursor, window: Window, files: Files | None, params: RetrieveParams
) -> list[Chunk]:
    """The best of the `chunks`, which were retrieved from `files`, and of the edited file's."""
    edited = create_retriever(params.retriever, EditedFile(cursor, window, files), params).retrieve(cursor)
    return distinct(sorted([*edited, *chunks], key=lambda chunk: -chunk.score), params.top_k)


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
