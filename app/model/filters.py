"""Which items a request lets into its list, and which filter stops each of the others."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Bools
from whyrec.model.answers import Filter
from whyrec.model.history import History
from whyrec.model.inventory import Condition, Conditions, Inventory, Stock, text_of
from whyrec.model.requests import Bounds, ListRequest, Where


def conditions_of(where: Where, stock: Stock, anchor: str | None) -> Conditions:
    """Those that depend on the anchor come last, so that requests share the mask of the others."""
    fixed, relative = [], []
    for name, wanted in where.items():
        if not isinstance(wanted, Bounds):
            fixed.append(Condition(name, frozenset(map(text_of, wanted if isinstance(wanted, tuple) else [wanted]))))
            continue
        if wanted.min is not None or wanted.max is not None:
            low, high = -inf if wanted.min is None else wanted.min, inf if wanted.max is None else wanted.max
            fixed.append(Condition(name, None, low, high))
        for is_given, negated in (wanted.same_as, False), (wanted.differs_from, True):
            if is_given:
                relative.append(Condition(name, frozenset(stock.values(anchor or "", name)), negated=negated))
    return *fixed, *relative


def among_bought(request: ListRequest, history: History) -> ListRequest:
    """A request whose `bought` has become the `only` that it means for this history."""
    if not request.bought:
        return request
    items = history.bought().difference(request.in_hand if request.allow_seen is None else ())
    only = tuple(items if request.only is None else items.intersection(request.only))
    return request.model_copy(update={"only": only, "allow_seen": request.allow_seen is not False})


class Hindsight(NamedTuple):
    """How the items stood when an earlier list was made."""

    moment: float
    changed: Mapping[str, Filter | None]  # the items whose details differ today, each with the filter that stopped it


class ItemFilter:
    """Availability, and a request's `exclude`, `only`, `categories` and `where`."""

    __slots__ = ("_by_category", "_by_where", "_hindsight", "_inventory", "_request", "_spared")

    def __init__(
        self, inventory: Inventory, request: ListRequest, hindsight: Hindsight | None = None, spared: str | None = None
    ) -> None:
        """No filter stops the `spared` item, which shows where it would come."""
        self._inventory, self._request, self._hindsight, self._spared = inventory, request, hindsight, spared
        self._by_category = (Condition("categories", frozenset(request.categories)),) if request.categories else ()
        self._by_where = conditions_of(request.where, inventory.stock, request.anchor) if request.where else ()

    @property
    def is_kept(self) -> bool:
        """Whether its masks are the inventory's own, which outlast the request."""
        return self._request.only is None and not (self._request.exclude or self._hindsight or self._spared)

    def mask(self, also: Conditions = (), unless: tuple[Conditions, ...] = ()) -> Bools:
        """By code, the items that pass, meet `also`, and fail each set in `unless`."""
        inventory = self._inventory
        if self._hindsight or self._spared:
            mask: Bools = np.all(list(self._passes(inventory).values()), axis=0)
            mask[inventory.codes_of([self._spared or ""], len(mask))] = True
            mask &= inventory.meeting(also, slice(len(mask)))
            for others in unless:
                mask &= ~inventory.meeting(others, slice(len(mask)))
            return mask
        mask = inventory.mask(self._by_category + self._by_where + also, unless)
        if not self.is_kept:
            for passing in self._passes_by_id(inventory, len(mask)).values():
                mask = mask & passing
        return mask

    def stops(self, items: Sequence[str]) -> list[list[Filter]]:
        """For each item, the filters that it fails. The items need not be known to the model."""
        details = self._inventory.stock.details
        codes = {item: code for code, item in enumerate(dict.fromkeys(items))}
        passes = self._passes(Inventory(codes, Stock(details[item] for item in codes if item in details)))
        return [
            [name for name, passing in passes.items() if not passing[codes[item]] and item != self._spared]
            for item in items
        ]

    def passing(self, items: Sequence[str]) -> list[str]:
        codes, mask = self._inventory.codes, self.mask()
        if all(codes.get(item, len(mask)) < len(mask) for item in items):
            return [item for item in items if mask[codes[item]]]
        return [item for item, stops in zip(items, self.stops(items), strict=True) if not stops]

    def _passes(self, inventory: Inventory) -> dict[Filter, Bools]:
        """Each filter's own mask."""
        moment, changed = self._hindsight or (self._inventory.now, {})
        available = inventory.available(slice(None), moment)
        size = len(available)
        by_details: dict[Filter, Bools] = {
            "available": available,
            "categories": inventory.meeting(self._by_category, slice(size)),
            "where": inventory.meeting(self._by_where, slice(size)),
        }
        for name, passing in by_details.items():
            passing[inventory.codes_of(changed, size)] = True
            passing[inventory.codes_of((item for item, stop in changed.items() if stop == name), size)] = False
        return {"available": available, **self._passes_by_id(inventory, size), **by_details}

    def _passes_by_id(self, inventory: Inventory, size: int) -> dict[Filter, Bools]:
        passes: dict[Filter, Bools] = {}
        if self._request.exclude:
            passes["exclude"] = np.ones(size, np.bool_)
            passes["exclude"][inventory.codes_of(self._request.exclude, size)] = False
        if self._request.only is not None:
            passes["only"] = np.zeros(size, np.bool_)
            passes["only"][inventory.codes_of(self._request.only, size)] = True
        return passes
