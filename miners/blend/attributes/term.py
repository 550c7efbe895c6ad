"""What `blend` learns about attribute rules, and the gradient of its loss."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from whyrec.miners.arrays import Bools, Float32s, Int64s
from whyrec.miners.attributes import SAME, SHAPES, AttributeRules
from whyrec.miners.blend.attributes import counting, expansion
from whyrec.miners.blend.attributes.evidence import (
    SIZE,
    AttributeEvidence,
    antecedent_counts,
    count_supports,
    gather_attribute_evidence,
)
from whyrec.miners.blend.attributes.expansion import CHANNELS, WINDOW
from whyrec.miners.blend.attributes.hiding import Hiding
from whyrec.miners.blend.attributes.items import IS_NEW
from whyrec.miners.blend.folds import ValidationFold
from whyrec.miners.blend.kernels.strengths import thin
from whyrec.miners.blend.loss import Examples, Rest, Slopes, loss
from whyrec.miners.blend.network import Network
from whyrec.miners.blend.pairs import LOG_UNIT, Evidence
from whyrec.miners.histories import Additions, Profiles
from whyrec.miners.sessions import Sessions
from whyrec.miners.settings import PairSettings
from whyrec.miners.shards import MapShards, running_total

Back = Callable[[Float32s], list[np.ndarray]]

_PAGE, _AMONG_NEW, _AMONG_ALL = range(3)
_LEVEL_GAIN, _LOG_LEVELS = 10, (-2, 6)
_RULE_UNITS, _GAIN_UNITS = 16, 8
_SAMPLED_RULES = 5_000
_FIRST_AGE_WEIGHTS = np.array([[-2.5, -1, -0.3, -0.3], [0, -0.5, -1.5, -1.5]], np.float32)  # slopes, and log levels
_THINNING, _FEWEST_THINNED = 4.0, 2_000
# A batch costs more in a larger catalog, so past this many items only a share of the batches use hidden ones.
_FULL_CATALOG, _LEAST_SHARE = 15_000, 0.3
_RULES_PER_SHARD = 50_000
_MARGIN = 0.5  # on logarithms, as the whole log has higher counts than any fold


class AttributeTerm:
    """Besides its part in the scores of all examples, it learns from hidden items. The other terms do not."""

    def __init__(
        self,
        sessions: Sessions,
        folds: Sequence[tuple[ValidationFold, Evidence]],
        ages: int,
        random: np.random.Generator,
        map_shards: MapShards,
    ) -> None:
        """It starts as plain formulas. Without folds, it stays so."""
        self._sessions, self._random = sessions, random
        # The loss gives up on an item that is far down, so it could not lift new items that began too low. This factor
        # on their gains makes their chances add up to their share of the targets.
        self._level = np.zeros(1, np.float32)
        self._folds = [
            (gather_attribute_evidence(sessions, pairs, map_shards), Hiding(number, fold, pairs, map_shards))
            for number, (fold, pairs) in enumerate(folds)
        ]
        if folds:
            self._start(self._folds[0][1].evidence)
        # A network gives the age weights too, from the logarithm of the age.
        self._ages = np.array([(np.log1p(age), 1) for age in range(min(ages, WINDOW))], np.float32)
        self._age_weights = Network.untrained(self._ages, _FIRST_AGE_WEIGHTS, _GAIN_UNITS, CHANNELS, random)

    def _start(self, evidence: AttributeEvidence) -> None:
        """Make the networks, on the scale of these statistics."""
        self._networks = [_rule_network(shape, evidence, self._random) for shape in SHAPES]
        inputs = evidence.gain_inputs
        guess = np.zeros((inputs.shape[1], 2 * CHANNELS), np.float32)
        self._gain_network = Network.untrained(inputs, guess, _GAIN_UNITS, 2 * CHANNELS, self._random)

    @property
    def _gains(self) -> Network:
        guess = np.zeros_like(self._gain_network.guess)
        guess[IS_NEW, CHANNELS:] = np.clip(_LEVEL_GAIN * self._level, *_LOG_LEVELS)
        return replace(self._gain_network, guess=guess)

    @property
    def _all_networks(self) -> list[Network]:
        return [*self._networks, self._gains, self._age_weights]

    @property
    def parameters(self) -> list[np.ndarray]:
        return [*(each for network in self._all_networks for each in network.parameters), self._level]

    def __call__(self, fold: int, examples: Examples) -> tuple[Additions, Callable[[Float32s, Rest], list[np.ndarray]]]:
        evidence, hiding = self._folds[fold]
        additions, back = self.scored(evidence, examples.profiles, self._gains(evidence.gain_inputs))

        def back_with_hidden_items(slopes: Float32s, rest: Rest) -> list[np.ndarray]:
            gradients, random = [*back(slopes), np.zeros_like(self._level)], np.random.default_rng(examples.targets)
            if not hiding.has_examples or random.random() > max(_FULL_CATALOG / len(rest.priors), _LEAST_SHARE):
                return gradients
            return list(map(np.add, gradients, self._hidden_gradients(hiding, examples, rest, random)))

        return additions, back_with_hidden_items

    def _hidden_gradients(
        self, hiding: Hiding, examples: Examples, rest: Rest, random: np.random.Generator
    ) -> list[np.ndarray]:
        """From one of three tasks: a new item's page, the order among new items, and their place among the others."""
        evidence = hiding.evidence
        gains, is_mined, task = self._gains(evidence.gain_inputs), evidence.supports > 0, random.integers(3)
        if task == _PAGE:
            examples, rest = hiding.pages(random), Rest([], rest.priors * is_mined)
        elif task == _AMONG_NEW:
            examples, rest = hiding.placements(random), Rest([], np.zeros_like(rest.priors))
            gains[:, CHANNELS:] *= ~is_mined[:, None]
            evidence = hiding.cold_only
        else:
            # The other terms lose their rules to the hidden items. They keep those from them, so this one has none.
            others = [added._replace(values=added.values * is_mined[added.items]) for added in rest.terms]
            rest = rest._replace(terms=others, priors=rest.priors * is_mined)
            gains[hiding.items, :CHANNELS] = 0
        additions, back = self.scored(evidence, examples.profiles, gains)
        terms = [*rest.terms, additions]
        slopes = loss(examples, terms, rest.priors, rest.factors, rest.by_order)
        excess = _excess_chance(examples, terms, rest.priors, slopes, ~is_mined) if task == _AMONG_ALL else 0
        return [*back(slopes.additions[-1]), np.array([excess], np.float32)]

    def scored(
        self, evidence: AttributeEvidence, profiles: Profiles, gains: Float32s, thinning: float = _THINNING
    ) -> tuple[Additions, Back]:
        """The additions for some histories, and the way back from their slopes. A `thinning` of 0 makes it exact."""
        age_weights = self._age_weights(self._ages)
        age_weights.flags.writeable = False  # as when served
        firings = expansion.fire(profiles, evidence.starts, evidence.values, evidence.supports, gains, age_weights)
        strengths, parts = self._strengths(evidence, firings.rules)
        additions, begins = expansion.expand(
            profiles, firings, evidence.shape_starts, evidence.consequents, strengths, evidence.members, gains
        )

        def back(slopes: Float32s) -> list[np.ndarray]:
            by_strength, by_gain, by_age, by_weight = map(
                np.zeros_like, (strengths, gains, age_weights, firings.weights)
            )
            expansion.pass_back(
                firings, begins, additions.items, slopes, strengths, gains, by_strength, by_gain, by_age, by_weight
            )
            tables = [
                *((inputs, by_strength.take(places, axis=0)) for places, inputs in parts),
                (evidence.gain_inputs, by_gain),
                (self._ages, by_age),
            ]
            gradients = []
            for network, (inputs, by_log) in zip(self._all_networks, tables, strict=True):
                rows, kept = thin(by_log, float(thinning * (len(inputs) > _FEWEST_THINNED)))
                gradients += network.gradients(inputs[rows], kept)
            return gradients

        return additions, back

    def rules(self, pairs: Evidence, settings: PairSettings, room: int, map_shards: MapShards) -> AttributeRules | None:
        """At most `room` rules of the whole log, which pass the settings' minimums."""
        sessions = self._sessions
        assert sessions.attributes is not None
        evidence = gather_attribute_evidence(sessions, pairs, map_shards.during(0, 0), room)
        if not self._folds:
            self._start(evidence)
        known, with_new = (self._folds[0][0], self._folds[0][1].evidence) if self._folds else (evidence, evidence)
        if len(known.rule_logs):
            evidence.rule_logs.clip(*_bounds(known.rule_logs, round(_MARGIN / LOG_UNIT)), out=evidence.rule_logs)
        evidence.value_logs.clip(*_bounds(known.value_logs, _MARGIN), out=evidence.value_logs)
        supports = count_supports(sessions, evidence, map_shards.during(0, 0.6))
        holders, people = antecedent_counts(sessions, map_shards.during(0.6, 0.7))
        lengths = np.diff(evidence.starts)
        kept = np.repeat(people >= settings.min_antecedent_support, lengths)
        kept &= supports >= settings.min_confidence * np.repeat(holders, lengths)
        rules, bounds = np.flatnonzero(kept), _bounds(np.vstack([known.gain_inputs, with_new.gain_inputs]), _MARGIN)
        if not len(rules):
            return None
        shards = np.array_split(rules, 1 + len(rules) // _RULES_PER_SHARD)
        parts = map_shards.local.during(0.7, 1)(lambda _, shard: self._strengths(evidence, shard)[0], None, shards)
        return AttributeRules(
            sessions.attributes.values,
            sessions.attributes.unsold,
            running_total(kept)[evidence.starts],
            evidence.consequents[rules],
            supports[rules],
            np.concatenate(parts),
            self._age_weights(self._ages),
            holders[: len(evidence.value_logs)].astype(np.uint32),
            evidence.supports,
            evidence.value_weights,
            evidence.pairs.item_logs,
            bounds,
            *self._gains.weights(),
        )

    def _strengths(self, evidence: AttributeEvidence, rules: Int64s) -> tuple[Float32s, list[tuple[Int64s, Float32s]]]:
        """With each shape's places among the rules, and their inputs."""
        shapes = np.searchsorted(evidence.shape_starts[1:], rules, "right")
        strengths, parts = np.empty((len(rules), CHANNELS), np.float32), []
        for shape, network in zip(SHAPES, self._networks, strict=True):
            places = np.flatnonzero(shapes == shape)
            parts.append((places, evidence.inputs(shape, rules[places])))
            strengths[places] = network(parts[-1][1])
        return strengths, parts


def _excess_chance(
    examples: Examples, terms: Sequence[Additions], priors: Float32s, slopes: Slopes, is_new: Bools
) -> float:
    """The new items' share of the chances, less their share of the targets. Only the last term leads to them.

    The loss presses on each part of a score in proportion to the chance that it carries.
    """
    pressures = [added.values * by_value.clip(0) for added, by_value in zip(terms, slopes.additions, strict=True)]
    total = sum(part.sum() for part in pressures) + (priors * slopes.priors.clip(0)).sum() + 1e-30
    counts, is_reached = np.diff(examples.target_starts), np.diff(terms[-1].starts) > 0
    wanted = np.repeat(is_reached / counts.clip(1), counts)[is_new[examples.targets]].sum() / len(counts)
    return float(pressures[-1][is_new[terms[-1].items]].sum() / total - wanted)


def _rule_network(shape: int, evidence: AttributeEvidence, random: np.random.Generator) -> Network:
    """A strength starts as a power of its value's size, times the root of the affinity's share where it has one."""
    first, last = evidence.shape_starts[shape : shape + 2]
    sample = evidence.inputs(shape, first + random.choice(last - first, min(last - first, _SAMPLED_RULES)))
    guess, size = np.zeros(sample.shape[1], np.float32), evidence.rule_logs.shape[1] + SIZE
    if shape == SAME:
        guess[[size, -1]] = -0.75, np.log(0.07)
    else:
        guess[[counting.OF_SOURCE, size, -1]] = 0.5, -0.5, np.log(0.004)
    return Network.untrained(sample if len(sample) else np.ones_like(guess)[None], guess, _RULE_UNITS, CHANNELS, random)


def _bounds(table: np.ndarray, margin: float) -> np.ndarray:
    return np.stack([table.min(axis=0) - margin, table.max(axis=0) + margin])
