"""Learn from a log how far to trust live counts, by replaying its last stretch as if it had come after a training."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from whyrec.durations import MICROSECONDS
from whyrec.methods.method import MethodSettings
from whyrec.miners.arrays import Bools, Float32s, Float64s, Int64s
from whyrec.miners.blend.blas import one_blas_thread
from whyrec.miners.blend.loss import POWER
from whyrec.miners.sessions import Sessions
from whyrec.miners.shards import running_total
from whyrec.rfer.index import Index
from whyrec.rfer.live.trust import FEATURES, Trust, features_of
from whyrec.rfer.live.votes import MOST_VOTES, Tally, Votes
from whyrec.rfer.retrieval import Histories, recommend
from whyrec.rfer.strategy import Strategy

_FEWEST_ROWS = 2_000
_MOST_ROWS = 500_000  # of a log's end, that are replayed or give the shares
_DAY = 86_400.0
_HALF_LIVES = 60.0 * np.array([5, 15, 60, 240, 1_440, 5_760, 20_160, 86_400])
_CUTS, _MOMENTS = 6, 5
_MOST_ITEMS = 500  # at one moment
_FIT_STEPS = 15
_FLOOR = 1e-7  # the chance of an item that nothing speaks for
_RIDGE = np.array([0.05, 20, 5, 5, 2, 5])  # how firmly each weight is held to the untrained one
_SCALED_LENGTHS = (0, 1, 2, 4, 8, 16, 32)
_SCALING_HISTORIES, _SCALING_ITEMS = 24, 300


class _Moment(NamedTuple):
    """The votes since a pretended training, and what came next."""

    tally: Tally
    shares: Float64s  # beside the tally's items, as that training had them
    wanted: Float64s  # beside them, the weight of the next votes
    others: float  # the weight of the next votes for other items that the training knew


class _Fit(NamedTuple):
    likelihood: float
    half_life: float
    weights: Float64s
    bounds: Float64s
    most_odds: float


@one_blas_thread()
def learn_trust(sessions: Sessions, index: Index, settings: MethodSettings) -> Trust:
    """Without times, or with too few rows, votes halve in a day, and each weighs like ten interactions in training."""
    votes, total = _votes(sessions, index.reading.goal)
    untrained = np.array([np.log(10 / total), 1, 0, 0, 0, 0])
    bounds = np.repeat([[-np.inf], [np.inf]], FEATURES, axis=1)
    best, shares = _Fit(0.0, _DAY, untrained, bounds, 0.5), index.item_supports / index.item_supports.sum()
    if votes is not None and len(votes.items) >= _FEWEST_ROWS:
        memory = _best_memory(votes, len(shares))
        shares = _shares(votes.items, memory, shares)
        moments = list(_moments(votes, memory, len(shares), max(settings.min_antecedent_support, 2)))
        # A log that has only dates tells nothing about hours.
        gaps = np.diff(np.unique(votes.times)) / MICROSECONDS
        lives = _HALF_LIVES[np.median(gaps) <= _HALF_LIVES] if moments and len(gaps) > _CUTS else ()
        best = max((_fit(moments, life, untrained) for life in lives), key=attrgetter("likelihood"), default=best)
    return Trust(
        half_life=np.array([best.half_life]),
        weights=best.weights,
        bounds=best.bounds,
        least_odds=np.array([1 / total]),
        most_odds=np.array([best.most_odds]),
        shares=shares.astype(np.float32),
        scales=_scales(sessions, index, settings),
    )


def _votes(sessions: Sessions, goal: str | None) -> tuple[Votes | None, int]:
    """The log's last rows in order of time, if it has times, and the number of all its rows."""
    rows = sessions.events if goal is not None and sessions.events else sessions
    is_goal: Bools = np.ones(len(rows.items), np.bool_)
    if goal is not None and sessions.events:
        is_goal = np.asarray(sessions.events.types == 1 + sessions.events.type_names.index(goal))
    total = max(int(np.count_nonzero(is_goal)), 1)
    if rows.times is None:
        return None, total
    if total > _MOST_ROWS:
        step = 1 + total // _MOST_ROWS
        is_goal &= rows.times >= np.quantile(rows.times[is_goal][::step], 1 - _MOST_ROWS / total)
    last = np.flatnonzero(is_goal)
    last = last[np.argsort(rows.times[last], kind="stable")][-_MOST_ROWS:]
    owners = np.searchsorted(rows.starts, last, "right") - 1
    people = owners if sessions.people is None else sessions.people[owners].astype(np.int64)
    return Votes(people, rows.items[last].astype(np.int64), rows.times[last]), total


def _shares(items: Int64s, memory: float, smoothing: Float64s) -> Float64s:
    """A row's weight halves with each `memory` rows that follow it. A hundredth of the whole goes by `smoothing`."""
    items = items[-int(12 * memory) :]
    counts = np.bincount(items, np.exp2(np.arange(-len(items), 0) / memory), len(smoothing))
    shares: Float64s = 0.99 * counts / counts.sum() + 0.01 * smoothing
    return shares


