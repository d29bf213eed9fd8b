"""95% intervals. A repository's tasks resemble each other, so repositories are what is resampled."""

import math
from collections.abc import Callable, Sequence
from typing import TypedDict

import numpy as np
from scipy.stats import binomtest

from codefilter.tasks.task import Task

RESAMPLES = 2000
MIN_REPOSITORIES = 5  # with fewer, a bootstrap over them says nothing, and tasks are resampled
Z_95 = 1.96


class Estimate(TypedDict):
    """`value` is None where there was nothing to measure."""

    value: float | None
    low: float | None
    high: float | None
    n: int


def resampled_by(repositories: Sequence[str]) -> str:
    return "repository" if len(set(repositories)) >= MIN_REPOSITORIES else "task"


def resampling_groups(tasks: Sequence[Task]) -> np.ndarray:
    """For rows that belong to these tasks, which are resampled together."""
    by_repository = resampled_by([task.repository for task in tasks]) == "repository"
    return np.array([task.repository if by_repository else task.id for task in tasks])


def mean(values: Sequence[float], repositories: Sequence[str]) -> Estimate:
    """Of one arm's values, or of the differences between two arms on the same tasks."""
    if not len(values):
        return Estimate(value=None, low=None, high=None, n=0)
    by_repository = resampled_by(repositories) == "repository"
    groups = np.unique(repositories, return_inverse=True)[1] if by_repository else np.arange(len(values))
    sums, sizes = np.bincount(groups, weights=values), np.bincount(groups)
    random = np.random.default_rng(0)
    draws = (random.integers(len(sums), size=len(sums)) for _ in range(RESAMPLES))
    low, high = np.quantile([sums[draw].sum() / sizes[draw].sum() for draw in draws], [0.025, 0.975])
    return Estimate(value=float(np.mean(values)), low=float(low), high=float(high), n=len(values))


def statistic(of_weights: Callable[[np.ndarray], float], groups: np.ndarray) -> Estimate:
    """Any figure of weighted rows, NaN where it has no value. `groups` says which rows are resampled together."""
    names, group_of = np.unique(groups, return_inverse=True)
    if not len(groups) or math.isnan(value := of_weights(np.ones(len(groups)))):
        return Estimate(value=None, low=None, high=None, n=len(groups))
    draws = np.random.default_rng(0).multinomial(len(names), [1 / len(names)] * len(names), RESAMPLES // 5)
    low, high = np.nanquantile([of_weights(counts[group_of]) for counts in draws], [0.025, 0.975])
    return Estimate(value=value, low=float(low), high=float(high), n=len(groups))


def percentage(hits: Sequence[bool], repositories: Sequence[str]) -> Estimate:
    """A bootstrap of few or of equal outcomes is too narrow, so Wilson's interval is the least that is reported."""
    estimate = mean([100.0 * hit for hit in hits], repositories)
    if not len(hits):
        return estimate
    low, high = binomtest(int(sum(hits)), len(hits)).proportion_ci(method="wilson")
    return widened(estimate, 100 * low, 100 * high)


def percentage_difference(first: Sequence[bool], second: Sequence[bool], repositories: Sequence[str]) -> Estimate:
    """First minus second, on the same tasks. Agresti and Min's interval for paired shares is the least reported."""
    differences = [100.0 * (int(one) - int(other)) for one, other in zip(first, second, strict=True)]
    wins, losses, count = differences.count(100) + 0.5, differences.count(-100) + 0.5, len(differences) + 2
    centre, spread = (wins - losses) / count, Z_95 * math.sqrt(wins + losses - (wins - losses) ** 2 / count) / count
    return widened(mean(differences, repositories), 100 * max(centre - spread, -1), 100 * min(centre + spread, 1))


def show(estimate: Estimate, signed: bool = False, digits: int = 1) -> str:
    if estimate["value"] is None:
        return "n/a"
    form = f"{'+' * signed}.{digits}f"
    return f"{estimate['value']:{form}} [{estimate['low']:{form}}, {estimate['high']:{form}}]"


def widened(estimate: Estimate, low: float, high: float) -> Estimate:
    if estimate["low"] is None or estimate["high"] is None:
        return estimate
    return {**estimate, "low": min(estimate["low"], float(low)), "high": max(estimate["high"], float(high))}
