"""A run's report: one HTML page that loads nothing from anywhere."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from codefilter.bundle.bundle import Bundle
from codefilter.evaluation import charts
from codefilter.evaluation.arms import title
from codefilter.evaluation.evaluate import EvaluationRun
from codefilter.evaluation.intervals import show
from codefilter.evaluation.summary import conclusions
from codefilter.labeling.tables import Example
from codefilter.retrieval.chunks import lines_before
from codefilter.runtime.storage import digest

EXAMPLES_SHOWN = 6
CHUNKS_SHOWN = 2  # An example shows this many kept chunks, and as many dropped ones.


def render_report(run: EvaluationRun, examples: Sequence[Example], bundle: Bundle) -> str:
    gates, calibration = bundle.provenance.gates, bundle.calibration.judges
    templates = Environment(loader=PackageLoader("codefilter"), autoescape=True, undefined=StrictUndefined)
    templates.filters.update(show=show, arm_title=title)

    def interest(example: Example) -> tuple[int, str]:
        """Tasks in which something was kept and something dropped come first. How they turned out plays no part."""
        return -len({decision.kept for decision in run.selections[example.task.id].decisions}), digest(example.task.id)

    shown = sorted((example for example in examples if example.labels), key=interest)[:EXAMPLES_SHOWN]
    return templates.get_template("report.html").render(
        summary=run.summary,
        manifest=bundle.manifest,
        gates=gates,
        parts=[repository for repository in bundle.provenance.repositories if repository.part],
        calibration=calibration,
        conclusions=conclusions(run.summary),
        examples=[_example_fields(run, example) for example in shown],
        quality_chart=charts.quality_against_tokens(run.summary.arms),
        shares_chart=charts.label_shares(gates["quality"].shares),
        curves={judge: charts.calibration_curves(curves) for judge, curves in calibration.items()},
    )


def _example_fields(run: EvaluationRun, example: Example) -> dict[str, Any]:
    task, selection = example.task, run.selections[example.task.id]
    judged = list(zip(selection.decisions, example.labels or [], strict=False))
    kept, dropped = ([pair for pair in judged if pair[0].kept == is_kept][:CHUNKS_SHOWN] for is_kept in (True, False))
    return {
        "task": task,
        "before": "\n".join(lines_before(task.cursor, 8)) + ("\n" if task.prefix.endswith("\n") else ""),
        "selection": selection,
        "chunks": kept + dropped,
        "predictions": {prediction.arm: prediction for prediction in run.predictions if prediction.task == task.id},
    }
