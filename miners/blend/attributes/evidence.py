"""The attribute rules of a log or of a fold, with the statistics from which their strengths are learned."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from whyrec.miners.arrays import Bools, Float32s, Int64s, UInt32s
from whyrec.miners.assembly import joined
from whyrec.miners.attributes import SAME, TO_ITEM, shape_starts_of
from whyrec.miners.blend.attributes import counting
from whyrec.miners.blend.attributes.expansion import Rows
from whyrec.miners.blend.attributes.items import gain_inputs, grouped, lots_of, member_rows, precedence
from whyrec.miners.blend.kernels.pairs import AFFINITY, AFTER, BEFORE
from whyrec.miners.blend.pairs import LOG_UNIT, Evidence
from whyrec.miners.inverted import Census
from whyrec.miners.sessions import Sessions
from whyrec.miners.shards import MapShards, running_total, split

SIZE = 0  # a value's first statistic, the number of its mined items
_MOST_ITEMS, _MOST_VALUES = 100, 30  # consequents of one value, and of one item
_MOST_RULES = 2_000_000  # each antecedent keeps fewer where there would be more
_NEARNESS = 2  # within the columns of a side
_ANTECEDENTS_PER_SHARD = 4_096
_COUNTING_SHARDS = 8  # each holds a count for every rule
_SMOOTHING = 0.03


@dataclass(frozen=True)
class AttributeEvidence:
    starts: Int64s  # [conditions + 1], as in AttributeRules
    antecedents: UInt32s  # [rules], a value's code, or under TO_VALUE an item's
    consequents: UInt32s
    rule_logs: NDArray[np.int16]  # [rules, columns], in LOG_UNIT
    value_logs: Float32s  # [values, columns]
    value_weights: Float32s  # [values, 2], see gain_inputs
    pairs: Evidence
    supports: UInt32s  # [items]
    values: Rows  # by item
    members: Rows
    gain_inputs: Float32s  # [items, inputs]

    def __post_init__(self) -> None:
        # As they are when served, so that the kernels compile once.
        for array in self.starts, self.consequents, self.supports:
            array.flags.writeable = False

    @property
    def shape_starts(self) -> Int64s:
        return shape_starts_of(self.starts, len(self.value_logs))

    def inputs(self, shape: int, rules: Int64s) -> Float32s:
        """For rules of one shape: their own statistics, their value's, their item's, and a one."""
        values, items = self.antecedents[rules], self.consequents[rules]
        if shape not in (SAME, TO_ITEM):
            values, items = items, values
        width = self.rule_logs.shape[1] + self.value_logs.shape[1] + (shape != SAME) * self.pairs.item_logs.shape[1]
        inputs = np.empty((len(rules), width + 1), np.float32)
        counting.write_inputs(self.rule_logs, rules, self.value_logs, values, self.pairs.item_logs, items, inputs)
        return inputs


def gather_attribute_evidence(
    sessions: Sessions, pairs: Evidence, map_shards: MapShards, room: int = _MOST_RULES, hidden: Bools | None = None
) -> AttributeEvidence:
    """`sessions` is the whole log, and `pairs` may be of a part. An item outside it, or `hidden`, is new."""
    assert sessions.attributes is not None
    attributes, supports = sessions.attributes.rarest(), pairs.antecedent_supports
    supports = supports if hidden is None else supports * ~hidden
    value_count, codes = len(attributes.values), attributes.codes
    owners = np.repeat(np.arange(len(supports)), np.diff(attributes.starts))
    links, totals = _links(pairs, sessions.ordered, hidden)
    sizes, sold, roots, received = (
        np.bincount(codes, weights[owners], value_count) for weights in (supports > 0, supports, supports**0.5, totals)
    )
    within = np.zeros((value_count, counting.SIDES + links.measures.shape[1] - 1), np.float32)
    counting.sum_within(links, attributes.starts, codes, np.zeros(value_count, np.int64), within)
    room = min(room, _MOST_RULES)
    same = np.flatnonzero(sizes)[:room]
    order = precedence(supports, lots_of(sessions.vocabulary))
    member_starts, members = grouped(member_rows(codes, supports[owners]), owners, order, 2 * value_count)

    # A value that only one item has would only copy that item's rules, so it keeps just the rule to itself.
    spread = attributes.shared.sum() * _MOST_ITEMS + len(supports) * _MOST_VALUES
    share = min(1, (room - len(same)) / spread)
    is_shared = np.repeat(attributes.shared, np.diff(member_starts[::2]))
    holders = running_total(is_shared)[member_starts[::2]], members[is_shared]
    each_item = np.arange(len(supports) + 1), np.arange(len(supports), dtype=np.uint32)
    values_of, value_discounts = (attributes.starts, codes), attributes.shared * (received + 1) ** -0.6
    lengths, consequents, sums = zip(
        (np.bincount(same, minlength=value_count), same.astype(np.uint32), within[same]),
        _choose(
            links, holders, each_item, (supports + 1) ** -0.25, int(share * _MOST_ITEMS), map_shards.during(0, 0.5)
        ),
        _choose(links, each_item, values_of, value_discounts, int(share * _MOST_VALUES), map_shards.during(0.5, 1)),
        strict=True,
    )
    cohesion = within[:, [counting.AFFINITY, counting.COSINE]]
    rarity = (sizes > 0) / np.sqrt(sizes.clip(1))
    value_weights = np.column_stack([rarity, rarity * sold / sizes.clip(1)]).astype(np.float32)
    return AttributeEvidence(
        starts=running_total(np.concatenate(lengths)),
        antecedents=np.concatenate([np.repeat(np.arange(len(each), dtype=np.uint32), each) for each in lengths]),
        consequents=np.concatenate(consequents),
        rule_logs=(np.log(np.concatenate(sums) + _SMOOTHING) / LOG_UNIT).astype(np.int16),
        value_logs=np.log(
            np.column_stack([sizes + 0.1, sold + 1, roots + 1, received + 1, cohesion + 0.1]), dtype=np.float32
        ),
        value_weights=value_weights,
        pairs=pairs,
        supports=supports.astype(np.uint32),
        values=Rows.of(attributes.starts, codes),
        members=Rows.of(member_starts, members),
        gain_inputs=gain_inputs(attributes.starts, codes, value_weights, pairs.item_logs, supports == 0),
    )


def count_supports(sessions: Sessions, evidence: AttributeEvidence, map_shards: MapShards) -> UInt32s:
    """Each rule's support in these sessions."""
    assert sessions.attributes is not None
    values, targets = (sessions.attributes.starts, sessions.attributes.codes), evidence.consequents.copy()
    targets[slice(*evidence.shape_starts[TO_ITEM : TO_ITEM + 2])] += len(evidence.value_logs)

    def count(_: None, shard: tuple[int, int]) -> UInt32s:
        starts = sessions.starts[shard[0] : shard[1] + 1]
        return counting.count_sessions(starts, sessions.items, *values, evidence.starts, targets)

    parts = map_shards.local(count, None, split(sessions.starts, _COUNTING_SHARDS))
    return sum(parts[1:], parts[0])


