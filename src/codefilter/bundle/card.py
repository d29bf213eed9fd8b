"""A model card in the Hugging Face format, made from a bundle's provenance."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from ruamel.yaml import YAML

from codefilter.bundle.bundle import Manifest
from codefilter.bundle.diagnosis import filter_warnings

CARD = "README.md"


def model_card(
    name: str,
    manifest: Manifest,
    provenance: Mapping[str, Any],
    evaluation: Mapping[str, Any] | None = None,
    forgotten: Sequence[str] = (),
) -> str:
    header: dict[str, Any] = {"library_name": "codefilter", "tags": ["code", "retrieval-filter", *manifest.languages]}
    if manifest.base_model and not manifest.base_model.is_folder:
        header["base_model"] = manifest.base_model.model
    if evaluation:
        arm = evaluation["arms"]["filter"]
        result = {
            "task": {"type": "text-generation"},
            "dataset": {"type": "codefilter-tasks", "name": "held-out repositories", "split": evaluation["split"]},
            "metrics": [
                {"type": own, "value": round(arm[own]["value"], 2)} for own in ("exact_match", "edit_similarity")
            ],
        }
        header["model-index"] = [{"name": name, "results": [result]}]
    YAML().dump(header, written := io.StringIO())
    pages = Environment(
        loader=PackageLoader("codefilter"), undefined=StrictUndefined, finalize=_as_text, trim_blocks=True
    )
    warnings = filter_warnings(evaluation) if evaluation else []
    body = pages.get_template("card.md").render(
        name=name, manifest=manifest, evaluation=evaluation, warnings=warnings, forgotten=forgotten, **provenance
    )
    return f"---\n{written.getvalue()}---\n\n{body}\n"


def _as_text(value: object) -> str:
    """Names come from users and from data sets, and must not become Markdown or HTML."""
    return re.sub(r"([\\`*\[\]<>|&#]|\b_|_\b)", r"\\\1", " ".join(str(value).split()))