def _cuts(votes: Votes) -> Iterator[tuple[int, int]]:
    """Each pretended training's last row, and how many rows are replayed after it."""
    count = len(votes.items)
    reach = min(count // 8, MOST_VOTES)
    return ((cut, reach) for cut in np.linspace(count * 0.6, count - reach - _ahead(votes), _CUTS).astype(int).tolist())


def _ahead(votes: Votes) -> int:
    return max(len(votes.items) // 1_500, 100)


def _plain_shares(items: Int64s, item_count: int) -> Float64s:
    return np.bincount(items, minlength=item_count) / len(items)


def _best_memory(votes: Votes, item_count: int) -> float:
    """The half-life, in rows, at which popularity foresees most. A weaker one would flatter live counts."""
    memories, likelihoods = len(votes.items) / np.array([4, 16, 64, 256]), np.zeros(4)
    for cut, _ in _cuts(votes):
        plain, coming = _plain_shares(votes.items[:cut], item_count), votes.items[cut : cut + 4 * _ahead(votes)]
        coming = coming[plain[coming] > 0]
        likelihoods += [np.log(_shares(votes.items[:cut], memory, plain)[coming]).sum() for memory in memories]
    return float(memories[likelihoods.argmax()])


def _moments(votes: Votes, memory: float, item_count: int, fewest: int) -> Iterator[_Moment]:
    ahead = _ahead(votes)
    for cut, reach in _cuts(votes):
        shares = _shares(votes.items[:cut], memory, _plain_shares(votes.items[:cut], item_count))
        for end in (cut + np.geomspace(ahead, reach, _MOMENTS)).astype(int).tolist():
            tally, coming = Tally(votes.take(slice(cut, end)).counted(), fewest), votes.take(slice(end, end + ahead))
            # The lines of one large order are not so many independent choices.
            _, people, lengths = np.unique(coming.people, return_inverse=True, return_counts=True)
            wanted = np.bincount(coming.items, lengths[people] ** -0.5, item_count).astype(np.float64)
            others = wanted[shares > 0].sum() - wanted[tally.items][shares[tally.items] > 0].sum()
            if len(tally.items):
                yield _Moment(tally, shares[tally.items], wanted[tally.items], others)


def _fit(moments: list[_Moment], half_life: float, untrained: Float64s) -> _Fit:
    """The weights under which the next votes are likeliest.

    It takes Fisher's scoring steps on chances of (share + odds) / (1 + all the odds of that moment).
    """
    parts, totals, unexplained = [], np.empty(len(moments)), 0.0
    for number, (tally, shares, wanted, others) in enumerate(moments):
        features = features_of(tally, half_life, shares == 0)
        kept, left = np.split(np.argsort(-features[:, 1], kind="stable"), [_MOST_ITEMS])
        parts.append((features[kept], shares[kept], wanted[kept], np.full(len(kept), number)))
        totals[number] = wanted.sum() + others
        unexplained += (wanted[left] * np.log(shares[left] + _FLOOR)).sum()
    features, shares, wanted, owners = map(np.concatenate, zip(*parts, strict=True))
    shares, weights, firsts = shares + _FLOOR, untrained, running_total([len(part[0]) for part in parts])[:-1]
    for _ in range(_FIT_STEPS):
        odds = np.exp((features @ weights).clip(max=30))
        sums = 1 + np.add.reduceat(odds, firsts)
        chances, live_part = odds / sums[owners], odds / (shares + odds)
        means = np.add.reduceat(features * chances[:, None], firsts)
        gradient = (wanted * live_part) @ features - totals @ means - _RIDGE * (weights - untrained)
        information = (features.T * (totals[owners] * chances * live_part)) @ features - (means.T * totals) @ means
        step = np.linalg.solve(information + np.diag(_RIDGE), gradient)
        weights = weights + step / max(1, np.abs(step).max() / 2)
    odds = np.exp((features @ weights).clip(max=30))
    sums = np.add.reduceat(odds, firsts)
    likelihood = wanted @ np.log(shares + odds) + unexplained - totals @ np.log1p(sums)
    likelihood -= _RIDGE @ (weights - untrained) ** 2 / 2
    bounds = np.array([features.min(axis=0), features.max(axis=0)])
    bounds[:, 1] = -np.inf, np.inf  # more votes always count for more
    return _Fit(float(likelihood), half_life, weights, bounds, float(np.quantile(sums, 0.8)))


def _scales(sessions: Sessions, index: Index, strategy: Strategy) -> Float32s:
    """Longer histories match more rules, so the same chance takes a higher score."""
    lengths, scales = np.diff(sessions.starts), np.empty(_SCALED_LENGTHS[-1] + 1, np.float32)
    count = int(np.clip(len(sessions.items) // 1_000, 3, _SCALING_HISTORIES))  # A tiny log runs uncompiled.
    for length in _SCALED_LENGTHS:
        if not len(long_enough := np.flatnonzero(lengths >= length)):
            break
        chosen = np.unique(long_enough[np.linspace(0, len(long_enough) - 1, count).astype(np.int64)])
        items = sessions.items[(sessions.starts[chosen + 1, None] - np.arange(length, 0, -1)).ravel()]
        histories = Histories(np.arange(len(chosen) + 1) * length, items.astype(np.int32))
        scores = recommend(index, histories, strategy, min(_SCALING_ITEMS, len(index.vocabulary))).scores
        # A history that holds every item has no scores.
        if scale := np.median((scores.astype(np.float64) ** POWER).sum(axis=1)) ** (1 / POWER) or not length:
            scales[length:] = scale
    return scales
