"""A run's report: one HTML page that loads nothing from anywhere."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from codefilter.bundle.bundle import Bundle
from codefilter.evaluation import charts
from codefilter.evaluation.arms import title
from codefilter.evaluation.evaluate import Evaluation
from codefilter.evaluation.intervals import show
from codefilter.evaluation.summary import verdicts
from codefilter.labeling.tables import Example
from codefilter.retrieval.chunks import lines_before
from codefilter.runtime.storage import digest

EXAMPLES_SHOWN = 6
CHUNKS_SHOWN = 2  # kept, and as many dropped


def render_report(evaluation: Evaluation, examples: Sequence[Example], bundle: Bundle) -> str:
    summary, gates = evaluation.summary, bundle.provenance["gates"]
    pages = Environment(loader=PackageLoader("codefilter"), autoescape=True, undefined=StrictUndefined)
    pages.filters.update(show=show, arm_title=title)
    return pages.get_template("report.html").render(
        summary=summary,
        manifest=bundle.manifest,
        gates=gates,
        calibration=bundle.calibration["judges"],
        verdicts=verdicts(summary),
        examples=_examples(evaluation, examples),
        quality_chart=charts.quality_against_tokens(summary["arms"]),
        shares_chart=charts.label_shares(gates["quality"]["shares"]),
        curves={judge: charts.calibration_curves(own) for judge, own in bundle.calibration["judges"].items()},
    )


def _examples(evaluation: Evaluation, examples: Sequence[Example]) -> list[dict[str, Any]]:
    """Tasks in which something was kept and something dropped come first. How they turned out plays no part."""

    def interest(example: Example) -> tuple[int, str]:
        return -len({own.kept for own in evaluation.selections[example.task.id].decisions}), digest(example.task.id)

    shown = []
    for example in sorted((own for own in examples if own.labels), key=interest)[:EXAMPLES_SHOWN]:
        task, selection = example.task, evaluation.selections[example.task.id]
        judged = list(zip(selection.decisions, example.labels or [], strict=False))
        chunks = [[pair for pair in judged if pair[0].kept == kept][:CHUNKS_SHOWN] for kept in (True, False)]
        own = {one.arm: one for one in evaluation.predictions if one.task == task.id}
        before = "\n".join(lines_before(task.cursor, 8)) + "\n" * task.prefix.endswith("\n")
        shown.append(
            {
                "task": task,
                "before": before,
                "selection": selection,
                "chunks": chunks[0] + chunks[1],
                "predictions": own,
            }
        )
    return shown
