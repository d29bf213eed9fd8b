"""A filter as an MLflow model. Each version's MLmodel file names this module, so it cannot move."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from codefilter.filtering.filter import Filter
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import Chunk


class FilterModel:
    def __init__(self, context_filter: Filter) -> None:
        self.filter = context_filter

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> Any:
        """A row for each cursor: its `outcome`, the `tokens` kept, and an entry of `chunks` for each candidate."""
        import pandas as pd

        return pd.DataFrame([self._select(row) for row in model_input.to_dict("records")], index=model_input.index)

    def _select(self, row: Mapping[str, Any]) -> dict[str, Any]:
        cursor = Cursor(_text(row["prefix"]), _text(row.get("suffix")), _text(row.get("path")))
        candidates = [Chunk.given(_text(given.get("path")), given["text"]) for given in row["candidates"]]
        selection = self.filter.select(cursor, candidates=candidates)
        chunks = [{"kept": decision.kept, **decision.probabilities} for decision in selection.decisions]
        # The loop may stop early, and the rest then have no probabilities.
        unjudged = [{"kept": False} for _ in candidates[len(chunks) :]]
        return {"outcome": selection.outcome, "tokens": selection.tokens, "chunks": chunks + unjudged}


def _load_pyfunc(path: str) -> FilterModel:
    return FilterModel(Filter.load(Path(path)))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""  # A table has None or NaN where a row left a field out.
