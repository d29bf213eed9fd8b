"""Whether a paired difference stays within its margin, and if that cannot be told, how many tasks would tell."""

import math
from dataclasses import dataclass
from typing import Literal

from codefilter.bundle.evaluation import Estimate
from codefilter.evaluation.intervals import Z_95, show

Z_POWER = 0.84  # With the tasks that are asked for, a difference as large as this one passes four times in five.


@dataclass(frozen=True)
class CheckResult:
    """The result of one of a promotion's checks."""

    name: str
    verdict: Literal["pass", "fail", "unsure"]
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
) -> CheckResult:
    """`limit` is the worst difference that is accepted. It passes only if the whole interval is on its good side.

    `setting` is the parameter that gives this check more `tasks`.
    """
    value, low, high = difference.value, difference.low, difference.high
    if value is None or low is None or high is None:
        return CheckResult(name, "unsure", f"nothing to measure: raise {setting}", True, difference, limit)
    sign, worst = (1, low) if higher_is_better else (-1, high)
    detail = f"{show(difference, signed=True)}, at {'least' if higher_is_better else 'most'} {limit:+.1f}"
    if sign * (worst - limit) >= 0:
        return CheckResult(name, "pass", detail, True, difference, limit)
    if sign * (value - limit) <= 0:
        return CheckResult(name, "fail", detail, True, difference, limit)
    # An interval narrows with the root of n. If it only just fitted, the next estimate would miss half of the time.
    needed = math.ceil(tasks * ((1 + Z_POWER / Z_95) * (value - worst) / (value - limit)) ** 2)
    return CheckResult(
        name, "unsure", f"{detail}; raise {setting} to about {needed:,}", True, difference, limit, needed
    )
