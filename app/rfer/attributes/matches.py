"""The attribute rules that histories match, as a term of retrieval."""

import threading
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Bools, Float32s, Int32s, Int64s
from whyrec.miners.blend.attributes import expansion
from whyrec.miners.blend.attributes.expansion import CHANNELS, WINDOW, Firings
from whyrec.miners.histories import Additions, Profiles
from whyrec.miners.shards import running_total
from whyrec.rfer.attributes.kin import Kin
from whyrec.rfer.kernels.attributes import find_antecedents, note_reasons
from whyrec.rfer.retrieval import Filters, Lists, Match


class Partings(NamedTuple):
    """The pairs of items between which no rule may lead. They go by id, as an item may get its code later."""

    others: Mapping[str, Set[str]]
    vocabulary: Sequence[str]
    codes: Mapping[str, int]

    def of(self, item: int) -> list[int]:
        others = self.others.get(self.vocabulary[item], ()) if item >= 0 else ()
        return [self.codes[other] for other in others if other in self.codes]


class _Matched(NamedTuple):
    profiles: Profiles
    firings: Firings
    additions: Additions
    begins: Int64s  # [firings + 1], offsets into the additions


_latest = threading.local()  # what `additions` has matched, until `reasons` takes it


class AttributeMatcher:
    """A rule's number is its place among the attribute rules, plus the length of the index."""

    def __init__(self, kin: Kin, filters: Filters, partings: Partings | None = None) -> None:
        self._kin, self._first, self._min_support = kin, len(kin.index), filters.min_support
        self._item_count = len(kin.index.vocabulary if filters.allowed_items is None else filters.allowed_items)
        blocked = np.empty(0, np.int64) if filters.blocked_rules is None else filters.blocked_rules
        self._blocked = blocked[np.searchsorted(blocked, self._first) :] - self._first
        self._partings = partings if partings and partings.others else None

    def additions(self, profiles: Profiles) -> Additions:
        matched = self._match(profiles)
        if self._partings or self._min_support or len(self._blocked):
            matched = self._filtered(matched)
        _latest.matched = matched
        return matched.additions

    def reasons(self, profiles: Profiles, items: Int32s, count: int) -> tuple[Int32s, Float32s]:
        """It follows `additions` for the same profiles, on the same thread."""
        matched, _latest.matched = _latest.matched, None
        assert matched.profiles is profiles
        numbers, contributions = np.empty((*items.shape, count), np.int32), np.empty((*items.shape, count), np.float32)
        _, firings, added, begins = matched
        note_reasons(
            firings.starts,
            firings.rules,
            begins,
            added.items,
            added.values,
            self._first,
            self._item_count,
            items,
            numbers,
            contributions,
        )
        return numbers, contributions

    def matches(self, profiles: Profiles, item: int) -> list[Match]:
        """A rule that a `between` block stops for only some items of the history comes twice, once for each part."""
        matched, found = self._match(profiles), []
        firings, places = matched.firings, np.flatnonzero(matched.additions.items == item)
        parted = self._partings.of(item) if self._partings else []
        for place, firing in zip(places, np.searchsorted(matched.begins, places, "right") - 1, strict=True):
            rule = int(firings.rules[firing])
            ignored = "min_support" if self._kin.rules.supports[rule] < self._min_support else None
            links = firings.links[:, 0] == firings.conditions[firing]
            is_parted = np.isin(firings.links[:, 1], parted)
            for own, why in (
                (links & ~is_parted, "blocked" if rule in self._blocked else ignored),
                (links & is_parted, "blocked"),
            ):
                if own.any():
                    is_whole = (own == links).all()
                    contribution = (
                        matched.additions.values[place] if is_whole else self._part(firings, firing, own, item)
                    )
                    _, latest, age = firings.links[own][-1].tolist()
                    found.append(Match(self._first + rule, age, float(contribution), why, antecedent=latest))  # type: ignore[arg-type]
        return found

    def _match(self, profiles: Profiles) -> _Matched:
        kin, rules = self._kin, self._kin.rules
        # Gains are widened before values and members name a new item, so they are read after them.
        values, members, gains = kin.values.rows, kin.members.rows, kin.gains
        firings = expansion.fire(profiles, rules.starts, values, rules.item_supports, gains, rules.age_weights)
        strengths = rules.strengths.take(firings.rules, axis=0)
        expanded = expansion.expand(
            profiles, firings, rules.shape_starts, rules.consequents, strengths, members, gains[: self._item_count]
        )
        return _Matched(profiles, firings, *expanded)

    def _part(self, firings: Firings, firing: int, links: Bools, item: int) -> np.float32:
        """What a firing adds to an item through only these links."""
        strengths = self._kin.rules.strengths[firings.rules[firing]]
        return np.float32((firings.shares[links].sum(axis=0) * strengths * self._kin.gains[item, CHANNELS:]).sum())

    def _filtered(self, matched: _Matched) -> _Matched:
        profiles, firings, (starts, items, values), begins = matched
        counts = (self._kin.rules.supports[firings.rules] >= self._min_support) & ~np.isin(firings.rules, self._blocked)
        is_changed = self._partings is not None and self._part_items(matched, self._partings)
        if counts.all() and not is_changed:
            return matched
        kept = np.repeat(counts, np.diff(begins)) & (values > 0)
        before = running_total(kept)
        return _Matched(profiles, firings, Additions(before[starts], items[kept], values[kept]), before[begins])

    def _part_items(self, matched: _Matched, partings: Partings) -> bool:
        """Take out of the additions what passes between two parted items. Returns whether any did."""
        profiles, firings, (starts, items, values), begins = matched
        is_changed = False
        for history, end in enumerate(profiles.starts[1:].tolist()):
            window = profiles.items[max(profiles.starts[history], end - WINDOW) : end].tolist()
            for item in {other for own in window for other in partings.of(own)}:
                places = starts[history] + np.flatnonzero(items[starts[history] : starts[history + 1]] == item)
                is_parted = np.isin(firings.links[:, 1], partings.of(item))
                for place, firing in zip(places, np.searchsorted(begins, places, "right") - 1, strict=True):
                    links = firings.links[:, 0] == firings.conditions[firing]
                    if (links & is_parted).any():
                        values[place], is_changed = self._part(firings, firing, links & ~is_parted, item), True
        return is_changed


def antecedents(kin: Kin, partings: Partings, profiles: Profiles, lists: Lists) -> Int32s:
    """Beside the lists' reasons: the latest item that meets an attribute rule's condition, or else NO_ITEM."""
    rules, found, own = kin.rules, np.empty_like(lists.reasons), profiles.items.tolist() if partings.others else ()
    parted = np.array(sorted({item << 32 | other for item in own for other in partings.of(item)}), np.int64)
    find_antecedents(
        profiles,
        rules.starts,
        kin.values.rows,
        rules.item_supports,
        parted,
        len(kin.index),
        lists.items,
        lists.reasons,
        found,
    )
    return found
