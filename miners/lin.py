"""Association rules with an adaptive support for each consequent (Lin, Alvarez and Ruiz).

A consequent's rules go by support (high first), length, confidence (high first), then ids. It keeps the first k_min,
and those that tie with the last of these on support and length, up to k_max.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from whyrec.miners.assembly import budget, joined
from whyrec.miners.catalog import Catalog
from whyrec.miners.errors import InputError
from whyrec.miners.inverted import WHOLE_SESSION, Census
from whyrec.miners.kernels import adaptive
from whyrec.miners.kernels.adaptive import Quota, Supports
from whyrec.miners.lattice import Ranked, TooMany
from whyrec.miners.sessions import Sessions
from whyrec.miners.settings import HigherOrderSettings
from whyrec.miners.shapes import Inverted
from whyrec.miners.shards import MapShards, running_total, split, stop_flag

_MOST_PAIRS = 20_000_000
_STEPS_PER_SPAN = 20
_STEPS_PER_ITEM = 2_000


class LinSettings(HigherOrderSettings):
    k_min: int = Field(20, ge=1, le=100_000, description="The number of rules sought for each consequent.")
    k_max: int = Field(200, ge=1, le=100_000, description="The most rules kept for a consequent, ties included.")

    @model_validator(mode="after")
    def _range_is_not_empty(self) -> Self:
        if self.k_min > self.k_max:
            raise ValueError(f"k_min ({self.k_min}) must not exceed k_max ({self.k_max})")
        return self


F1_PRESET = {"min_confidence": 0.25, "k_min": 5, "k_max": 50}


def mine(sessions: Sessions, settings: LinSettings, map_shards: MapShards) -> Catalog:
    census = Census(sessions, map_shards.during(0, 0.05))
    known = _known_supports(census, settings, map_shards.during(0.05, 0.3))
    quota = Quota(
        settings.k_min,
        settings.k_max,
        settings.max_size - 1,
        settings.min_antecedent_support,
        float(settings.min_confidence),
        settings.max_rules,
    )
    parts = map_shards.during(0.3, 0.98)(
        _mine_shard,
        (census.invert(WHOLE_SESSION), known, quota),
        split(running_total(2 * census.partners + _STEPS_PER_SPAN * census.supports + _STEPS_PER_ITEM)),
        budget(settings.max_rules, _refusal(settings, census)),
    )
    antecedents, consequents, supports, antecedent_supports = joined(parts, map_shards.during(0.98, 1))
    return Catalog(
        sessions.vocabulary,
        census.supports.astype(np.uint32),
        len(sessions),
        antecedents,
        consequents,
        supports,
        antecedent_supports,
        (supports / antecedent_supports).astype(np.float32).reshape(-1, 1),
    )


def _known_supports(census: Census, settings: LinSettings, map_shards: MapShards) -> Supports:
    """A pair that is missing at a threshold of 2 was seen once, so a search rarely has to count a pair itself."""
    ranked, threshold = Ranked(census), 2 if settings.max_size > 2 else 2**32
    while True:
        firsts = ranked.frequent(threshold)
        try:
            pairs = ranked.search(firsts, np.full(len(firsts), threshold), 2, _MOST_PAIRS, map_shards)
        except TooMany:
            threshold *= 2
        else:
            ranks, starts = census.ranks.astype(np.int64), pairs.starts[pairs.family_starts]
            least = settings.min_antecedent_support
            by_code, holders = census.supports * (census.people >= least), census.holders(least, settings.max_size)
            return Supports(by_code, ranks, threshold, starts, pairs.items, pairs.supports, holders)


def _mine_shard(shared: tuple[Inverted, Supports, Quota], shard: tuple[int, int]) -> list[NDArray[Any]]:
    (first, last), quota = shard, shared[2]
    rules = np.empty((min((last - first) * quota.k_max, quota.max_rules + quota.k_max), adaptive.WIDTH + 1), np.int32)
    rules = rules[: adaptive.best_rules(*shared, first, last, stop_flag.get(), rules)]
    counts = rules[:, adaptive.WIDTH], -rules[:, adaptive.SUPPORT], rules[:, adaptive.ANTECEDENT_SUPPORT]
    return [rules[:, adaptive.ITEMS :][:, : quota.max_length].copy(), *(column.astype(np.uint32) for column in counts)]


def _refusal(settings: LinSettings, census: Census) -> InputError:
    consequents = int((census.partners > 0).sum())
    fits = settings.max_rules // max(consequents, 1)
    lowered = "k_max" if fits >= settings.k_min else "k_min = k_max"
    advice = f"{lowered} = {fits} fits. You can also raise max_rules." if fits else "Raise max_rules."
    return InputError(
        f"k_max = {settings.k_max} on {consequents:,} items gives more than max_rules = {settings.max_rules:,} rules. "
        + advice
    )
