"""Pages of sorted rules. A page is one pass over the index, however deep it lies."""

from dataclasses import dataclass

import numpy as np

from whyrec.errors import InputError
from whyrec.miners.arrays import Float64s, Int64s
from whyrec.model.browsing.names import NamedIndex
from whyrec.model.browsing.query import RuleFilter, RuleQuery
from whyrec.model.browsing.rows import Rule, records
from whyrec.model.browsing.scan import scan


@dataclass(frozen=True)
class FoundRules:
    rules: list[Rule]
    numbers: list[int]  # in the index; the first and the last are the edges of the pages on either side
    offset: int  # how many matching rules come before these
    total: int

    @property
    def is_last(self) -> bool:
        return self.offset + len(self.rules) >= self.total


class Lowest:
    """The `limit` lowest keys among those offered. Of equal keys, the one offered first wins."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.numbers: Int64s = np.empty(0, np.int64)
        self.keys: Float64s = np.empty(0)

    def offer(self, numbers: Int64s, keys: Float64s) -> None:
        places = np.flatnonzero(keys < (self.keys[-1] if len(self.keys) == self.limit else np.inf))
        if len(places) > self.limit:
            candidates = keys[places]
            cut = np.partition(candidates, self.limit)[self.limit]
            places = np.concatenate([places[candidates < cut], places[candidates == cut][: self.limit]])
        numbers, keys = np.concatenate([self.numbers, numbers[places]]), np.concatenate([self.keys, keys[places]])
        best = np.argsort(keys, kind="stable")[: self.limit]
        self.numbers, self.keys = numbers[best], keys[best]


def page(
    named: NamedIndex, query: RuleQuery, limit: int, edge: int | None = None, backwards: bool = False
) -> FoundRules:
    """The matching rules that follow rule number `edge` in the query's order, or else those that precede it."""
    sign = 1.0 if query.ascending != backwards else -1.0
    edge_key = 0.0 if edge is None else sign * _measure(named, query, edge)
    best, passed, total = Lowest(limit), 0, 0
    for numbers, keys in scan(named, query, query.sort, backwards=backwards):
        keys *= sign
        total += len(keys)
        if edge is not None:
            behind = (keys < edge_key) | ((keys == edge_key) & (numbers >= edge if backwards else numbers <= edge))
            passed += int(np.count_nonzero(behind))
            np.putmask(keys, behind, np.inf)
        best.offer(numbers, keys)
    found = best.numbers[::-1] if backwards else best.numbers
    return FoundRules(
        records(named.index, found), found.tolist(), total - passed - len(found) if backwards else passed, total
    )


def _measure(named: NamedIndex, query: RuleQuery, number: int) -> float:
    if number >= len(named.index) and named.of_attributes:
        return _measure(named.of_attributes, query, number - len(named.index))
    if not (0 <= number < len(named.index) and named.index.supports[number]):
        raise InputError("The cursor is not from this version's rules. Start again from the first page.")
    numbers, values = next(scan(named, RuleFilter(), query.sort, around=number))
    return float(values[number - numbers[0]])


def sample(named: NamedIndex, query: RuleFilter, total: int, size: int) -> list[Rule]:
    """A uniform sample of the `total` rules that the query selects. It is the same each time."""
    places = np.sort(np.random.default_rng(0).choice(total, min(size, total), replace=False))
    chosen, passed = [np.empty(0, np.int64)], 0
    for numbers, _ in scan(named, query):
        first, end = np.searchsorted(places, [passed, passed + len(numbers)])
        chosen.append(numbers[places[first:end] - passed])
        passed += len(numbers)
    return records(named.index, np.concatenate(chosen))
