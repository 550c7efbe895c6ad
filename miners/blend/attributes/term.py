"""What `blend` learns about attribute rules, and the gradient of its loss."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from whyrec.miners.arrays import Float32s, Int64s, ranges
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
from whyrec.miners.blend.attributes.items import lots_of
from whyrec.miners.blend.folds import ValidationFold
from whyrec.miners.blend.kernels.strengths import thin
from whyrec.miners.blend.loss import Examples, loss
from whyrec.miners.blend.network import Network
from whyrec.miners.blend.pairs import LOG_UNIT, Evidence
from whyrec.miners.histories import Additions, Profiles
from whyrec.miners.sessions import Sessions
from whyrec.miners.settings import PairSettings
from whyrec.miners.shards import MapShards, running_total

Back = Callable[[Float32s], list[np.ndarray]]

_RULE_UNITS, _GAIN_UNITS = 16, 8
_SAMPLED_RULES = 5_000
_FIRST_AGE_WEIGHTS = np.array([[-2.5, -1, -0.3, -0.3], [0, -0.5, -1.5, -1.5]], np.float32)  # slopes, and log levels
_HIDDEN_SHARE, _MOST_HIDDEN = 0.1, 1_000  # of the items, in one fold
_THINNING, _FEWEST_THINNED = 4.0, 2_000
_NEW_SHARE = 0.7  # of the batches, which get examples about hidden items too
_NEW_EXAMPLES, _NEW_HISTORY = 48, 10
_RULES_PER_SHARD = 50_000
_MARGIN = 0.5  # on logarithms, as the whole log has higher counts than any fold


def hiding_items(folds: Sequence[ValidationFold]) -> list[ValidationFold]:
    """Each fold hides other items, so that the fit learns how to treat one that no session had."""
    if not folds:
        return []
    vocabulary = folds[0].log.source.vocabulary
    parts = lots_of(vocabulary) % round(max(1 / _HIDDEN_SHARE, len(vocabulary) / _MOST_HIDDEN))
    return [replace(fold, hidden=parts == number) for number, fold in enumerate(folds)]


class AttributeTerm:
    """Besides its part in the scores of all examples, it learns from examples of its own about hidden items."""

    def __init__(
        self,
        sessions: Sessions,
        folds: Sequence[tuple[ValidationFold, Evidence]],
        priors: Callable[[Evidence], Float32s],
        ages: int,
        random: np.random.Generator,
        map_shards: MapShards,
    ) -> None:
        """It starts as plain formulas. Without folds, it stays so."""
        self._sessions, self._priors, self._random = sessions, priors, random
        found = [gather_attribute_evidence(sessions, pairs, map_shards) for _, pairs in folds]
        self._folds = [(_NewItems(fold, each), each) for (fold, _), each in zip(folds, found, strict=True)]
        if found:
            self._start(found[0])
        # A network gives the age weights too, from the logarithm of the age.
        self._ages = np.array([(np.log1p(age), 1) for age in range(min(ages, WINDOW))], np.float32)
        self._age_weights = Network.untrained(self._ages, _FIRST_AGE_WEIGHTS, _GAIN_UNITS, CHANNELS, random)

    def _start(self, evidence: AttributeEvidence) -> None:
        """Make the networks, on the scale of these statistics."""
        self._networks = [_rule_network(shape, evidence, self._random) for shape in SHAPES]
        inputs = evidence.gain_inputs
        self._gains = Network.untrained(inputs, np.zeros_like(inputs[0]), _GAIN_UNITS, 2 * CHANNELS, self._random)

    @property
    def _all_networks(self) -> list[Network]:
        return [*self._networks, self._gains, self._age_weights]

    @property
    def parameters(self) -> list[np.ndarray]:
        return [each for network in self._all_networks for each in network.parameters]

    def __call__(self, fold: int, examples: Examples) -> tuple[Additions, Back]:
        additions, back = self.scored(fold, examples.profiles)

        def back_with_new_items(slopes: Float32s) -> list[np.ndarray]:
            gradients, random = back(slopes), np.random.default_rng(examples.targets)
            if not len(self._folds[fold][0]) or random.random() >= _NEW_SHARE:
                return gradients
            return list(map(np.add, gradients, self._new_items_gradients(fold, random)))

        return additions, back_with_new_items

    def _new_items_gradients(self, fold: int, random: np.random.Generator) -> list[np.ndarray]:
        new_items, evidence = self._folds[fold]
        if is_page := random.random() < 0.5:
            examples, priors = new_items.pages(random), self._priors(evidence.pairs)
        else:
            examples, priors = new_items.placements(random), np.zeros(len(evidence.supports), np.float32)
        additions, back = self.scored(fold, examples.profiles, only_new=not is_page)
        return back(loss(examples, [additions], priors).additions[0])

    def scored(
        self, fold: int, profiles: Profiles, only_new: bool = False, thinning: float = _THINNING
    ) -> tuple[Additions, Back]:
        """The additions for some histories, and the way back from their slopes. At a `thinning` of 0, that is exact."""
        evidence, age_weights = self._folds[fold][1], self._age_weights(self._ages)
        gains, age_weights.flags.writeable = self._gains(evidence.gain_inputs), False
        if only_new:
            gains[:, CHANNELS:] *= evidence.supports[:, None] == 0
        firings = expansion.fire(profiles, evidence.starts, evidence.values, evidence.supports, gains, age_weights)
        strengths, parts = self._strengths(evidence, firings.rules)
        members = evidence.cold_members if only_new else evidence.members
        additions, begins = expansion.expand(
            profiles, firings, evidence.shape_starts, evidence.consequents, strengths, members, gains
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
        known = self._folds[0][1] if self._folds else evidence
        if len(known.rule_logs):
            evidence.rule_logs.clip(*_bounds(known.rule_logs, round(_MARGIN / LOG_UNIT)), out=evidence.rule_logs)
        evidence.value_logs.clip(*_bounds(known.value_logs, _MARGIN), out=evidence.value_logs)
        supports = count_supports(sessions, evidence, map_shards.during(0, 0.6))
        holders, people = antecedent_counts(sessions, map_shards.during(0.6, 0.7))
        lengths = np.diff(evidence.starts)
        kept = np.repeat(people >= settings.min_antecedent_support, lengths)
        kept &= supports >= settings.min_confidence * np.repeat(holders, lengths)
        rules, bounds = np.flatnonzero(kept), _bounds(known.gain_inputs, _MARGIN)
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


class _NewItems:
    """A fold's held sessions that have both mined items and others. The others stand in for items added later."""

    def __init__(self, fold: ValidationFold, evidence: AttributeEvidence) -> None:
        log, item_count = fold.log, len(evidence.supports)
        owners = np.repeat(np.arange(len(fold.held)), fold.reach)
        items = log.items[ranges(log.starts[fold.held], fold.reach)]
        firsts = np.sort(np.unique(owners * item_count + items, return_index=True)[1])
        owners, items = owners[firsts], items[firsts]
        is_new = evidence.supports[items] == 0
        self._ordered, self._items = log.source.ordered, (items[~is_new], items[is_new])
        self._starts = [
            running_total(np.bincount(owners[part], minlength=len(fold.held))) for part in (~is_new, is_new)
        ]
        self._sessions = np.flatnonzero(np.diff(self._starts).all(axis=0))

    def __len__(self) -> int:
        return len(self._sessions)

    def pages(self, random: np.random.Generator) -> Examples:
        """One new item leads to the session's mined items."""
        known, (starts, new) = self._draw(random)
        chosen = new[random.integers(starts[:-1], starts[1:])]
        return Examples.of(np.arange(len(starts)), chosen, *known, WINDOW)

    def placements(self, random: np.random.Generator) -> Examples:
        """Some of the session's mined items lead to its new ones."""
        (starts, known), new = self._draw(random)
        if not self._ordered:
            known = known[np.argsort(np.repeat(starts[:-1], np.diff(starts)) + random.random(len(known)))]
        return Examples.of(starts, known, *new, _NEW_HISTORY)

    def _draw(self, random: np.random.Generator) -> list[tuple[Int64s, np.ndarray]]:
        """The mined and the new items of some sessions, with their offsets."""
        sessions, parts = random.choice(self._sessions, _NEW_EXAMPLES), []
        for starts, items in zip(self._starts, self._items, strict=True):
            lengths = starts[sessions + 1] - starts[sessions]
            parts.append((running_total(lengths), items[ranges(starts[sessions], lengths)]))
        return parts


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
