"""One call of retrieval, for one history or for those of several requests, whose cost is mostly in the call."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, repeat
from typing import NamedTuple

import numpy as np

from whyrec.model.live import LiveReason, LiveRules
from whyrec.model.ranker import Ranker
from whyrec.model.slots import Term, shown
from whyrec.rfer.retrieval import REASONS, Histories, Retriever


class Ranking(NamedTuple):
    """The best items for one history. The other columns may run past `codes`."""

    codes: list[int]
    scores: list[float]
    matched: list[bool]
    terms: Iterator[tuple[Term, ...]]
    live: Iterable[LiveReason | None]


class Round:
    """Histories are added first. All are retrieved when the first ranking is asked for."""

    __slots__ = ("_columns", "_histories", "_live", "_ranker", "depth", "retriever")

    def __init__(self, ranker: Ranker, retriever: Retriever, depth: int, live: LiveRules | None) -> None:
        """`live` is the retriever's own."""
        self._ranker, self.retriever, self.depth, self._live = ranker, retriever, depth, live
        self._histories: list[Histories] = []

    def add(self, history: Histories) -> int:
        """Returns its row. It must have the `shape` of the others."""
        self._histories.append(history)
        return len(self._histories) - 1

    def ranking(self, row: int) -> Ranking:
        if self._histories:
            self._retrieve(_joined(self._histories))
            self._histories = []
        lengths, codes, scores, matched, numbers, contributions, sources, live = self._columns
        terms: Iterator[Term] = zip(numbers[row], contributions[row], strict=True)
        if sources:
            vocabulary = self._ranker.inventory.vocabulary
            terms = (
                term if code < 0 else (term[0], term[1], vocabulary[code])
                for term, code in zip(terms, sources[row], strict=True)
            )
        by_item = zip(*[terms] * REASONS, strict=True)
        return Ranking(
            codes[row][: lengths[row]], scores[row], matched[row], by_item, live[row] if live else repeat(None)
        )

    def _retrieve(self, histories: Histories) -> None:
        ranker, lists = self._ranker, self.retriever(histories, self.depth, REASONS)
        by_row, codes = (len(lists.lengths), -1), lists.items.tolist()
        self._columns = (
            lists.lengths.tolist(),
            codes,
            shown(lists.scores),
            lists.by_rule.tolist(),
            lists.reasons.reshape(by_row).tolist(),
            shown(lists.contributions.reshape(by_row)),
            ranker.antecedents(histories, lists).reshape(by_row).tolist() if ranker.kin else None,
            list(self._live.reasons_for(ranker.profiles(histories), codes)) if self._live else None,
        )


def shape(history: Histories) -> tuple[object, ...]:
    """What histories must have in common to be retrieved together."""
    return history.in_hand is None, history.types is None, history.times is None, history.sessions is None, history.now


def _joined(histories: list[Histories]) -> Histories:
    if len(histories) == 1:
        return histories[0]
    _, *columns, nows = zip(*histories, strict=True)
    starts = np.array([0, *accumulate(map(len, columns[0]))], np.int64)
    return Histories._make([starts, *(None if one[0] is None else np.concatenate(one) for one in columns), nows[0]])