def antecedent_counts(sessions: Sessions, map_shards: MapShards) -> tuple[Int64s, Int64s]:
    """For each condition, the sessions and the people that have its antecedent."""
    assert sessions.attributes is not None
    values = sessions.attributes
    starts, codes = counting.values_by_session(
        sessions.starts, sessions.items, values.starts, values.codes, len(values.values)
    )
    by_value = Census(
        replace(sessions, vocabulary=[text for _, text in values.values], starts=starts, items=codes), map_shards
    )
    censuses = by_value, by_value, Census(sessions, map_shards.during(1, 1))
    return np.concatenate([each.supports for each in censuses]), np.concatenate([each.people for each in censuses])


def _links(pairs: Evidence, ordered: bool, hidden: Bools | None) -> tuple[counting.Links, np.ndarray]:
    """The pair rules, and each item's total affinity as a consequent."""
    columns = [AFFINITY, AFTER + _NEARNESS, BEFORE + _NEARNESS] if ordered else [AFFINITY]
    starts, consequents, logs = pairs.starts, pairs.consequents, pairs.rule_logs.take(columns, axis=1)
    if hidden is not None:
        kept = ~(np.repeat(hidden, np.diff(starts)) | hidden[consequents])
        starts, consequents, logs = running_total(kept)[starts], consequents[kept], logs.compress(kept, axis=0)
    measures = np.exp(logs * np.float32(LOG_UNIT))
    given = np.diff(np.append(0, np.cumsum(measures[:, 0], dtype=np.float64))[starts])
    received = np.bincount(consequents, measures[:, 0], len(given))
    scales = (np.column_stack([given, received]) + 1) ** -0.5
    return counting.Links(starts, consequents, measures, scales.astype(np.float32)), received


def _choose(
    links: counting.Links,
    sources: tuple[Int64s, UInt32s],
    targets: tuple[Int64s, UInt32s],
    discounts: np.ndarray,
    k: int,
    map_shards: MapShards,
) -> list[np.ndarray]:
    (starts, items), discounts = sources, (discounts * (k > 0)).astype(np.float32)

    def choose(_: None, shard: tuple[int, int]) -> tuple[np.ndarray, ...]:
        return counting.choose_rules(links, starts[shard[0] : shard[1] + 1], items, *targets, discounts, max(k, 1))

    shards = list(pairwise([*range(0, len(starts) - 1, _ANTECEDENTS_PER_SHARD), len(starts) - 1]))
    return joined(map_shards.local(choose, None, shards), map_shards.during(1, 1))
