"""The tables of judges and retrievers. Parameters are validated against them, so they name code and import none."""

from dataclasses import dataclass


@dataclass(frozen=True)
class JudgeEntry:
    # A package in `judges/`, with `judge.load` and `training.train`. Its files in a bundle get the same name.
    folder: str
    # How long a server waits for it.
    deadline_ms: int = 250
    # A language model is fine-tuned from `base_model`, and is loaded once in each worker or runs on a server.
    is_language_model: bool = False


@dataclass(frozen=True)
class RetrieverEntry:
    # A module in `retrieval/`, and its class, which is built from `Files` and `RetrieveParams`.
    module: str
    class_name: str
    # What its scores are multiplied by when `hybrid` merges them with others.
    hybrid_weight: float = 1.0


JUDGES = {
    "light": JudgeEntry("light"),
    "tokens": JudgeEntry("tokens", deadline_ms=5000, is_language_model=True),
    "tokens-batched": JudgeEntry("tokens", deadline_ms=5000, is_language_model=True),
}

RETRIEVERS = {
    "jaccard": RetrieverEntry("jaccard", "JaccardRetriever", hybrid_weight=0.1),
    "aligned": RetrieverEntry("aligned", "AlignedRetriever"),
    "symbols": RetrieverEntry("symbols", "SymbolRetriever", hybrid_weight=0.05),
    "dense": RetrieverEntry("dense", "DenseRetriever", hybrid_weight=0.05),
    "hybrid": RetrieverEntry("retrievers", "HybridRetriever"),
}
