"""A bundle's ML-BOM in CycloneDX's JSON format: the filter, the models behind it, and its sources."""

from collections.abc import Sequence
from typing import Any

from codefilter.bundle.bundle import Bundle
from codefilter.bundle.diagnosis import filter_warnings
from codefilter.bundle.evaluation import Estimate, Evaluation
from codefilter.generators.identity import ModelIdentity
from codefilter.repository.record import UNKNOWN_LICENCE, Repository

SPEC_VERSION = "1.6"


def ml_bom(name: str, bundle: Bundle, evaluation: Evaluation | None, forgotten: Sequence[str]) -> dict[str, Any]:
    """It holds no time or serial number, so the same version always gives the same document."""
    manifest, provenance = bundle.manifest, bundle.provenance
    models = {"generator": manifest.generator, "base-model": manifest.base_model}
    components = [_model(role, model) for role, model in models.items() if model]
    components += map(_source, provenance.repositories)
    learned = list(map(_reference, provenance.learned_repositories))

    limits = [f"It is barred: it learned from {', '.join(forgotten)}, now forgotten."] if forgotten else []
    limits += filter_warnings(evaluation) if evaluation else []
    limits.append("Its labels are model-labelled: they are one generator's likelihoods.")
    card = {
        "modelParameters": {
            "approach": {"type": "supervised"},
            "task": "filtering retrieved chunks for code completion",
            "datasets": [{"ref": reference} for reference in learned],
        },
        "quantitativeAnalysis": {"performanceMetrics": _metrics(evaluation) if evaluation else []},
        "considerations": {"technicalLimitations": limits},
    }
    subject = {
        "type": "machine-learning-model",
        "bom-ref": "filter",
        "name": name,
        "hashes": [{"alg": "SHA-256", "content": bundle.hash}],
        "modelCard": card,
        "properties": _properties(judge=manifest.judge, retriever=manifest.retrieve.retriever),
    }
    tool = {"type": "application", "name": "codefilter", "version": provenance.code.version}
    return {
        "bomFormat": "CycloneDX",
        "specVersion": SPEC_VERSION,
        "version": 1,
        "metadata": {"tools": {"components": [tool]}, "component": subject},
        "components": components,
        "dependencies": [{"ref": "filter", "dependsOn": [*filter(models.get, models), *learned]}],
    }


def _model(role: str, model: ModelIdentity) -> dict[str, Any]:
    return {
        "type": "machine-learning-model",
        "bom-ref": role,
        "name": model.model,
        "version": model.revision,
        "properties": _properties(precision=model.precision, format=model.format, fingerprint=model.fingerprint),
    }


def _source(repository: Repository) -> dict[str, Any]:
    # What a repository declares need not be an SPDX identifier, so it is given as a name.
    licences = [] if repository.licence == UNKNOWN_LICENCE else [{"license": {"name": repository.licence}}]
    return {
        "type": "data",
        "bom-ref": _reference(repository),
        "name": repository.name,
        "version": repository.revision or repository.content_hash,
        "licenses": licences,
        "data": [{"type": "source-code"}],
        "properties": _properties(
            split=repository.split, origin=repository.origin, part=repository.part, content_hash=repository.content_hash
        ),
    }


def _reference(repository: Repository) -> str:
    return f"source:{repository.name}"


def _metrics(evaluation: Evaluation) -> list[dict[str, Any]]:
    return [
        _metric(kind, f"{arm}, on {metrics.n} {evaluation.split} tasks", getattr(metrics, kind))
        for arm, metrics in evaluation.arms.items()
        for kind in ("exact_match", "edit_similarity")
    ]


def _metric(kind: str, tasks: str, estimate: Estimate) -> dict[str, Any]:
    interval = {"lowerBound": f"{estimate.low:.2f}", "upperBound": f"{estimate.high:.2f}"}
    return {"type": kind, "slice": tasks, "value": f"{estimate.value:.2f}", "confidenceInterval": interval}


def _properties(**values: str) -> list[dict[str, str]]:
    return [{"name": f"codefilter:{name}", "value": value} for name, value in values.items() if value]
