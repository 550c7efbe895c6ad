"""One request's candidates, retrieved only as deep as its list is read."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Bools
from whyrec.model.filters import ItemFilter, among_bought, conditions_of
from whyrec.model.history import History
from whyrec.model.inventory import Condition, Conditions
from whyrec.model.live import NO_LIVE, LiveCounts, LiveRules
from whyrec.model.ranker import Ranker
from whyrec.model.requests import ListRequest
from whyrec.model.rounds import Round, shape
from whyrec.model.slots import BOUND, Caps, Pool, Slot, Stage, arrange
from whyrec.rfer.retrieval import Histories, Retriever

# How many of an anchor's best items the history reorders. Among more, a long history would drown the anchor.
ANCHOR_CANDIDATES = 20
_DEEPENING = 4
_DEEPEST_UNNARROWED = 200  # past this, leaving out what cannot be listed is quicker than passing over it
_RISING_AT_ONCE = 64


class _Retrieval(NamedTuple):
    """One way to retrieve."""

    histories: Histories
    matched_only: bool
    fills: bool = False
    among: Bools | None = None  # by code
    by_anchor: bool = False


class Candidates:
    """It is read once."""

    __slots__ = ("_depth", "_filter", "_histories", "_history", "_joint", "_live", "_model", "_request", "caps")

    def __init__(
        self,
        model: Ranker,
        request: ListRequest,
        history: History,
        item_filter: ItemFilter | None = None,
        live: LiveCounts = NO_LIVE,
    ) -> None:
        request = request if item_filter else among_bought(request, history)
        self._model, self._request, self._history, self._live = model, request, history, live
        self._filter = item_filter or ItemFilter(model.inventory, request)
        self._histories = model.encoded(history, model.inventory.capacity)
        self._joint: tuple[Round | None, int] = None, 0

    @property
    def history(self) -> History:
        return self._history

    def join(self, rounds: dict[object, Round]) -> None:
        """Let the first retrieval for the request's page be one call with those of other requests."""
        request, model = self._request, self._model
        if request.anchor is None and self._filter.is_kept:
            search = _Retrieval(self._histories, not request.fill, request.fill and not request.boosts)
            retriever = self._retriever(search, self._filter.mask(), True)
            depth = self._first_depth(request.offset + request.n)
            key = retriever, depth, shape(self._histories)
            joint = rounds.get(key) or rounds.setdefault(key, Round(model, retriever, depth, self._live_rules(search)))
            self._joint = joint, joint.add(self._histories)

    def _first_depth(self, expected: int) -> int:
        request = self._request
        return expected * (1 + bool(request.max_per) + bool(request.boosts)) + len(request.pins) + request.trending

    def slots(self, length: int | None = None) -> list[Slot]:
        """The first places of the list, by default up to the end of the request's page."""
        request = self._request
        length = length or request.offset + request.n
        if request.is_arranged:
            return list(islice(self.arranged(length), length))
        search = _Retrieval(self._histories, not request.fill, request.fill)
        return self._retrieve(search, self._filter.mask(), length)

    def arranged(self, expected: int) -> Iterator[Slot]:
        """The whole list, of which about `expected` places will be read."""
        request, item_filter = self._request, self._filter
        self.caps = Caps(request.max_per or {}, self._model.stock.values)
        self._depth = self._first_depth(expected)
        pins: dict[int, str] = {}
        if request.pins:
            shown_pins = set(item_filter.passing([pin.item for pin in request.pins]))
            shown_pins.difference_update(self._history.barred(request.allow_seen))
            pins = {pin.rank: pin.item for pin in request.pins if pin.item in shown_pins}
        return arrange(self._stages(), request, pins, self._rising(self._live.rising), self.caps)

    def _rising(self, rising: Sequence[str]) -> Iterator[str]:
        seen = set(() if self._request.allow_seen else self._history.items)
        for first in range(0, len(rising), _RISING_AT_ONCE):
            yield from self._filter.passing([item for item in rising[first:][:_RISING_AT_ONCE] if item not in seen])

    def _stages(self) -> Iterator[Stage]:
        request, model = self._request, self._model
        histories, item_count = self._histories, model.inventory.capacity
        if request.anchor is None:
            search = _Retrieval(histories, not request.fill, request.fill)
        else:
            search = _Retrieval(model.encoded(History([request.anchor]), item_count), matched_only=True, by_anchor=True)
            if len(self._history.items) > 1:
                unbarred = self._without(self._history.barred(request.allow_seen))
                best = self._retrieve(search, self._filter.mask() & unbarred, ANCHOR_CANDIDATES, is_kept=False)
                chosen = ~self._without(slot.item for slot in best)
                yield from self._boostable(_Retrieval(histories, matched_only=True, among=chosen))
                unseen = self._without(() if request.allow_seen else self._history.items)
                search = search._replace(among=unseen)
            yield from self._boostable(search)
            if not request.fill:
                return
            search = search._replace(matched_only=False, fills=True)
        yield from self._boostable(search)

    def _boostable(self, search: _Retrieval) -> Iterator[Stage]:
        """A pool for each combination of boosts, and then the items without a score, which no factor can move."""
        request, model = self._request, self._model
        if request.boosts:
            combinations: list[tuple[tuple[int, ...], Conditions, tuple[Conditions, ...]]] = [((), (), ())]
            for place, boost in enumerate(request.boosts):
                conditions = conditions_of(boost.where, model.stock, request.anchor)
                combinations = [
                    part
                    for boosts, met, failed in combinations
                    for part in (((*boosts, place), met + conditions, failed), (boosts, met, (*failed, conditions)))
                    if not place or self._filter.mask(*part[1:]).any()
                ]
            scored = search._replace(fills=False)
            # One round for all pools is often enough for a page.
            shared = self._retrieve(scored, self._mask(scored), self._depth, search.among is None)
            pools = [
                Pool(boosts, self._pool(scored, self._mask(scored, met, failed), shared))
                for boosts, met, failed in combinations
            ]
            strategy = model.strategy
            yield Stage(
                pools, self._tier if strategy.ranking == "longest" or strategy.default_rules == "complete" else None
            )
        yield Stage([Pool((), self._deepening(search, self._mask(search), set()))])

    def _tier(self, slot: Slot) -> int:
        """What a strategy ranks by before the score: the length of the rule, or whether it has a condition."""
        length = max((self._model.reasons.length(term[0]) for term in slot.terms), default=0)
        return length if self._model.strategy.ranking == "longest" else min(length, 1)

    def _mask(self, search: _Retrieval, also: Conditions = (), unless: tuple[Conditions, ...] = ()) -> Bools:
        mask = self._filter.mask(also, unless)
        return mask if search.among is None else mask[: len(search.among)] & search.among

    def _pool(self, search: _Retrieval, mask: Bools, shared: list[Slot]) -> Iterator[Slot]:
        """The pool's part of the shared round, and then its own rounds."""
        is_in = mask.data
        own = [slot for slot in shared if is_in[slot.code]]
        yield from own
        if len(shared) == self._depth:
            yield Slot(BOUND, shared[-1].score, "rule", shared[-1].terms)
            yield from self._deepening(search, mask, {slot.item for slot in own})

    def _deepening(self, search: _Retrieval, mask: Bools, given: set[str]) -> Iterator[Slot]:
        """All that a search finds, but for the items already given. Each further round goes deeper."""
        is_kept, depth = search.among is None, self._depth + len(given)
        for turn in count():
            if turn and depth > _DEEPEST_UNNARROWED:
                full = (Condition(name, frozenset(values), negated=True) for name, values in self.caps.full.items())
                mask = mask & self._model.inventory.meeting(tuple(full), slice(len(mask)))
                mask[self._model.inventory.codes_of(given, len(mask))] = False
                is_kept = False
            found = self._retrieve(search, mask, min(depth, len(mask)), is_kept)
            for slot in found:
                if slot.item not in given:
                    given.add(slot.item)
                    yield slot
            if len(found) < depth:
                return
            depth *= _DEEPENING

    def _without(self, items: Iterable[str]) -> Bools:
        mask = np.ones(len(self._filter.mask()), np.bool_)
        mask[self._model.inventory.codes_of(items, len(mask))] = False
        return mask

    def _live_rules(self, search: _Retrieval) -> LiveRules | None:
        """A live count has no condition, so it has no say where only rules with one may lead to an item."""
        rules, request = self._live.rules, self._request
        return rules.supported(request.min_support) if rules and request.live and not search.matched_only else None

    def _retriever(self, search: _Retrieval, mask: Bools, is_kept: bool) -> Retriever:
        is_kept, live = is_kept and self._filter.is_kept, self._live_rules(search)
        return self._model.retriever(self._request, mask, search.matched_only, search.fills, is_kept, live)

    def _retrieve(self, search: _Retrieval, mask: Bools, depth: int, is_kept: bool = True) -> list[Slot]:
        retriever = self._retriever(search, mask, is_kept)
        (joint, row), self._joint = self._joint, (None, 0)
        if joint is None or joint.retriever is not retriever or joint.depth != depth:
            joint = Round(self._model, retriever, depth, self._live_rules(search))
            row = joint.add(search.histories)
        slots = joint.slots(row)
        for slot in slots if search.by_anchor else ():
            slot.by_anchor = True
        if search.fills and len(slots) < depth:
            slots += islice(self._newer_items(mask, slots), depth - len(slots))
        return slots

    def _newer_items(self, mask: Bools, listed: Sequence[Slot]) -> Iterator[Slot]:
        """They end the fill, as nobody has taken them yet."""
        inventory = self._model.inventory
        newer = inventory.newer_items()
        newer = newer[newer < len(mask)]
        seen = () if self._request.allow_seen else self._history.items
        passed_over = {*(slot.code for slot in listed), *inventory.codes_of(seen, len(mask))}
        return (
            Slot(inventory.vocabulary[code], 0.0, "popular") for code in newer[mask[newer]] if code not in passed_over
        )


def slots_of_each(asked: Sequence[Candidates]) -> list[list[Slot]]:
    """Each list, up to the end of its page. Requests with the same filters begin with one call of retrieval."""
    rounds: dict[object, Round] = {}
    for candidates in asked if len(asked) > 1 else ():
        candidates.join(rounds)
    return [candidates.slots() for candidates in asked]
