"""What a history says of its own items, and the network that weighs it.

The counts are [columns, rows], with a row for each known item. All are positive, so that they have logarithms.
"""

import numpy as np

from whyrec.miners.arrays import Float32s, Int32s, Int64s, UInt8s, Whole
from whyrec.miners.blend.network import LOG_LIMIT
from whyrec.miners.histories import NO_SESSION, Profiles, Timelines
from whyrec.miners.kernels.jit import inline, kernel, lean

# An item's count, and the ages of its latest and first time: in events within a session, and else in orders.
COUNT, AGE, _FIRST_AGE = range(3)
# _WHOLE_SESSION, _ORDER_SUMS and _WHOLE_PAST each begin a run of columns.
_ITEMS_SINCE, _FADED, _STAYS, _IS_LATEST, _WHOLE_SESSION, SESSION_COLUMNS = 3, 4, 5, 6, 7, 12
_SINCE_LAST, _SINCE_FIRST, _LAST_GAP, _MEAN_GAP, _IN_HAND, _ORDER_SUMS, _WHOLE_PAST, ORDER_COLUMNS = (
    3,
    4,
    5,
    6,
    7,
    8,
    18,
    25,
)
# After them come two columns for each event type, the item's statistics, and a one.
SESSION_GAP = 30 * 60 * 1_000_000  # it ends a session of events that name none


@lean
def _number_rows(items: Int32s, known: int, rows: Int64s) -> int:
    """Turns the marks of known items into their rows, counted from 1."""
    count = 0
    for place in range(len(rows)):
        is_row = rows[place] > 0 and 0 <= items[place] < known
        count += is_row
        rows[place] = count * is_row
    return count


@lean
def _describe_items(items: Int32s, rows: Int64s, item_logs: Float32s, places: Int64s, inputs: Float32s) -> None:
    first = len(inputs) - item_logs.shape[1] - 1
    for place in range(len(rows)):
        if rows[place]:
            row, item = np.uint64(rows[place] - 1), np.uint64(items[place])
            places[row], inputs[len(inputs) - 1, row] = place, 1
            for column in range(item_logs.shape[1]):
                inputs[np.uint64(first + column), row] = item_logs[item, np.uint64(column)]


@inline
def _count_type(
    inputs: Float32s, first: int, types: UInt8s, event: int, row: Whole, type_count: int, fade: float
) -> None:
    if len(types) and 0 < types[event] <= type_count:
        column = first + 2 * (np.int64(types[event]) - 1)
        inputs[column, row] += 1
        inputs[column + 1, row] += fade


@inline
def _set_run(inputs: Float32s, first: int, row: Whole, values: tuple[float, ...]) -> None:
    for column in range(len(values)):
        inputs[np.uint64(first + column), row] = values[column]


@kernel
def session_inputs(
    timelines: Timelines, profiles: Profiles, by_order: bool, type_count: int, item_logs: Float32s
) -> tuple[Int64s, Float32s]:
    """For the items of the present session: their offsets in the profiles, and their counts."""
    starts, origin, rows = timelines.starts, timelines.starts[0], np.zeros(len(profiles.items), np.int64)
    by_order = by_order and len(timelines.in_hand) > 0
    for history in range(len(starts) - 1):
        end = starts[history + 1]
        begin = end - timelines.in_hand[history] if by_order else starts[history]
        for event in range(begin, end):
            rows[profiles.places[event - origin]] = 1
    count = _number_rows(profiles.items, len(item_logs), rows)
    places, counted = np.zeros(count, np.int64), SESSION_COLUMNS + 2 * type_count
    inputs = np.zeros((counted + item_logs.shape[1] + 1, count), np.float32)
    for history in range(len(starts) - 1):
        end, last = starts[history + 1], profiles.starts[history + 1]
        begin = end - timelines.in_hand[history] if by_order else starts[history]
        first = profiles.hands[history] if by_order else profiles.starts[history]
        stays, recent_repeats, fade = 0, 0.0, 1.0
        for event in range(end - 1, begin - 1, -1):
            place, age = profiles.places[event - origin], end - event
            row, is_stay = rows[place] - 1, event > begin and profiles.places[event - 1 - origin] == place
            stays += is_stay
            if row >= 0:
                if inputs[COUNT, row]:
                    recent_repeats += 1 / inputs[_FIRST_AGE, row] ** 2
                else:
                    inputs[AGE, row], inputs[_ITEMS_SINCE, row] = age, last - place
                inputs[COUNT, row] += 1
                inputs[_FIRST_AGE, row] = age
                inputs[_FADED, row] += fade
                inputs[_STAYS, row] += is_stay
                inputs[_IS_LATEST, row] += age == 1
                _count_type(inputs, SESSION_COLUMNS, timelines.types, event, row, type_count, fade)
            fade = max(fade * 0.7, 1e-6)
        length, distinct = float(end - begin), float(last - first)
        for row in rows[first:last]:
            if row:
                _set_run(
                    inputs, _WHOLE_SESSION, row - 1, (length, distinct, length - distinct, float(stays), recent_repeats)
                )
    _describe_items(profiles.items, rows, item_logs, places, inputs)
    return places, inputs


