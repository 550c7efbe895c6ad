"""Items that a fold hides from the attribute rules. They stand in for items that are added after a training."""

from dataclasses import replace

import numpy as np

from whyrec.miners.arrays import Int64s, ranges
from whyrec.miners.blend.attributes.evidence import gather_attribute_evidence
from whyrec.miners.blend.attributes.expansion import WINDOW
from whyrec.miners.blend.attributes.items import lots_of
from whyrec.miners.blend.folds import ValidationFold
from whyrec.miners.blend.loss import Examples
from whyrec.miners.blend.pairs import Evidence
from whyrec.miners.shards import MapShards, running_total

_SHARE, _MOST_ITEMS = 0.1, 1_000  # that one fold hides
_EXAMPLES, _HISTORY = 48, 10


class Hiding:
    """A fold's attribute rules without some items, and its held sessions that have both mined items and new ones.

    Each fold's `number` hides other items. An item that the fold had not mined anyway is new too.
    """

    def __init__(self, number: int, fold: ValidationFold, pairs: Evidence, map_shards: MapShards) -> None:
        log, vocabulary = fold.log, fold.log.source.vocabulary
        self.items = lots_of(vocabulary) % round(max(1 / _SHARE, len(vocabulary) / _MOST_ITEMS)) == number
        self.evidence = gather_attribute_evidence(log.source, pairs, map_shards, hidden=self.items)
        members = self.evidence.members
        cold = members._replace(spans=members.spans * (np.arange(len(members.spans)) % 2 == 0))
        self.cold_only = replace(self.evidence, members=cold)

        owners = np.repeat(np.arange(len(fold.held)), fold.reach)
        items = log.items[ranges(log.starts[fold.held], fold.reach)]
        firsts = np.sort(np.unique(owners * len(vocabulary) + items, return_index=True)[1])
        owners, items = owners[firsts], items[firsts]
        is_new = self.evidence.supports[items] == 0
        self._ordered, self._items = log.source.ordered, (items[~is_new], items[is_new])
        self._starts = [
            running_total(np.bincount(owners[part], minlength=len(fold.held))) for part in (~is_new, is_new)
        ]
        self._sessions = np.flatnonzero(np.diff(self._starts).all(axis=0))
        self.has_examples = len(self._sessions) > 0

    def pages(self, random: np.random.Generator) -> Examples:
        """One new item leads to the session's mined items."""
        known, (starts, new) = self._draw(random)
        chosen = new[random.integers(starts[:-1], starts[1:])]
        return Examples.of(np.arange(len(starts)), chosen, *known, WINDOW)

    def placements(self, random: np.random.Generator) -> Examples:
        """Some of the session's mined items lead to its new ones."""
        (starts, known), new = self._draw(random)
        if not self._ordered:
            known = known[np.argsort(np.repeat(starts[:-1], np.diff(starts)) + random.random(len(known)))]
        return Examples.of(starts, known, *new, _HISTORY)

    def _draw(self, random: np.random.Generator) -> list[tuple[Int64s, np.ndarray]]:
        """The mined and the new items of some sessions, with their offsets."""
        sessions, parts = random.choice(self._sessions, _EXAMPLES), []
        for starts, items in zip(self._starts, self._items, strict=True):
            lengths = starts[sessions + 1] - starts[sessions]
            parts.append((running_total(lengths), items[ranges(starts[sessions], lengths)]))
        return parts
