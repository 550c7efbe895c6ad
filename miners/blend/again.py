"""`again` rules: how often each item comes back, and the network that weighs a history's own items.

For each such item the network gives the weight of its `again` rule, a factor on its whole score, and, for an item of an
earlier session, the weight of the rules that lead from it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Float32s, Float64s, Int64s
from whyrec.miners.blend.kernels import again as kernels
from whyrec.miners.blend.log import Log
from whyrec.miners.catalog import AGAIN, Reading, Recurrence
from whyrec.miners.histories import Profiles, Timelines

WEIGHT, FACTOR, VOICE = range(3)  # the network's outputs
# Of the items of earlier sessions, this many can come again, and the weightiest VOICES of those lead to others.
RETURNING_ITEMS, VOICES = 192, 20

_SMOOTHING = np.float32(0.1)  # gives a count of nothing a logarithm
# A history unlike any that was learned from can get wild outputs. Past this they grow slowly, and keep their order.
_USUAL_LOG = 5
_HALF_LIVES = np.array([1 / 8, 1 / 48, 1 / 256])  # in shares of the log
_PRIOR_CASES = 5  # an item's rate starts from that of all items, with the weight of this many cases


class Repeats(NamedTuple):
    """By item, the counts of its `again` rule: of sessions, or of people where it spans sessions."""

    holders: Int64s
    repeaters: Int64s
    rates: Float32s  # the smoothed share of repeaters, which is the rule's strength
    item_logs: Float32s  # [items, columns], the first being the rate's


def count_repeats(log: Log, scope: int, item_logs: Float32s) -> Repeats:
    """`scope` is AGAIN or REORDER. `item_logs` are the statistics that pair rules have of each item."""
    groups, again = (log.by_session, log.by_session.repeats) if scope == AGAIN else (log.by_person, log.reorders)
    again = again if log.goals is None else again & log.goals
    members, places = groups.profiles.items, groups.profiles.places

    def by_item(items: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(items, weights, len(item_logs))

    has_repeat = groups.having(again)
    holders, repeaters = by_item(members), by_item(members[has_repeat])
    repeats = by_item(log.items[again])
    if scope == AGAIN:
        stays = by_item(log.items[1:][again[1:] & (places[1:] == places[:-1])])
        columns = [_rate(repeats, holders), _rate(stays, holders + repeats)]
    else:
        firsts = log.session_of[groups.firsts]
        chances = by_item(members, log.person_starts[log.person_of[firsts] + 1] - firsts - 1)
        columns = [_rate(repeats, holders), _rate(repeats, chances), holders + 1]
        if log.times is not None and log.usual_gap:
            lasts = np.empty_like(groups.firsts)
            lasts[places] = np.arange(len(places))
            spans = (log.times[lasts] - log.times[groups.firsts]).clip(0) / log.usual_gap
            columns.append(_rate(by_item(members, spans), repeats))
        columns += [by_item(log.items, weights) + _SMOOTHING for weights in _demands(log)]
    for code in range(1, len(log.type_names) + 1):
        # Of those who began with an event of this type, such as a cart, how many went on.
        began = log.of_type(code)[groups.firsts]
        counts = by_item(members[began])
        columns += [counts + 1, _rate(by_item(members[began & has_repeat]), counts)]
    rates = _rate(repeaters, holders).astype(np.float32)
    logs = np.column_stack([np.log(np.column_stack([rates, *columns])), item_logs]).astype(np.float32)
    return Repeats(holders, repeaters, rates, logs)


def _demands(log: Log) -> Iterator[Float64s]:
    """Weights of the events, lower for regulars and in large orders: at each half-life, and for first times alone.

    A few wholesalers can make most of a plain support, while a list is for anyone.
    """
    sizes = np.diff(log.starts)
    visits = np.bincount(log.person_of, sizes > 0)[log.person_of]
    weights = np.repeat((sizes * visits).clip(1) ** -0.5, sizes)
    weights *= (1 if log.goals is None else log.goals) / weights.mean()
    if log.ticks is None:
        yield from (weights, weights * ~log.reorders)
        return
    shares_since = np.linspace(1, 0, int(log.ticks.max()) + 1)
    fades = 0.5 ** (shares_since / _HALF_LIVES[:, None])
    yield from (weights * fade[log.ticks] for fade in fades)
    yield weights * fades[1, log.ticks] * ~log.reorders


def _rate(counts: np.ndarray, cases: np.ndarray) -> np.ndarray:
    return np.asarray((counts + _PRIOR_CASES * (counts.sum() + 1) / (cases.sum() + 2)) / (cases + _PRIOR_CASES))


def own_inputs(
    scope: int, reading: Reading, item_logs: Float32s, timelines: Timelines, profiles: Profiles
) -> tuple[Int64s, Float32s]:
    """The offsets in `profiles` of the items that the scope covers, and the network's [columns, rows] for them."""
    by_order, usual_gap, type_count = reading.by_order, reading.usual_gap, len(reading.type_names)
    if scope == AGAIN:
        places, inputs = kernels.session_inputs(timelines, profiles, by_order, type_count, item_logs)
    else:
        places, inputs = kernels.order_inputs(timelines, profiles, usual_gap, type_count, item_logs, RETURNING_ITEMS)
    counts = inputs[: -1 - item_logs.shape[1]]
    counts += _SMOOTHING
    np.log(counts, out=counts)
    return places, inputs


def weigh_own_items(
    scope: int, reading: Reading, recurrence: Recurrence, timelines: Timelines, profiles: Profiles
) -> tuple[Int64s, Float32s]:
    """The offsets in `profiles` of the items that the scope covers, and [outputs, rows] for them."""
    places, inputs = own_inputs(scope, reading, recurrence.item_logs, timelines, profiles)
    outputs = kernels.log_outputs(inputs, *recurrence[1:])
    if outputs.max(initial=0) > _USUAL_LOG:
        excess = np.maximum(outputs - _USUAL_LOG, 0)
        outputs += np.log1p(excess) - excess
    np.exp(outputs, out=outputs)
    if scope != AGAIN:
        kernels.keep_loudest(profiles.starts, places, outputs[VOICE], VOICES)
    return places, outputs
