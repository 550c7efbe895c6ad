from collections import Counter

import numpy as np
import pytest

from whyrec.rfer.live import votes
from whyrec.rfer.live.votes import Tally, Votes

SECOND = 10**6


def votes_of(rows):
    people, items, seconds = np.array(rows, np.int64).reshape(-1, 3).T
    return Votes(people, items, seconds * SECOND)


@pytest.mark.parametrize("seed", range(5))
def test_counting_in_steps_keeps_the_latest_votes_as_a_walk_back_does(monkeypatch, seed):
    monkeypatch.setattr(votes, "MOST_VOTES", 20)
    monkeypatch.setattr(votes, "MOST_VOTES_EACH", 3)
    random = np.random.default_rng(seed)
    rows = [(random.geometric(0.15), random.integers(8), second) for second in range(300)]
    kept, each = {}, Counter()
    for person, item, second in reversed(rows):
        if (person, item) not in kept and each[person] < 3 and len(kept) < 20:
            kept[person, item] = second * SECOND
            each[person] += 1
    held = votes_of([])
    for first in range(0, 300, 7):
        held = Votes(*map(np.concatenate, zip(held, votes_of(rows[first : first + 7]), strict=True))).counted()
    assert held.times.tolist() == votes_of(rows).counted().times.tolist() == sorted(kept.values())


def test_a_tally_fades_all_votes_but_each_items_newest():
    tally = Tally(votes_of([(1, 7, 0), (2, 7, 60), (3, 7, 120), (1, 8, 120), (4, 8, 120), (5, 9, 120)]), 2)
    assert (tally.items.tolist(), tally.people.tolist()) == ([7, 8], [3, 2])
    assert tally.faded(60).tolist() == [0.75, 1]
    assert (tally.within(60).tolist(), tally.everyone_within(60)) == ([2, 2], 4)
    assert tally.item_ages.tolist() == [60, 0]


def test_one_made_up_time_neither_ages_the_others_nor_revives_an_item():
    rows = [(1, 7, 0), (2, 7, 0), (3, 8, 6_000), (4, 8, 6_000)]
    honest, lied = Tally(votes_of(rows), 2), Tally(votes_of([*rows, (9, 7, 10**9)]), 2)
    assert lied.faded(60).tolist() == pytest.approx(honest.faded(60).tolist())
