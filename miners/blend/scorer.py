"""All that `blend` learns, and the gradient of its loss."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from whyrec.miners.arrays import Float32s, Float64s, Int32s, Int64s, ranges
from whyrec.miners.blend.again import FACTOR, VOICE, VOICES, WEIGHT, Repeats, own_inputs
from whyrec.miners.blend.kernels import strengths as kernels
from whyrec.miners.blend.kernels.again import AGE, COUNT, keep_loudest
from whyrec.miners.blend.kernels.pairs import AFFINITY
from whyrec.miners.blend.loss import Examples, Rest, Term, loss
from whyrec.miners.blend.network import LOG_LIMIT, Network
from whyrec.miners.blend.pairs import ITEM_SUPPORT, Evidence
from whyrec.miners.blend.statistics import Statistics
from whyrec.miners.catalog import AGAIN, ANY, EARLIER, REORDER, TYPED, Reading, Recurrence
from whyrec.miners.histories import Additions, Profiles, Timelines

STRENGTHS = 3

_RULE_UNITS, _NARROW_UNITS, _PRIOR_UNITS, _OWN_UNITS = 32, 16, 8, 32
_SAMPLED_ANTECEDENTS = 300
_KNOTS = np.log1p([0, 1, 2, 4, 8, 16, 32, 64, 128, 256])  # ages; log weights are linear between them
_FIRST_SLOPES = np.array([2.5, 1.0, 0.3])  # of log weight on log age, one for each strength
_FIRST_LEVELS = np.array([0.0, -0.5, -1.5])
_AGE_GAIN = 2.0
_OWN_MARGIN = 1.0  # on logarithms, beyond the range of a sample of histories


class Batch(NamedTuple):
    """Examples of one fold, with what was counted in its mined part."""

    fold: int
    statistics: Statistics
    timelines: Timelines
    examples: Examples


@dataclass(frozen=True)
class Scorer:
    reading: Reading
    returning: tuple[int, ...]  # the scopes that have `again` rules
    rules: dict[int, Network]  # by scope
    own: dict[int, Network]  # by scope, AGAIN or REORDER
    own_bounds: dict[int, Float32s]  # [2, inputs]
    prior: Network
    age_basis: Float64s  # [ages, knots]
    age_knots: Float64s  # [knots, STRENGTHS]
    terms: list[Term] = field(default_factory=list)  # further kinds of rule
    highest_priors: Float32s | None = None  # by rank

    @classmethod
    def untrained(
        cls,
        reading: Reading,
        scopes: Sequence[int],
        statistics: Statistics,
        sample: tuple[Timelines, Examples] | None,
        ages: int,
        random: np.random.Generator,
    ) -> Self:
        """It starts as plain formulas, which are all that a tiny log gets."""
        pairs, repeats = statistics
        rules = {scope: _rule_network(scope, found, random) for scope, found in pairs.items() if len(found.consequents)}
        items = _item_inputs(pairs[ANY])
        guess = np.zeros(items.shape[1], np.float32)
        guess[ITEM_SUPPORT], guess[-1] = 0.3, np.log(0.02) - 0.3 * items[:, ITEM_SUPPORT].max()
        prior = Network.untrained(items[pairs[ANY].antecedent_supports > 0], guess, _PRIOR_UNITS, 1, random)
        own, bounds = {}, {}
        for scope, counts in repeats.items():
            assert sample is not None
            _, inputs = own_inputs(scope, reading, counts.item_logs, sample[0], sample[1].profiles)
            inputs = inputs if inputs.size else np.ones((len(inputs), 1), np.float32)
            own[scope] = _own_network(inputs.T, counts, random)
            bounds[scope] = np.stack([inputs.min(axis=1) - _OWN_MARGIN, inputs.max(axis=1) + _OWN_MARGIN])
        return cls(
            reading,
            tuple(scope for scope in own if scope in scopes),
            rules,
            own,
            bounds,
            prior,
            np.column_stack([np.interp(np.log1p(np.arange(ages)), _KNOTS, knot) for knot in np.eye(len(_KNOTS))]),
            (_FIRST_LEVELS - np.outer(_KNOTS, _FIRST_SLOPES)) / _AGE_GAIN,
        )

    @property
    def parameters(self) -> list[np.ndarray]:
        parts: list[Network | Term] = [*self.rules.values(), *self.own.values(), self.prior, *self.terms]
        return [*(parameter for part in parts for parameter in part.parameters), self.age_knots]

    def age_weights(self) -> Float64s:
        """[ages, STRENGTHS]"""
        return np.exp(np.clip(_AGE_GAIN * self.age_basis @ self.age_knots, -LOG_LIMIT, LOG_LIMIT))

    def strengths(self, scope: int, evidence: Evidence, antecedents: Int64s) -> Float32s:
        return self.rules[scope](kernels.rule_inputs(evidence, antecedents))

    def priors(self, evidence: Evidence) -> Float32s:
        """An item that was not mined as a goal has 0."""
        priors: Float32s = self.prior(_item_inputs(evidence))[:, 0] * (evidence.item_supports > 0)
        if self.highest_priors is None:
            return priors
        # Equal priors share a rank, so that the order of the items has no say.
        return np.minimum(priors, self.highest_priors[np.searchsorted(np.sort(-priors), -priors)])

    def with_usual_priors(self, folds: Sequence[Evidence]) -> Self:
        """No prior will be higher than the one of its rank in the median fold.

        A few best-sellers teach the top of the prior, so it overrates a burst that is steeper than theirs. That is
        harmless among priors, but pushes the items that come again down every list.
        """
        ranked = [-np.sort(-self.priors(evidence)) for evidence in folds]
        # The whole log has more items than a fold, and each must keep a prior.
        filled = [np.maximum(priors, priors[priors > 0].min()) for priors in ranked]
        return replace(self, highest_priors=np.median(filled, axis=0))

    def recurrence(self, scope: int, repeats: Repeats) -> Recurrence:
        return Recurrence(repeats.item_logs, self.own_bounds[scope], *self.own[scope].weights())

    def loss(self, batch: Batch, thinning: float) -> tuple[float, list[np.ndarray]]:
        """The sum over the examples, and its gradients for `parameters`.

        Few rules matter to a gradient, so it is estimated from one in `thinning` of them. At 0, it is exact.
        """
        profiles, pairs = batch.examples.profiles, batch.statistics.pairs
        own = {scope: _OwnItems(self, scope, batch) for scope in self.own}
        age_weights, priors = self.age_weights(), self.priors(pairs[ANY])
        window = ranges(profiles.windows, profiles.starts[1:] - profiles.windows)
        ages = (np.repeat(profiles.starts[1:], profiles.starts[1:] - profiles.windows) - 1 - window).clip(
            max=len(age_weights) - 1
        )

        matched, entries = {}, {}
        for scope, network in self.rules.items():
            if scope == EARLIER:
                entries[scope] = own[REORDER].voices()
                places, weights = own[REORDER].places[entries[scope]], own[REORDER].outputs[entries[scope], VOICE, None]
            else:
                entries[scope] = (
                    np.arange(len(window))
                    if scope == ANY
                    else np.flatnonzero(profiles.types[window] & 1 << scope - TYPED)
                )
                places, weights = window[entries[scope]], age_weights[ages[entries[scope]]].astype(np.float32)
            matched[scope] = _MatchedRules(network, pairs[scope], profiles, places, weights)
        again = [own[scope] for scope in self.returning]
        others = [term(batch.fold, batch.examples) for term in self.terms]
        additions = [rules.additions for rules in matched.values()] + [items.additions for items in again]
        rest = Rest(additions, priors, self._factors(profiles, again), self.reading.by_order)
        slopes = loss(batch.examples, additions + [added for added, _ in others], priors, rest.factors, rest.by_order)

        by_values, gradients, by_age = iter(slopes.additions), [], np.zeros_like(age_weights)
        for scope, rules in matched.items():
            by_parameter, by_log_weight = rules.back(next(by_values), thinning)
            gradients += by_parameter
            if scope == EARLIER:
                own[REORDER].by_log[entries[scope], VOICE] = by_log_weight[:, 0]
            else:
                np.add.at(by_age, ages[entries[scope]], by_log_weight)
        for items in again:
            items.by_log[:, WEIGHT] = next(by_values) * items.additions.values
            items.by_log[:, FACTOR] = slopes.log_factors[items.places]
        for items in own.values():
            gradients += items.back(thinning)
        rows, by_prior = kernels.thin((priors * slopes.priors)[:, None], thinning)
        gradients += self.prior.gradients(_item_inputs(pairs[ANY], rows), by_prior)
        for _, back in others:
            gradients += back(next(by_values), rest)
        return slopes.loss, [*gradients, _AGE_GAIN * self.age_basis.T @ by_age]

    def _factors(self, profiles: Profiles, again: Sequence["_OwnItems"]) -> Float32s:
        """An item of the history competes only if it has an `again` rule, and one in hand only by a session's rule."""
        factors = np.zeros(len(profiles.items), np.float32)
        for items in again:
            factors[items.places] = 1
        for items in again:
            factors[items.places] *= items.outputs[:, FACTOR]
        if again and AGAIN not in self.returning:
            factors[ranges(profiles.hands, profiles.starts[1:] - profiles.hands)] = 0
        return factors


