"""95% bootstrap intervals. A repository's tasks resemble each other, so repositories are what is resampled."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from codefilter.bundle.evaluation import Estimate
from codefilter.tasks.task import Task

RESAMPLES = 2000
MIN_REPOSITORIES = 5  # A bootstrap over fewer says nothing, so tasks are resampled instead.
Z_95 = 1.96


def resampled_by(repositories: Sequence[str]) -> str:
    return "repository" if len(set(repositories)) >= MIN_REPOSITORIES else "task"


def resampling_groups(tasks: Sequence[Task]) -> np.ndarray:
    """The group number of each row, given its task. The rows of a group are resampled together."""
    return _groups([task.repository for task in tasks], [task.id for task in tasks])


def _groups(repositories: Sequence[str], tasks: Sequence[str] | range) -> np.ndarray:
    return np.unique(repositories if resampled_by(repositories) == "repository" else tasks, return_inverse=True)[1]


@lru_cache(maxsize=4)  # An evaluation resamples the same groups hundreds of times.
def resamples(groups: int, count: int) -> np.ndarray:
    """`count` bootstrap samples of the group numbers, a row each, the same on every call."""
    random = np.random.default_rng(0)
    return np.array([random.integers(groups, size=groups).astype(np.int32) for _ in range(count)])


def mean(values: Sequence[float], repositories: Sequence[str]) -> Estimate:
    """The mean of one arm's values, or of the differences between two arms on the same tasks."""
    if not len(values):
        return Estimate(None, None, None, 0)
    groups = _groups(repositories, range(len(values)))
    sums, sizes = np.bincount(groups, weights=values), np.bincount(groups)
    parts = np.array_split(resamples(len(sums), RESAMPLES), 1 + len(sums) // 200)
    means = np.concatenate([sums[samples].sum(1) / sizes[samples].sum(1) for samples in parts])
    return _estimate(float(np.mean(values)), means, len(values))


def statistic(of_weights: Callable[[np.ndarray], float], groups: np.ndarray) -> Estimate:
    """Any statistic of weighted rows, which is NaN where it is undefined. `groups` comes from `resampling_groups`."""
    if not len(groups) or math.isnan(value := of_weights(np.ones(len(groups)))):
        return Estimate(None, None, None, len(groups))
    count = groups.max() + 1
    # Each resample costs a pass over all rows, so there are fewer than for a mean.
    weights = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES // 5)
    return _estimate(value, [of_weights(by_group[groups]) for by_group in weights], len(groups))


def _estimate(value: float, resampled: Sequence[float] | np.ndarray, n: int) -> Estimate:
    low, high = np.nanquantile(resampled, [0.025, 0.975])
    return Estimate(value, float(low), float(high), n)


def percentage(hits: Sequence[bool], repositories: Sequence[str]) -> Estimate:
    """The share of hits. A bootstrap of few or equal outcomes is too narrow, so it is widened to Wilson's interval."""
    from scipy.stats import binomtest  # It takes a second, which a command that only prints an interval is spared.

    estimate = mean([100.0 * hit for hit in hits], repositories)
    if not len(hits):
        return estimate
    low, high = binomtest(int(sum(hits)), len(hits)).proportion_ci(method="wilson")
    return widened(estimate, 100 * low, 100 * high)


def percentage_difference(first: Sequence[bool], second: Sequence[bool], repositories: Sequence[str]) -> Estimate:
    """First minus second, on the same tasks, widened to Agresti and Min's interval for paired shares."""
    differences = [100.0 * (int(hit) - int(other)) for hit, other in zip(first, second, strict=True)]
    wins, losses, count = differences.count(100) + 0.5, differences.count(-100) + 0.5, len(differences) + 2
    centre, spread = (wins - losses) / count, Z_95 * math.sqrt(wins + losses - (wins - losses) ** 2 / count) / count
    return widened(mean(differences, repositories), 100 * max(centre - spread, -1), 100 * min(centre + spread, 1))


def show(estimate: Estimate, signed: bool = False, digits: int = 1) -> str:
    if estimate.value is None:
        return "n/a"
    form = f"{'+' if signed else ''}.{digits}f"
    return f"{estimate.value:{form}} [{estimate.low:{form}}, {estimate.high:{form}}]"


def widened(estimate: Estimate, low: float, high: float) -> Estimate:
    if estimate.low is None or estimate.high is None:
        return estimate
    return replace(estimate, low=min(estimate.low, float(low)), high=max(estimate.high, float(high)))
