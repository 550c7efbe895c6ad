"""The three ways to divide a log into what a method learns from and what it is asked for."""

from dataclasses import replace

import numpy as np

from whyrec import durations
from whyrec.errors import InputError
from whyrec.evaluation import filters
from whyrec.evaluation.draws import Draws
from whyrec.evaluation.settings import PaperSettings, ProtocolSettings, RatingsSettings, TimeSettings
from whyrec.evaluation.split import Fold, Split
from whyrec.interactions import Interactions
from whyrec.metrics.ragged import Ragged
from whyrec.miners.arrays import Bools, Int64s
from whyrec.miners.shards import MapShards

_TESTED_TAIL = 0.2
_MIN_TEST_USERS = 2  # an interval needs two


def split_log(log: Interactions, settings: ProtocolSettings, map_shards: MapShards) -> Split:
    if isinstance(settings, RatingsSettings):
        log = filters.latest_ratings(log, "The protocol ratings")
        settings = filters.with_scale(log, settings)
    log, effect = filters.fuzzy_filter(filters.require_users(log, "the data has"), settings, map_shards)
    if isinstance(settings, PaperSettings):
        log = filters.for_paper(log, settings)
    elif isinstance(settings, RatingsSettings):
        log = filters.for_ratings(log, settings)
    return Split(_folds(log, settings), effect)


def validation_split(split: Split) -> Split:
    """The same protocol within the first fold's training rows, which hold no hidden item of any fold."""
    try:
        return Split(_folds(split.folds[0].training(), split.settings))
    except InputError as error:
        raise InputError(f"The training data gives no validation split. {error}") from None


def _folds(log: Interactions, settings: ProtocolSettings) -> list[Fold]:
    if isinstance(settings, TimeSettings):
        folds = _by_time(log, settings)
    elif isinstance(settings, RatingsSettings):
        folds = _by_rating(log, settings)
    else:
        assert isinstance(settings, PaperSettings)
        folds = _by_user(log, settings)
    folds = [fold for fold in folds if len(fold.users) and len(fold.training_rows.values)]
    tested = len(np.unique(np.concatenate([fold.users for fold in folds]))) if folds else 0
    if tested < _MIN_TEST_USERS:
        raise InputError(
            f"There are too few users to evaluate on: of {len(log.session.ids):,}, the split leaves {tested} to test. "
            + (
                "A test user needs two items, one of them within the horizon after a cut-off."
                if isinstance(settings, TimeSettings)
                else "Change test_share, or bring more data."
            )
        )
    return folds


def _by_user(log: Interactions, settings: PaperSettings) -> list[Fold]:
    rows = _rows(log, settings.seed)
    test_count = min(round(settings.test_share * rows.size), rows.size - 1)
    is_tested = (Draws(settings.seed, "users").permutation(rows.size) < test_count)[rows.owners]
    is_hidden = is_tested & _is_last_share(rows, settings.hidden_share)
    return [_fold(log, settings, rows, ~is_tested, is_tested & ~is_hidden, is_hidden)]


def _by_time(log: Interactions, settings: TimeSettings) -> list[Fold]:
    if log.time is None:
        raise InputError("The protocol time needs times, and the data has none. Name them with --time-column.")
    times, horizon = log.time, durations.seconds(settings.horizon) * durations.MICROSECONDS
    shares = 1 - _TESTED_TAIL + _TESTED_TAIL * np.arange(settings.cuts) / settings.cuts
    cuts = np.unique(np.quantile(times, shares, method="higher"))
    if cuts[-1] == times.min():
        raise InputError("The protocol time needs times that differ, and nearly all the data has the same one.")
    in_time = replace(log, order="time")
    rows = _rows(in_time, settings.seed, shuffled=log.order == "none")
    row_times, folds = times[rows.values], []
    for cut in cuts.tolist():
        is_past = row_times < cut
        is_next = ~is_past & (row_times < cut + horizon)
        is_opening = np.zeros(len(is_past), np.bool_)
        is_opening[is_next] = rows.where(is_next).places == 0
        is_opening &= (rows.where(is_past).lengths == 0)[rows.owners]
        fold = _fold(log, settings, rows, is_past, is_past | is_opening, is_next & ~is_opening)
        # Training reads the repeats too, as it does in service.
        folds.append(replace(fold, is_training=times < cut, cut=cut))
    return folds


def _by_rating(log: Interactions, settings: RatingsSettings) -> list[Fold]:
    rows = _rows(log, settings.seed)
    draw = Draws(settings.seed, "folds").within(rows.starts)
    if settings.folds == 1:
        hidden_parts = [_is_last_share(rows, settings.test_share)[draw]]
    else:
        # Dealt like cards, round the folds and on from one user to the next.
        hidden_parts = [draw % settings.folds == number for number in range(settings.folds)]
    return [_fold(log, settings, rows, ~is_hidden, ~is_hidden, is_hidden) for is_hidden in hidden_parts]


def _rows(log: Interactions, seed: int, shuffled: bool = False) -> Ragged:
    """Each user's rows, oldest first. Where the data has no order, a seeded one stands in."""
    starts, rows = log.session_rows()
    if shuffled or log.order == "none":
        rows = rows[Draws(seed, "order").within(starts)]
    return Ragged(starts, rows.astype(np.int32))


def _is_last_share(rows: Ragged, share: float) -> Bools:
    """At least one row of each user, but never the only one."""
    # In floating point 0.29 x 100 falls just short of 29.
    counts: Int64s = np.floor(rows.lengths * share + 1e-9).astype(np.int64)
    return rows.places >= np.maximum(rows.lengths - np.maximum(counts, 1), 1)[rows.owners]


def _fold(
    log: Interactions, settings: ProtocolSettings, rows: Ragged, trains: Bools, is_history: Bools, is_hidden: Bools
) -> Fold:
    """From marks beside `rows`. The users with a hidden item are tested."""
    training, hidden = rows.where(trains), rows.where(is_hidden)
    is_training, is_tested = np.zeros(len(log), np.bool_), hidden.lengths > 0
    is_training[training.values] = True
    users = np.flatnonzero(is_tested).astype(np.int32)
    histories = rows.where(is_history).select(is_tested)
    return Fold(log, settings, is_training, training, users, histories, hidden.select(is_tested))