@inline
def session_begin(times: Int64s, sessions: Int64s, begin: int, end: int) -> int:
    """The first event of the session that ends at `end`."""
    session, event = sessions[end - 1] if len(sessions) else NO_SESSION, end - 1
    while event > begin and (not len(sessions) or sessions[event - 1] == session):
        if session == NO_SESSION and len(times) and times[event] - times[event - 1] > SESSION_GAP:
            break
        event -= 1
    return event


@lean
def count_orders(timelines: Timelines, begin: int, end: int, item: int) -> int:
    """How many sessions between these events had the item."""
    count = 0
    while end > begin:
        first, has_item = session_begin(timelines.times, timelines.sessions, begin, end), False
        for event in range(first, end):
            has_item |= timelines.items[event] == item
        count, end = count + has_item, first
    return count


@lean
def keep_largest(values: Float32s, count: int) -> None:
    """Sets all but the `count` largest to 0, the later of equal ones staying. None may be negative."""
    if len(values) <= count:
        return
    # Such floats are in the order of their bits, so the lowest that stays is found bit by bit.
    bits, lowest = values.view(np.int32), 0
    for shift in range(30, -1, -1):
        trial, reaching = np.int32(lowest | 1 << shift), 0
        for place in range(len(bits)):
            reaching += bits[place] >= trial
        if reaching >= count:
            lowest = lowest | 1 << shift
        if reaching == count:
            break
    for place in range(len(bits)):
        count -= bits[place] > lowest
    for place in range(len(bits) - 1, -1, -1):
        count -= bits[place] == lowest
        if bits[place] < lowest or (bits[place] == lowest and count < 0):
            values[place] = 0


@lean
def keep_loudest(starts: Int64s, places: Int64s, voices: Float32s, count: int) -> None:
    """`keep_largest` for each history. `places` are offsets into the profiles, whose `starts` these are."""
    end = 0
    for history in range(len(starts) - 1):
        begin = end
        while end < len(places) and places[end] < starts[history + 1]:
            end += 1
        keep_largest(voices[begin:end], count)


