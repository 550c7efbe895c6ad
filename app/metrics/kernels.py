"""The loops behind the metrics."""

import numpy as np

from whyrec.metrics.ragged import Ragged
from whyrec.miners.arrays import Bools, Float64s, Int32s
from whyrec.miners.kernels.jit import inline, kernel

_HISTORY_WEIGHT = 0.01


@inline
def _row(lists: Ragged, number: int) -> Int32s:
    return lists.values[lists.starts[number] : lists.starts[number + 1]]


@kernel
def found_in(asked: Ragged, held: Ragged, value_count: int) -> Bools:
    holder = np.zeros(value_count, np.int64)
    found = np.zeros(len(asked.values), np.bool_)
    for number in range(len(asked.starts) - 1):
        for value in _row(held, number):
            holder[value] = number + 1
        for position in range(asked.starts[number], asked.starts[number + 1]):
            found[position] = holder[asked.values[position]] == number + 1
    return found


@kernel
def sum_cosines(
    sessions: Ragged,
    item_sessions: Ragged,
    scales: Float64s,
    lists: Ragged,
    item_positions: Ragged,
    owners: Int32s,
    items: Int32s,
    sums: Float64s,
) -> None:
    """At each position of these items in the lists, write the sum of their cosines with the list's other items.

    `scales` is 1 / sqrt(support). An item's co-occurrences are counted once, however many lists hold it.
    """
    together = np.zeros(len(scales), np.int32)
    for item in items:
        counted = 0
        for session in _row(item_sessions, item):
            for other in _row(sessions, session):
                together[np.uint32(other)] += 1
            counted += sessions.starts[session + 1] - sessions.starts[session]
        together[item] = 0
        for position in _row(item_positions, item):
            total = 0.0
            for other in _row(lists, owners[position]):
                total += together[np.uint32(other)] * scales[np.uint32(other)]
            sums[position] = total * scales[item]
        if counted * 8 > len(together):
            together.fill(0)
        else:
            for session in _row(item_sessions, item):
                for other in _row(sessions, session):
                    together[np.uint32(other)] = 0


@kernel
def _add_mix(items: Int32s, categories: Ragged, mix: Float64s) -> None:
    """Each item shares an equal weight among its categories."""
    for item in items:
        own = _row(categories, item)
        for category in own:
            mix[category] += 1 / (len(own) * len(items))


@kernel
def divergences(histories: Ragged, lists: Ragged, categories: Ragged, category_count: int) -> Float64s:
    """KL(p || 0.99 q + 0.01 p) for each history's category mix p and its list's q."""
    wanted, offered = np.zeros(category_count), np.zeros(category_count)
    result = np.zeros(len(lists.starts) - 1)
    for user in range(len(result)):
        _add_mix(_row(histories, user), categories, wanted)
        _add_mix(_row(lists, user), categories, offered)
        for item in _row(histories, user):
            for category in _row(categories, item):
                share = wanted[category]
                if share > 0:
                    smoothed = (1 - _HISTORY_WEIGHT) * offered[category] + _HISTORY_WEIGHT * share
                    result[user] += share * np.log(share / smoothed)
                    wanted[category] = 0
        for item in _row(lists, user):
            for category in _row(categories, item):
                offered[category] = 0
    return result
