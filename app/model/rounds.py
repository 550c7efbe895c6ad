"""One call of retrieval, for one history or for those of several requests, whose cost is mostly in the call."""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise, repeat

import numpy as np

from whyrec.miners.arrays import Bools
from whyrec.miners.catalog import NO_ITEM
from whyrec.model.answers import Source
from whyrec.model.live import LiveRules
from whyrec.model.ranker import Ranker
from whyrec.model.slots import Slot, Term, shown
from whyrec.rfer.index import NO_RULE
from whyrec.rfer.retrieval import REASONS, Histories, Lists, Retriever

_SOURCES: tuple[Source, Source] = "popular", "rule"


def is_by_rule(lists: Lists, default_rules: int) -> Bools:
    """For each place, whether rules with a condition carry the score: one matched, and popularity is at most half."""
    is_outweighed = (lists.reasons[..., 0] < default_rules) & (2 * lists.contributions[..., 0] > lists.scores)
    return lists.by_rule & ~is_outweighed


def _outweighs(terms: Sequence[Term], default_rules: int, live: float, score: float) -> bool:
    """`is_by_rule` for an item with a live count, which goes with its popularity."""
    matched, popular = False, live
    for term in terms:
        if term[0] >= default_rules:
            matched = True
        else:
            popular += term[1]
    return matched and 2 * popular <= score


class Round:
    """Histories are added first. All are retrieved when the first one's slots are asked for."""

    __slots__ = ("_histories", "_live", "_ranker", "_slots", "_starts", "depth", "retriever")

    def __init__(self, ranker: Ranker, retriever: Retriever, depth: int, live: LiveRules | None) -> None:
        """`live` is the retriever's own."""
        self._ranker, self.retriever, self.depth, self._live = ranker, retriever, depth, live
        self._histories: list[Histories] = []

    def add(self, history: Histories) -> int:
        """Returns its row. It must have the `shape` of the others."""
        self._histories.append(history)
        return len(self._histories) - 1

    def slots(self, row: int) -> list[Slot]:
        """The best items for one history."""
        if self._histories:
            self._retrieve(_joined(self._histories))
            self._histories = []
        return self._slots[self._starts[row] : self._starts[row + 1]]

    def _retrieve(self, histories: Histories) -> None:
        """Slots are made a column at a time, for all histories at once."""
        ranker, lists = self._ranker, self.retriever(histories, self.depth, REASONS)
        vocabulary, default_rules = ranker.inventory.vocabulary, ranker.default_rule_count
        listed, counted = lists.items != NO_ITEM, lists.reasons != NO_RULE
        terms: list[Term] = [*zip(lists.reasons[counted].tolist(), shown(lists.contributions[counted]), strict=True)]
        if ranker.kin:
            antecedents = ranker.antecedents(histories, lists)[counted]
            places = (antecedents != NO_ITEM).nonzero()[0]
            for place, code in zip(places.tolist(), antecedents[places].tolist(), strict=True):
                terms[place] += (vocabulary[code],)
        codes, ends = lists.items[listed].tolist(), counted.cumsum().reshape(counted.shape)[listed, -1].tolist()
        items = [vocabulary[code] for code in codes]
        sources = [_SOURCES[by_rule] for by_rule in is_by_rule(lists, default_rules)[listed].tolist()]
        own_terms = [terms[begin:end] for begin, end in pairwise([0, *ends])]
        unset = repeat(()), repeat(False), repeat(None)
        self._slots = list(map(Slot, items, shown(lists.scores[listed]), sources, own_terms, *unset, codes))
        self._starts = [0, *accumulate(lists.lengths.tolist())]
        if self._live:
            by_history = [codes[begin:end] for begin, end in pairwise(self._starts)]
            counts = chain.from_iterable(self._live.reasons_for(ranker.profiles(histories), by_history))
            for slot, live in zip(self._slots, counts, strict=True):
                if live is not None:
                    slot.live = live
                    slot.source = _SOURCES[_outweighs(slot.terms, default_rules, live.contribution, slot.score)]


def shape(history: Histories) -> tuple[object, ...]:
    """What histories must have in common to be retrieved together."""
    return history.in_hand is None, history.types is None, history.times is None, history.sessions is None, history.now


def _joined(histories: list[Histories]) -> Histories:
    if len(histories) == 1:
        return histories[0]
    _, *columns, nows = zip(*histories, strict=True)
    starts = np.array([0, *accumulate(map(len, columns[0]))], np.int64)
    return Histories._make([starts, *(None if one[0] is None else np.concatenate(one) for one in columns), nows[0]])
