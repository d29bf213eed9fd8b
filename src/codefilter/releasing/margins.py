"""Whether a paired difference stays within its margin, and if that cannot be told, how many tasks would tell."""

import math
from dataclasses import dataclass
from typing import Literal

from codefilter.evaluation.intervals import Estimate, show

Verdict = Literal["pass", "fail", "unsure"]


@dataclass(frozen=True)
class Finding:
    name: str
    verdict: Verdict
    detail: str
    can_be_overridden: bool = True
    difference: Estimate | None = None
    limit: float | None = None
    tasks_needed: int | None = None


def within_margin(
    name: str,
    difference: Estimate,
    limit: float,
    tasks: int,
    setting: str = "sample.tasks.test",
    higher_is_better: bool = True,
) -> Finding:
    """`limit` is the worst difference that is accepted. It passes only if the whole interval is on its good side.

    `setting` is the parameter that gives this check more `tasks`.
    """
    value, low, high = difference["value"], difference["low"], difference["high"]
    if value is None or low is None or high is None:
        return Finding(name, "unsure", f"nothing to measure: raise {setting}", True, difference, limit)
    sign, worst = (1, low) if higher_is_better else (-1, high)
    detail = f"{show(difference, signed=True)}, at {'least' if higher_is_better else 'most'} {limit:+.1f}"
    if sign * (worst - limit) >= 0:
        return Finding(name, "pass", detail, True, difference, limit)
    if sign * (value - limit) <= 0:
        return Finding(name, "fail", detail, True, difference, limit)
    # An interval narrows with the root of n.
    needed = math.ceil(tasks * ((value - worst) / (value - limit)) ** 2)
    return Finding(name, "unsure", f"{detail}; raise {setting} to about {needed:,}", True, difference, limit, needed)
