"""What a rule adds to a score: its strengths, each times its weight at the age of the rule's antecedent."""

import numpy as np

from whyrec.miners.arrays import Float32s, Float64s, Int64s, Whole
from whyrec.miners.kernels.jit import inline, lean


@inline
def weights_at(weights_by_age: Float64s, age: Whole) -> Float64s:
    """The row of `Index.weights_by_age` for an age, which is NO_AGE for a default rule."""
    weights: Float64s = weights_by_age[np.uint64(min(age + 1, len(weights_by_age) - 1))]
    return weights


@inline
def contribution(strengths: Float32s, rule: Whole, weights: Float64s | tuple[float, ...]) -> float:
    """Weights in a tuple stay in registers, and their loop is unrolled."""
    total = 0.0
    for strength in range(len(weights)):
        total += strengths[rule, strength] * weights[strength]
    return total


@lean
def write_contributions(
    strengths: Float32s, weights_by_age: Float64s, rules: Int64s, ages: Int64s, contributions: Float64s
) -> None:
    for place, rule in enumerate(rules):
        contributions[place] = contribution(strengths, rule, weights_at(weights_by_age, ages[place]))