class _MatchedRules:
    """The rules of one scope that lead from some places of the profiles, each place with its weights."""

    def __init__(
        self, network: Network, evidence: Evidence, profiles: Profiles, places: Int64s, weights: Float32s
    ) -> None:
        self._network, self._evidence, self._items, self._weights = network, evidence, profiles.items[places], weights
        antecedents, self._rule_starts, ends = kernels.antecedents_of(evidence.starts, self._items)
        self._inputs = kernels.rule_inputs(evidence, antecedents)
        self._strengths = network(self._inputs)
        items, values = np.empty(ends[-1], np.uint32), np.empty(ends[-1], np.float32)
        kernels.contribute(*self._arrays(), evidence.consequents, items, values)
        self.additions = Additions(ends[np.searchsorted(places, profiles.starts)], items, values)

    def _arrays(self) -> tuple[Int64s, Int32s, Int64s, Float32s, Float32s]:
        return self._evidence.starts, self._items, self._rule_starts, self._strengths, self._weights

    def back(self, slopes: Float32s, thinning: float) -> tuple[list[np.ndarray], Float32s]:
        """The gradients for the network's parameters, and for the logarithms of the weights."""
        by_strength, by_weight = np.zeros_like(self._strengths), np.zeros_like(self._weights)
        kernels.pass_back(*self._arrays(), slopes, by_strength, by_weight)
        rows, by_log = kernels.thin(self._strengths * by_strength, thinning)
        return self._network.gradients(self._inputs[rows], by_log), self._weights * by_weight


