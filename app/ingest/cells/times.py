"""A column of times. Parts are read each way that might be right, and the whole column settles which one is."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from whyrec.durations import MICROSECONDS
from whyrec.errors import InputError
from whyrec.ingest.cells.dates import DATE_ORDERS, EARLIEST, LATEST, NO_TIME, read_dates
from whyrec.ingest.cells.numbers import read_numbers
from whyrec.ingest.cells.texts import tidy
from whyrec.ingest.typed import decoded
from whyrec.miners.arrays import Int64s

EMPTY = NO_TIME + 1  # a cell without a value, where NO_TIME is one that cannot be read
CLOCK = r"(?i)^\s*(1899-12-3[01] )?[0-9]{1,2}:[0-9]{2}[0-9:.]*\s*([ap]m)?\s*$"  # a time of day alone
_UNIT_LIMITS = np.array([1e11, 1e14, 1e17])  # an epoch below these counts seconds, milliseconds, microseconds
_UNIT_MICROSECONDS = np.array([1e6, 1e3, 1, 1e-3])
_SERIAL_DAYS = 20_000, 80_000  # 1954 to 2119, in a spreadsheet's days since its day 0
_COMPACT_MINUTES = 1900_01_01_0000, 2200_01_01_0000  # dates with a time, which as epochs would all lie in 1976
_COMPACT_HOURS = 1970_01_01_00 * MICROSECONDS, 2100_01_01_00 * MICROSECONDS  # as epochs, 2032 to 2036
_SERIAL_OF_1970 = 25_569
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True)
class Readings:
    by_order: dict[str, Int64s]  # microseconds since 1970 UTC
    example: str | None = None  # a cell that depends on the order


def read_times(cells: pa.Array, dates: pa.Array | None = None) -> Readings:
    """With `dates`, the cells may hold the time of day."""
    cells = decoded(cells)
    if dates is not None:
        # A workbook gives a date a time of day, and a time of day a date.
        days = pc.replace_substring_regex(decoded(dates).cast(pa.string()), r"[ T]00:00:00(\.0+)?$", "")
        clocks = pc.replace_substring_regex(cells.cast(pa.string()), "^1899-12-3[01] ", "")
        cells = pc.if_else(
            pc.match_substring_regex(clocks, CLOCK), pc.binary_join_element_wise(days, clocks, " "), clocks
        )
    if (times := _read_uniform(cells)) is not None:
        return Readings(dict.fromkeys(DATE_ORDERS, times))
    texts = tidy(cells.cast(pa.string()), typed=False)
    by_order = read_dates(texts)
    rest = np.flatnonzero(np.maximum.reduce(list(by_order.values())) == NO_TIME)
    epochs = _from_epoch(read_numbers(texts.take(rest)))
    for times in by_order.values():
        times[rest] = np.where(times[rest] == NO_TIME, epochs, times[rest])
    differing = np.flatnonzero((by_order["dmy"] != by_order["mdy"]) | (by_order["dmy"] != by_order["ymd"]))
    return Readings(by_order, texts[differing[0]].as_py() if len(differing) else None)


def settle(
    parts: list[Readings], date_order: str | None, notes: list[str], usual_order: str | None = None
) -> tuple[Int64s, str | None]:
    """The column's times, and the date order if it mattered. The usual order holds where the column leaves it open."""
    example = next((part.example for part in parts if part.example), None)
    order = date_order or (_evident_order(parts, example, usual_order) if example else "dmy")
    notes += [f"Dates such as {example} were read {_ORDER_WORDS[order]}."] if example else []
    times = np.concatenate([part.by_order[order] for part in parts])
    return _reconsidered(times, notes), order if example else None


