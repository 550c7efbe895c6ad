"""Lists for one history or a batch. Serving, batch files, explanations and evaluation all come through here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from types import ModuleType
from typing import Literal, NamedTuple

import numpy as np

from whyrec.miners.arrays import Bools, Int32s, Int64s
from whyrec.miners.catalog import NO_ITEM
from whyrec.miners.sessions import Sessions
from whyrec.miners.shards import MapShards
from whyrec.rfer import layout, rules
from whyrec.rfer.index import NO_AGE, NO_RULE, Index, frozen
from whyrec.rfer.layout import Criteria, Lists, Ranks
from whyrec.rfer.strategy import Strategy

__all__ = ["NO_FILTERS", "REASONS", "Filters", "Histories", "Lists", "Match", "Retriever", "ranks", "recommend"]

REASONS = 3  # the contributions that a list shows for an item
_RANKINGS = {"best": layout.BEST, "longest": layout.LONGEST, "sum": layout.SUM}
_DEFAULT_RULES = {"off": layout.OFF, "complete": layout.COMPLETE, "add": layout.ADD}
_WHOLE_HISTORY = 2**31
_ITEMS_PER_SHARD = 8_192


class Histories(NamedTuple):
    """Item codes, oldest first, none twice. An unknown item is NO_ITEM: it keeps its place and matches nothing."""

    starts: Int64s
    items: Int32s

    @classmethod
    def of(cls, index: Index, histories: Iterable[Sequence[str]]) -> "Histories":
        """From ids. A repeated item counts once, at its latest place."""
        code_of = index.codes.get
        starts, items = [0], []
        for history in histories:
            items += [code_of(item, NO_ITEM) for item in reversed(dict.fromkeys(reversed(history)))]
            starts.append(len(items))
        return cls(np.array(starts, np.int64), np.array(items, np.int32))

    @classmethod
    def of_sessions(cls, index: Index, sessions: Sessions) -> "Histories":
        """From sessions with a vocabulary of their own, such as `interactions.sessions(keep="last")`."""
        codes = np.array([index.codes.get(item, NO_ITEM) for item in sessions.vocabulary], np.int32)
        return cls(sessions.starts.astype(np.int64), codes[sessions.items])


class Filters(NamedTuple):
    """They apply before the top n is taken, so that lists stay full."""

    allowed_items: Bools | None = None  # by item code; it binds the fill too
    blocked_rules: Int64s | None = None  # rule numbers, ascending
    allow_seen: bool = False
    min_score: float | None = None
    min_support: int = 0  # of a rule
    matched_only: bool = False  # default rules list no item by themselves


NO_FILTERS = Filters()


class Match(NamedTuple):
    """A rule that leads from a history to one item."""

    rule: int  # its number
    age: int  # NO_AGE for a default rule
    contribution: float
    ignored: Literal["weaker", "outside_window", "blocked", "min_support"] | None  # why it is no part of the score


@cache
def _list_kernels() -> ModuleType:
    from whyrec.rfer.kernels import lists

    return lists


def window_of(index: Index, strategy: Strategy) -> int:
    """How many of a history's latest items rules may match."""
    if strategy.history == "all":
        return _WHOLE_HISTORY
    return int(index.antecedents.shape[1]) if strategy.history == "rule" else strategy.history