class _OwnItems:
    """The histories' own items under one scope, with the network's outputs for them."""

    def __init__(self, scorer: Scorer, scope: int, batch: Batch) -> None:
        self._network, profiles, repeats = scorer.own[scope], batch.examples.profiles, batch.statistics.repeats[scope]
        places, inputs = own_inputs(scope, scorer.reading, repeats.item_logs, batch.timelines, profiles)
        mined = np.flatnonzero(repeats.holders[profiles.items[places]])
        self.places, self._inputs = places[mined], inputs.T[mined]
        self.outputs = self._network(self._inputs)
        self.by_log, self._starts = np.zeros_like(self.outputs), profiles.starts
        items = profiles.items[self.places].view(np.uint32)
        starts = np.searchsorted(self.places, profiles.starts)
        self.additions = Additions(starts, items, repeats.rates[items] * self.outputs[:, WEIGHT])

    def voices(self) -> Int64s:
        """The rows of the items that lead to others."""
        voices = self.outputs[:, VOICE].astype(np.float32)
        keep_loudest(self._starts, self.places, voices, VOICES)
        return np.flatnonzero(voices)

    def back(self, thinning: float) -> list[np.ndarray]:
        rows, by_log = kernels.thin(self.by_log, min(thinning, 2.0))
        return self._network.gradients(self._inputs[rows], by_log)


def _rule_network(scope: int, evidence: Evidence, random: np.random.Generator) -> Network:
    """A strength starts as affinity^0.6 / support(antecedent)^0.4."""
    shares = evidence.antecedent_supports * (np.diff(evidence.starts) > 0)
    sample = random.choice(len(shares), _SAMPLED_ANTECEDENTS, p=shares / shares.sum())
    inputs = kernels.rule_inputs(evidence, np.unique(sample))
    guess = np.zeros(inputs.shape[1], np.float32)
    guess[AFFINITY], guess[evidence.rule_logs.shape[1] + ITEM_SUPPORT] = 0.6, -0.4
    units = _RULE_UNITS if scope == ANY else _NARROW_UNITS
    return Network.untrained(inputs, guess, units, 1 if scope == EARLIER else STRENGTHS, random)


def _own_network(sample: Float32s, repeats: Repeats, random: np.random.Generator) -> Network:
    """An item counts more the more often and the later it came, and its factor starts as the root of its rate."""
    guess, rate = np.zeros((sample.shape[1], 3), np.float32), -1 - repeats.item_logs.shape[1]
    guess[[COUNT, AGE, rate, -1], WEIGHT] = 0.5, -0.3, -0.5, 2.0
    guess[rate, FACTOR] = 0.5
    guess[[COUNT, AGE, -1], VOICE] = 0.3, -0.3, -1.5
    return Network.untrained(sample, guess, _OWN_UNITS, 3, random)


def _item_inputs(evidence: Evidence, items: Int64s | slice = slice(None)) -> Float32s:
    logs = evidence.item_logs[items]
    return np.hstack([logs, np.ones((len(logs), 1), np.float32)])
