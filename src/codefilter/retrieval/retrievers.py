"""Retrievers by name."""

from collections.abc import Iterable

from codefilter.corpus.store import SourceFile
from codefilter.params.schema import RetrieveParams
from codefilter.retrieval.chunks import Retriever
from codefilter.retrieval.jaccard import JaccardRetriever


def build_retriever(files: Iterable[SourceFile], params: RetrieveParams) -> Retriever:
    return JaccardRetriever(files, params)