class Retriever:
    """An index with a strategy, filters and a fill. Keep one to spare each request the work of preparing them."""

    def __init__(
        self, index: Index, strategy: Strategy, filters: Filters = NO_FILTERS, fill: Int32s | None = None
    ) -> None:
        rules_are_in_rank_order = index.age_weights.size == 1 and strategy.default_rules != "add"
        # An item can lose its place to a longer rule that then falls below min_score.
        listed_items_stay = strategy.ranking != "longest" or filters.min_score is None
        self.index = index
        self._criteria = Criteria(
            window=window_of(index, strategy),
            ranking=_RANKINGS[strategy.ranking],
            default_rules=_DEFAULT_RULES[strategy.default_rules],
            stops_early=rules_are_in_rank_order and listed_items_stay,
            allow_seen=bool(filters.allow_seen),
            matched_only=bool(filters.matched_only),
            min_score=-np.inf if filters.min_score is None else float(filters.min_score),
            min_support=int(filters.min_support),
            allowed_items=_ALL_ITEMS if filters.allowed_items is None else frozen(filters.allowed_items, np.bool_),
            blocked_rules=_NO_RULES if filters.blocked_rules is None else frozen(filters.blocked_rules, np.int64),
            fill=_NO_FILL if fill is None else frozen(fill, np.int32),
        )

    def __call__(self, histories: Histories, n: int, reasons: int = 0, map_shards: MapShards | None = None) -> Lists:
        count = len(histories.starts) - 1
        lists = Lists(
            lengths=np.empty(count, np.int32),
            items=np.empty((count, n), np.int32),
            scores=np.empty((count, n), np.float32),
            by_rule=np.empty((count, n), np.bool_),
            reasons=np.empty((count, n, reasons), np.int32),
            contributions=np.empty((count, n, reasons), np.float32),
        )
        self.run(_list_kernels().rank_histories, histories, lists, map_shards)
        return lists

    def matches(self, history: Histories, item: int) -> list[Match]:
        """The item's rules that one history matches, best first. Those that are not ignored add up to its score."""
        from whyrec.rfer.kernels.matches import rules_for_item

        index, criteria = self.index, self._criteria
        table, space = layout.prepared(index)
        found = space.matches[: rules_for_item(table, space, history.items, item)].astype(np.int64)
        if criteria.default_rules != layout.OFF and table.default_rules[item] != NO_RULE:
            found = np.vstack([found, [table.default_rules[item], NO_AGE, 0]])
        numbers, ages, lengths = found.T
        scores = rules.contributions(index, numbers, ages).astype(np.float32)
        tiers = lengths if criteria.ranking == layout.LONGEST else np.zeros_like(lengths)
        order = np.lexsort([numbers, lengths, -index.supports[numbers].astype(np.int64), -scores, -tiers])
        numbers, ages, scores = numbers[order], ages[order], scores[order]
        stops = {
            "outside_window": ages >= criteria.window,
            "blocked": np.isin(numbers, criteria.blocked_rules),
            "min_support": index.supports[numbers] < criteria.min_support,
        }
        conditional = ~np.any(list(stops.values()), axis=0) & (ages != NO_AGE)
        stops["weaker"] = np.where(
            ages == NO_AGE,
            criteria.default_rules == layout.COMPLETE and conditional.any(),
            (np.cumsum(conditional) > 1) & (criteria.ranking != layout.SUM),
        )
        ignored = [why or None for why in np.select(list(stops.values()), list(stops), "").tolist()]
        return list(map(Match, numbers.tolist(), ages.tolist(), scores.tolist(), ignored))

    def run(
        self, kernel: Callable[..., None], histories: Histories, output: Lists | Ranks, map_shards: MapShards | None
    ) -> None:
        def run_shard(_: None, shard: tuple[int, int]) -> None:
            table, space = layout.prepared(self.index)
            kernel(table, self._criteria, space, *histories, output, *shard)

        count = len(histories.starts) - 1
        if map_shards is None:
            return run_shard(None, (0, count))
        # Each history counts as an item too, so that empty ones are shared out.
        work = histories.starts + np.arange(count + 1)
        cuts = np.searchsorted(work, np.arange(work[0], work[-1], _ITEMS_PER_SHARD))
        replace(map_shards, scheduler=None)(run_shard, None, list(pairwise(np.unique([*cuts, count]).tolist())))
        return None


_ALL_ITEMS = frozen(np.empty(0), np.bool_)
_NO_RULES = frozen(np.empty(0), np.int64)
_NO_FILL = frozen(np.empty(0), np.int32)


def recommend(
    index: Index,
    histories: Histories,
    strategy: Strategy,
    n: int,
    filters: Filters = NO_FILTERS,
    fill: Int32s | None = None,
    reasons: int = 0,
    map_shards: MapShards | None = None,
) -> Lists:
    """The top n for each history, with up to `reasons` rules an item. Items of `fill` complete a short list."""
    return Retriever(index, strategy, filters, fill)(histories, n, reasons, map_shards)


def ranks(
    index: Index,
    histories: Histories,
    strategy: Strategy,
    starts: Int64s,
    items: Int32s,
    map_shards: MapShards | None = None,
) -> tuple[Int64s, Int64s]:
    """Where `items[starts[h]:starts[h + 1]]` come in the full ranking for history h, and each ranking's length.

    Ranks count from 0. An item that is unknown, seen or without a score gets -1.
    """
    from whyrec.rfer.kernels.ranks import find_ranks

    empty = np.empty(len(items), np.int64), np.empty(len(starts) - 1, np.int64)
    asked = Ranks(frozen(starts, np.int64), frozen(items, np.int32), *empty)
    Retriever(index, strategy).run(find_ranks, histories, asked, map_shards)
    return asked.ranks, asked.scored
