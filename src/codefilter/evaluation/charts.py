"""The charts of the report and of MLflow's run, as PNG images."""

import io
from collections.abc import Mapping
from operator import attrgetter

from matplotlib.figure import Figure

from codefilter.bundle.calibration import Curve
from codefilter.bundle.evaluation import ArmMetrics
from codefilter.evaluation.arms import title
from codefilter.verdicts import LabelShares

COLOURS = {"pos": "#1b7f5c", "neu": "#b9bec4", "neg": "#c8492f"}
ACCENT, PLAIN = "#2457c5", "#5b6470"
DECISIONS = {"more": "Sufficiency: <MC>", "pos": "Polarity: <pos>", "neg": "Polarity: <neg>"}


def headline(arms: Mapping[str, ArmMetrics], full_retrieval: str) -> bytes:
    """Each arm's exact match, with the tokens that it took. It is narrow enough for a phone."""
    figure = Figure(figsize=(5.6, 0.7 + 0.5 * len(arms)), layout="constrained")
    axes = figure.subplots()
    for row, (name, arm) in enumerate(arms.items()):
        value, low, high = attrgetter("value", "low", "high")(arm.exact_match)
        errors = [[max(value - low, 0)], [max(high - value, 0)]]
        axes.barh(row, value, xerr=errors, color=ACCENT if name == "filter" else COLOURS["neu"], height=0.6)
    titles = {name: "Full retrieval" if name == full_retrieval else title(name) for name in arms}
    axes.set_yticks(range(len(arms)), [f"{titles[name]}\n{arm.tokens:,.0f} tokens" for name, arm in arms.items()])
    axes.set_xlabel("exact match, %, with its 95% interval")
    axes.invert_yaxis()
    return _png(figure)


def label_shares(shares: Mapping[str, LabelShares]) -> bytes:
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    axes = figure.subplots()
    groups = {f"{name} (n = {group.n})": group for name, group in shares.items() if group.n}
    left = [0.0] * len(groups)
    for polarity, colour in COLOURS.items():
        widths = [100 * getattr(group, polarity) for group in groups.values()]
        bars = axes.barh(list(groups), widths, left=left, color=colour, label=polarity)
        axes.bar_label(bars, fmt=lambda width: f"{width:.0f}%" if width >= 4 else "", label_type="center", fontsize=9)
        left = [start + width for start, width in zip(left, widths, strict=True)]
    axes.invert_yaxis()
    axes.set(xlim=(0, 100), xticks=[])
    figure.legend(loc="outside right upper", frameon=False)
    return _png(figure)


def calibration_curves(curves: Mapping[str, Curve]) -> bytes:
    figure = Figure(figsize=(9, 5.4), layout="constrained")
    for (above, below), (name, heading) in zip(figure.subplots(2, 3).T, DECISIONS.items(), strict=True):
        curve = curves[name]
        above.plot([0, 1], [0, 1], color=COLOURS["neu"], linewidth=1)
        for point in curve.reliability:
            above.scatter(point.predicted, point.observed, 12 + 200 * point.n / curve.n, color=ACCENT)
        above.set(title=f"{heading} (n = {curve.n})", xlabel="predicted", ylabel="observed", ylim=(-0.05, 1.05))
        for measure, colour in (("precision", ACCENT), ("recall", COLOURS["pos"]), ("share", PLAIN)):
            values = [getattr(point, measure) for point in curve.sweep]  # Matplotlib leaves out a None.
            below.plot([point.threshold for point in curve.sweep], values, color=colour, label=measure)
        below.axvline(curve.threshold, color=COLOURS["neg"], linestyle=":", label="chosen")
        below.set(xlabel="threshold", xlim=(0, 1), ylim=(-0.05, 1.05))
    figure.legend(*below.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return _png(figure)


def quality_against_tokens(arms: Mapping[str, ArmMetrics]) -> bytes:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    for axes, measure in zip(figure.subplots(1, 2), ("exact_match", "edit_similarity"), strict=True):
        for number, (name, arm) in enumerate(arms.items()):
            value, low, high = attrgetter("value", "low", "high")(getattr(arm, measure))
            errors = [[max(value - low, 0)], [max(high - value, 0)]]
            axes.errorbar(arm.tokens, value, errors, fmt="osD^v<>PX*"[number % 10], linewidth=0.8, label=title(name))
        axes.set(xlabel="cross-file tokens", ylabel=f"{measure.replace('_', ' ')}, %")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return _png(figure)


def _png(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130, metadata={"Software": None})
    return image.getvalue()
