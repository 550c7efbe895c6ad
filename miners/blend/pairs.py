"""The counting behind `blend`: each item's best partners, and the statistics from which their strengths are learned."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whyrec.miners import shapes
from whyrec.miners.arrays import Float32s, Int64s, UInt8s, UInt32s
from whyrec.miners.assembly import joined
from whyrec.miners.inverted import WHOLE_SESSION, Census
from whyrec.miners.sessions import Sessions
from whyrec.miners.settings import PairSettings
from whyrec.miners.shapes import Inverted, Scoring
from whyrec.miners.shards import MapShards, running_total, split, stop_flag

# A rule's statistics. AFTER, BEFORE and FADED each begin a run of columns.
AFFINITY, SUPPORT, SHARE, CHAINS, SIBLINGS, AFTER, BEFORE, FADED, RULE_COLUMNS = 0, 1, 2, 3, 4, 5, 9, 13, 15
ITEM_SUPPORT = 0  # an item's first statistic; the others are its faded supports
LOG_UNIT = 1 / 1024  # logarithms are kept as 16-bit multiples of this
FARTHEST = 1_000  # greater gaps count as this one

# In shares of the log. Counts are kept at each, and the fit decides which to believe.
_HALF_LIVES = np.array([1 / 8, 1 / 48, 1 / 256, 1 / 1024])
_SMOOTHING = 0.03  # gives a sum of nothing a logarithm
_STEPS_PER_SPAN = 20
_STEPS_PER_RULE = 40


class Counting(NamedTuple):
    """What the kernels read."""

    scoring: Scoring
    discounts: Float32s  # [items], on an item's affinity when it competes to be a consequent
    nearness: Float32s  # by FARTHEST + gap, where a consequent that came first has a negative gap
    gap_weights: Float32s  # [gaps, 4], what a session adds to the AFTER or BEFORE columns
    ticks: NDArray[np.uint16]  # beside the sessions' items, or empty
    fades: Float32s  # [ticks, half-lives]
    columns: UInt8s  # the rule columns that this data can fill


class Partners(NamedTuple):
    """Rules by antecedent, the best first."""

    starts: Int64s  # [items + 1]
    consequents: UInt32s
    supports: UInt32s
    affinities: Float32s
    totals: Float32s  # [items], the affinity to all partners, kept or not


class Evidence(NamedTuple):
    """Rules by antecedent, with logarithms of their statistics. Columns that the data cannot fill are left out."""

    starts: Int64s  # [items + 1]
    consequents: UInt32s
    supports: UInt32s
    rule_logs: NDArray[np.int16]  # [rules, columns], in LOG_UNIT
    item_supports: Int64s
    item_logs: Float32s  # [items, columns]


def gather_evidence(
    sessions: Sessions, ticks: NDArray[np.uint16] | None, settings: PairSettings, map_shards: MapShards
) -> Evidence:
    """`ticks` tell each interaction's time, in equal shares of the log. Without them, nothing fades."""
    from whyrec.miners.blend.kernels import pairs as kernels

    census = Census(sessions, map_shards.during(0, 0.05))
    index = census.invert(WHOLE_SESSION)
    counting = _counting(census, sessions.ordered, ticks, settings)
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
    item_logs = np.log(np.column_stack([census.supports + 1, faded + 0.1])).astype(np.float32)
    return Evidence(partners.starts, partners.consequents, partners.supports, rule_logs, census.supports, item_logs)


def _counting(census: Census, ordered: bool, ticks: NDArray[np.uint16] | None, settings: PairSettings) -> Counting:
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
            partners=census.partners,
        ),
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
    from whyrec.miners.blend.kernels import pairs as kernels
    from whyrec.miners.kernels.pairs import Consequents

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
    from whyrec.miners.blend.kernels import pairs as kernels

    index, counting, partners = shared
    sums = kernels.describe_rules(index, counting, partners, *shard, stop_flag.get())
    sums += _SMOOTHING
    np.log(sums, out=sums)
    sums /= LOG_UNIT
    return [sums.astype(np.int16)]
