"""Today's items under a version's attribute values. A change costs what it changes, and needs no retraining."""

import threading
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from copy import copy, deepcopy
from itertools import chain

import numpy as np

from whyrec.items import ItemDetails
from whyrec.miners.arrays import Int64s, UInt32s, ranges
from whyrec.miners.blend.attributes.expansion import CHANNELS, LENGTH_BITS, MOST_MEMBERS, Rows
from whyrec.miners.blend.attributes.items import LOTS, gain_inputs, grouped, lots_of, member_rows, precedence
from whyrec.miners.blend.kernels.again import log_outputs
from whyrec.miners.blend.loss import POWER
from whyrec.miners.blend.network import LOG_LIMIT
from whyrec.miners.shards import running_total
from whyrec.rfer.attributes.values import codes_of
from whyrec.rfer.index import Index

Described = tuple[ItemDetails, list[int]]  # an item, and the codes of its values

_LENGTH_MASK = (1 << LENGTH_BITS) - 1
_NUDGE = 1e-3
_SPARE = 1_024
_BULK_SHARE = 0.01  # of the items; when more change at once, it is quicker to list all members anew
# Items that were on offer and never taken are less promising than one that is added later. Together they get
# the chances of this share of the log's items, or of so many.
_UNSOLD_SHARE, _FEWEST_UNSOLD = 0.02, 20


