"""Histories as rules read them. Learning and serving share these shapes, so that they score alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Float32s, Int32s, Int64s, UInt8s, UInt32s
from whyrec.miners.catalog import NO_ITEM
from whyrec.miners.kernels.jit import kernel

NO_SESSION = -1
NO_NUMBERS, NO_TYPES = np.empty(0, np.int64), np.empty(0, np.uint8)


class Timelines(NamedTuple):
    """Each history's events, oldest first, with repeats. A column that is not known is empty."""

    starts: Int64s  # [histories + 1], offsets into items
    items: Int32s  # negative for an unknown item, which keeps its place and matches nothing
    in_hand: Int64s = NO_NUMBERS  # [histories], how many of the last events are in hand; by default, all
    types: UInt8s = NO_TYPES  # a type's code, from 1, or 0
    times: Int64s = NO_NUMBERS  # microseconds since 1970 UTC
    sessions: Int64s = NO_NUMBERS  # numbers that are equal within a session, or NO_SESSION
    nows: Int64s = NO_NUMBERS  # [histories], the moment from which ages count


class Profiles(NamedTuple):
    """Each history's distinct items, in the order of their latest events."""

    starts: Int64s  # [histories + 1], offsets into items
    items: Int32s
    windows: Int64s  # [histories], the offset of the first item that the rules of a session may match
    hands: Int64s  # [histories], the offset of the first item in hand
    types: UInt8s  # beside items, bit t for an event of type t in the present session
    places: Int32s  # for each event, counted from the first history's first, its item's offset


class Additions(NamedTuple):
    """What one term adds to the scores of each history. An item may occur more than once."""

    starts: Int64s  # [histories + 1]
    items: UInt32s
    values: Float32s  # positive


def joined(terms: Sequence[Additions], width: int) -> Additions:
    """The terms end to end, with a row of `width` starts for each."""
    if len(terms) == 1:
        return terms[0]._replace(starts=terms[0].starts[None])
    offsets = np.cumsum([0, *(len(term.items) for term in terms)])
    return Additions(
        np.array([term.starts for term in terms], np.int64).reshape(-1, width) + offsets[:-1, None],
        np.concatenate([np.empty(0, np.uint32), *(term.items for term in terms)]),
        np.concatenate([np.empty(0, np.float32), *(term.values for term in terms)]),
    )


@kernel
def profiles_of(starts: Int64s, items: Int32s, in_hand: Int64s, types: UInt8s, window: int, by_order: bool) -> Profiles:
    """The present session is what is in hand if `by_order`, and otherwise the whole history."""
    count, origin, longest, size = len(starts) - 1, starts[0], 0, 2
    for history in range(count):
        longest = max(longest, starts[history + 1] - starts[history])
    while size < 2 * longest:
        size *= 2
    total = starts[count] - origin
    offsets, windows, hands = (
        np.zeros(count + 1, np.int64),
        np.zeros(count + 1, np.int64),
        np.zeros(count + 1, np.int64),
    )
    distinct, places, masks = np.empty(total, np.int32), np.empty(total, np.int32), np.empty(total, np.uint8)
    # A hash table of latest events. Histories are read last event first, so an entry outside this one is free.
    latest = np.zeros(size, np.int64)
    for history in range(count):
        begin, end = starts[history], starts[history + 1]
        hand = end - in_hand[history] if len(in_hand) else begin
        found = held = 0
        for event in range(end - 1, begin - 1, -1):
            item = items[event]
            cell = (int(item) * 2654435761 >> 12) & (size - 1)
            while latest[cell] > begin and items[latest[cell] - 1] != item:
                cell = (cell + 1) & (size - 1)
            if latest[cell] > begin and item != NO_ITEM:
                places[event - origin] = places[latest[cell] - 1 - origin]
            else:
                latest[cell], places[event - origin] = event + 1, found
                found += 1
                held += event >= hand
        last = offsets[history + 1] = offsets[history] + found
        hands[history], windows[history] = last - held, last - min(window, held if by_order else found)
        for event in range(begin, end):
            place = last - 1 - places[event - origin]
            places[event - origin], distinct[place], masks[place] = place, items[event], 0
        for event in range(hand if by_order else begin, end if len(types) else 0):
            masks[places[event - origin]] |= 1 << types[event]
    return Profiles(
        offsets, distinct[: offsets[count]], windows[:count], hands[:count], masks[: offsets[count]], places
    )
