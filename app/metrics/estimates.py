"""Means over users, their 95% intervals, and paired tests."""

from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from whyrec.metrics import student
from whyrec.miners.arrays import Float32s, Float64s


class Mean(NamedTuple):
    """sum(totals) / sum(weights), with one entry per user. A user of weight 0 is left out."""

    totals: Float64s
    weights: Float64s

    @classmethod
    def of(cls, values: ArrayLike, among: ArrayLike = True) -> "Mean":
        totals = np.where(among, values, 0.0)
        return cls(totals, np.ones(len(totals)) * np.asarray(among))

    def estimate(self) -> "Estimate | None":
        weight = self.weights.sum()
        if not weight:
            return None
        value = float(self.totals.sum() / weight)
        return Estimate(value, ((self.totals - value * self.weights) / self.weights.mean()).astype(np.float32))


class Estimate(NamedTuple):
    """A figure, and by how much each user pulls it: the figure's error is that of the mean of `deviations`.

    For a plain mean they are each user's score minus the mean, and the interval is Student's.
    For ratios, roots and F1 they are the first-order terms of the delta method.
    """

    value: float
    deviations: Float32s

    def standard_error(self) -> float:
        return float(self.deviations.std(ddof=1, dtype=np.float64)) / sqrt(len(self.deviations))

    def interval(self) -> tuple[float, float]:
        margin = student.critical_value(len(self.deviations) - 1) * self.standard_error()
        return self.value - margin, self.value + margin

    def p_value(self) -> float:
        """Of the two-sided t-test against 0."""
        if not (error := self.standard_error()):
            return float(self.value == 0)
        return student.two_tails(self.value / error, len(self.deviations) - 1)

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference, paired by user."""
        return Estimate(self.value - other.value, self.deviations - other.deviations)

    def root(self) -> "Estimate":
        value = sqrt(self.value)
        return Estimate(value, self.deviations / (2 * value) if value else self.deviations)


def harmonic_mean(first: Estimate, second: Estimate) -> Estimate:
    total = first.value + second.value
    if not total:
        return first
    deviations = 2 * (second.value**2 * first.deviations + first.value**2 * second.deviations) / total**2
    return Estimate(2 * first.value * second.value / total, deviations)
