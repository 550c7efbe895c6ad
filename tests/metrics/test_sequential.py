"""Seeded experiments that are looked at every day."""

import numpy as np
import pytest

from whyrec.metrics.sequential import difference_of_means, is_uneven

DAYS = 30


def revenue(random, people, buying=0.05, spread=1.5):
    """Most buy nothing, and a few very much."""
    return (random.random(people) < buying) * random.lognormal(3, spread, people)


def daily_intervals(arms, pairs):
    for day in range(1, DAYS + 1):
        so_far = [arm[: len(arm) * day // DAYS] for arm in arms]
        yield from (difference_of_means(so_far[first], so_far[second], len(pairs)) for first, second in pairs)


@pytest.mark.parametrize(
    ("sizes", "buying", "spread"),
    [((3000, 3000), 0.05, 0), ((3000, 3000), 0.05, 1.5), ((6000, 300), 0.02, 2), ((1500, 1500, 1500), 0.3, 0)],
)
def test_equal_arms_are_seldom_called_different(sizes, buying, spread):
    random, runs = np.random.default_rng(0), 150
    pairs = [(first, second) for second in range(len(sizes)) for first in range(second)]
    experiments = ([revenue(random, size, buying, spread) for size in sizes] for _ in range(runs))
    assert sum(any(one.is_settled for one in daily_intervals(arms, pairs)) for arms in experiments) <= 0.05 * runs


def test_a_fixed_interval_would_fail_under_the_same_looks():
    random, wrong = np.random.default_rng(0), 0
    for _ in range(150):
        steps = revenue(random, 3000, spread=0) - revenue(random, 3000, spread=0)
        wrong += any(abs(steps[:n].mean()) > 1.96 * steps[:n].std() / n**0.5 for n in range(100, 3001, 100))
    assert wrong > 0.15 * 150


@pytest.mark.parametrize(("buying", "spread"), [(0.07, 0), (0.09, 1)])
def test_a_planted_lift_is_found_and_its_size_is_covered_at_every_look(buying, spread):
    random, found, missed = np.random.default_rng(1), 0, 0
    lift = (buying - 0.05) * np.exp(3 + spread**2 / 2)
    for _ in range(40):
        arms = [revenue(random, 12_000, rate, spread) for rate in (buying, 0.05)]
        intervals = list(daily_intervals(arms, [(0, 1)]))
        found += any(one.low > 0 for one in intervals)
        missed += any(not one.low <= lift <= one.high for one in intervals)
    assert (found >= 38, missed <= 2) == (True, True)


def test_one_large_order_in_a_small_arm_settles_nothing():
    small = np.zeros(50)
    small[0] = 10_000
    assert not difference_of_means(small, np.tile([0.0, 0, 0, 10], 2_000)).is_settled


def test_a_split_is_uneven_only_when_people_go_missing():
    random, shares = np.random.default_rng(2), [0.45, 0.45, 0.1]
    fair = random.multinomial(500, shares, (200, DAYS)).cumsum(axis=1)
    assert sum(any(is_uneven(counts, shares) for counts in days) for days in fair.tolist()) <= 2
    assert all(is_uneven([first, second * 8 // 10, third], shares) for first, second, third in fair[:, -1].tolist())
