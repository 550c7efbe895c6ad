"""Student's t distribution. It is all that the project would need of SciPy, which takes over 100 MB."""

from functools import cache
from math import asin, atan2, exp, lgamma, pi, sin, sqrt

import numpy as np

from whyrec.miners.arrays import Float64s

_NEGLIGIBLE = 50  # the integral begins where the integrand is e to the minus this of its peak


@cache
def _quadrature() -> tuple[Float64s, Float64s]:
    return np.polynomial.legendre.leggauss(64)


def two_tails(t: float, degrees: int) -> float:
    """P(|T| > |t|): the integral of sin(x) ** (degrees - 1) up to atan(sqrt(degrees) / |t|), over that up to pi / 2."""
    end = atan2(sqrt(degrees), abs(t))
    begin = asin(sin(end) * exp(-_NEGLIGIBLE / degrees))
    (nodes, weights), half = _quadrature(), (end - begin) / 2
    area = half * float((weights * np.sin(begin + half * (nodes + 1)) ** (degrees - 1)).sum())
    whole = sqrt(pi) / 2 * exp(lgamma(degrees / 2) - lgamma((degrees + 1) / 2))
    return min(area / whole, 1.0)


@cache
def critical_value(degrees: int) -> float:
    """The t that a two-sided 95% interval reaches."""
    low, high = 0.0, 13.0
    while high - low > 1e-13:
        middle = (low + high) / 2
        low, high = (middle, high) if two_tails(middle, degrees) > 0.05 else (low, middle)
    return high
