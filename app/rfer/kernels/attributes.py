"""The attribute rules that add most to each listed item, and the items of the history behind them."""

import numpy as np

from whyrec.miners.arrays import Float32s, Int32s, Int64s, UInt32s, signed
from whyrec.miners.blend.attributes.expansion import MOST_MEMBERS, WINDOW, Rows, conditions_of
from whyrec.miners.catalog import NO_ITEM
from whyrec.miners.histories import Profiles
from whyrec.miners.kernels.jit import kernel
from whyrec.rfer.index import NO_RULE
from whyrec.rfer.kernels.lists import note
from whyrec.rfer.kernels.matches import lower_bound


@kernel
def note_reasons(
    firing_starts: Int64s,
    rules: Int64s,
    begins: Int64s,
    items: UInt32s,
    values: Float32s,
    first_number: int,
    item_count: int,
    listed: Int32s,
    numbers: Int32s,
    contributions: Float32s,
) -> None:
    """`listed` is [histories, n]. Writes `numbers` and `contributions`, [histories, n, reasons], the largest first."""
    is_listed = np.zeros(item_count, np.bool_)
    for history in range(len(listed)):
        for rank, code in enumerate(listed[history]):
            is_listed[code] |= code >= 0
            for reason in range(numbers.shape[2]):
                numbers[history, rank, reason], contributions[history, rank, reason] = NO_RULE, 0
        for firing in range(firing_starts[history], firing_starts[history + 1]):
            for place in range(np.uint64(begins[firing]), np.uint64(begins[firing + 1])):
                if is_listed[items[place]]:
                    rank = 0
                    while listed[history, rank] != items[place]:
                        rank += 1
                    note(
                        numbers[history, rank],
                        contributions[history, rank],
                        first_number + rules[firing],
                        values[place],
                    )
        for code in listed[history]:
            is_listed[code] = False


@kernel
def find_antecedents(
    profiles: Profiles,
    rule_starts: Int64s,
    values: Rows,
    supports: UInt32s,
    parted: Int64s,
    first_number: int,
    listed: Int32s,
    numbers: Int32s,
    antecedents: Int32s,
) -> None:
    """Write `antecedents`, beside `numbers`. `parted` has the pairs of items that no rule joins, in 32 bits each."""
    conditions, value_count = np.empty(2 * MOST_MEMBERS, np.int64), (len(rule_starts) - 1 - len(supports)) // 2
    antecedents[:] = NO_ITEM
    for history in range(len(listed)):
        end = profiles.starts[history + 1]
        for item in profiles.items[max(profiles.windows[history], end - WINDOW) : end]:
            for row in conditions[: conditions_of(values, supports, value_count, int(item), conditions)]:
                first, last = first_number + rule_starts[row], first_number + rule_starts[row + 1]
                for rank in range(numbers.shape[1]):
                    for reason in range(numbers.shape[2]):
                        if first <= numbers[history, rank, reason] < last:
                            pair = signed(item) << 32 | signed(listed[history, rank])
                            place = lower_bound(parted, 0, len(parted), pair)
                            if place == len(parted) or parted[place] != pair:
                                antecedents[history, rank, reason] = item
