"""The fuzzy filter of Polatidis et al.: it keeps the users who agree well enough with all the others."""

from collections.abc import Iterator
from math import sqrt
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from whyrec.evaluation.ratings.matrix import Ratings
from whyrec.miners.arrays import Bools, Float64s
from whyrec.miners.settings import Settings
from whyrec.miners.shards import MapShards

_USERS_PER_SHARD = 256


class FilterSettings(Settings):
    filter_users: int = Field(
        0,
        ge=0,
        le=100_000,
        description="How many of the first users the fuzzy filter considers; 0 turns it off.",
    )
    filter_penalty: float = Field(
        1.0, ge=0, le=1000, description="What each point between two ratings takes from the users' matching degree."
    )
    filter_relativity: Literal["sum", "avg"] = Field(
        "avg", description="Whether a matching degree is the `sum` over the common items or their mean (`avg`)."
    )
    filter_norm: Literal["sca"] = Field(
        "sca", description="How a user's memberships of High combine: `sca`, the sigma-count average, is their mean."
    )
    filter_threshold: float = Field(0.5, ge=0, le=1, description="The mean membership of High that keeps a user.")


class Judgement(NamedTuple):
    is_kept: Bools
    low: float  # F
    high: float  # G


def judge_users(
    ratings: Ratings, item_count: int, top: float, settings: FilterSettings, map_shards: MapShards
) -> Judgement:
    """Of two or more users, on a scale that ends at `top`.

    High rises from 0 at F = max(mean - 2 SD, min) to 1 at G = min(mean + 2 SD, max), taken over all pairs' degrees.
    The degrees are computed twice, a row at a time, instead of being kept.
    """
    from whyrec.evaluation.ratings import kernels

    by_item, count = ratings.transposed(item_count), ratings.lists.size
    shards = [range(first, min(first + _USERS_PER_SHARD, count)) for first in range(0, count, _USERS_PER_SHARD)]
    on_threads = map_shards.local
    average = settings.filter_relativity == "avg"

    def rows(users: range) -> Iterator[Float64s]:
        for user in users:
            degrees = kernels.matching_degrees(ratings, by_item, user, top, settings.filter_penalty, average)
            yield np.delete(degrees, user)

    def summarise(_: None, users: range) -> list[tuple[float, float, float, float]]:
        return [(row.mean(), row.var(), row.min(), row.max()) for row in rows(users)]

    means, variances, least, most = np.concatenate(on_threads(summarise, None, shards)).T
    spread = 2 * sqrt(variances.mean() + means.var())
    low, high = float(max(means.mean() - spread, least.min())), float(min(means.mean() + spread, most.max()))
    if low >= high:
        return Judgement(np.ones(count, np.bool_), low, low)

    def mean_highs(_: None, users: range) -> list[float]:
        return [((row - low) / (high - low)).clip(0, 1).mean() for row in rows(users)]

    return Judgement(np.concatenate(on_threads(mean_highs, None, shards)) >= settings.filter_threshold, low, high)
