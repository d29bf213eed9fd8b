"""A model card in the Hugging Face format, made from a bundle's provenance."""

import io
import re
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from ruamel.yaml import YAML

from codefilter.bundle.bundle import Manifest
from codefilter.bundle.diagnosis import filter_warnings
from codefilter.bundle.evaluation import Evaluation
from codefilter.bundle.provenance import Provenance

CARD = "README.md"


def model_card(
    name: str,
    manifest: Manifest,
    provenance: Provenance,
    evaluation: Evaluation | None = None,
    forgotten: Sequence[str] = (),
) -> str:
    header: dict[str, Any] = {"library_name": "codefilter", "tags": ["code", "retrieval-filter", *manifest.languages]}
    if manifest.base_model and not manifest.base_model.is_folder:
        header["base_model"] = manifest.base_model.model
    if evaluation:
        values = {key: getattr(evaluation.arms["filter"], key).value for key in ("exact_match", "edit_similarity")}
        result = {
            "task": {"type": "text-generation"},
            "dataset": {"type": "codefilter-tasks", "name": "held-out repositories", "split": evaluation.split},
            "metrics": [{"type": key, "value": round(value, 2)} for key, value in values.items()],
        }
        header["model-index"] = [{"name": name, "results": [result]}]
    YAML().dump(header, front_matter := io.StringIO())
    templates = Environment(
        loader=PackageLoader("codefilter"), undefined=StrictUndefined, finalize=_escaped, trim_blocks=True
    )
    warnings = filter_warnings(evaluation) if evaluation else []
    body = templates.get_template("card.md").render(
        name=name, manifest=manifest, evaluation=evaluation, warnings=warnings, forgotten=forgotten, **dict(provenance)
    )
    return f"---\n{front_matter.getvalue()}---\n\n{body}\n"


def _escaped(value: object) -> str:
    """Names come from users and from data sets, and must not become Markdown or HTML."""
    return re.sub(r"([\\`*\[\]<>|&#]|\b_|_\b)", r"\\\1", " ".join(str(value).split()))
