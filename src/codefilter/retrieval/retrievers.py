"""Retrievers by name, and the hybrid that merges them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from codefilter.corpus.store import SourceFile
from codefilter.params.schema import RetrieveParams
from codefilter.retrieval.aligned import AlignedRetriever
from codefilter.retrieval.chunks import Chunk, Retriever, distinct
from codefilter.retrieval.dense import DenseRetriever, encoder_revision
from codefilter.retrieval.files import Files
from codefilter.retrieval.jaccard import JaccardRetriever
from codefilter.retrieval.symbols import SymbolRetriever
from codefilter.tasks.task import Cursor

# What a retriever's score is worth beside the others'.
HYBRID_WEIGHTS = {"aligned": 1.0, "symbols": 0.05, "jaccard": 0.1, "dense": 0.05}


class HybridRetriever:
    def __init__(self, files: Files, params: RetrieveParams) -> None:
        self._parts = [RETRIEVERS[name](files, params) for name in dict.fromkeys(params.hybrid)]
        self._wanted = params.top_k

    def retrieve(self, cursor: Cursor) -> list[Chunk]:
        found = (chunk for part in self._parts for chunk in part.retrieve(cursor))
        weighted = (replace(chunk, score=round(chunk.score * HYBRID_WEIGHTS[chunk.source], 5)) for chunk in found)
        return distinct(sorted(weighted, key=lambda chunk: -chunk.score), self._wanted)


RETRIEVERS: dict[str, Callable[[Files, RetrieveParams], Retriever]] = {
    "jaccard": JaccardRetriever,
    "aligned": AlignedRetriever,
    "symbols": SymbolRetriever,
    "dense": DenseRetriever,
    "hybrid": HybridRetriever,
}


def build_retriever(files: Iterable[SourceFile], params: RetrieveParams) -> Retriever:
    return RETRIEVERS[params.retriever](Files(files), params)


def pinned(params: RetrieveParams) -> RetrieveParams:
    """With its encoder's revision, if it uses one: new weights under an old name are another retriever."""
    if "dense" not in (params.hybrid if params.retriever == "hybrid" else [params.retriever]):
        return params
    folder = Path(params.encoder).expanduser()
    encoder = str(folder.resolve()) if folder.is_dir() else params.encoder
    return params.model_copy(update={"encoder": encoder, "revision": encoder_revision(encoder, params.revision)})
