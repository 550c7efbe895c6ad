"""Lists for one history or a batch. Serving, batch files, explanations and evaluation all come through here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal, NamedTuple, Protocol

import numpy as np

from whyrec.miners.arrays import Bools, Float32s, Int32s, Int64s
from whyrec.miners.catalog import AGAIN, ANY, NO_ITEM, REORDER, TYPED
from whyrec.miners.histories import Additions, Profiles, joined
from whyrec.miners.shards import MapShards
from whyrec.rfer import layout, rules
from whyrec.rfer.histories import Histories
from whyrec.rfer.index import NO_AGE, NO_RULE, Index, frozen
from whyrec.rfer.kernels.lists import merge_reasons, rank_histories
from whyrec.rfer.kernels.ranks import find_ranks
from whyrec.rfer.kernels.scores import rules_for_item
from whyrec.rfer.layout import Criteria, Lists, Query, Ranks
from whyrec.rfer.strategy import Strategy

__all__ = ["NO_FILTERS", "REASONS", "Filters", "Histories", "Lists", "Match", "Retriever", "ScoreTerm", "recommend"]

REASONS = 3  # the contributions that a list shows for an item
_RANKINGS = {"best": layout.BEST, "longest": layout.LONGEST, "sum": layout.SUM}
_DEFAULT_RULES = {"off": layout.OFF, "complete": layout.COMPLETE, "add": layout.ADD}
_ALLOW_SEEN = {False: layout.NONE_SEEN, None: layout.EARNED, True: layout.ALL_SEEN}
_WHOLE_HISTORY = 2**31
_ITEMS_PER_SHARD = 8_192
_ITEMS_PER_SHARD_WITH_TERMS = 512  # their additions, thousands for each history, stay in memory


class Filters(NamedTuple):
    """They apply before the top n is taken, so that lists stay full."""

    allowed_items: Bools | None = None  # by item code; it binds the fill too
    blocked_rules: Int64s | None = None  # rule numbers, ascending
    allow_seen: bool | None = False  # None lists an item that is not in hand if an `again` rule counts for it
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
    times: int | None = None  # for an `again` rule: how often the history had the item
    days: float | None = None  # and how long ago it last did, where that is known
    antecedent: int = NO_ITEM  # for an attribute rule: the latest item of the history that meets its condition


class ScoreTerm(Protocol):
    """Rules that lie outside the index, and add to sums. Their numbers begin at its length.

    A term applies blocks and min_support itself, and leads to no item of the history.
    """

    def additions(self, profiles: Profiles) -> Additions: ...

    def reasons(self, profiles: Profiles, items: Int32s, count: int) -> tuple[Int32s, Float32s] | None:
        """For `items` [histories, n]: the `count` rules that add most to each, then NO_RULE, and what they add."""

    def matches(self, profiles: Profiles, item: int) -> list[Match]:
        """All its rules that lead from one history to the item."""


def window_of(index: Index, strategy: Strategy) -> int:
    """How many of a history's latest items rules may match."""
    if strategy.history == "all":
        return _WHOLE_HISTORY
    return int(index.antecedents.shape[1]) if strategy.history == "rule" else strategy.history


