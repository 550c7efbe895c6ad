"""Statistics for experiments that are looked at again and again. Their error rates hold over all looks together."""

from collections.abc import Sequence
from math import inf, lgamma, log, sqrt
from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Float64s

ERROR_RATE = 0.05
UNEVEN_ERROR_RATE = 0.001
FEWEST_PEOPLE = 10  # in each arm
_PRIOR_PEOPLE = 100  # the intervals are at their tightest at about eight times as many
_PRIOR_SPLIT = 100


class Interval(NamedTuple):
    difference: float
    low: float
    high: float

    @property
    def is_settled(self) -> bool:
        return self.low > 0 or self.high < 0


def difference_of_means(first: Float64s, second: Float64s, comparisons: int = 1) -> Interval:
    """A confidence sequence, from Robbins's normal mixture. `comparisons` share the error rate.

    With n people, it reaches sqrt((1 + m/n) log((1 + n/m) / alpha^2)) standard errors to each side. Revenue is skewed,
    and an arm that has missed the large orders understates its own variance. So the standard error is no less than if
    the arms were alike, and a Cornish-Fisher term allows for a large order that falls into a small arm.
    """
    sizes = len(first), len(second)
    difference = float(first.mean() - second.mean()) if min(sizes) else 0.0
    if min(sizes) < FEWEST_PEOPLE:
        return Interval(difference, -inf, inf)
    deviations = np.concatenate([first, second])
    deviations = deviations - deviations.mean()
    alike = float(np.mean(deviations**2)) * (1 / sizes[0] + 1 / sizes[1])
    variance = max(alike, float(first.var(ddof=1) / sizes[0] + second.var(ddof=1) / sizes[1]))
    if not variance:
        return Interval(difference, -inf, inf)
    skewness = abs(float(np.mean(deviations**3)) * (1 / sizes[0] ** 2 - 1 / sizes[1] ** 2)) / variance**1.5
    growth = sum(sizes) / _PRIOR_PEOPLE
    reach = sqrt((1 + 1 / growth) * log((1 + growth) * (comparisons / ERROR_RATE) ** 2))
    radius = (reach + skewness * (reach**2 - 1) / 6) * sqrt(variance)
    return Interval(difference, difference - radius, difference + radius)


def is_uneven(counts: Sequence[int], shares: Sequence[float]) -> bool:
    """Whether people were split otherwise than by these shares. It is a Dirichlet mixture's likelihood ratio test."""
    evidence = lgamma(_PRIOR_SPLIT) - lgamma(_PRIOR_SPLIT + sum(counts))
    for count, share in zip(counts, shares, strict=True):
        evidence += lgamma(_PRIOR_SPLIT * share + count) - lgamma(_PRIOR_SPLIT * share) - count * log(share)
    return evidence > -log(UNEVEN_ERROR_RATE)
