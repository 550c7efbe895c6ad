"""The ways to divide a log into what a method learns from and what it is asked for."""

from dataclasses import replace

import numpy as np

from whyrec import durations
from whyrec.errors import InputError
from whyrec.evaluation import filters
from whyrec.evaluation.draws import Draws
from whyrec.evaluation.settings import (
    NextItemSettings,
    NextOrderSettings,
    PaperSettings,
    ProtocolSettings,
    RatingsSettings,
    TimeSettings,
)
from whyrec.evaluation.split import Fold, Split
from whyrec.interactions import MISSING, Interactions
from whyrec.metrics.ragged import Ragged, pair_keys
from whyrec.miners.arrays import Bools, Int32s, Int64s
from whyrec.miners.shards import MapShards
from whyrec.undoing import Effect, effect_of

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
    return Split(folds_of(log, settings), effect)


def validation_split(split: Split) -> Split:
    """The same protocol within the first fold's training rows, which hold no hidden item of any fold."""
    try:
        return Split(folds_of(split.folds[0].training(), split.settings))
    except InputError as error:
        raise InputError(f"The training data gives no validation split. {error}") from None


def folds_of(log: Interactions, settings: ProtocolSettings) -> list[Fold]:
    advice = "Change test_share, or bring more data."
    match settings:
        case TimeSettings():
            folds = _by_time(log, settings)
            advice = "A test user needs two items, one of them within the horizon after a cut-off."
        case NextOrderSettings():
            folds = _by_order(log, settings)
            advice = "A test user needs an order after the cut-off, and a session before it. Raise test_share."
        case NextItemSettings():
            folds = _by_last_event(log, settings)
        case RatingsSettings():
            folds = _by_rating(log, settings)
        case _:
            assert isinstance(settings, PaperSettings)
            folds = _by_user(log, settings)
    folds = [fold for fold in folds if len(fold.users) and len(fold.training_rows.values)]
    tested = len(np.unique(np.concatenate([fold.users for fold in folds]))) if folds else 0
    if tested < _MIN_TEST_USERS:
        raise InputError(
            f"There are too few users to evaluate on: of {len(log.session.ids):,}, the split leaves {tested} to test. "
            + advice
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


def _by_order(log: Interactions, settings: NextOrderSettings) -> list[Fold]:
    """Without times, the order of the file stands in."""
    if log.user is None:
        raise InputError(
            "The protocol next-order needs both users and their orders, and the data has only one of them."
        )
    clock = np.arange(len(log)) if log.time is None else log.time
    cut = _cut(clock, settings.test_share)
    users, sessions, is_past = log.user.codes, log.session.codes, clock < cut
    is_returning = np.isin(users, users[is_past & (users != MISSING)], kind="table")
    is_ordered = is_returning & is_purchase(log) & ~_sessions_with(log, is_past)[sessions]

    lines = np.flatnonzero(is_ordered)
    lines = lines[np.argsort(clock[lines], kind="stable")]
    firsts = lines[np.unique(users[lines], return_index=True)[1]]
    # Should two users share a session, it is one's order alone.
    tested, places = np.unique(sessions[firsts], return_index=True)
    tests = np.full(len(log.user.ids) + 1, MISSING, np.int32)  # each user's place among the tested
    tests[users[firsts[places]]] = np.arange(len(tested))

    lines = lines[tests[users[lines]] != MISSING]
    lines = lines[sessions[lines] == tested[tests[users[lines]]]]
    lines = lines[np.unique(pair_keys(sessions[lines], log.item.codes[lines]), return_index=True)[1]]
    past = np.flatnonzero(is_past & (tests[users] != MISSING))
    histories, hidden = (_grouped(rows, tests[users], len(tested), clock) for rows in (past, lines))
    moment = None if log.time is None else cut
    return [Fold(log, settings, is_past, _distinct(log, is_past), tested, histories, hidden, moment)]


def _by_last_event(log: Interactions, settings: NextItemSettings) -> list[Fold]:
    if log.order == "none":
        raise InputError("The protocol next-item needs the order of each session's events, and this data has none.")
    sessions, count, cut = log.session.codes, len(log.session.ids), None
    if log.time is None:
        is_training = (Draws(settings.seed, "users").permutation(count) >= round(settings.test_share * count))[sessions]
    else:
        is_training = log.time < (cut := _cut(log.time, settings.test_share))
    clock = log.time if log.order == "time" and log.time is not None else np.arange(len(log))
    rows = _grouped(np.flatnonzero(~_sessions_with(log, is_training)[sessions]), sessions, count, clock)
    is_tested = rows.lengths > 1
    rows = rows.select(is_tested)
    is_last = rows.places == (rows.lengths - 1)[rows.owners]
    tested, training = np.flatnonzero(is_tested).astype(np.int32), _distinct(log, is_training)
    return [Fold(log, settings, is_training, training, tested, rows.where(~is_last), rows.where(is_last), cut)]


def is_purchase(log: Interactions) -> Bools:
    """Beside the rows. Where no type is a purchase, all are; and so is a row without a type."""
    effects = [] if log.event is None else [effect_of(name) for name in log.event.ids.to_pylist()]
    if log.event is None or Effect.PURCHASE not in effects:
        return np.ones(len(log), np.bool_)
    return np.array([*(effect == Effect.PURCHASE for effect in effects), True])[log.event.codes]


def _cut(clock: Int64s, test_share: float) -> int:
    return int(np.quantile(clock, 1 - test_share, method="higher"))


def _sessions_with(log: Interactions, is_marked: Bools) -> Bools:
    return np.bincount(log.session.codes[is_marked], minlength=len(log.session.ids)) > 0


def _grouped(rows: Int64s, groups: Int32s, count: int, clock: Int64s) -> Ragged:
    """These rows by group, oldest first. `groups` and `clock` lie beside all the log's rows."""
    rows = rows[np.lexsort((clock[rows], groups[rows]))]
    return Ragged.of_lengths(np.bincount(groups[rows], minlength=count), rows)


def _distinct(log: Interactions, is_kept: Bools) -> Ragged:
    """Each session's kept rows, one for each item. The kept rows are whole sessions, or their earliest parts."""
    starts, rows = (log if log.time is None else replace(log, order="time")).session_rows()
    return Ragged(starts, rows.astype(np.int32)).where(is_kept[rows])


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
