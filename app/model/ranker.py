"""What a model ranks with: an index and its strategy, over today's items, under its blocks."""

from collections.abc import Collection, Sequence
from copy import copy
from typing import Self

from whyrec.miners.arrays import Bools, Int32s
from whyrec.miners.histories import Profiles
from whyrec.model.blocks import Blocks, RuleBlock
from whyrec.model.history import History
from whyrec.model.inventory import Inventory, Stock
from whyrec.model.live import LiveRules
from whyrec.model.reasons import Reasons
from whyrec.model.requests import ListOptions
from whyrec.rfer.attributes.kin import Kin
from whyrec.rfer.attributes.matches import AttributeMatcher, Partings, antecedents
from whyrec.rfer.index import Index
from whyrec.rfer.retrieval import Filters, Histories, Lists, Retriever, ScoreTerm, window_of
from whyrec.rfer.strategy import Strategy

_KEPT_RETRIEVERS = 64
_POPULAR_SHARE, _FEWEST_POPULAR = 0.2, 10  # how far down the fill a shopper may be told that an item is popular


class Ranker:
    """The state that lists, explanations and batches are made from. It is safe to share between threads."""

    def __init__(
        self, index: Index, strategy: Strategy, stock: Stock, excluded_items: Collection[str], name: str, version: int
    ) -> None:
        self.index, self.strategy, self.stock, self.name, self.version = index, strategy, stock, name, version
        self.inventory = Inventory(index.codes, stock, frozenset(excluded_items))
        self.kin = None if index.attributes is None else Kin(index, self.inventory.coded(stock.details))
        self.inventory.followers += [self.kin.update] if self.kin else []
        self.blocks = Blocks(index)
        self.reasons = Reasons(index)
        self.default_rule_count = int(index.rule_starts[1])
        popular = index.fill[: max(_FEWEST_POPULAR, int(len(index.fill) * _POPULAR_SHARE))]
        self.popular_items = frozenset(map(index.vocabulary.__getitem__, popular.tolist()))
        self._retrievers: dict[tuple[object, ...], tuple[Bools, Retriever]] = {}

    def under(self, blocks: Sequence[RuleBlock]) -> Self:
        """The same, with other blocks."""
        other = copy(self)
        other.blocks = Blocks(self.index, blocks, self.blocks)
        return other

    def title(self, item: str) -> str | None:
        return self.stock.titles.get(item)

    def name_of(self, item: str) -> str:
        return self.stock.titles.get(item, item)

    def retriever(
        self,
        options: ListOptions,
        mask: Bools,
        matched_only: bool,
        fills: bool,
        keep: bool,
        live: LiveRules | None = None,
    ) -> Retriever:
        """`keep` is for a mask that outlasts the request."""
        blocks = self.blocks
        key = id(mask), blocks, live, matched_only, fills, options.allow_seen, options.min_score, options.min_support
        if kept := self._retrievers.get(key):
            return kept[1]
        filters = Filters(
            allowed_items=mask,
            blocked_rules=blocks.rules,
            allow_seen=options.allow_seen,
            min_score=options.min_score,
            min_support=options.min_support,
            matched_only=matched_only,
        )
        terms: list[ScoreTerm] = [AttributeMatcher(self.kin, filters, self._partings(blocks))] if self.kin else []
        terms += [live] if live else []
        retriever = Retriever(self.index, self.strategy, filters, self.index.fill if fills else None, terms)
        if keep:
            if len(self._retrievers) >= _KEPT_RETRIEVERS:
                self._retrievers.clear()
            self._retrievers[key] = mask, retriever  # holding the mask keeps its id from being used again
        return retriever

    def _partings(self, blocks: Blocks) -> Partings:
        return Partings(blocks.parted, self.inventory.vocabulary, self.inventory.codes)

    def encoded(self, history: History, item_count: int) -> Histories:
        """Items that are newer than the version have codes too, if they are among the first `item_count`."""
        histories = history.encoded(self.index)
        has_newer = len(self.inventory.vocabulary) > len(self.index.vocabulary)
        for place in (histories.items < 0).nonzero()[0].tolist() if has_newer else ():
            if (code := self.inventory.codes.get(history.items[place], item_count)) < item_count:
                histories.items[place] = code
        return histories

    def antecedents(self, histories: Histories, lists: Lists) -> Int32s:
        """Beside the lists' reasons: the item that meets an attribute rule's condition, or else NO_ITEM."""
        assert self.kin is not None
        return antecedents(self.kin, self._partings(self.blocks), self.profiles(histories), lists)

    def profiles(self, histories: Histories) -> Profiles:
        return histories.profiles(self.index, window_of(self.index, self.strategy))
