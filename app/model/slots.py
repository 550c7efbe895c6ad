"""A list is slots. One pure function arranges them; the answer, its explanation and its receipt only read them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from heapq import merge
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import ArrayLike

from whyrec.miners.catalog import NO_ITEM
from whyrec.model.answers import Source
from whyrec.model.live import LiveReason
from whyrec.model.requests import ListOptions

# A rule's number and its contribution. For an attribute rule, the item that meets its condition follows.
Term = tuple[int, float] | tuple[int, float, str]
BOUND = ""  # no id is empty


def shown(values: ArrayLike) -> list[Any]:
    """Scores with the fewest digits that tell them apart in 32 bits. orjson finds those far sooner than NumPy."""
    digits: list[Any] = orjson.loads(orjson.dumps(np.asarray(values, np.float32), option=orjson.OPT_SERIALIZE_NUMPY))
    return digits


@dataclass(slots=True)
class Slot:
    """An item in a list, or a candidate for one."""

    item: str
    score: float  # before boosts
    source: Source
    terms: Sequence[Term] = ()  # the largest contributions of trained rules
    boosts: Sequence[int] = ()  # which of the request's boosts apply
    by_anchor: bool = False  # the anchor alone scored it, without the history
    live: LiveReason | None = None
    code: int = NO_ITEM  # the inventory's, where retrieval found the item

    @property
    def is_scored(self) -> bool:
        return self.live is not None or bool(self.terms)


class Pool(NamedTuple):
    """Candidates that the same boosts apply to, in the order of retrieval.

    A slot whose item is BOUND only says that none after it ranks higher, so that those need not be retrieved yet.
    """

    boosts: Sequence[int]
    slots: Iterable[Slot]


class Stage(NamedTuple):
    """Candidates that all come before those of the next stage. Within it, `tier` outranks any score."""

    pools: Sequence[Pool]
    tier: Callable[[Slot], int] | None = None


class Caps:
    """What a list holds so far, and what `max_per` therefore leaves no room for."""

    __slots__ = ("_counts", "_limits", "_values", "full", "taken")

    def __init__(self, limits: Mapping[str, int], values: Callable[[str, str], Sequence[str]]) -> None:
        """`values` gives an item's values of an attribute."""
        self._limits, self._values = limits, values
        self._counts: dict[tuple[str, str], int] = {}
        self.taken: set[str] = set()
        self.full: dict[str, set[str]] = {name: set() for name in limits}

    def barring(self, item: str) -> tuple[str, str] | None:
        """An attribute and a value of this item's that is at its cap."""
        for name, full in self.full.items():
            for value in self._values(item, name):
                if value in full:
                    return name, value
        return None

    def take(self, item: str, anyway: bool = False) -> bool:
        """Count an item in, if there is room for it."""
        if self.full:
            if not anyway and self.barring(item):
                return False
            for name, limit in self._limits.items():
                for value in self._values(item, name):
                    count = self._counts[name, value] = self._counts.get((name, value), 0) + 1
                    if count >= limit:
                        self.full[name].add(value)
        self.taken.add(item)
        return True

    def admitted(self, slots: Iterable[Slot]) -> Iterator[Slot]:
        return (slot for slot in slots if slot.item not in self.taken and self.take(slot.item))


def arrange(
    stages: Iterable[Stage], options: ListOptions, pins: Mapping[int, str], rising: Iterable[str], caps: Caps
) -> Iterator[Slot]:
    """The whole list, from rank 1. It does not depend on how far it is read, so pages are stable.

    Boosts reorder the candidates of each stage, and caps then pass over those that there is no room for. Pins, given
    by rank, are placed whatever the caps, and count towards them. Rising items take the first page's last free places.
    """
    for item in pins.values():
        caps.take(item, anyway=True)
    ranked = caps.admitted(chain.from_iterable(_boosted(stage, options) for stage in stages))
    if options.trending:
        ranked = _with_trending(ranked, rising, options.trending, options.n - sum(at <= options.n for at in pins), caps)
    placed = 0
    for rank in sorted(pins):
        yield from islice(ranked, rank - 1 - placed)
        yield Slot(pins[rank], 0.0, "pinned")
        placed = rank
    yield from ranked


def _with_trending(
    ranked: Iterator[Slot], rising: Iterable[str], wanted: int, places: int, caps: Caps
) -> Iterator[Slot]:
    """An item that the ranking puts before the trending places keeps its better place, and its reasons."""
    wanted = min(wanted, places)
    yield from islice(ranked, places - wanted)
    trending = list(islice(caps.admitted(Slot(item, 0.0, "trending") for item in rising), wanted))
    yield from islice(ranked, wanted - len(trending))
    yield from trending
    yield from ranked


def _boosted(stage: Stage, options: ListOptions) -> Iterable[Slot]:
    """A pool's order holds under its common factor, so merging the pools is exact however large a boost is."""
    if len(stage.pools) == 1 and not stage.pools[0].boosts:
        return stage.pools[0].slots

    def keyed(place: int, pool: Pool) -> Iterator[tuple[int, float, int, Slot]]:
        factor = 1.0
        for boost in pool.boosts:
            factor *= options.boosts[boost].factor
        for slot in pool.slots:
            if slot.score <= 0:
                return
            slot.boosts = pool.boosts
            yield -stage.tier(slot) if stage.tier else 0, -slot.score * factor, place, slot

    return (slot for _, _, _, slot in merge(*map(keyed, range(len(stage.pools)), stage.pools)) if slot.item != BOUND)


def boosted(slot: Slot, options: ListOptions) -> tuple[float, list[float]]:
    """A slot's final score, and what each of its boosts adds to the score that the one before left."""
    score, added = slot.score, []
    for boost in slot.boosts:
        added.append(score * (options.boosts[boost].factor - 1))
        score += added[-1]
    score, *added = shown([score, *added])
    return score, added
