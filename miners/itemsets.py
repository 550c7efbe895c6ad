"""What mob and rudin share: the rules of all frequent itemsets."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from whyrec.miners.arrays import Int64s, UInt32s
from whyrec.miners.catalog import NO_ITEM, Catalog
from whyrec.miners.errors import InputError
from whyrec.miners.inverted import Census
from whyrec.miners.kernels import rules
from whyrec.miners.lattice import Ranked
from whyrec.miners.min_support import lowest_fit
from whyrec.miners.sessions import Sessions
from whyrec.miners.settings import ItemsetSettings
from whyrec.miners.shapes import MAX_PREFIX, SUPPORT, Holders, Lattice
from whyrec.miners.shards import MapShards, running_total, split, stop_flag

# Under a high min_confidence few itemsets give a rule, yet all take memory.
_LEAST_ITEMSET_LIMIT = 20_000_000
_STEPS_PER_ITEMSET = 20


def mine_itemsets(
    sessions: Sessions,
    settings: ItemsetSettings,
    map_shards: MapShards,
    beta: float = 0.0,
    damping: float = 0.0,
    default_rules: bool = False,
) -> Catalog:
    """An itemset is frequent when it reaches both min_support and `beta` times the support of its rarest item."""
    census = Census(sessions, map_shards.during(0, 0.05))
    defaults = np.flatnonzero(census.supports) if default_rules else np.empty(0, np.int64)
    if len(defaults) > settings.max_rules:
        raise InputError(f"The {len(defaults):,} default rules alone are more than max_rules = {settings.max_rules:,}.")
    ranked = Ranked(census, settings.min_support)
    search = _Search(census, ranked, _shares(ranked.supports, beta), settings, map_shards)
    limit = max(settings.max_rules, _LEAST_ITEMSET_LIMIT)
    min_support, found = lowest_fit(search, settings.min_support, settings.max_rules - len(defaults), limit)
    if min_support > settings.min_support and not settings.raise_min_support:
        raise InputError(
            f"min_support = {settings.min_support} is too low for max_rules = {settings.max_rules:,} on this data. "
            f"min_support = {min_support} fits. You can also lower max_size, or raise max_rules if memory allows."
        )

    count = found.rules_from(min_support)
    catalog = Catalog(
        sessions.vocabulary,
        census.supports.astype(np.uint32),
        len(sessions),
        np.empty((count + len(defaults), settings.max_size - 1), np.int32),
        np.empty(count + len(defaults), np.uint32),
        np.empty(count + len(defaults), np.uint32),
        np.empty(count + len(defaults), np.uint32),
        np.empty((count + len(defaults), 1), np.float32),
    )
    search.write(found, min_support, damping, catalog)
    catalog.antecedents[count:], catalog.consequents[count:] = NO_ITEM, defaults
    catalog.supports[count:], catalog.antecedent_supports[count:] = census.supports[defaults], len(sessions)
    catalog.strengths[count:, 0] = census.supports[defaults] / (len(sessions) + damping)
    return replace(
        catalog, adjusted_settings={"min_support": min_support} if min_support > settings.min_support else {}
    )


def _shares(supports: Int64s, beta: float) -> Int64s:
    """beta x support, rounded up, with beta as the decimal that the user wrote: 0.28 of 25 is 7."""
    share = Fraction(str(beta))
    if not share:
        return np.zeros_like(supports)
    distinct, places = np.unique(supports, return_inverse=True)
    return np.array([-(-share.numerator * int(support) // share.denominator) for support in distinct], np.int64)[places]


def _scratch() -> Int64s:
    return np.empty((2, MAX_PREFIX), np.int64)


@dataclass(frozen=True)
class _Found:
    """Itemsets, with all that their rules need."""

    lattice: Lattice
    subsets: UInt32s  # [max_size - 1, itemsets], the support without each item of the prefix
    runs: list[tuple[int, int]]  # of families
    tallies: list[Int64s]  # for each run, its rules by support

    def rules_from(self, min_support: int) -> int:
        return sum(int(tally[min_support:].sum()) for tally in self.tallies)


@dataclass(frozen=True)
class _Search:
    census: Census
    ranked: Ranked
    shares: Int64s  # [items], by rank
    settings: ItemsetSettings
    map_shards: MapShards

    def sample(self, firsts: Int64s, min_support: int, limit: int) -> Lattice:
        return self._search(firsts, min_support, limit, self.map_shards.during(0.05, 0.1).local)

    def run(self, min_support: int, limit: int) -> _Found:
        firsts = self.ranked.frequent(min_support)
        lattice = self._search(firsts, min_support, limit, self.map_shards.during(0.1, 0.7))
        on_threads = self.map_shards.local
        runs = split(lattice.starts * _STEPS_PER_ITEMSET)
        antecedents = self._as_antecedents(lattice, runs, on_threads.during(0.7, 0.7))
        subsets = np.empty((self.settings.max_size - 1, len(lattice.items)), np.uint32)
        incomplete = np.zeros(len(lattice.prefixes), np.bool_)

        def look_up(_: None, run: tuple[int, int]) -> None:
            spread = np.full((len(subsets), len(self.ranked.codes)), rules.NO_FAMILY)
            hints = np.full((len(subsets) + 1, len(subsets)), rules.NO_FAMILY)
            rules.look_up_subsets(antecedents, *run, subsets, incomplete, spread, hints)

        on_threads.during(0.7, 0.75)(look_up, None, runs)
        if incomplete.any():
            self._count_tails(lattice, np.flatnonzero(incomplete), subsets[0])
            self._hide(lattice, np.flatnonzero(incomplete), 1, subsets[0], on_threads.during(0.8, 0.8))
        limits = rules.Limits(min_support, self.settings.min_antecedent_support, float(self.settings.min_confidence))

        def tally(_: None, run: tuple[int, int]) -> Int64s:
            supports = lattice.supports[lattice.starts[run[0]] : lattice.starts[run[1]]]
            by_support = np.zeros(supports.max(initial=0) + 1, np.int64)
            rules.tally_rules(lattice, *run, subsets, limits, by_support)
            return by_support

        return _Found(lattice, subsets, runs, on_threads.during(0.8, 0.85)(tally, None, runs))

    def write(self, found: _Found, min_support: int, damping: float, catalog: Catalog) -> None:
        limits = rules.Limits(min_support, self.settings.min_antecedent_support, float(self.settings.min_confidence))
        starts = running_total([tally[min_support:].sum() for tally in found.tallies])

        def write_run(_: None, number: int) -> None:
            rows = slice(starts[number], starts[number + 1])
            part = rules.RuleColumns(
                catalog.antecedents[rows],
                catalog.consequents[rows],
                catalog.supports[rows],
                catalog.antecedent_supports[rows],
                catalog.strengths.reshape(-1)[rows],
            )
            first, last = found.runs[number]
            rules.write_rules(
                found.lattice, first, last, found.subsets, limits, float(damping), self.ranked.codes, part
            )

        self.map_shards.during(0.85, 1).local(write_run, None, range(len(found.runs)))

    def _search(self, firsts: Int64s, min_support: int, limit: int, map_shards: MapShards) -> Lattice:
        thresholds = np.maximum(self.shares[firsts], min_support)
        return self.ranked.search(firsts, thresholds, self.settings.max_size, limit, map_shards)

    @cached_property
    def _holders(self) -> Holders | None:
        """None where no antecedent of several items can have the sessions that it needs, yet too few people."""
        least = self.settings.min_antecedent_support
        fewest_sessions = max(least, self.settings.min_support)
        if self.settings.max_size == 2 or self.census.doubtful(least).max(initial=0) < fewest_sessions:
            return None
        return self.census.holders(least, self.settings.max_size)

    def _as_antecedents(self, lattice: Lattice, runs: list[tuple[int, int]], on_threads: MapShards) -> Lattice:
        """The lattice with a support of 0 for all that too few people had. Prefixes are changed in place."""
        codes, holders = self.ranked.codes, self._holders
        is_shared = self.census.people[codes] >= self.settings.min_antecedent_support
        lattice = lattice._replace(item_supports=lattice.item_supports * is_shared)
        has_family = np.diff(lattice.family_starts) > 0  # the first of which has the item alone as its prefix
        lattice.prefixes[lattice.family_starts[:-1][has_family & ~is_shared], SUPPORT] = 0
        if holders is None:
            return lattice
        on_threads(lambda _, run: rules.hide_prefixes(holders, lattice, codes, *run, _scratch()), None, runs)
        lattice = lattice._replace(supports=lattice.supports.copy())
        shorter = np.flatnonzero(lattice.prefixes[:, self.settings.max_size - 2] == NO_ITEM)
        self._hide(lattice, shorter, 0, lattice.supports, on_threads)
        return lattice

    def _hide(self, lattice: Lattice, families: Int64s, skipped: int, supports: UInt32s, on_threads: MapShards) -> None:
        if (holders := self._holders) is not None:
            steps = (lattice.starts[families + 1] - lattice.starts[families]) * _STEPS_PER_ITEMSET
            on_threads(
                lambda _, run: rules.hide_itemsets(
                    holders, lattice, self.ranked.codes, run, skipped, supports, _scratch()
                ),
                None,
                [families[first:last] for first, last in split(running_total(steps))],
            )

    def _count_tails(self, lattice: Lattice, families: Int64s, tails: UInt32s) -> None:
        """Antecedents that are not frequent themselves."""
        keys = np.sort(lattice.prefixes[families, 1].astype(np.int64) << 32 | families)
        seconds, families = keys >> 32, keys & 0xFFFFFFFF
        starts = np.searchsorted(seconds, np.arange(len(self.ranked.codes) + 1))
        steps = np.diff(starts) * _STEPS_PER_ITEMSET + (np.diff(starts) > 0) * self.ranked.partners
        self.map_shards.during(0.75, 0.8).local(
            lambda _, run: rules.count_tails(self.ranked.index, lattice, run, stop_flag.get(), tails),
            None,
            [families[starts[first] : starts[last]] for first, last in split(running_total(steps))],
        )
