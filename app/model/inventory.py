"""The items that a model can list, with their details as columns that are kept up to date in place.

A change costs what it changes: it writes one item's cells and notes its code. A kept mask catches up on the noted
codes when it is next used. An `available_until` that passes is such a change too.
"""

import re
import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from heapq import heapify, heappop, heappush
from itertools import pairwise
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whyrec.items import Attribute, ItemDetails, Scalar
from whyrec.miners.arrays import Bools, Float64s, Int32s

Codes = Int32s | slice

TITLE_PAIRS = "title_pairs"

_WORD = re.compile(r"[^\W\d_]{3,}")
_SPARE_CODES = 64
_KEPT_MASKS, _KEPT_MASK_BYTES = 128, 2**24
_KEPT_COLUMNS = 32
_FEW_VALUES = 4
_MOST_ADMITTED = 200_000


def text_of(value: Scalar) -> str:
    """The form in which values are compared: 7, 7.0 and "7" are one value, as files and queries have no types."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


@lru_cache(2**14)
def _word_pairs(title: str) -> tuple[str, ...]:
    """Neighbouring words, such as "jumbo bag", tell the kind of a product where no attribute does."""
    return tuple(map(" ".join, pairwise(_WORD.findall(title.casefold()))))


def _end(details: ItemDetails) -> float:
    if details.available is False:
        return -inf
    return details.available_until.timestamp() if details.available_until else inf


class Stock:
    """A dataset's item details, which its models share. An item without details is available."""

    def __init__(self, rows: Iterable[ItemDetails] = (), revision: int = 0) -> None:
        self.details: dict[str, ItemDetails] = {}
        self.titles: dict[str, str] = {}
        self.revision = revision  # of the database, when the details last changed
        self.title_changes = 0
        self.update(rows)

    def update(self, rows: Iterable[ItemDetails]) -> None:
        """Each row replaces all that was known of its item."""
        for row in rows:
            self.details[row.item] = row
            self.title_changes += (row.title or None) != self.titles.get(row.item)
            if row.title:
                self.titles[row.item] = row.title
            else:
                self.titles.pop(row.item, None)

    def attribute(self, item: str, name: str) -> Attribute | None:
        """`categories` and `title_pairs` serve as attributes too."""
        details = self.details.get(item)
        if details is None:
            return None
        if name == "categories" and details.categories:
            return details.categories
        if name == TITLE_PAIRS and details.title:
            return _word_pairs(details.title)
        return details.attributes.get(name) if details.attributes else None

    def values(self, item: str, name: str) -> Sequence[str]:
        """An attribute's distinct values, as they are compared."""
        value = self.attribute(item, name)
        if isinstance(value, str):
            return (value,)
        if isinstance(value, tuple):
            return tuple(dict.fromkeys(map(text_of, value)))
        return () if value is None else (text_of(value),)


class Condition(NamedTuple):
    """An attribute has one of some values, or else a number within bounds. `negated` asks for the opposite."""

    attribute: str
    values: frozenset[str] | None = None
    low: float = -inf
    high: float = inf
    negated: bool = False


Conditions = tuple[Condition, ...]


class _Column:
    """One attribute of all items. Values are numbered from 1, and layer k holds each item's k-th value, or 0."""

    def __init__(self, capacity: int) -> None:
        self._layers = [np.zeros(capacity, np.int32)]
        self._numbering: dict[str, int] = {}
        self._amounts = np.full(1, nan)  # by value number; NaN for a value that is no number

    def write(self, code: int, values: Sequence[str]) -> None:
        while len(self._layers) < len(values):
            self._layers.append(np.zeros(len(self._layers[0]), np.int32))
        for place, layer in enumerate(self._layers):
            layer[code] = self._number(values[place]) if place < len(values) else 0

    def _number(self, value: str) -> int:
        if (number := self._numbering.get(value)) is None:
            number = self._numbering[value] = len(self._numbering) + 1
            if number == len(self._amounts):
                self._amounts = _widened(self._amounts, 2 * number, nan)
            with suppress(ValueError):
                self._amounts[number] = float(value)
        return number

    def widen(self, capacity: int) -> None:
        self._layers = [_widened(layer, capacity, 0) for layer in self._layers]

    def meets(self, condition: Condition, codes: Codes) -> Bools:
        wanted = [self._numbering[value] for value in condition.values or () if value in self._numbering]
        found = np.zeros(len(self._layers[0][codes]), np.bool_)
        for layer in self._layers:
            numbers = layer[codes]
            if condition.values is None:
                amounts = self._amounts.take(numbers)
                found |= (amounts >= condition.low) & (amounts <= condition.high)
            elif len(wanted) <= _FEW_VALUES:
                for number in wanted:
                    found |= numbers == number
            else:
                found |= np.isin(numbers, wanted)
        return ~found if condition.negated else found