def _reconsidered(times: Int64s, notes: list[str]) -> Int64s:
    """Numbers that were taken for epochs, and that as a whole column are dates."""
    if times.max() >= _COMPACT_HOURS[0] and times.max() < _COMPACT_HOURS[1]:
        filled = np.flatnonzero(times > EMPTY)
        hours = read_dates(pa.array(times[filled] // MICROSECONDS * 100))["ymd"]
        if (hours != NO_TIME).mean() > 0.9:
            notes.append(f"Times such as {times[filled[0]] // MICROSECONDS} were read as a date and an hour.")
            times[filled] = hours
    if times.min() >= 21_000_000 * MICROSECONDS:
        return times
    # Small numbers may be no epochs at all.
    small = np.flatnonzero((times > 0) & (times < 21_000_000 * MICROSECONDS))
    numbers = times[small] / MICROSECONDS
    if len(small) and _SERIAL_DAYS[0] < numbers.min() and numbers.max() < _SERIAL_DAYS[1]:
        times[small] = np.rint((numbers - _SERIAL_OF_1970) * 86_400).astype(np.int64) * MICROSECONDS
        notes.append(f"Times such as {numbers[0]:.10g} were read as a spreadsheet's day numbers.")
    elif len(small) and numbers.min() > 19_000_000:
        days = read_dates(pa.array(numbers.astype(np.int64)))["ymd"]
        if (days != NO_TIME).mean() > 0.9:
            times[small] = days
    return times


def moment(microseconds: np.int64) -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(microseconds))


def _read_uniform(cells: pa.Array) -> Int64s | None:
    """The times of a column of timestamps, epochs or one ISO 8601 spelling, which Arrow reads at once."""
    temporal = pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)
    stamps = [pa.timestamp("us"), pa.timestamp("us", "UTC")]
    for kind in stamps if temporal else [pa.int64(), pa.float64(), *stamps]:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            cells[:8].cast(kind, safe=not temporal)  # a cast that fails is slow
            values = cells.cast(kind, safe=not temporal)
            if kind in stamps:
                times = values.cast(pa.int64()).fill_null(EMPTY).to_numpy()
                return np.where((times >= LATEST) | ((times < EARLIEST) & (times != EMPTY)), NO_TIME, times)
            numbers = values.to_numpy(zero_copy_only=False)
            if ((numbers >= _COMPACT_MINUTES[0]) & (numbers < _COMPACT_MINUTES[1])).any():
                return None
            times = _from_epoch(numbers)
            return None if (times == NO_TIME).any() else times
    return None


def _from_epoch(numbers: NDArray[np.float64] | Int64s) -> Int64s:
    if len(numbers) and numbers.dtype == np.int64 and numbers.min() >= 0 and numbers.max() < LATEST // MICROSECONDS:
        return numbers.astype(np.int64, copy=False) * MICROSECONDS
    with np.errstate(over="ignore"):
        times = np.rint(numbers * _UNIT_MICROSECONDS[np.searchsorted(_UNIT_LIMITS, numbers, "right")])
    valid = (times >= 0) & (times < LATEST)
    return np.where(valid, np.where(valid, times, 0).astype(np.int64), np.where(np.isnan(times), EMPTY, NO_TIME))


def _evident_order(parts: list[Readings], example: str, usual: str | None) -> str:
    """The order that reads the most dates, unless another reads as many differently, or many that it cannot."""
    times = {order: np.concatenate([part.by_order[order] for part in parts]) for order in DATE_ORDERS}
    read = {order: times[order] > EMPTY for order in DATE_ORDERS}
    best = max(DATE_ORDERS, key=lambda order: read[order].sum())
    rivals = [
        order
        for order in DATE_ORDERS
        if (times[order] != times[best])[read[order]].any()
        and 10 * (read[order] & ~read[best]).sum() >= (read[best] & ~read[order]).sum()
    ]
    # Days that are taken for years spread a log over decades.
    if "ymd" in rivals and np.ptp(times["ymd"][read["ymd"]]) > 2 * np.ptp(times[best][read[best]]):
        rivals.remove("ymd")
    if rivals and usual and usual in (best, *rivals):
        return usual
    if rivals:
        choices = " or ".join(f"--date-order {order} ({_ORDER_WORDS[order]})" for order in [best, *rivals])
        raise InputError(f"The column of times does not settle how to read a date such as {example}. Add {choices}.")
    return best
