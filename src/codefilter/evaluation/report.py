"""A run's report: one HTML page that loads nothing from anywhere."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from codefilter.bundle.bundle import Bundle
from codefilter.bundle.evaluation import Estimate, Evaluation
from codefilter.evaluation import charts
from codefilter.evaluation.arms import title
from codefilter.evaluation.champion import AgainstChampion
from codefilter.evaluation.conclusions import conclusions
from codefilter.evaluation.evaluate import EvaluationRun
from codefilter.evaluation.intervals import show
from codefilter.evaluation.summary import Prediction
from codefilter.labeling.tables import Example
from codefilter.retrieval.chunks import lines_before
from codefilter.runtime.storage import digest

EXAMPLES_SHOWN = 3  # It shows this many wins, and as many losses.


def draw_charts(summary: Evaluation, bundle: Bundle) -> dict[str, bytes]:
    """They hold no source text."""
    on_all_tasks = {name: arm for name, arm in summary.arms.items() if arm.n == summary.arms["filter"].n}
    shown = {
        name: on_all_tasks[name]
        for name in ("filter", "starter", summary.full_retrieval, "none")
        if name in on_all_tasks
    }
    return {
        "headline": charts.headline(shown, summary.full_retrieval),
        "quality_against_tokens": charts.quality_against_tokens(summary.arms),
        "label_shares": charts.label_shares(bundle.provenance.gates["quality"].shares),
        **{f"calibration_{judge}": charts.calibration_curves(of) for judge, of in bundle.calibration.judges.items()},
    }


def render_report(
    run: EvaluationRun,
    examples: Sequence[Example],
    bundle: Bundle,
    images: Mapping[str, bytes],
    champion: AgainstChampion | None = None,
) -> str:
    templates = Environment(loader=PackageLoader("codefilter"), autoescape=True, undefined=StrictUndefined)
    templates.filters.update(show=show, arm_title=title)
    written = {(row.arm, row.task): row for row in run.predictions}
    # The order is by a hash, so the examples are a fair draw.
    compared = [
        _example_fields(run, example, written["filter", example.task.id], full)
        for example in sorted(examples, key=lambda example: digest(example.task.id))
        if (full := written.get((run.summary.full_retrieval, example.task.id)))
    ]
    differing = [fields for fields in compared if fields["filter"].exact_match != fields["full"].exact_match]
    return templates.get_template("report.html").render(
        summary=run.summary,
        answer=_answer(run.summary, champion),
        manifest=bundle.manifest,
        gates=bundle.provenance.gates,
        parts=[repository for repository in bundle.provenance.repositories if repository.part],
        calibration=bundle.calibration.judges,
        conclusions=conclusions(run.summary),
        wins=[fields for fields in differing if fields["filter"].exact_match],
        losses=[fields for fields in differing if fields["full"].exact_match],
        examples_shown=EXAMPLES_SHOWN,
        images={name: "data:image/png;base64," + base64.b64encode(image).decode() for name, image in images.items()},
    )


def _answer(summary: Evaluation, champion: AgainstChampion | None) -> str:
    """One sentence, which claims no more than the intervals do."""
    ours, full = summary.arms["filter"], summary.full_retrieval
    tokens = f"from {ours.tokens:,.0f} tokens against {summary.arms[full].tokens:,.0f}"
    opening = f"This filter is {_verdict(ours.versus[full].exact_match, 'full retrieval')}, {tokens}"
    if champion is None:
        return f"{opening}, and there was no champion to compare it with."
    if champion.is_same:
        return f"{opening}, and it is the champion."
    if champion.lead is None or not champion.lead.n:
        return f"{opening}, and the champion, version {champion.version}, could not be judged on these tasks."
    return f"{opening}, and {_verdict(champion.lead, f'the champion, version {champion.version}')}."


def _verdict(lead: Estimate, other: str) -> str:
    relation = (
        "better than" if (lead.low or 0) > 0 else "worse than" if (lead.high or 0) < 0 else "too close to tell from"
    )
    return f"{relation} {other} ({show(lead, signed=True)} points of exact match)"


def _example_fields(run: EvaluationRun, example: Example, ours: Prediction, full: Prediction) -> dict[str, Any]:
    task = example.task
    decisions = run.selections[task.id].decisions
    likeliest = sorted(decisions, key=lambda decision: -decision.probabilities["pos"])[:1]
    return {
        "task": task,
        "before": "\n".join(lines_before(task.cursor, 6)) + ("\n" if task.prefix.endswith("\n") else ""),
        "decisions": [decision for decision in decisions if decision.kept][:2] or likeliest,
        "filter": ours,
        "full": full,
    }