class _Lists:
    """Rows that can change while other threads read `rows`. A changed row is written after all the others."""

    def __init__(self, starts: Int64s, codes: UInt32s) -> None:
        self._pack(starts[:-1], np.diff(starts).clip(max=MOST_MEMBERS), codes, 0)

    def _pack(self, begins: Int64s, lengths: Int64s, codes: UInt32s, more_rows: int) -> None:
        starts = running_total(np.append(lengths, np.zeros(more_rows, np.int64)))
        self._used = int(starts[-1])
        self._codes = np.pad(codes[ranges(begins, lengths)], (0, self._used // 2 + _SPARE))
        self.rows = Rows.of(starts, self._codes)

    def __deepcopy__(self, memo: object) -> "_Lists":
        """The copy's rows must be a view of its own codes."""
        other, (spans, codes) = copy(self), self.rows
        other._pack(spans >> LENGTH_BITS, spans & _LENGTH_MASK, codes, 0)
        return other

    def __getitem__(self, row: int) -> UInt32s:
        spans, codes = self.rows
        begin, length = divmod(spans.item(row) if row < len(spans) else 0, _LENGTH_MASK + 1)
        return codes[begin : begin + length]

    def __setitem__(self, row: int, new: Sequence[int] | UInt32s) -> None:
        spans, codes = self.rows
        if row >= len(spans) or self._used + len(new) > len(codes):
            self._pack(spans >> LENGTH_BITS, spans & _LENGTH_MASK, codes, (row >= len(spans)) * (row + 1))
        self._codes[self._used : self._used + len(new)] = new
        self.rows.spans[row] = self._used << LENGTH_BITS | len(new)
        self._used += len(new)


class Kin:
    """Each item's values and gains, and each value's members. Codes may run past the index's vocabulary.

    Any thread may read it while another updates it.
    """

    def __init__(self, index: Index, items: Iterable[tuple[int, ItemDetails]] = ()) -> None:
        assert index.attributes is not None
        self.index, self.rules = index, index.attributes
        self._codes = {value: code for code, value in enumerate(self.rules.values)}
        self._unsold, self._lock = frozenset(self.rules.unsold), threading.Lock()
        count = len(index.vocabulary)
        self._unsold_gain = min(1, max(_UNSOLD_SHARE * count, _FEWEST_UNSOLD) / max(len(self._unsold), 1)) ** (
            1 / POWER
        )
        # By code. An item that is newer than the version has a support of -1, and so goes before all.
        self._supports = self.rules.item_supports.astype(np.int64)
        self._precedences = precedence(self._supports, lots_of(index.vocabulary))
        self._offered = np.ones(count, np.bool_)
        self.gains = np.zeros((count, 2 * CHANNELS), np.float32)
        self.values = _Lists(np.zeros(count + 1, np.int64), np.empty(0, np.uint32))
        self._set_gains(np.arange(count), np.zeros(count + 1, np.int64), np.empty(0, np.uint32))
        self._list_members()
        self.update(items)

    def update(self, items: Iterable[tuple[int, ItemDetails]]) -> None:
        """Each item, by its code, takes these details in place of all it had."""
        with self._lock:
            changes = {code: (details, codes_of(details, self._codes)) for code, details in items}
            self._widen(max(changes, default=0) + 1)
            if changes := self._differing(changes):
                self._change(np.array(list(changes)), *zip(*changes.values(), strict=True))

    def values_of(self, items: Iterable[int]) -> list[list[int]]:
        spans, codes = (array.data for array in self.values.rows)
        found = (divmod(spans[item] if 0 <= item < len(spans) else 0, _LENGTH_MASK + 1) for item in items)
        return [codes[begin : begin + length].tolist() for begin, length in found]

    def as_it_was(self, items: Mapping[int, Described]) -> "Kin":
        """With these values for some items, and their details' word on being offered. It is a copy if any differ."""
        with self._lock:
            self._widen(max(items, default=0) + 1)
            if not (changes := self._differing(items)):
                return self
            shared = {id(part): part for part in (self.index, self.rules, self._codes, self._unsold, self._lock)}
            other = deepcopy(self, shared)
        other._change(np.array(list(changes)), *zip(*changes.values(), strict=True))
        return other

    def _differing(self, items: Mapping[int, Described]) -> dict[int, Described]:
        return {
            code: (details, values)
            for code, (details, values) in items.items()
            if values != self.values[code].tolist() or (details.available is not False) != self._offered[code]
        }

    def _change(self, items: Int64s, details: Sequence[ItemDetails], values: Sequence[list[int]]) -> None:
        names, is_bulk = [each.item for each in details], len(items) > _BULK_SHARE * len(self.gains)
        for item in () if is_bulk else items.tolist():
            self._move(item, joins=False)
        newer = [0 if name in self._unsold else -1 for name in names]
        self._supports[items] = np.where(items < len(self.index.vocabulary), self._supports[items], newer)
        self._precedences[items] = precedence(self._supports[items], lots_of(names))
        self._offered[items] = [each.available is not False for each in details]
        self._set_gains(items, running_total([*map(len, values)]), np.fromiter(chain.from_iterable(values), np.uint32))
        for item, own in zip(items.tolist(), values, strict=True):
            self.values[item] = own
            if not is_bulk:
                self._move(item, joins=True)
        if is_bulk:
            self._list_members()

    def _widen(self, count: int) -> None:
        if count > len(self.gains):
            more = count - len(self.gains) + count // 8
            self.gains = np.pad(self.gains, [(0, more), (0, 0)])
            self._supports, self._precedences = np.pad([self._supports, self._precedences], [(0, 0), (0, more)])
            self._offered = np.pad(self._offered, (0, more))

    def _set_gains(self, items: Int64s, starts: Int64s, values: UInt32s) -> None:
        rules, supports = self.rules, self._supports[items]
        inputs = gain_inputs(
            starts, values, rules.value_weights, rules.item_logs.take(items, axis=0, mode="clip"), supports <= 0
        )
        gains = np.exp(
            log_outputs(inputs.T.copy(), rules.bounds, rules.inner, rules.outer, rules.direct).T.clip(
                -LOG_LIMIT, LOG_LIMIT
            )
        )
        gains[supports == 0, CHANNELS:] *= self._unsold_gain
        # Newer items with the same values would else tie, and be ranked in the order of their codes.
        gains[:, CHANNELS:] *= 1 + _NUDGE * ((supports <= 0) * (self._precedences[items] % LOTS / LOTS))[:, None]
        self.gains[items] = gains

    def _list_members(self) -> None:
        spans, codes = self.values.rows
        lengths = (spans & _LENGTH_MASK)[: len(self._offered)] * self._offered[: len(spans)]
        items = np.repeat(np.arange(len(lengths)), lengths)
        rows = member_rows(codes[ranges(spans[: len(lengths)] >> LENGTH_BITS, lengths)], self._supports[items])
        starts, members = grouped(rows, items, self._precedences, 2 * len(self._codes))
        # All the members of the rows that have more than a value leads to.
        self._crowds = {
            row: members[starts[row] : starts[row + 1]]
            for row in np.flatnonzero(np.diff(starts) > MOST_MEMBERS).tolist()
        }
        self.members = _Lists(starts, members)

    def _move(self, item: int, joins: bool) -> None:
        """Into or out of the members of its values."""
        if not self._offered[item]:
            return
        for row in member_rows(self.values[item], self._supports[item : item + 1]).tolist():
            members = self._crowds.pop(row, self.members[row])
            place = bisect_left(
                members, (self._precedences[item], item), key=lambda other: (self._precedences[other], other)
            )
            members = np.insert(members, place, item) if joins else np.delete(members, place)
            if len(members) > MOST_MEMBERS:
                self._crowds[row] = members
            if place < MOST_MEMBERS:
                self.members[row] = members[:MOST_MEMBERS]
