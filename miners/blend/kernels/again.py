"""What a history says of its own items, and the network that weighs it.

The counts are [columns, rows], with a row for each known item. All are positive, so that they have logarithms.
"""

import numpy as np

from whyrec.miners.arrays import Float32s, Int32s, Int64s, UInt8s
from whyrec.miners.histories import NO_SESSION, Profiles, Timelines
from whyrec.miners.kernels.jit import inline, kernel, lean

SESSION_COLUMNS, ORDER_COLUMNS = 12, 20  # then two for each event type, and the item's statistics
COUNT, AGE = 0, 1  # columns of both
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
    inputs: Float32s, first: int, types: UInt8s, event: int, row: int, type_count: int, fade: float
) -> None:
    if len(types) and 0 < types[event] <= type_count:
        column = first + 2 * (np.int64(types[event]) - 1)
        inputs[column, row] += 1
        inputs[column + 1, row] += fade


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
                    recent_repeats += 1 / inputs[3, row] ** 2
                else:
                    inputs[AGE, row], inputs[2, row] = age, last - place
                inputs[COUNT, row] += 1
                inputs[3, row] = age  # in the end, that of its first event
                inputs[4, row] += fade
                inputs[5, row] += is_stay
                inputs[6, row] += age == 1
                _count_type(inputs, SESSION_COLUMNS, timelines.types, event, row, type_count, fade)
            fade = max(fade * 0.7, 1e-6)
        for row in rows[first:last]:
            if row:
                inputs[7, row - 1], inputs[8, row - 1] = end - begin, last - first
                inputs[9, row - 1], inputs[10, row - 1] = end - begin - (last - first), stays
                inputs[11, row - 1] = recent_repeats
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


@kernel
def order_inputs(
    timelines: Timelines, profiles: Profiles, usual_gap: float, type_count: int, item_logs: Float32s
) -> tuple[Int64s, Float32s]:
    """For the items of earlier sessions, called orders: their offsets in the profiles, and their counts.

    Times are in usual gaps. Without them, each order is taken to come one usual gap after the one before.
    """
    starts, origin, rows = timelines.starts, timelines.starts[0], np.zeros(len(profiles.items), np.int64)
    times, in_hand = timelines.times, timelines.in_hand
    for history in range(len(in_hand)):
        for event in range(starts[history], starts[history + 1] - in_hand[history]):
            rows[profiles.places[event - origin]] = 1
    count = _number_rows(profiles.items, len(item_logs), rows)
    places, counted = np.zeros(count, np.int64), ORDER_COLUMNS + 2 * type_count
    inputs = np.zeros((counted + item_logs.shape[1] + 1, count), np.float32)
    is_timed = usual_gap > 0 and len(times) > 0
    for history in range(len(in_hand)):
        begin, end = starts[history], starts[history + 1] - in_hand[history]
        orders, distinct, reorders, quiet, since, latest_size = 0, 0, 0, 0.0, 0.0, 0
        fast = middle = slow = 1.0
        while end > begin:
            first = session_begin(times, timelines.sessions, begin, end)
            orders += 1
            since = max(since, (timelines.nows[history] - times[end - 1]) / usual_gap) if is_timed else orders
            if orders == 1:
                quiet, latest_size = since, end - first
            short, long = np.exp(-min((since - quiet) / 4, 20)), np.exp(-min((since - quiet) / 20, 20))
            for event in range(first, end):
                row = rows[profiles.places[event - origin]] - 1
                if row < 0:
                    continue
                _count_type(inputs, ORDER_COLUMNS, timelines.types, event, row, type_count, middle)
                if inputs[2, row] == orders:
                    continue
                if inputs[COUNT, row]:
                    reorders += 1
                    if inputs[COUNT, row] == 1:
                        inputs[5, row] = since - inputs[3, row]  # the latest gap
                else:
                    distinct += 1
                    inputs[AGE, row], inputs[3, row] = orders, since
                inputs[COUNT, row] += 1
                inputs[2, row], inputs[4, row] = orders, since  # in the end, those of its first order
                inputs[6, row] += fast
                inputs[7, row] += middle
                inputs[8, row] += slow
                inputs[9, row] += short
                inputs[10, row] += long
                inputs[11, row] += 10 / (end - first)
            fast, middle, slow, end = max(fast * 0.6, 1e-6), max(middle * 0.88, 1e-6), max(slow * 0.97, 1e-6), first
        for number in rows[profiles.starts[history] : profiles.starts[history + 1]]:
            if number:
                row = number - 1
                inputs[12, row] = (inputs[4, row] - inputs[3, row]) / max(inputs[COUNT, row] - 1, 1)  # the mean gap
                inputs[13, row], inputs[14, row], inputs[15, row] = orders, distinct, reorders
                inputs[16, row], inputs[17, row], inputs[18, row] = quiet, since, latest_size
                inputs[19, row] = in_hand[history]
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
    return outputs


@lean
def _add_scaled(totals: Float32s, values: Float32s, weight: np.float32) -> None:
    for row in range(len(totals)):
        totals[row] += values[row] * weight