class Retriever:
    """An index with a strategy, filters and a fill. Keep one to spare each request the work of preparing them."""

    def __init__(
        self,
        index: Index,
        strategy: Strategy,
        filters: Filters = NO_FILTERS,
        fill: Int32s | None = None,
        terms: Sequence[ScoreTerm] = (),
    ) -> None:
        rules_are_in_rank_order = (
            index.age_weights.size == 1 and strategy.default_rules != "add" and not index.recurrences
        )
        # An item can lose its place to a longer rule that then falls below min_score.
        listed_items_stay = strategy.ranking != "longest" or filters.min_score is None
        self.index, self._terms = index, terms if strategy.ranking == "sum" else ()
        self._item_count = len(index.vocabulary if filters.allowed_items is None else filters.allowed_items)
        self._criteria = Criteria(
            window=window_of(index, strategy),
            ranking=_RANKINGS[strategy.ranking],
            default_rules=_DEFAULT_RULES[strategy.default_rules],
            stops_early=rules_are_in_rank_order and listed_items_stay,
            allow_seen=_ALLOW_SEEN[filters.allow_seen],
            matched_only=bool(filters.matched_only),
            min_score=-np.inf if filters.min_score is None else float(filters.min_score),
            # An `again` rule with a support of 0 rests on the history's own count, which is at least 1.
            min_support=int(filters.min_support) if filters.min_support > 1 else 0,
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
        self.run(rank_histories, histories, lists, map_shards)
        return lists

    def ranks(
        self, histories: Histories, starts: Int64s, items: Int32s, map_shards: MapShards | None = None
    ) -> tuple[Int64s, Int64s]:
        """Where `items[starts[h]:starts[h + 1]]` come in the full ranking for history h, and each ranking's length.

        Ranks count from 0. An item that is unknown, seen or without a score gets -1.
        Of the filters, only allow_seen bars items.
        """
        empty = np.empty(len(items), np.int64), np.empty(len(starts) - 1, np.int64)
        asked = Ranks(frozen(starts, np.int64), frozen(items, np.int32), *empty)
        self.run(find_ranks, histories, asked, map_shards)
        return asked.ranks, asked.scored

    def matches(self, history: Histories, item: int) -> list[Match]:
        """The item's rules that one history matches, best first. Those that are not ignored add up to its score."""
        index, criteria, profiles = self.index, self._criteria, history.profiles(self.index, _WHOLE_HISTORY)
        table, space = layout.prepared(index, self._item_count)
        query = Query(*profiles[:5], history.weights(index, profiles), *_NO_ADDITIONS)
        count, factor = rules_for_item(table, criteria, space, query, item)
        found, weights = space.matches[:count].astype(np.int64), space.weights[:count]
        if criteria.default_rules != layout.OFF and table.default_rules[item] != NO_RULE:
            found, weights = np.vstack([found, [table.default_rules[item], NO_AGE, 0]]), np.append(weights, 1)
        numbers, ages, lengths = found.T
        scores = (rules.contributions(index, numbers, ages) * weights * factor).astype(np.float32)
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
        matches = list(map(Match, numbers.tolist(), ages.tolist(), scores.tolist(), ignored))
        if index.recurrences:
            matches = [self._with_own_counts(match, history, profiles) for match in matches]
        if others := [
            match for term in self._terms for match in term.matches(history.profiles(index, criteria.window), item)
        ]:
            return sorted(matches + others, key=lambda match: -match.contribution)
        return matches

    def _with_own_counts(self, match: Match, history: Histories, profiles: Profiles) -> Match:
        """A rule that the history's own counts weigh was matched without an age."""
        row = np.searchsorted(self.index.rule_starts, match.rule, "right") - 1
        scope, item = int(self.index.scopes[row]), int(self.index.antecedents[row, 0])
        if not ANY < scope < TYPED:
            return match
        times, days = history.own_counts(self.index, scope, item) if scope in (AGAIN, REORDER) else (None, None)
        return match._replace(age=int(np.argmax(profiles.items[::-1] == item)), times=times, days=days)

    def run(
        self, kernel: Callable[..., None], histories: Histories, output: Lists | Ranks, map_shards: MapShards | None
    ) -> None:
        if map_shards is None:
            return self._run_part(kernel, histories, output, 0)

        def run_shard(_: None, shard: tuple[int, int]) -> None:
            self._run_part(kernel, histories.part(*shard), output, shard[0])

        count = len(histories.starts) - 1
        # Each history counts as an item too, so that empty ones are shared out.
        work = histories.starts + np.arange(count + 1)
        cuts = np.searchsorted(
            work, np.arange(work[0], work[-1], _ITEMS_PER_SHARD_WITH_TERMS if self._terms else _ITEMS_PER_SHARD)
        )
        replace(map_shards, scheduler=None)(run_shard, None, list(pairwise(np.unique([*cuts, count]).tolist())))
        return None

    def _run_part(self, kernel: Callable[..., None], histories: Histories, output: Lists | Ranks, first: int) -> None:
        index, terms = self.index, self._terms
        profiles = histories.profiles(index, self._criteria.window)
        added = joined([term.additions(profiles) for term in terms], len(profiles.starts)) if terms else _NO_ADDITIONS
        table, space = layout.prepared(index, self._item_count)
        kernel(
            table,
            self._criteria,
            space,
            Query(*profiles[:5], histories.weights(index, profiles), *added),
            output,
            first,
        )
        if terms and isinstance(output, Lists) and (count := output.reasons.shape[2]):
            rows = slice(first, first + len(profiles.windows))
            for term in terms:
                if found := term.reasons(profiles, output.items[rows], count):
                    merge_reasons(output, first, *found)


_ALL_ITEMS = frozen(np.empty(0), np.bool_)
_NO_RULES = frozen(np.empty(0), np.int64)
_NO_ADDITIONS = np.empty((0, 1), np.int64), np.empty(0, np.uint32), np.empty(0, np.float32)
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
