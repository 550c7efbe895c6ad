from collections import Counter

import numpy as np

from whyrec.evaluation.draws import Draws


def test_a_shuffle_keeps_each_position_in_its_group_and_favours_no_order():
    groups = Draws(0, "test").within(np.arange(0, 18_001, 3)).reshape(-1, 3) - np.arange(0, 18_000, 3)[:, None]
    orders = Counter(map(tuple, groups.tolist()))
    assert {tuple(sorted(order)) for order in orders} == {(0, 1, 2)}
    assert len(orders) == 6 and all(900 < count < 1100 for count in orders.values())


def test_the_seed_and_the_purpose_decide_a_shuffle():
    shuffles = [tuple(Draws(*key).permutation(20)) for key in [(0, "a"), (0, "a"), (1, "a"), (0, "b")]]
    assert shuffles[0] == shuffles[1] and len(set(shuffles)) == 3
