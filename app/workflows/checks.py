"""The check on retrainings: signs that a new version is far worse than the active one, because its data is broken.

The new version has trained on all the data, so it is never scored. The active one is, on rows that it has not seen.
"""

from collections.abc import Iterator

import numpy as np

from whyrec.miners.arrays import Bools, Int64s
from whyrec.miners.sessions import Sessions
from whyrec.rfer.index import Index
from whyrec.rfer.retrieval import Histories, recommend
from whyrec.store.versions import DataProfile, Draft, Version

# With fewer sessions than this, only the size can be told from chance.
_ENOUGH_SESSIONS = 200
_SAMPLED_ROWS = 150_000
_PARTNERS = 6
_SAMPLED_SESSIONS = 1_000
_HISTORY = 20


def profile_of(sessions: Sessions) -> DataProfile:
    """What the next retraining is compared with, when this data may be gone."""
    profile = DataProfile()
    if measured := _cohesion(sessions):
        profile = DataProfile(cohesion=measured[0], cohesion_error=measured[1])
    if sessions.times is None:
        return profile
    sample = sessions.times[:: 1 + len(sessions.times) // _SAMPLED_ROWS]
    last_quarter = int(np.quantile(sample, 0.75, method="lower"))
    return profile.model_copy(update={"last_quarter": last_quarter, "newest": int(sessions.times.max())})


def _cohesion(sessions: Sessions) -> tuple[float, float] | None:
    """How many times as often as by chance a pair of items recurs in another session, and chance's standard deviation.

    Each item is paired with the next few in a random order of its session. A pair (a, b) that was drawn c times counts
    c (c - 1) / sqrt(n_a n_b), so that bestsellers do not drown the rest. Shuffled data of any size gives 1.
    """
    random, lengths = np.random.default_rng(0), np.diff(sessions.starts)
    chosen = (lengths > 1) & (random.random(len(lengths)) < _SAMPLED_ROWS / len(sessions.items))
    owners = np.repeat(np.flatnonzero(chosen), lengths[chosen])
    items = sessions.items[np.repeat(chosen, lengths)][np.argsort(owners + random.random(len(owners)))].astype(np.int64)
    rows = {step: np.flatnonzero(owners[step:] == owners[:-step]) for step in range(1, _PARTNERS + 1)}
    firsts, seconds = np.concatenate([*rows.values()]), np.concatenate([some + step for step, some in rows.items()])
    if len(firsts) < _ENOUGH_SESSIONS:
        return None
    pairs, counts = np.unique(items[firsts] << 32 | items[seconds], return_counts=True)
    terms = counts * (counts - 1.0)
    expected, variance = 1 / len(firsts) ** 2, 2 / len(firsts) ** 2
    for side, codes in ((firsts, pairs >> 32), (seconds, pairs & 2**32 - 1)):
        per_row = np.bincount(side, minlength=len(items))
        draws = np.bincount(items, per_row)
        chances = draws**2 - np.bincount(items, per_row**2)  # to meet the item again in another session
        weights = 1 / np.sqrt(np.maximum(draws, 1))
        terms *= weights[codes]
        expected *= float(chances @ weights)
        variance *= float(chances @ weights**2)
    return (float(terms.sum() / expected), float(np.sqrt(variance) / expected)) if expected else None


def shrinkage(draft: Draft, active: Version, measures: tuple[str, ...] = ("interactions",)) -> Iterator[str]:
    for name in measures:
        if 2 * (new := getattr(draft, name)) < (old := getattr(active, name)):
            yield f"It was mined from {new:,} {name}, under half the {old:,} of the active version {active.number}."
            return


def doubts(draft: Draft, sessions: Sessions, active: Version, index: Index) -> Iterator[str]:
    """The reasons not to serve a draft that was mined from `sessions`. `index` is the active version's."""
    yield from shrinkage(draft, active, ("interactions", "sessions", "items"))
    if min(draft.sessions, active.sessions) < _ENOUGH_SESSIONS:
        return
    known = np.array([item in index.codes for item in sessions.vocabulary])[sessions.items]
    if draft.dataset != active.dataset and known.mean() < 0.5:
        return  # Somebody has brought another shop's data, which may differ in every way.
    yield from _concentration(draft, active)
    old, new = active.profile or DataProfile(), draft.profile or DataProfile()
    yield from _lost_cohesion(old, new, active)
    if old.last_quarter and new.newest and new.newest < old.last_quarter:
        yield f"Its data ends before the newest quarter of version {active.number}'s begins."
    if sessions.times is None or old.newest is None:
        return
    recent = sessions.times > old.newest
    if (~recent).sum() >= _ENOUGH_SESSIONS and (share := known[~recent].mean()) < 0.5:
        yield f"Version {active.number} knows the item in only {share:.0%} of the rows from its own time."
    # Where items come and go, as on a news site, an old version rightly foresees nothing.
    elif recent.mean() >= 0.1 and known[recent].mean() >= 0.8 and (old.cohesion or 0) >= 1.5:
        yield from _unforeseen(sessions, recent & known, active, index)


def _concentration(draft: Draft, active: Version) -> Iterator[str]:
    """Whether the most recommended item, or the first ten on average, fill far more of the lists than before."""
    new, old = ([entry.share for entry in version.most_recommended] + [0.0] * 10 for version in (draft, active))
    if not old[0]:
        return
    for count, subject in ((1, "One item is"), (10, "Each of ten items is, on average,")):
        after, before = np.mean(new[:count]), np.mean(old[:count])
        if after - before >= 0.45:
            yield f"{subject} in {after:.0%} of its lists, against {before:.0%} for version {active.number}."
            return


def _lost_cohesion(old: DataProfile, new: DataProfile, active: Version) -> Iterator[str]:
    """Whether cohesion has gone three quarters of the way to chance, on a logarithmic scale."""
    if old.cohesion is None or new.cohesion is None:
        return
    # A news site's margin over chance is about 0.1. In a small log, a handful of sessions can make as much.
    margin = max(0.05 if active.interactions >= 10_000 else 0.2, 6 * old.cohesion_error)
    if old.cohesion > 1 + margin and new.cohesion < old.cohesion**0.25:
        yield (
            f"Pairs of items recur in its sessions {new.cohesion:.2f} times as often as by chance, against "
            f"{old.cohesion:.2f} for version {active.number}, as if a column had been shuffled."
        )


def _unforeseen(sessions: Sessions, unseen: Bools, active: Version, index: Index) -> Iterator[str]:
    """Whether the active version foresees a session's last, `unseen` row no better from that session than from any."""
    ends = sessions.starts[1:]
    cases: Int64s = np.flatnonzero((np.diff(sessions.starts) > 1) & unseen[ends - 1])
    if len(cases) < _SAMPLED_SESSIONS / 2:
        return
    cases = np.random.default_rng(0).permutation(cases)[:_SAMPLED_SESSIONS]
    codes = [sessions.items[sessions.starts[case] : ends[case]][-_HISTORY - 1 :] for case in cases]
    taken = [[sessions.vocabulary[code] for code in session] for session in codes]
    lists = recommend(index, Histories.of(index, [items[:-1] for items in taken]), active.strategy, 10).items
    wanted = np.array([index.codes[items[-1]] for items in taken])
    hits = int((lists == wanted[:, None]).sum())
    by_chance = np.bincount(wanted, minlength=len(index.vocabulary))[lists[lists >= 0]].sum() / len(cases)
    if hits < 1.1 * by_chance + 2 * np.sqrt(by_chance):
        yield (
            f"In {len(cases):,} sessions that are newer than version {active.number}, that version foresees the last "
            f"item {hits:,} times, and chance would {by_chance:,.0f} times: the new rows do not fit."
        )
