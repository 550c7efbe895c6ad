"""The protocol `time` replays the events after a cut-off, in steps, through the code that counts them in service."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from whyrec import durations
from whyrec.evaluation.settings import TimeSettings
from whyrec.evaluation.split import Fold
from whyrec.interactions import MISSING
from whyrec.miners.arrays import Int64s
from whyrec.model.live import LiveRules, live_rules
from whyrec.model.ranker import Ranker
from whyrec.rfer.live.votes import Votes

NO_ROWS = np.empty(0, np.int64)


def steps_of(fold: Fold) -> Iterator[tuple[Fold, Int64s]]:
    """The test users by the step of their first hidden item, and the rows from the cut-off to that step, in order."""
    settings, times = fold.settings, fold.log.time
    if not isinstance(settings, TimeSettings) or times is None or fold.cut is None:
        yield fold, NO_ROWS
        return
    length = -(-durations.seconds(settings.horizon) * durations.MICROSECONDS // settings.steps)
    steps = (np.minimum.reduceat(times[fold.hidden_rows.values], fold.hidden_rows.starts[:-1]) - fold.cut) // length
    rows = np.flatnonzero((times >= fold.cut) & (times < fold.cut + steps.max() * length))
    rows = rows[np.argsort(times[rows], kind="stable")]
    for step in np.unique(steps).tolist():
        is_due = steps == step
        histories, hidden = fold.history_rows.select(is_due), fold.hidden_rows.select(is_due)
        part = replace(fold, users=fold.users[is_due], history_rows=histories, hidden_rows=hidden)
        yield part, rows[: np.searchsorted(times[rows], fold.cut + step * length)]


def replayed(fold: Fold, rows: Int64s, model: Ranker) -> LiveRules | None:
    """The live counts that a replica would have after these rows had come as events."""
    log, goal = fold.log, model.index.reading.goal
    if not len(rows) or log.time is None:
        return None
    if goal is not None and log.event is not None:
        rows = rows[np.isin(log.event.codes[rows], [log.event.ids.to_pylist().index(goal), MISSING])]
    users, sessions = log.users.codes[rows].astype(np.int64), log.session.codes[rows]
    people = np.where(users == MISSING, MISSING - 1 - sessions, users)
    votes = Votes(people, log.item.codes[rows].astype(np.int64), log.time[rows]).counted()
    fewest = getattr(model.strategy, "min_antecedent_support", 2)
    return live_rules(model.index, model.inventory, votes, log.item.ids.take(votes.items).to_pylist(), fewest)
