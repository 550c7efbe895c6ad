"""From histories to the attribute rules that they match, and on to items. Learning and serving share these kernels."""

from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Bools, Float32s, Int32s, Int64s, UInt32s, Whole, signed
from whyrec.miners.attributes import TO_ITEM, TO_VALUE
from whyrec.miners.histories import Additions, Profiles
from whyrec.miners.kernels.jit import inline, kernel, lean

CHANNELS = 4  # an item has so many gains as part of a history, and then as many as a consequent
# In each channel, a condition that several items meet is divided by this power of their number.
SATURATION = np.array([0, 0, 0.5, 1], np.float32)
WINDOW = 20  # the latest items of a history, whose values are conditions
COLD = 4  # an item in fewer sessions is cold: it has too few pair rules of its own
MOST_MEMBERS = 512  # that a value leads to, of the cold items and again of the others
BUDGET = 6_000  # additions for one history; beyond it, each value leads to fewer members
LENGTH_BITS = 16


class Rows(NamedTuple):
    """Lists of codes. One number says where a row lies, so that it can move while other threads read."""

    spans: Int64s  # the offset into codes, then LENGTH_BITS of length
    codes: UInt32s

    @classmethod
    def of(cls, starts: Int64s, codes: UInt32s) -> "Rows":
        view = codes.view()
        view.flags.writeable = False  # as the rules' consequents are, which kernels take for a row
        return cls(starts[:-1] << LENGTH_BITS | np.diff(starts).clip(max=MOST_MEMBERS), view)


class Firings(NamedTuple):
    """The rules that each history matches."""

    starts: Int64s  # [histories + 1]
    rules: Int64s
    conditions: Int64s  # beside rules, a place in weights
    weights: Float32s  # [conditions met, CHANNELS]
    # One row for each item that meets a condition: the place in weights, the item, and its age.
    links: Int32s
    shares: Float32s  # [links, CHANNELS], the item's part of the weights


@inline
def _row(rows: Rows, number: Whole, longest: int) -> UInt32s:
    span = rows.spans[number]
    begin, length = signed(span) >> LENGTH_BITS, signed(span) & (1 << LENGTH_BITS) - 1
    return rows.codes[begin : begin + min(length, longest)]


