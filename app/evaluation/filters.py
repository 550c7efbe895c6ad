"""What drops from a log before it is split: repeats, rare users and items, and users whom the fuzzy filter rejects."""

from dataclasses import replace

import numpy as np

from whyrec.errors import InputError
from whyrec.evaluation.draws import Draws
from whyrec.evaluation.ratings.fuzzy import FilterSettings, judge_users
from whyrec.evaluation.ratings.matrix import Ratings
from whyrec.evaluation.run import FilterEffect, Raters
from whyrec.evaluation.settings import PaperSettings, RatingsSettings
from whyrec.evaluation.split import codes_in
from whyrec.interactions import MISSING, Interactions
from whyrec.metrics import bias
from whyrec.metrics.ragged import Ragged
from whyrec.miners.arrays import Bools, Int64s
from whyrec.miners.shards import MapShards

MIN_USERS = 10


def require_users(log: Interactions, cause: str, before: Interactions | None = None) -> Interactions:
    if len(log.session.ids) < MIN_USERS:
        of_all = "" if before is None else f" of {len(before.session.ids):,}"
        raise InputError(
            f"There are too few users to evaluate on: {cause} {len(log.session.ids):,}{of_all}, "
            f"and {MIN_USERS} are needed."
        )
    return log


def for_paper(log: Interactions, settings: PaperSettings) -> Interactions:
    users, items = settings.min_user_interactions, settings.min_item_interactions
    kept = _with_minimums(log, log.session_rows()[1], users, items, settings.repeat_minimums)
    return require_users(kept, f"min_item_interactions = {items} and min_user_interactions = {users} leave", log)


def for_ratings(log: Interactions, settings: RatingsSettings) -> Interactions:
    users, items = settings.min_user_ratings, settings.min_item_ratings
    kept = _with_minimums(log, np.arange(len(log)), users, items, repeat=True)
    require_users(kept, f"min_item_ratings = {items} and min_user_ratings = {users} leave", log)
    if settings.sample_users is None:
        return kept
    is_drawn = Draws(settings.seed, "sample").permutation(len(kept.session.ids)) < settings.sample_users
    return require_users(kept.take(is_drawn[kept.session.codes]), "sample_users leaves", kept)


def _with_minimums(log: Interactions, rows: Int64s, per_user: int, per_item: int, repeat: bool) -> Interactions:
    while True:
        count = len(rows)
        for column, least in (log.item, per_item), (log.session, per_user):
            codes = column.codes[rows]
            rows = rows[np.bincount(codes)[codes] >= least]
        if not repeat or len(rows) == count:
            return log.take(_marked(rows, len(log)))


def _marked(numbers: Int64s, count: int) -> Bools:
    is_marked = np.zeros(count, np.bool_)
    is_marked[numbers] = True
    return is_marked


def latest_ratings(log: Interactions, purpose: str) -> Interactions:
    """Each user's last rating of each item, with the user as the session."""
    is_rating = np.zeros(len(log), np.bool_) if log.rating is None else np.isfinite(log.rating)
    is_rating &= log.users.codes != MISSING
    if not is_rating.any():
        raise InputError(f"{purpose} needs users' ratings, and the data has none. Name them with --rating-column.")
    rated = replace(log, session=log.users, user=None).take(is_rating)
    in_time = rated if rated.time is None or rated.order == "file" else replace(rated, order="time")
    return rated.take(_marked(in_time.session_rows(keep="last")[1], len(rated)))


def with_scale(log: Interactions, settings: RatingsSettings) -> RatingsSettings:
    """The settings with both ends of the rating scale."""
    assert log.rating is not None
    least, most = float(str(log.rating.min())), float(str(log.rating.max()))  # as written: 0.1, not 0.10000000149
    lowest = least if settings.lowest_rating is None else settings.lowest_rating
    highest = most if settings.highest_rating is None else settings.highest_rating
    if least < lowest or most > highest:
        raise InputError(f"The ratings run from {least:g} to {most:g}, outside the scale {lowest:g} to {highest:g}.")
    if lowest == highest:
        raise InputError(f"Every rating is {least:g}, so there is nothing to predict.")
    return settings.model_copy(update={"lowest_rating": lowest, "highest_rating": highest})


def fuzzy_filter(
    log: Interactions, settings: FilterSettings, map_shards: MapShards
) -> tuple[Interactions, FilterEffect | None]:
    if not settings.filter_users:
        return log, None
    rated = latest_ratings(log, "The fuzzy filter")
    assert rated.rating is not None
    top = getattr(settings, "highest_rating", None) or float(rated.rating.max())
    first_rows = np.unique(rated.session.codes, return_index=True)[1]
    is_early = _marked(np.argsort(first_rows)[: settings.filter_users], len(first_rows))
    rated = require_users(rated.take(is_early[rated.session.codes]), "filter_users leaves", rated)
    assert rated.rating is not None
    starts, rows = rated.session_rows()
    ratings = Ratings(starts, rated.item.codes[rows], rated.rating[rows])
    conclusion = judge_users(ratings, len(rated.item.ids), top, settings, map_shards)
    kept = rated.take(conclusion.is_kept[rated.session.codes])
    require_users(kept, f"filter_threshold = {settings.filter_threshold:g} keeps", rated)

    popularity = bias.Popularity(ratings.lists, len(rated.item.ids))
    before, after = (
        _profiles(profiles, popularity, map_shards)
        for profiles in (ratings.lists, ratings.lists.select(conclusion.is_kept))
    )
    is_kept = np.append(codes_in(kept.session.ids, log.users.ids) != MISSING, False)
    effect = FilterEffect(low=conclusion.low, high=conclusion.high, before=before, after=after)
    return log.take(is_kept[log.users.codes]), effect


def _profiles(profiles: Ragged, popularity: bias.Popularity, map_shards: MapShards) -> Raters:
    means = bias.popularity_bias(profiles, popularity) | {"diversity": bias.diversity(profiles, popularity, map_shards)}
    figures = {name: estimate.value for name, mean in means.items() if (estimate := mean.estimate())}
    return Raters(
        users=profiles.size,
        items=np.count_nonzero(np.bincount(profiles.values)),
        ratings_per_user=len(profiles.values) / profiles.size,
        average_popularity=figures["average_popularity"],
        long_tail_share=figures["aplt"],
        diversity=figures.get("diversity"),
    )
