"""Warnings about a filter that keeps almost nothing, or almost everything."""

from codefilter.bundle.evaluation import Evaluation, JudgeMetrics

NEGLIGIBLE_SHARE = 0.01  # By default, the quality gate wants three times this share of the candidates to be pos.
MORE_TASKS = "Raise sample.tasks.train and sample.tasks.validation"
TO_KEEP_LESS = f"{MORE_TASKS}, set calibrate.kept_tokens, or raise filter.thresholds.pos."


def filter_warnings(evaluation: Evaluation) -> list[str]:
    """One warning for each such judge, with the parameters to change."""
    arms = evaluation.labelled_tasks or evaluation.arms  # The arm of all candidates may run on these tasks only.
    if "all" not in arms or not arms["all"].chunks:
        return []
    warnings = []
    for name, judge in evaluation.judges.items():
        subject = "The filter" if name == evaluation.judge else f"The {name} judge, which is not served,"
        arm = arms[evaluation.arm_of(name)]
        kept, offered = round(arm.chunks * arm.n), round(arms["all"].chunks * arm.n)
        count = f"{kept:,} of {offered:,} candidates in {arm.n:,} tasks"
        if kept <= NEGLIGIBLE_SHARE * offered:
            warnings.append(f"{subject} keeps {'almost ' if kept else ''}nothing: {count}. {_to_keep_more(judge)}")
        elif kept >= (1 - NEGLIGIBLE_SHARE) * offered:
            warnings.append(f"{subject} keeps {'almost ' if kept < offered else ''}everything: {count}. {TO_KEEP_LESS}")
    return warnings


def _to_keep_more(judge: JudgeMetrics) -> str:
    commonest = max(judge.outcomes, key=judge.outcomes.__getitem__, default=None)
    if commonest == "fallback":
        return f"It mostly fails ({'; '.join(judge.fallback_reasons)}). {MORE_TASKS}, or train.epochs."
    return f"{MORE_TASKS}, or lower filter.thresholds.{'more' if commonest == 'enough_at_start' else 'pos'}."