@lean
def conditions_of(values: Rows, supports: UInt32s, value_count: int, item: int, found: Int64s) -> int:
    """Write the conditions that an item meets. Returns their number."""
    if not 0 <= item < len(values.spans):
        return 0
    count, is_known = 0, item < len(supports)
    for value in _row(values, item, len(found) // 2 - 1):
        found[count], found[count + 1] = value, TO_ITEM * value_count + np.int64(value)
        count += 1 if is_known and supports[item] >= COLD else 2
    found[count] = TO_VALUE * value_count + item
    return count + int(is_known)


@kernel
def fire(
    profiles: Profiles, rule_starts: Int64s, values: Rows, supports: UInt32s, gains: Float32s, age_weights: Float32s
) -> Firings:
    """`values` and `gains` are by item. `supports` ends with the items that the rules were counted on."""
    histories, value_count = len(profiles.windows), (len(rule_starts) - 1 - len(supports)) // 2
    found, most_links, most_rules = np.empty(2 * MOST_MEMBERS, np.int64), 0, 0
    for history in range(histories):
        end = profiles.starts[history + 1]
        for item in profiles.items[max(profiles.windows[history], end - WINDOW) : end]:
            for row in found[: conditions_of(values, supports, value_count, int(item), found)]:
                most_links, most_rules = most_links + 1, most_rules + rule_starts[row + 1] - rule_starts[row]
    starts, rules = np.zeros(histories + 1, np.int64), np.empty(most_rules, np.int64)
    conditions, rows, sizes = (
        np.empty(most_rules, np.int64),
        np.empty(most_links, np.int64),
        np.zeros(most_links, np.int64),
    )
    weights, shares = np.zeros((most_links, CHANNELS), np.float32), np.zeros((most_links, CHANNELS), np.float32)
    links, met, linked, fired = np.empty((most_links, 3), np.int32), 0, 0, 0
    for history in range(histories):
        end, first_met = profiles.starts[history + 1], met
        for place in range(max(profiles.windows[history], end - WINDOW), end):
            item = int(profiles.items[place])
            for row in found[: conditions_of(values, supports, value_count, item, found)]:
                first, last = rule_starts[row], rule_starts[row + 1]
                # Another thread may have given the item more values since the room was measured.
                if first == last or linked == most_links:
                    continue
                condition, rows[met] = first_met, row
                while rows[condition] != row:
                    condition += 1
                if condition == met:
                    met += 1
                    for rule in range(first, min(last, first + most_rules - fired)):
                        rules[fired], conditions[fired] = rule, condition
                        fired += 1
                links[linked, 0], links[linked, 1], links[linked, 2] = condition, item, end - 1 - place
                sizes[condition] += 1
                linked += 1
        starts[history + 1] = fired
    for link in range(linked):
        condition, age = links[link, 0], min(links[link, 2], len(age_weights) - 1)
        for channel in range(CHANNELS):
            share = gains[links[link, 1], channel] * age_weights[age, channel]
            shares[link, channel] = share / sizes[condition] ** SATURATION[channel] if sizes[condition] > 1 else share
            weights[condition, channel] += shares[link, channel]
    return Firings(starts, rules[:fired], conditions[:fired], weights[:met], links[:linked], shares[:linked])


class _Consequents(NamedTuple):
    shape_starts: Int64s
    codes: UInt32s
    members: Rows  # for each value, a row of its cold items and then one of the others


@inline
def _reached(table: _Consequents, rule: Whole, reach: int) -> tuple[UInt32s, UInt32s]:
    """The items that a rule leads to, in two parts."""
    if table.shape_starts[TO_ITEM] <= rule < table.shape_starts[TO_VALUE]:
        return table.codes[rule : rule + 1], table.codes[:0]
    row = 2 * signed(table.codes[rule])
    return _row(table.members, row, reach), _row(table.members, row + 1, reach * (rule < table.shape_starts[TO_ITEM]))


@lean
def _size(table: _Consequents, rules: Int64s, reach: int) -> int:
    size = 0
    for rule in rules:
        one, other = _reached(table, rule, reach)
        size += len(one) + len(other)
    return size


@kernel
def expand(
    profiles: Profiles,
    firings: Firings,
    shape_starts: Int64s,
    consequents: UInt32s,
    strengths: Float32s,
    members: Rows,
    gains: Float32s,
) -> tuple[Additions, Int64s]:
    """What the firings add to the items that are not in the history, and where each firing's additions begin.

    `strengths` lie beside the firings. `gains` are by item, and an item beyond them gets nothing.
    """
    histories, room = len(firings.starts) - 1, 0
    reaches, table = np.empty(histories, np.int64), _Consequents(shape_starts, consequents, members)
    for history in range(histories):
        rules, reach = firings.rules[firings.starts[history] : firings.starts[history + 1]], MOST_MEMBERS
        size = _size(table, rules, reach)
        while size > BUDGET and reach > 1:
            reach //= 2
            size = _size(table, rules, reach)
        reaches[history], room = reach, room + size
    added = Additions(np.zeros(histories + 1, np.int64), np.empty(room, np.uint32), np.empty(room, np.float32))
    begins, seen = np.zeros(len(firings.rules) + 1, np.int64), np.zeros(len(gains), np.bool_)
    for history in range(histories):
        own = profiles.items[profiles.starts[history] : profiles.starts[history + 1]]
        _mark(seen, own, True)
        _add_history(table, firings, history, reaches[history], strengths, gains, seen, added, begins)
        _mark(seen, own, False)
    return Additions(added.starts, added.items[: begins[-1]], added.values[: begins[-1]]), begins


@lean
def _mark(seen: Bools, items: Int32s, mark: bool) -> None:
    for item in items:
        if 0 <= item < len(seen):
            seen[item] = mark


@lean
def _add_history(
    table: _Consequents,
    firings: Firings,
    history: int,
    reach: int,
    strengths: Float32s,
    gains: Float32s,
    seen: Bools,
    added: Additions,
    begins: Int64s,
) -> None:
    count = np.uint64(added.starts[history])
    for firing in range(firings.starts[history], firings.starts[history + 1]):
        first, second, third, fourth = _products(firings.weights[firings.conditions[firing]], strengths[firing])
        for reached in _reached(table, firings.rules[firing], reach):
            # Another thread may have given a value more members since the room was measured.
            for item in reached[: len(added.items) - signed(count)]:
                if item < len(seen) and not seen[item]:
                    own = gains[item]
                    added.items[count] = item
                    added.values[count] = (own[4] * first + own[5] * second) + (own[6] * third + own[7] * fourth)
                    count += np.uint64(1)
        begins[firing + 1] = count
    added.starts[history + 1] = count


@inline
def _products(one: Float32s, other: Float32s) -> tuple[Whole, Whole, Whole, Whole]:
    return one[0] * other[0], one[1] * other[1], one[2] * other[2], one[3] * other[3]


@lean
def pass_back(
    firings: Firings,
    begins: Int64s,
    items: UInt32s,
    slopes: Float32s,
    strengths: Float32s,
    gains: Float32s,
    by_strength: Float32s,
    by_gain: Float32s,
    by_age: Float32s,
    by_weight: Float32s,
) -> None:
    """From the slopes of the additions to the gradients for the logarithms of strengths, gains and age weights.

    `by_weight` is scratch, zeros beside the firings' weights.
    """
    for firing in range(len(strengths)):
        condition, total = firings.conditions[firing], by_strength[firing]
        powers = _products(firings.weights[condition], strengths[firing])
        first = second = third = fourth = np.float32(0)
        for place in range(np.uint64(begins[firing]), np.uint64(begins[firing + 1])):
            item, slope = items[place], slopes[place]
            parts = slope * gains[item, 4], slope * gains[item, 5], slope * gains[item, 6], slope * gains[item, 7]
            first, second, third, fourth = first + parts[0], second + parts[1], third + parts[2], fourth + parts[3]
            by_gain[item, 4] += parts[0] * powers[0]
            by_gain[item, 5] += parts[1] * powers[1]
            by_gain[item, 6] += parts[2] * powers[2]
            by_gain[item, 7] += parts[3] * powers[3]
        for channel, part in enumerate((first, second, third, fourth)):
            total[channel] = part * powers[channel]
            by_weight[condition, channel] += part * strengths[firing, channel]
    for link in range(len(firings.links)):
        condition, source, age = firings.links[link]
        for channel in range(CHANNELS):
            by_share = by_weight[condition, channel] * firings.shares[link, channel]
            by_gain[source, channel] += by_share
            by_age[min(age, len(by_age) - 1), channel] += by_share
