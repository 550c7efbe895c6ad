"""The counting behind `blend`: each item's best partners, and the statistics from which their strengths are learned."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whyrec.miners import shapes
from whyrec.miners.arrays import Bools, Float32s, Int64s, UInt32s
from whyrec.miners.assembly import joined
from whyrec.miners.blend.kernels import pairs as kernels
from whyrec.miners.blend.kernels.pairs import AFTER, FADED, FARTHEST, RULE_COLUMNS, Counting, Partners
from whyrec.miners.inverted import WHOLE_SESSION, Census
from whyrec.miners.kernels.pairs import Consequents
from whyrec.miners.sessions import Sessions
from whyrec.miners.settings import PairSettings
from whyrec.miners.shapes import Inverted, Scoring
from whyrec.miners.shards import MapShards, running_total, split, stop_flag

ITEM_SUPPORT = 0  # an item's first statistic, its support as an antecedent; its faded supports follow
LOG_UNIT = 1 / 1024  # logarithms are kept as 16-bit multiples of this

# In shares of the log. Counts are kept at each, and the fit decides which to believe.
_HALF_LIVES = np.array([1 / 8, 1 / 48, 1 / 256, 1 / 1024])
_SMOOTHING = 0.03  # gives a sum of nothing a logarithm
_STEPS_PER_SPAN = 20
_STEPS_PER_RULE = 40


class Evidence(NamedTuple):
    """Rules by antecedent, with logarithms of their statistics. Columns that the data cannot fill are left out."""

    starts: Int64s  # [items + 1]
    consequents: UInt32s
    supports: UInt32s
    rule_logs: NDArray[np.int16]  # [rules, columns], in LOG_UNIT
    item_supports: Int64s  # of each item as a consequent
    item_logs: Float32s  # [items, columns]
    antecedent_supports: Int64s  # [items]


def gather_evidence(
    sessions: Sessions,
    ticks: NDArray[np.uint16] | None,
    settings: PairSettings,
    map_shards: MapShards,
    goals: Bools | None = None,
    conditions: Bools | None = None,
) -> Evidence:
    """`ticks` tell each interaction's time, in equal shares of the log. Without them, nothing fades.

    `goals` and `conditions` mark the interactions that count as consequents and as antecedents. By default, all do.
    """

    census = Census(sessions, map_shards.during(0, 0.05))
    index = census.invert(WHOLE_SESSION)
    antecedents, consequents, item_count = census, index.items, len(sessions.vocabulary)
    if conditions is not None:
        starts = running_total(conditions)[sessions.starts]
        antecedents = Census(
            replace(sessions, starts=starts, items=sessions.items[conditions]), map_shards.during(0.05, 0.05)
        )
        # An item's spans are in the order of its interactions.
        spans = index.spans[conditions[np.argsort(sessions.items, kind="stable")]]
        index = Inverted(index.items, running_total(antecedents.supports), spans)
    if goals is not None:
        consequents = np.where(goals, consequents, np.uint32(item_count))
    counting = _counting(antecedents, census.partners, consequents, sessions.ordered, ticks, settings)
    faded = np.zeros((len(sessions.vocabulary), 0 if ticks is None else len(_HALF_LIVES)))
    kernels.sum_faded(index.items, counting, faded)
    # Popular items are everyone's partners, and those that are out of fashion nobody's.
    freshness = 1 if ticks is None else (faded[:, 1] + 0.1) / (census.supports + 1)
    counting = counting._replace(discounts=(freshness**0.5 / (census.supports + 1) ** 0.25).astype(np.float32))

    most_rules = np.minimum(census.partners, settings.k)
    shards = split(running_total(census.partners + _STEPS_PER_SPAN * census.supports + _STEPS_PER_RULE * most_rules))
    parts = map_shards.during(0.1, 0.45)(_choose_shard, (index, counting, most_rules), shards)
    lengths, *columns = joined(parts, map_shards.during(0.45, 0.45))
    partners = Partners(running_total(lengths), *columns)
    parts = map_shards.during(0.45, 1)(_describe_shard, (index, counting, partners), shards)
    (rule_logs,) = joined(parts, map_shards.during(1, 1))
    supports = census.supports if goals is None else np.bincount(sessions.items[goals], minlength=item_count)
    others = [counts + 1 for counts in (census.supports, supports) if counts is not antecedents.supports]
    item_logs = np.log(np.column_stack([antecedents.supports + 1, faded + 0.1, *others])).astype(np.float32)
    return Evidence(*partners[:3], rule_logs, supports, item_logs, antecedents.supports)


def _counting(
    census: Census,
    partners: Int64s,
    consequents: UInt32s,
    ordered: bool,
    ticks: NDArray[np.uint16] | None,
    settings: PairSettings,
) -> Counting:
    gaps = np.arange(FARTHEST + 1.0).clip(1)
    columns = [*range(FADED if ordered else AFTER), *range(FADED, FADED if ticks is None else RULE_COLUMNS)]
    ticks = np.empty(0, np.uint16) if ticks is None else ticks
    shares_since = np.linspace(1, 0, int(ticks.max(initial=0)) + 1)
    return Counting(
        scoring=Scoring(
            measure=shapes.SHARE,  # whose threshold is on confidence
            k=settings.k,
            threshold=float(settings.min_confidence),
            is_antecedent=census.people >= settings.min_antecedent_support,
            normalize=False,
            max_rules=settings.max_rules,
            supports=census.supports.astype(np.float64),
            partners=partners,
        ),
        consequents=consequents,
        discounts=np.empty(0, np.float32),
        nearness=(np.concatenate([0.5 / gaps[:0:-1], 1 / gaps]) * ordered).astype(np.float32),
        gap_weights=_normal(np.column_stack([gaps > 0, gaps == 1, 1 / gaps, np.exp(-gaps / 10)])),
        ticks=ticks,
        fades=_normal(0.5 ** (shares_since[:, None] / _HALF_LIVES)),
        columns=np.array(columns, np.uint8),
    )


def _normal(weights: NDArray[np.float64]) -> Float32s:
    """Without the tiny weights that would make subnormal floats, which are slow to add."""
    return np.where(weights < 1e-9, 0, weights).astype(np.float32)


def _choose_shard(shared: tuple[Inverted, Counting, Int64s], shard: tuple[int, int]) -> list[NDArray[Any]]:

    (index, counting, most_rules), (first, last) = shared, shard
    room = 1 + most_rules[first:last].sum()
    rules = Consequents(np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room, np.float32))
    lengths, totals = np.zeros(last - first, np.int64), np.ones(last - first, np.float32)
    count = kernels.choose_partners(index, counting, first, stop_flag.get(), lengths, totals, rules)
    # Positive floats are in the order of their bits.
    keys = np.repeat(np.arange(len(lengths)) << 32, lengths) - rules.scores[:count].view(np.int32)
    order = np.argsort(keys, kind="stable")
    items = rules.items[order]
    return [lengths, items, rules.supports[order], rules.scores[order] / counting.discounts[items], totals]


def _describe_shard(shared: tuple[Inverted, Counting, Partners], shard: tuple[int, int]) -> list[NDArray[Any]]:

    index, counting, partners = shared
    sums = kernels.describe_rules(index, counting, partners, *shard, stop_flag.get())
    sums += _SMOOTHING
    np.log(sums, out=sums)
    sums /= LOG_UNIT
    return [sums.astype(np.int16)]
