"""Dates and times in words and digits.

Texts that differ only in their digits have one shape. A shape is parsed once, to learn where each field stands, and
the fields of all its texts are then cut out together.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from whyrec.miners.arrays import Int64s

NO_TIME = np.iinfo(np.int64).min
DATE_ORDERS = ("dmy", "mdy", "ymd")
_FIRST_YEAR, _END_YEAR = 1900, 2200
_MONTH_STARTS = np.arange(f"{_FIRST_YEAR}-01", f"{_END_YEAR}-02", dtype="M8[M]").astype("M8[D]").view(np.int64)
EARLIEST, LATEST = (int(days) * 86_400_000_000 for days in _MONTH_STARTS[[0, -1]])

# How the months' names begin in English, German, French, Spanish, Italian, Dutch and Portuguese.
_MONTHS = "jan|ene|gen feb|fev mar|mrz|maa|mrt apr|avr|abr may|mai|mag|mei jun|juin|giu jul|juil|lug aug|aou|ago"
_MONTHS += " sep|set oct|okt|ott|out nov dec|dez|dic"
_FILLERS = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|er|of|de|at|t")
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONE_HOURS |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONE = (
    rf" ?(?P<zone>{'|'.join(sorted(_ZONE_HOURS, key=len, reverse=True))})?"
    r" ?(?:(?P<sign>[-+])(?P<zone_hour>00?)(?::?(?P<zone_minute>00))?)?"
    # An offset settles the zone, whatever name follows it. Go adds the reading of a monotonic clock.
    r"(?(sign)(?: [a-z_/]+(?![a-z_/]| 00? )| [-+]0+)?)(?: utc| ?\([a-z ]+\)|\[[a-z_/]+\])?(?: m=[-+][0.]+)?"
)
_CLOCK = re.compile(
    r"(?<!0)(?P<hour>00?):(?P<minute>00)(?::(?P<second>00)(?:[.,](?P<fraction>0{1,6})0*)?)?(?![:0])"
    r"(?: ?(?P<half>[ap])\.? ?m\.?)?" + _ZONE
)
_COMPACT = re.compile(
    r"(?P<y>0000)(?P<m>00)(?P<d>00)(?:[t ]?(?P<hour>00):?(?P<minute>00)"
    r"(?::?(?P<second>00)(?:\.(?P<fraction>0{1,6})0*)?)?" + _ZONE + ")?"
)
_POINTED_CLOCK = re.compile(r"(?<=00 )00?[.h]00(\.00)?(?!0)")  # after a date: 14.05.09, 14h05
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)

Span = tuple[int, int]


@dataclass(frozen=True)
class _Shape:
    dates: dict[str, dict[str, Span | int]]  # by date order, where y, m and d stand; a named month is its number
    clock: re.Match[str] | None


def read_dates(texts: pa.Array) -> dict[str, Int64s]:
    """Microseconds since 1970 UTC under each date order. Where the order cannot matter, they share one array."""
    texts = texts.cast(pa.string()).fill_null("")
    if pc.string_is_ascii(texts).false_count:
        texts = pc.replace_substring_regex(pc.utf8_normalize(texts, "NFKD"), r"\p{Mn}", "")
        texts = pc.replace_substring_regex(texts, "[年月日년월일]", " ")
    offsets = np.frombuffer(texts.buffers()[1], np.int32)[texts.offset :][: len(texts) + 1]
    data = texts.buffers()[2].to_pybytes()
    masked = pa.py_buffer(data.translate(_DIGITS_TO_ZERO))
    shapes = pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), masked).dictionary_encode()
    by_shape = np.argsort(shapes.indices.to_numpy(), kind="stable")
    ends = np.cumsum(np.bincount(shapes.indices.to_numpy())).tolist()
    found = [
        (shape, by_shape[begin:end], len(text))
        for text, begin, end in zip(shapes.dictionary.to_pylist(), [0, *ends], ends, strict=False)
        if len(text) < 80 and text.isascii() and (shape := _parse(text.lower()))
    ]
    orders = DATE_ORDERS if any(len(shape.dates) > 1 for shape, _, _ in found) else DATE_ORDERS[:1]
    readings = {order: np.full(len(texts), NO_TIME) for order in orders}
    for shape, rows, length in found:
        windows = np.lib.stride_tricks.sliding_window_view(np.frombuffer(data, np.uint8), length)
        digits = windows[offsets[rows]] - np.uint8(ord("0"))
        clock = _since_midnight(digits, shape.clock)
        for order in orders:
            day = _midnight(digits, shape.dates.get(order) or shape.dates["any"])
            readings[order][rows] = np.where((day == NO_TIME) | (clock == NO_TIME), NO_TIME, day + clock)
    return {order: readings.get(order, readings["dmy"]) for order in DATE_ORDERS}


@lru_cache(4096)
def _parse(shape: str) -> _Shape | None:
    if compact := _COMPACT.fullmatch(shape):
        return _Shape({"any": {field: compact.span(field) for field in "ymd"}}, compact)
    shape = _POINTED_CLOCK.sub(lambda clock: re.sub("[.h]", ":", clock[0]), shape)
    if clock := _CLOCK.search(shape):
        shape = shape[: clock.start()] + " " * len(clock[0]) + shape[clock.end() :]
    numbers = [number.span() for number in re.finditer("0+", shape)]
    words = [word for word in re.findall("[a-z]+", shape) if not _FILLERS.fullmatch(word)]
    widths = [end - begin for begin, end in numbers]
    if len(numbers) + len(words) != 3 or len(words) > 1 or set(widths) - {1, 2, 4}:
        return None
    if words:
        months = [number for number, names in enumerate(_MONTHS.split(), 1) if re.match(names, words[0])]
        day, year = numbers[::-1] if widths[0] == 4 else numbers
        return _Shape({"any": {"y": year, "m": months[0], "d": day}}, clock) if months else None
    orders = {"any": "ymd"} if widths[0] == 4 else {order: order for order in DATE_ORDERS}
    if widths[0] < 4 and shape[numbers[0][1]] == "." and widths[2] == 4:
        orders = {"any": "dmy"}  # no country puts the month first between points
    return _Shape({name: dict(zip(order, numbers, strict=True)) for name, order in orders.items()}, clock)


def _number(digits: NDArray[np.uint8], field: Span | int) -> Int64s:
    """A field that a shape lacks has the span (-1, -1), and is 0."""
    if isinstance(field, int):
        return np.full(len(digits), field)
    number = np.zeros(len(digits), np.int64)
    for place in range(*field):
        number *= 10
        number += digits[:, place]
    return number


def _midnight(digits: NDArray[np.uint8], fields: dict[str, Span | int]) -> Int64s:
    year, month, day = (_number(digits, fields[field]) for field in "ymd")
    begin, end = fields["y"]  # type: ignore[misc]
    if end - begin == 2:
        year += np.where(year < 70, 2000, 1900)
    months = np.clip((year - _FIRST_YEAR) * 12 + month - 1, 0, len(_MONTH_STARTS) - 2)
    days = _MONTH_STARTS[months] + day - 1
    valid = (year >= _FIRST_YEAR) & (year < _END_YEAR) & (month >= 1) & (month <= 12)
    valid &= (day >= 1) & (days < _MONTH_STARTS[months + 1])
    return np.where(valid, days * 86_400_000_000, NO_TIME)


def _since_midnight(digits: NDArray[np.uint8], clock: re.Match[str] | None) -> Int64s:
    if clock is None:
        return np.zeros(len(digits), np.int64)
    hour, minute, second, fraction, zone_hour, zone_minute = (
        _number(digits, clock.span(field))
        for field in ("hour", "minute", "second", "fraction", "zone_hour", "zone_minute")
    )
    valid = (hour < 24) & (minute < 60) & (second <= 60) & (zone_hour < 15) & (zone_minute < 60)
    if half := clock.groupdict().get("half"):
        hour = np.where(hour > 12, hour, hour % 12 + 12 * (half == "p"))
    ahead = (60 * zone_hour + zone_minute) * (-1 if clock["sign"] == "-" else 1)
    if not clock["sign"]:
        ahead += 60 * _ZONE_HOURS[clock["zone"] or "z"]
    seconds = (60 * hour + minute - ahead) * 60 + second
    return np.where(valid, seconds * 10**6 + fraction * 10 ** (6 - len(clock["fraction"] or "")), NO_TIME)