@kernel
def order_inputs(
    timelines: Timelines, profiles: Profiles, usual_gap: float, type_count: int, item_logs: Float32s, most: int
) -> tuple[Int64s, Float32s]:
    """For the items of earlier sessions, called orders: their offsets in the profiles, and their counts.

    Of a history with more than `most` items, only those count that came most often and most lately.
    Times are in usual gaps. Without them, each order is taken to come one usual gap after the one before.
    """
    starts, origin, rows = timelines.starts, timelines.starts[0], np.zeros(len(profiles.items), np.int64)
    times, in_hand = timelines.times, timelines.in_hand
    merits, events = np.zeros(len(rows), np.float32), np.zeros(len(rows), np.float32)
    for history in range(len(in_hand)):
        past = profiles.places[starts[history] - origin : starts[history + 1] - in_hand[history] - origin]
        for number in range(len(past)):
            merits[np.uint32(past[number])] += 0.25 + ((number + 1) / len(past)) ** 2
            events[np.uint32(past[number])] += 1
        keep_largest(merits[profiles.starts[history] : profiles.starts[history + 1]], most)
    for place in range(len(rows)):
        rows[place] = merits[place] > 0
    count = _number_rows(profiles.items, len(item_logs), rows)
    places, counted = np.zeros(count, np.int64), ORDER_COLUMNS + 2 * type_count
    inputs = np.zeros((counted + item_logs.shape[1] + 1, count), np.float32)
    is_timed = usual_gap > 0 and len(times) > 0
    for history in range(len(in_hand)):
        begin, end, hand = starts[history], starts[history + 1] - in_hand[history], profiles.hands[history]
        orders, quiet, since, latest_size, all_likeness = 0, 0.0, 0.0, 0, 0.0
        fast = middle = slow = 1.0
        while end > begin:
            first = session_begin(times, timelines.sessions, begin, end)
            order = profiles.places[first - origin : end - origin]
            orders += 1
            since = max(since, (timelines.nows[history] - times[end - 1]) / usual_gap) if is_timed else orders
            if orders == 1:
                quiet, latest_size = since, len(order)
            long, share, likeness = np.exp(-min((since - quiet) / 20, 4)), 1 / np.sqrt(len(order)), 0.0
            # An order is like the present session as far as it has the same items, the rarer ones most of all.
            for place in order[: len(order) if in_hand[history] else 0]:
                if place >= hand:
                    likeness += 1 / (events[place] + 1)
            all_likeness += likeness
            # What the order adds to each sum: faded by orders, faded by time, by its size, and by its likeness.
            weights = (
                fast,
                middle,
                slow,
                long**5,
                long,
                3 * share * middle,
                3 * share * slow,
                10 * share**2,
                3 * likeness,
                20 * likeness * share * middle,
            )
            for number in range(len(order)):
                if not rows[np.uint32(order[number])]:
                    continue
                row = np.uint64(rows[np.uint32(order[number])] - 1)
                _count_type(inputs, ORDER_COLUMNS, timelines.types, first + number, row, type_count, middle)
                if inputs[_FIRST_AGE, row] == orders:
                    continue
                if inputs[COUNT, row] == 0:
                    inputs[AGE, row], inputs[_SINCE_LAST, row] = orders, since
                elif inputs[COUNT, row] == 1:
                    inputs[_LAST_GAP, row] = since - inputs[_SINCE_LAST, row]
                inputs[COUNT, row] += 1
                inputs[_FIRST_AGE, row], inputs[_SINCE_FIRST, row] = orders, since
                for column in range(len(weights)):
                    inputs[np.uint64(_ORDER_SUMS + column), row] += weights[column]
            fast, middle, slow, end = max(fast * 0.6, 1e-6), max(middle * 0.88, 1e-6), max(slow * 0.97, 1e-6), first
        own, distinct = rows[profiles.starts[history] : profiles.starts[history + 1]], 0
        for place in range(profiles.starts[history], profiles.starts[history + 1]):
            distinct += events[place] > 0
        repeats = starts[history + 1] - in_hand[history] - begin - distinct
        whole = float(orders), float(distinct), float(repeats), quiet, since, float(latest_size), all_likeness
        for number in own:
            if number:
                row = np.uint64(number - 1)
                span = inputs[_SINCE_FIRST, row] - inputs[_SINCE_LAST, row]
                inputs[_MEAN_GAP, row], inputs[_IN_HAND, row] = span / max(inputs[COUNT, row] - 1, 1), in_hand[history]
                _set_run(inputs, _WHOLE_PAST, row, whole)
    _describe_items(profiles.items, rows, item_logs, places, inputs)
    return places, inputs


@kernel
def log_outputs(inputs: Float32s, bounds: Float32s, inner: Float32s, outer: Float32s, direct: Float32s) -> Float32s:
    """A network's [outputs, rows], before exp. Unlike BLAS, it gives a row the same result in any batch.

    The inputs are clipped in place. Each inner loop runs along the rows, in vector steps.
    """
    columns, count = inputs.shape
    outputs, hidden = np.zeros((outer.shape[1], count), np.float32), np.zeros(count, np.float32)
    for column in range(columns):
        values, low, high = inputs[column], bounds[0, column], bounds[1, column]
        for row in range(count):
            values[row] = min(max(values[row], low), high)
        for output in range(len(outputs)):
            _add_scaled(outputs[output], values, direct[column, output])
    for unit in range(inner.shape[1]):
        for column in range(0, columns - 3, 4):
            a, b, c, d = inputs[column], inputs[column + 1], inputs[column + 2], inputs[column + 3]
            p, q, r, s = inner[column, unit], inner[column + 1, unit], inner[column + 2, unit], inner[column + 3, unit]
            for row in range(count):
                hidden[row] += (a[row] * p + b[row] * q) + (c[row] * r + d[row] * s)
        for column in range(columns - columns % 4, columns):
            _add_scaled(hidden, inputs[column], inner[column, unit])
        for row in range(count):
            hidden[row] = max(hidden[row], np.float32(0))
        for output in range(len(outputs)):
            _add_scaled(outputs[output], hidden, outer[unit, output])
        for row in range(count):
            hidden[row] = 0
    for values in outputs:
        for row in range(count):
            values[row] = min(max(values[row], -LOG_LIMIT), LOG_LIMIT)
    return outputs


@lean
def _add_scaled(totals: Float32s, values: Float32s, weight: np.float32) -> None:
    for row in range(len(totals)):
        totals[row] += values[row] * weight