def _widened(array: NDArray[Any], length: int, blank: float) -> NDArray[Any]:
    return np.concatenate([array, np.full(length - len(array), blank, array.dtype)])


@dataclass(slots=True)
class _KeptMask:
    passing: Bools
    changes: int  # how many of the inventory's it has taken up


class Inventory:
    """An index's items, and after them those that only the stock or live events know. An item keeps its code.

    Arrays have spare cells for later items, which pass no mask. It is safe to share between threads.
    """

    def __init__(self, codes: dict[str, int], stock: Stock, excluded: Collection[str] = ()) -> None:
        """Items that training `excluded` get no code."""
        self.stock, self.excluded = stock, excluded
        newer = sorted(item for item in stock.details.keys() - codes.keys() if item not in excluded)
        self.vocabulary = [*codes, *newer]
        self.codes = codes | {item: code for code, item in enumerate(newer, len(codes))}
        self._first_newer = len(codes)
        self._newer_by_id: Int32s | None = None
        self._admitted: set[str] = set()
        self._ends: Float64s = np.full(_capacity(len(self.vocabulary)), -inf)  # when each stops being available
        self._ends[: len(self.vocabulary)] = inf
        for item, details in stock.details.items():
            if (details.available is False or details.available_until) and item in self.codes:
                self._ends[self.codes[item]] = _end(details)
        self.now = time.time()  # the moment that the masks describe
        self._columns: dict[str, _Column] = {}
        self.followers: list[Callable[[list[tuple[int, ItemDetails]]], None]] = []  # each hears what `update` took up
        self._lock = threading.RLock()
        self._begin_anew()

    def _begin_anew(self) -> None:
        self.changes: list[int] = []
        self._masks: dict[tuple[Conditions, tuple[Conditions, ...]], _KeptMask] = {}
        coming = np.flatnonzero((self._ends > self.now) & (self._ends < inf))
        self._expiries = list(zip(self._ends[coming].tolist(), coming.tolist(), strict=True))
        heapify(self._expiries)
        self._next_expiry = self._expiries[0][0] if self._expiries else inf

    def update(self, items: Iterable[str]) -> None:
        """Take up what the stock now says of these items."""
        with self._lock:
            changed = [item for item in items if item not in self.excluded]
            for item in changed:
                code = self.codes[item] if item in self.codes else self._add(item)
                if item in self._admitted:
                    self._admitted.remove(item)
                    self._newer_by_id = None
                end = _end(self.stock.details[item])
                if end != self._ends[code] and self.now < end < inf:
                    heappush(self._expiries, (end, code))
                self._ends[code] = end
                for name, column in self._columns.items():
                    column.write(code, self.stock.values(item, name))
                self.changes.append(code)
            for follower in self.followers:
                follower(self.coded(changed))
            self._expire()
            # By now the changes have cost more than new masks will.
            if len(self.changes) > len(self._ends):
                self._begin_anew()

    def admit(self, items: Iterable[str]) -> None:
        """Give codes to items that only live events name. They join no fill, as other replicas may not have them."""
        with self._lock:
            new = [item for item in items if item not in self.codes and item not in self.excluded]
            new = new[: max(0, _MOST_ADMITTED - len(self._admitted))]
            self._admitted.update(new)
            coded = [(self._add(item), ItemDetails(item)) for item in new]
            for follower in self.followers if coded else ():
                follower(coded)
            for code, _ in coded:
                self._ends[code] = inf
                self.changes.append(code)

    def knows(self, item: str) -> bool:
        """Whether the index or the stock has it."""
        return item in self.codes and item not in self._admitted

    def coded(self, items: Iterable[str]) -> list[tuple[int, ItemDetails]]:
        """The code and details of each of these items of the stock that has a code."""
        return [(self.codes[item], self.stock.details[item]) for item in items if item in self.codes]

    def _add(self, item: str) -> int:
        code = len(self.vocabulary)
        if code == len(self._ends):
            self._ends = _widened(self._ends, _capacity(code), -inf)
            for column in self._columns.values():
                column.widen(len(self._ends))
            self._begin_anew()
        self.vocabulary.append(item)
        self.codes[item], self._newer_by_id = code, None
        return code

    def _expire(self) -> None:
        self.now = max(self.now, time.time())
        while self._expiries and self._expiries[0][0] <= self.now:
            self.changes.append(heappop(self._expiries)[1])
        self._next_expiry = self._expiries[0][0] if self._expiries else inf

    @property
    def capacity(self) -> int:
        """No mask that is made from now on is shorter."""
        return len(self._ends)

    def codes_of(self, items: Iterable[str], below: int) -> list[int]:
        """Without the items that have none, or that came after a mask of this length was made."""
        return [code for code in map(self.codes.get, items) if code is not None and code < below]

    def newer_items(self) -> Int32s:
        """The codes past the index, in order of id. The order in which they came differs between replicas."""
        with self._lock:
            if self._newer_by_id is None:
                newer = [self.codes[item] for item in self.vocabulary[self._first_newer :] if self.knows(item)]
                self._newer_by_id = np.array(sorted(newer, key=self.vocabulary.__getitem__), np.int32)
            return self._newer_by_id

    def has_column(self, attribute: str) -> bool:
        """The first use of an attribute reads every item."""
        return attribute in self._columns

    def meeting(self, conditions: Conditions, codes: Codes) -> Bools:
        with self._lock:
            found = np.ones(len(self._ends[codes]), np.bool_)
            for condition in conditions:
                found &= self._column(condition.attribute).meets(condition, codes)
            return found

    def available(self, codes: Codes, moment: float) -> Bools:
        return self._ends[codes] > moment

    def mask(self, conditions: Conditions = (), unless: tuple[Conditions, ...] = ()) -> Bools:
        """By code, the available items that meet these conditions, and fail each set in `unless`. Do not change it."""
        kept = self._masks.get((conditions, unless))
        if kept and kept.changes == len(self.changes) and time.time() < self._next_expiry:
            return kept.passing
        with self._lock:
            self._expire()
            kept = self._masks.pop((conditions, unless), None)
            if kept is None:
                kept = _KeptMask(self._new_mask(conditions, unless), len(self.changes))
            elif kept.changes < len(self.changes):
                codes = np.array(self.changes[kept.changes :], np.int32)
                passing = self.available(codes, self.now) & self.meeting(conditions, codes)
                for others in unless:
                    passing &= ~self.meeting(others, codes)
                kept.passing[codes], kept.changes = passing, len(self.changes)
            if len(self._masks) >= min(_KEPT_MASKS, 8 + _KEPT_MASK_BYTES // len(self._ends)):
                # The plain mask stays, as all others are made from it.
                del self._masks[next(key for key in self._masks if key != ((), ()))]
            self._masks[conditions, unless] = kept
            return kept.passing

    def _new_mask(self, conditions: Conditions, unless: tuple[Conditions, ...]) -> Bools:
        """It narrows the mask that has one term fewer, which is often kept."""
        if unless:
            return self.mask(conditions, unless[:-1]) & ~self.meeting(unless[-1], slice(None))
        if conditions:
            last = conditions[-1]
            return self.mask(conditions[:-1]) & self._column(last.attribute).meets(last, slice(None))
        return self.available(slice(None), self.now)

    def _column(self, attribute: str) -> _Column:
        if (column := self._columns.get(attribute)) is None:
            column = _Column(len(self._ends))
            for code, item in enumerate(self.vocabulary):
                if values := self.stock.values(item, attribute):
                    column.write(code, values)
            if len(self._columns) >= _KEPT_COLUMNS:
                del self._columns[next(iter(self._columns))]
            self._columns[attribute] = column
        return column


def _capacity(items: int) -> int:
    return items + max(_SPARE_CODES, items // 8)
