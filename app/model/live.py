"""One model's live counts at one moment: what they add to scores, and which items are rising."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from math import ceil
from sys import intern
from typing import Any, NamedTuple

import numpy as np
import orjson
from pydantic_core import to_json

from whyrec.miners.arrays import Float32s, Float64s, Int32s, Int64s, UInt32s
from whyrec.miners.histories import Additions, Profiles
from whyrec.model.inventory import Inventory
from whyrec.rfer.index import Index
from whyrec.rfer.kernels.live import live_additions
from whyrec.rfer.live.trust import SLOWER
from whyrec.rfer.live.votes import MOST_VOTES, MOST_VOTES_EACH, Tally, Votes
from whyrec.rfer.retrieval import Match

MOST_ITEMS = 500
_MOST_RISING = 2_000
_LEAST_GAIN = 1e-4
_TIE_BREAK = 1 - 2e-6
_TRENDING_SECONDS = 3_600
_SPANS = (900, 3_600, 6 * 3_600, 86_400, 7 * 86_400, 30 * 86_400, 365 * 86_400)


@dataclass
class LiveReason:
    """Of the `among` people in the last `seconds` of events, `people` had the item."""

    item: str
    contribution: float
    people: int
    among: int
    seconds: int

    @cached_property
    def fields(self) -> dict[str, Any]:
        """Those of a `Reason`."""
        return {
            "rule": blake2b(f"live\t{self.item}".encode(), digest_size=6).hexdigest(),
            "kind": "live",
            "seconds": self.seconds,
            "antecedent": [],
            "support": self.people,
            "confidence": round(self.people / self.among, 7),
            "contribution": self.contribution,
        }

    @cached_property
    def json(self) -> orjson.Fragment:
        return orjson.Fragment(to_json(self.fields))


class LiveRules:
    """Live counts as a term of retrieval. Each is a rule without a condition, for any item outside the history."""

    def __init__(self, ids: Sequence[str], codes: UInt32s, gains: Float32s, counts: Int64s, scales: Float32s) -> None:
        """`codes` ascend, and `counts` has a row for each, with the counts of a `LiveReason`."""
        self._ids, self._codes, self._gains, self._counts, self._scales = ids, codes, gains, counts, scales
        self.shrink()

    def shrink(self) -> None:
        """Let go of what can be worked out again."""
        self._reasons: dict[float, dict[int, LiveReason]] = {}  # by scale and code
        self._places: dict[int, int] = {}
        self._narrowed: tuple[int, LiveRules | None] = 0, None  # for the last min_support

    def supported(self, min_support: int) -> "LiveRules":
        if min_support <= 2:
            return self
        if (narrowed := self._narrowed)[0] != min_support:
            kept = self._counts[:, 0] >= min_support
            rules = LiveRules(self._ids, self._codes[kept], self._gains[kept], self._counts[kept], self._scales)
            narrowed = self._narrowed = min_support, rules
        return narrowed[1] or self

    def additions(self, profiles: Profiles) -> Additions:
        starts, own, windows = profiles[:3]
        return Additions(*live_additions(starts, windows, own, self._codes, self._gains, self._scales))

    def reasons(self, profiles: Profiles, items: Int32s, count: int) -> None:
        """They come from `reasons_for`, as a slot keeps its live count even where three rules add more."""

    def matches(self, profiles: Profiles, item: int) -> list[Match]:
        return []

    def reasons_for(self, profiles: Profiles, lists: list[list[int]]) -> Iterator[list[LiveReason | None]]:
        """Beside the codes that are listed for each history."""
        items, starts, longest = profiles.items.data, profiles.starts.tolist(), len(self._scales) - 1
        places = self._places = self._places or {code: place for place, code in enumerate(self._codes.tolist())}
        for codes, start, end, window in zip(lists, starts, starts[1:], profiles.windows.tolist(), strict=False):
            scale = self._scales.item(min(end - window, longest))
            known = self._reasons.setdefault(scale, {})
            found = [
                known.get(one) or known.setdefault(one, self._reason(places[one], scale)) if one in places else None
                for one in codes
            ]
            for own in set(codes).intersection(items[start:end]):
                found[codes.index(own)] = None
            yield found

    def _reason(self, place: int, scale: float) -> LiveReason:
        contribution = float(str(self._gains[place] * np.float32(scale)))  # with the fewest digits
        return LiveReason(self._ids[self._codes.item(place)], contribution, *self._counts[place].tolist())


class LiveCounts(NamedTuple):
    rules: LiveRules | None = None
    rising: Sequence[str] = ()  # the fastest first
    mark: int = 0  # the number of the last event that was counted


NO_LIVE = LiveCounts()


def live_rules(
    index: Index, inventory: Inventory, votes: Votes, ids: Sequence[str], fewest: int, trained: int = 0
) -> LiveRules | None:
    """`ids` lie beside the votes, of which training saw the first `trained`. Newer items get codes in the inventory."""
    if index.trust is None:
        return None
    tally = Tally(votes.take(slice(trained, None)), max(fewest, 2))
    names = [ids[row] for row in (tally.rows + trained).tolist()]
    gains = index.trust.gains(tally, _codes(index, names))
    best = _best(np.where(gains >= _LEAST_GAIN, gains, 0), names, inventory, MOST_ITEMS)
    # Ties would go by code, and the codes of newer items differ between replicas.
    steps = _TIE_BREAK ** np.arange(len(best))
    gains[best] = np.minimum.accumulate(gains[best] / steps) * steps
    inventory.admit([names[place] for place in best])
    if not (coded := sorted((inventory.codes[names[at]], at) for at in best if names[at] in inventory.codes)):
        return None
    codes, places = np.array(coded).T
    whole = Tally(votes, max(fewest, 2)) if trained else tally
    spans = _spans(whole, index.trust.half_life.item() * SLOWER, len(votes.items) >= MOST_VOTES)
    counts = _shown_counts(whole, np.searchsorted(whole.items, tally.items[places]), spans, max(fewest, 2))
    return LiveRules(
        inventory.vocabulary,
        codes.astype(np.uint32),
        gains[places].astype(np.float32),
        counts,
        index.trust.scales.copy(),
    )


def rising_items(index: Index, inventory: Inventory, votes: Votes, ids: Sequence[str], fewest: int) -> list[str]:
    """By the people who chose them in the last hour, less those that their share in training predicts."""
    tally = Tally(votes, fewest)
    names, people = [ids[row] for row in tally.rows.tolist()], tally.within(_TRENDING_SECONDS)
    people[[place for place, name in enumerate(names) if name in inventory.excluded]] = 0
    codes = _codes(index, names)
    expected = np.where(codes < 0, 0, index.item_supports[codes]) * (people.sum() / index.item_supports.sum())
    best = _best((people - expected) * (people >= fewest), names, inventory, _MOST_RISING)
    return [intern(names[place]) for place in best]  # Hundreds of such lists are kept.


def _codes(index: Index, names: Sequence[str]) -> Int64s:
    codes = index.codes
    return np.array([codes.get(name, -1) for name in names], np.int64)


def _best(values: Float64s, names: Sequence[str], inventory: Inventory, most: int) -> list[int]:
    """The places of the highest positive values. An item that training excluded would look like a new one."""
    room = most + len(inventory.excluded)
    lowest = np.partition(values, -room)[-room] if len(values) > room else 0
    places = np.flatnonzero((values > 0) & (values >= lowest))
    ranked = sorted(
        zip((-values[places]).tolist(), (names[at] for at in places.tolist()), places.tolist(), strict=True)
    )
    return [place for _, name, place in ranked if name not in inventory.excluded][:most]


def _spans(tally: Tally, shortest: float, is_full: bool) -> list[int]:
    """The stretches that a count may be shown for. The last holds every vote."""
    spans = [span for span in _SPANS if span >= shortest]
    if is_full:  # older votes were dropped, so a longer stretch would be undercounted
        reach = ceil(np.median(tally.ages[: 2 * MOST_VOTES_EACH + 1]))
        spans = [*(span for span in spans if span < reach), max(reach, 1)]
    return [*spans, max(ceil(tally.ages.max()), 1)]


def _shown_counts(tally: Tally, places: Int64s, spans: Sequence[int], fewest: int) -> Int64s:
    """Each item's count for the first of the spans in which enough people had it."""
    counts = np.zeros((len(places), 3), np.int64)
    for span in spans:
        if (is_open := counts[:, 0] < fewest).any():
            counts[is_open, 0] = tally.within(span)[places[is_open]]
            counts[is_open, 1:] = tally.everyone_within(span), span
    return counts
