"""How many people hold an item, and whether enough of them hold several items in one session."""

import numpy as np

from whyrec.miners.arrays import Int32s, Int64s, UInt32s, signed
from whyrec.miners.kernels.jit import inline, kernel, lean
from whyrec.miners.kernels.projections import seek
from whyrec.miners.shapes import Holders

_PERSON, _RUN, _REPEATS, _MOST = range(4)


@kernel
def tally_repeats(
    starts: Int64s, items: UInt32s, person_starts: Int64s, sessions: Int64s, item_count: int
) -> tuple[Int32s, Int32s]:
    """For each item: its sessions beyond each person's first, and the most of those that one person has.

    `sessions` are grouped by person, at `person_starts`.
    """
    tallies = np.zeros((item_count, 4), np.int32)
    for person in range(1, len(person_starts)):
        begin, end = person_starts[person - 1], person_starts[person]
        if end - begin < 2:
            continue
        for number in range(np.uint64(begin), np.uint64(end)):
            session = np.uint64(sessions[number])
            for place in range(np.uint64(starts[session]), np.uint64(starts[session + np.uint64(1)])):
                item = items[place]
                is_repeat = tallies[item, _PERSON] == person
                run = (tallies[item, _RUN] + 1) * is_repeat
                tallies[item, _PERSON], tallies[item, _RUN] = person, run
                tallies[item, _REPEATS] += is_repeat
                tallies[item, _MOST] = max(tallies[item, _MOST], run)
    return tallies[:, _REPEATS], tallies[:, _MOST]


@lean
def list_holders(starts: Int64s, items: UInt32s, sessions: Int64s, free: Int64s, held: UInt32s) -> None:
    """Write each session's place in `sessions` at the next free row of each of its items."""
    for number in range(len(sessions)):
        for place in range(np.uint64(starts[sessions[number]]), np.uint64(starts[sessions[number] + 1])):
            held[np.uint64(free[items[place]])] = number
            free[items[place]] += 1


@inline
def is_shared(holders: Holders, antecedent: Int32s | Int64s, length: int, support: int, cursors: Int64s) -> bool:
    """Whether enough people are behind the `support` sessions that hold the first `length` items of `antecedent`."""
    for place in range(length):
        if support > holders.doubtful[antecedent[place]]:
            return True
    return support >= holders.least and _has_enough_people(holders, antecedent, length, cursors)


@lean
def _has_enough_people(holders: Holders, antecedent: Int32s | Int64s, length: int, cursors: Int64s) -> bool:
    """Intersects the items' sessions by leapfrogging, and leaps over the rest of each person who is found."""
    for place in range(length):
        cursors[place] = holders.starts[antecedent[place]]
    people = session = agreeing = place = 0
    while people < holders.least:
        end = holders.starts[antecedent[place] + 1]
        cursors[place] = seek(holders.sessions, cursors[place], end, session)
        if cursors[place] == end:
            return False
        agreeing = agreeing + 1 if holders.sessions[cursors[place]] == session else 1
        session = signed(holders.sessions[cursors[place]])
        if agreeing == length:
            people, session, agreeing = people + 1, holders.next_person[session], 0
        place = place + 1 if place + 1 < length else 0
    return True
