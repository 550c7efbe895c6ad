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
_SAMPLED_ROWS = 300_000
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
    """How many times as often as by chance a pair of items recurs in another session, and the standard error of that.

    Each item is paired with the next in a random order of its session. A pair (a, b) that was drawn c times counts
    c (c - 1) / sqrt(n_a n_b), so that bestsellers do not drown the rest. Shuffled data of any size gives 1.
    """
    random, lengths = np.random.default_rng(0), np.diff(sessions.starts)
    chosen = (lengths > 1) & (random.random(len(lengths)) < _SAMPLED_ROWS / len(sessions.items))
    owners = np.repeat(np.flatnonzero(chosen), lengths[chosen])
    items = sessions.items[np.repeat(chosen, lengths)][np.argsort(owners + random.random(len(owners)))].astype(np.int64)
    together = owners[1:] == owners[:-1]
    firsts, seconds = items[:-1][together], items[1:][together]
    if len(firsts) < _ENOUGH_SESSIONS:
        return None
    pairs, counts = np.unique(firsts << 32 | seconds, return_counts=True)
    roots = np.sqrt(np.bincount(firsts)), np.sqrt(np.bincount(seconds))
    weights = 1 / (roots[0][pairs >> 32] * roots[1][pairs & 2**32 - 1])
    terms = counts * (counts - 1) * weights
    expected = np.prod([np.sum(root**3 - root) for root in roots]) / (len(firsts) * (len(firsts) - 1))
    return (float(terms.sum() / expected), float(np.sqrt(2 * terms @ weights) / expected)) if expected else None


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
    margin = (old.cohesion or 0) - 1
    if margin > max(0.05, 8 * old.cohesion_error) and new.cohesion is not None and new.cohesion - 1 < margin / 4:
        yield (
            f"Pairs of items recur in its sessions {new.cohesion:.2f} times as often as by chance, against "
            f"{old.cohesion:.2f} for version {active.number}, as if a column had been shuffled."
        )
    if old.last_quarter and new.newest and new.newest < old.last_quarter:
        yield f"Its data ends before the newest quarter of version {active.number}'s begins."
    if sessions.times is None or old.newest is None:
        return
    recent = sessions.times > old.newest
    if (~recent).sum() >= _ENOUGH_SESSIONS and (share := known[~recent].mean()) < 0.5:
        yield f"Version {active.number} knows the item in only {share:.0%} of the rows from its own time."
    # Where items come and go, as on a news site, an old version rightly foresees nothing.
    elif recent.mean() >= 0.1 and known[recent].mean() >= 0.8 and margin >= 0.5:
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
