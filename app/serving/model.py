"""One version of a model, with the stock and the blocks that apply to it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from math import inf

import numpy as np

from whyrec.miners.arrays import Bools, Int32s, Int64s
from whyrec.model.browsing.names import NamedIndex
from whyrec.rfer import rules
from whyrec.rfer.index import Index
from whyrec.rfer.retrieval import Filters, Retriever
from whyrec.serving.answers import Filter
from whyrec.serving.rendering import Renderer
from whyrec.serving.requests import ListOptions
from whyrec.serving.stock import Stock
from whyrec.store.blocks import Block
from whyrec.store.versions import Version

_KEPT_RETRIEVERS = 128
_KEPT_BLOCKS = 100_000


class LoadedVersion:
    """What no change of stock or blocks alters."""

    def __init__(self, version: Version, index: Index) -> None:
        self.model, self.number, self.catalog = version.model, version.number, version.catalog
        self.index, self.strategy = index, version.strategy
        self.excluded_items = frozenset(version.settings["exclude_items"])
        self._rules_of = lru_cache(_KEPT_BLOCKS)(lambda *target: _blocked_rules(index, *target))

    def rules_under(self, block: Block) -> Int64s:
        return self._rules_of(block.kind, tuple(block.antecedent), block.consequent)


def _blocked_rules(index: Index, kind: str, antecedent: tuple[str, ...], consequent: str) -> Int64s:
    if kind == "pair":
        return rules.rules_between(index, antecedent[0], consequent)
    number = rules.find_rule(index, antecedent, consequent)
    return np.array([] if number is None else [number], np.int64)


class ServedModel:
    """It describes the moment `now`, and holds until `expires`, when the next item runs out."""

    def __init__(
        self,
        loaded: LoadedVersion,
        dataset: str,
        stock: Stock,
        blocks: Sequence[Block],
        now: float,
        earlier: "ServedModel | None" = None,
    ) -> None:
        self.loaded, self.dataset, self.stock, self.blocks, self.now = loaded, dataset, stock, blocks, now
        self.name, self.version, self.index, self.strategy = loaded.model, loaded.number, loaded.index, loaded.strategy
        self.expires = min((end for end in stock.ends.values() if end > now), default=inf)

        same = earlier if earlier and earlier.loaded is loaded else None
        self.render: Renderer = (
            same.render if same and same.stock.titles is stock.titles else Renderer(self.index, stock.titles)
        )
        self._members: dict[str, list[int]] = (
            same._members if same and same.stock.categories is stock.categories else _members(self.index, stock)
        )
        self._available = ~self._mask(item for item, end in stock.ends.items() if end <= now)
        self._blocked = np.unique(np.concatenate([*map(loaded.rules_under, blocks)])) if blocks else None
        self._retrievers: dict[tuple[object, ...], Retriever] = {}

    @property
    def fill(self) -> Int32s:
        return self.index.fill

    @cached_property
    def named(self) -> NamedIndex:
        return NamedIndex(self.index, self.stock.titles)

    def title(self, item: str) -> str | None:
        return self.stock.titles.get(item)

    def name_of(self, item: str) -> str:
        return self.stock.titles.get(item, item)

    def filters(self, options: ListOptions | None = None, also_excluded: Sequence[str] = ()) -> Filters:
        """Availability and blocks, and a request's own filters where there is one."""
        options = options or ListOptions()
        allowed = self._available
        if options.categories:
            in_categories = np.zeros_like(allowed)
            for category in options.categories:
                in_categories[self._members.get(category, [])] = True
            allowed = allowed & in_categories
        if options.only is not None:
            allowed = allowed & self._mask(options.only)
        if options.exclude or also_excluded:
            allowed = allowed & ~self._mask([*options.exclude, *also_excluded])
        return Filters(allowed, self._blocked, options.allow_seen, options.min_score, options.min_support)

    def retriever(self, options: ListOptions, also_excluded: Sequence[str] = ()) -> Retriever:
        """Those for filters that tend to recur are kept."""
        recurs = options.only is None and not options.exclude and not also_excluded
        key = options.fill, options.categories, options.allow_seen, options.min_score, options.min_support
        if recurs and (kept := self._retrievers.get(key)):
            return kept
        filters = self.filters(options, also_excluded)
        retriever = Retriever(self.index, self.strategy, filters, self.fill if options.fill else None)
        if recurs:
            if len(self._retrievers) >= _KEPT_RETRIEVERS:
                self._retrievers.clear()
            self._retrievers[key] = retriever
        return retriever

    def item_filter(self, options: ListOptions) -> Callable[[str], Filter | None]:
        """Names the filter that leaves an item out. Unlike `filters`, it knows items that the index does not."""
        excluded, only = set(options.exclude), None if options.only is None else set(options.only)
        categories = set(options.categories)

        def stopped_by(item: str) -> Filter | None:
            if not self.stock.is_available(item, self.now):
                return "available"
            if item in excluded:
                return "exclude"
            if only is not None and item not in only:
                return "only"
            if categories and categories.isdisjoint(self.stock.categories.get(item, ())):
                return "categories"
            return None

        return stopped_by

    def block_on(self, rule_number: int) -> Block | None:
        return next((block for block in self.blocks if rule_number in self.loaded.rules_under(block)), None)

    def blocks_touching(self, history: Sequence[str]) -> list[Block]:
        """Those that may stop a rule that this history matches."""
        found = {block.id: block for item in (None, *history) for block in self._blocks_by_item.get(item, ())}
        return list(found.values())

    @cached_property
    def _blocks_by_item(self) -> dict[str | None, list[Block]]:
        by_item: dict[str | None, list[Block]] = defaultdict(list)
        for block in self.blocks:
            by_item[block.antecedent[0] if block.antecedent else None].append(block)
            if block.kind == "pair":
                by_item[block.consequent].append(block)
        return by_item

    def _mask(self, items: Iterable[str]) -> Bools:
        codes = self.index.codes
        mask = np.zeros(len(codes), np.bool_)
        mask[[codes[item] for item in items if item in codes]] = True
        return mask


def _members(index: Index, stock: Stock) -> dict[str, list[int]]:
    members = defaultdict(list)
    for code, item in enumerate(index.vocabulary if stock.categories else ()):
        for category in stock.categories.get(item, ()):
            members[category].append(code)
    return members
