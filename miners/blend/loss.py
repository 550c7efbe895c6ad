"""What the fit lowers, as a function of the terms of the scores.

    score(y) = factor(y) x (prior(y) + all additions to y)

An item's chance is its score to the fourth power, normalised over all items. The loss is -log(chance + FLOOR), averaged
over an example's targets. The floor gives up on items too far down to reach a list, and spends the model on the top.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from whyrec.miners.arrays import Float32s, Float64s, Int32s, Int64s, UInt32s
from whyrec.miners.histories import NO_NUMBERS, NO_TYPES, Additions, Profiles, joined, profiles_of
from whyrec.miners.kernels.jit import kernel, lean
from whyrec.miners.shards import running_total

POWER = 4
FLOOR = 0.004
ORDER_FLOOR = 0.001  # before an order's first item, when chances are spread over more items
_BEST_GAINS = np.cumsum(1 / np.log2(np.arange(20) + 2))  # of a perfect list of 20, by the number of targets


class Examples(NamedTuple):
    """Histories, and the items that followed each."""

    profiles: Profiles
    target_starts: Int64s  # [examples + 1]
    targets: UInt32s

    @classmethod
    def of(cls, starts: Int64s, items: Int32s, target_starts: Int64s, targets: UInt32s, window: int) -> "Examples":
        """From histories that are all in hand."""
        profiles = profiles_of(starts, items.astype(np.int32), NO_NUMBERS, NO_TYPES, window, False)
        return cls(profiles, target_starts, targets.astype(np.uint32))


class Slopes(NamedTuple):
    """The loss, summed over the examples, and its gradients."""

    loss: float
    additions: list[Float32s]  # beside each term's values
    priors: Float32s
    log_factors: Float32s


class Rest(NamedTuple):
    """The arguments of `loss` for a batch, but for the additions of the further terms."""

    terms: list[Additions]
    priors: Float32s
    factors: Float32s | None = None
    by_order: bool = False


class Term(Protocol):
    """A kind of rule that is learned along with the others."""

    @property
    def parameters(self) -> list[np.ndarray]: ...

    def __call__(self, fold: int, examples: Examples) -> tuple[Additions, Callable[[Float32s, Rest], list[np.ndarray]]]:
        """Its additions, and the way back from the slopes of their values to the gradients of its parameters.

        With the rest of the scores, it can also learn from variants of the batch.
        """


def loss(
    examples: Examples,
    terms: Sequence[Additions],
    priors: Float32s,
    factors: Float32s | None = None,
    by_order: bool = False,
) -> Slopes:
    """`factors` lie beside the profiles' items, and any other item's is 1. By default they are 0: none comes again.

    With `by_order`, targets are whole orders, and each weighs as it would in NDCG, so a larger order weighs more.
    """
    seen = examples.profiles
    factors = np.zeros(len(seen.items), np.float32) if factors is None else factors
    offsets = running_total([len(term.items) for term in terms])
    added = joined(terms, len(seen.starts))
    by_value, by_prior, by_factor = np.empty_like(added.values), np.zeros_like(priors), np.zeros_like(factors)
    sizes = np.diff(examples.target_starts).clip(1)
    weights = 1 / (_BEST_GAINS.take(sizes - 1, mode="clip") if by_order else sizes)
    floors = np.where(by_order & (seen.hands == seen.starts[1:]), ORDER_FLOOR, FLOOR)
    total = _score_examples(examples, weights, floors, added, priors, factors, by_value, by_prior, by_factor)
    return Slopes(total, np.split(by_value, offsets[1:])[:-1], by_prior, by_factor)


@kernel
def _score_examples(
    examples: Examples,
    weights: Float64s,
    floors: Float64s,
    terms: Additions,
    priors: Float32s,
    factors: Float32s,
    by_value: Float32s,
    by_prior: Float32s,
    by_factor: Float32s,
) -> float:
    """`terms.starts` has a row for each term. Items that nothing reaches are dealt with once for all examples."""
    seen, item_count = examples.profiles, len(priors)
    sums, slopes, reached = np.zeros(item_count), np.zeros(item_count), np.empty(item_count + 1, np.uint32)
    scales = np.ones(item_count, np.float32)  # the factors, by item
    exempt = np.zeros(item_count)  # the pressure on all priors that an item was spared, as it was reached or seen
    loss = all_priors = all_pressure = 0.0
    for prior in priors:
        all_priors += np.float64(prior) ** POWER
    for example in range(len(seen.starts) - 1):
        begin, end, count = seen.starts[example], seen.starts[example + 1], 0
        for place in range(begin, end):
            code = seen.items[place]
            if code >= 0:
                reached[count], sums[code], scales[code] = code, 1e-30, factors[place]
                count += 1
        count = _add_terms(terms, example, sums, reached, count)
        total, unreached = 0.0, all_priors
        for item in reached[:count]:
            total += ((sums[item] + priors[item]) * scales[item]) ** POWER
            unreached -= np.float64(priors[item]) ** POWER
        total += max(unreached, 0) + 1e-100

        targets = examples.targets[examples.target_starts[example] : examples.target_starts[example + 1]]
        pressure = 0.0  # the gradient for the total
        for item in targets:
            score = (sums[item] + priors[item]) * scales[item]
            if score:
                chance = score**POWER / total
                pull = chance / (chance + floors[example]) * weights[example]
                loss -= np.log(chance + floors[example]) * weights[example]
                slopes[item] -= pull * POWER * scales[item] / score
                by_prior[item] -= pull * POWER * scales[item] / score
                pressure += pull / total
        all_pressure += pressure
        for item in reached[:count]:
            push = pressure * POWER * scales[item] * ((sums[item] + priors[item]) * scales[item]) ** (POWER - 1)
            slopes[item] += push
            by_prior[item] += push
            exempt[item] += pressure
        _pass_back(terms, example, slopes, by_value)
        for place in range(begin, end):
            code = seen.items[place]
            if code >= 0:
                by_factor[place], scales[code] = slopes[code] * (sums[code] + priors[code]), 1
        for item in reached[:count]:
            sums[item] = slopes[item] = 0
        for item in targets:
            slopes[item] = 0
    for number in range(item_count):
        by_prior[number] += (all_pressure - exempt[number]) * POWER * np.float64(priors[number]) ** (POWER - 1)
    return loss


@lean
def _add_terms(terms: Additions, example: int, sums: Float64s, reached: UInt32s, count: int) -> int:
    for term in range(len(terms.starts)):
        for place in range(np.uint64(terms.starts[term, example]), np.uint64(terms.starts[term, example + 1])):
            item = terms.items[place]
            reached[np.uint64(count)] = item
            count += sums[item] == 0
            sums[item] += terms.values[place] + 1e-30  # a sum of 0 marks an item as not yet reached
    return count


@lean
def _pass_back(terms: Additions, example: int, slopes: Float64s, by_value: Float32s) -> None:
    for term in range(len(terms.starts)):
        for place in range(np.uint64(terms.starts[term, example]), np.uint64(terms.starts[term, example + 1])):
            by_value[place] = slopes[terms.items[place]]
