"""Noticing, from its evaluation, a filter that does not filter."""

from collections.abc import Mapping
from typing import Any

NEGLIGIBLE_SHARE = 0.01  # of the candidates; by default the quality gate wants three times as many to be pos
MORE_TASKS = "Raise sample.tasks.train and sample.tasks.validation"
TO_KEEP_LESS = f"{MORE_TASKS}, set calibrate.kept_tokens, or raise filter.thresholds.pos."


def filter_warnings(evaluation: Mapping[str, Any]) -> list[str]:
    """What to change, for each judge that keeps next to nothing or next to everything."""
    arms = evaluation.get("labelled_tasks") or evaluation["arms"]  # the arm of all candidates runs on these tasks only
    if "all" not in arms or not arms["all"]["chunks"]:
        return []
    warnings = []
    for name, judge in evaluation["judges"].items():
        is_served = name == evaluation["judge"]
        subject = "The filter" if is_served else f"The {name} judge, which is not served,"
        arm = arms["filter" if is_served else f"filter_{name}"]
        kept, offered = (round(each["chunks"] * arm["n"]) for each in (arm, arms["all"]))
        count = f"{kept:,} of {offered:,} candidates in {arm['n']:,} tasks"
        if kept <= NEGLIGIBLE_SHARE * offered:
            warnings.append(f"{subject} keeps {'almost ' if kept else ''}nothing: {count}. {_to_keep_more(judge)}")
        elif kept >= (1 - NEGLIGIBLE_SHARE) * offered:
            warnings.append(f"{subject} keeps {'almost ' if kept < offered else ''}everything: {count}. {TO_KEEP_LESS}")
    return warnings


def _to_keep_more(judge: Mapping[str, Any]) -> str:
    commonest = max(judge["outcomes"], key=judge["outcomes"].get)
    if commonest == "fallback":
        return f"It mostly fails ({'; '.join(judge['fallback_reasons'])}). {MORE_TASKS}, or train.epochs."
    return f"{MORE_TASKS}, or lower filter.thresholds.{'more' if commonest == 'enough_at_start' else 'pos'}."
