import numpy as np
import pytest

from tests.miners.blend.logs import hourly, jumbles, mined, sessions_of, top, walks
from whyrec.errors import Cancelled, InputError
from whyrec.methods.blend import Blend
from whyrec.miners.blend import miner
from whyrec.miners.catalog import NO_ITEM
from whyrec.miners.shards import MapShards
from whyrec.model.model import Model
from whyrec.rfer.index import build_index


def is_same(one, other):
    first, second = build_index(one).arrays(), build_index(other).arrays()
    return all(np.array_equal(first[name], second[name]) for name in first | second)


def test_ten_rows_give_the_obvious_list():
    catalog = mined(sessions_of([[0, 1, 2], [0, 1], [0, 1, 3], [2, 3]]))
    assert top(catalog, [[0]]).tolist() == [[1]]


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize(
    "rows",
    [[[0]], [[0, 1]], [[0], [1], [0]], [[0, 1]] * 2, [[0, 1]] * 900, [[0]] * 900 + [[0, 1]], [[0, 1], [2, 3]] * 450],
    ids=lambda rows: f"{len(rows)} ending {rows[-1]}",
)
def test_degenerate_logs_give_positive_strengths(rows, timed, ordered):
    catalog = mined(sessions_of(rows, ordered, hourly(rows) if timed else None), fit_steps=5)
    assert np.isfinite(catalog.strengths).all() and (catalog.strengths.sum(axis=1) > 0).all()


def test_it_learns_when_an_older_item_tells_more_than_the_latest():
    # Each session's first item decides its last, and three of a few decoys come between them.
    random = np.random.default_rng(0)
    rows = [[first, *60 + random.permutation(6)[:3], (first + 1) % 60] for first in random.integers(0, 60, 3_000)]
    histories = [[first, 60, 61, 62] for first in range(60)]
    following = (np.arange(60) + 1) % 60

    def hits(steps):
        return (top(mined(sessions_of(rows), fit_steps=steps), histories)[:, 0] == following).mean()

    assert hits(0) < 0.5 and hits(100) > 0.95


def test_it_tells_what_follows_from_what_came_before():
    lists = top(mined(sessions_of(walks(1_000))), [[10], [30, 31, 32]])
    assert lists.tolist() == [[11], [33]]


def test_baskets_have_no_ages_and_their_order_means_nothing():
    catalog = mined(sessions_of(walks(1_000), ordered=False))
    assert catalog.age_weights.tolist() == [[1]]
    assert set(top(catalog, [[10]], 2)[0]) == {9, 11}


def test_long_profiles_are_followed_from_their_latest_items():
    catalog = mined(sessions_of(walks(60, items=600, length=300)), k=30)
    assert set(top(catalog, [np.arange(100, 350)], 10)[0]) <= set(range(350, 380))


@pytest.mark.parametrize("stray_date", [False, True])
def test_new_habits_outweigh_more_numerous_old_ones_where_there_are_times(stray_date):
    # The step changes every 600 sessions, and the commonest one is long out of fashion.
    steps = [1] * 8 + [7, 11, 13, 17, 19, 23]
    rows = [row for seed, step in enumerate(steps) for row in walks(600, step=step, length=3, seed=seed)]
    sessions, histories = sessions_of(rows, times=hourly(rows)), [[item] for item in range(60)]
    # In the order of a file, an old session may begin in the far future.
    sessions.times[30] += stray_date * 10**16

    def share_with_step(step, fade):
        return (top(mined(sessions, fade=fade), histories)[:, 0] == (np.arange(60) + step) % 60).mean()

    assert share_with_step(23, fade=True) > 0.5
    assert share_with_step(1, fade=False) > 0.8


@pytest.mark.parametrize(
    "ending",
    [[np.random.default_rng(0).permutation(2_000)], np.arange(60, 3_060).reshape(-1, 2)],
    ids=["a robot's session", "only new items"],
)
def test_an_ending_unlike_the_rest_leaves_the_old_rules_working(ending):
    rows = [*walks(1_500, length=5), *ending]
    lists = top(mined(sessions_of(rows, times=hourly(rows)), fit_steps=300), [[item] for item in range(60)])
    assert (lists[:, 0] == (np.arange(60) + 1) % 60).mean() > 0.8


def test_one_time_for_all_is_as_good_as_none():
    rows = jumbles(500)
    assert is_same(mined(sessions_of(rows, times=0 * hourly(rows))), mined(sessions_of(rows)))


def test_the_catalog_depends_on_the_seed_and_not_on_the_threads():
    rows = jumbles(12_000, items=300)
    sessions = sessions_of(rows, times=hourly(rows))
    one = mined(sessions, fit_steps=10)
    assert is_same(one, mined(sessions, threads=3, fit_steps=10))
    assert not is_same(one, mined(sessions, fit_steps=10, fit_seed=1))


def test_contributions_add_up_to_the_score_with_the_prior_as_a_rule():
    index = build_index(mined(sessions_of(walks(500))))
    found = Model(index, Blend()).explain("0012", ["0010", "0011"])
    assert sorted(reason.antecedent for reason in found.because) == [[], ["0010"], ["0011"]]
    assert sum(reason.contribution for reason in found.because) == pytest.approx(found.score)


def test_rules_carry_their_plain_counts_and_pass_the_thresholds():
    rows = [set(row.tolist()) for row in jumbles(200)]
    catalog = mined(sessions_of([list(row) for row in rows]), min_antecedent_support=15, min_confidence=0.2)
    holders = {item: [row for row in rows if item in row] for item in range(40)} | {NO_ITEM: rows}
    counts = {(x, y): (sum(y in row for row in held), len(held)) for x, held in holders.items() for y in range(40)}
    expected = {
        (x, y): (both, own)
        for (x, y), (both, own) in counts.items()
        if x == NO_ITEM or (x != y and own >= 15 and both / own >= 0.2)
    }
    rules = zip(catalog.antecedents[:, 0], catalog.consequents, strict=True)
    assert dict(zip(rules, zip(catalog.supports, catalog.antecedent_supports, strict=True), strict=True)) == expected


def test_k_falls_until_the_rules_fit():
    catalog = mined(sessions_of(jumbles(500)), max_rules=40 + 40 * 7 + 39)
    assert (len(catalog), catalog.adjusted_settings) == (40 + 40 * 7, {"k": 7})
    with pytest.raises(InputError, match="max_rules = 80 fits"):
        mined(sessions_of(jumbles(500)), max_rules=79)


def test_progress_only_rises_and_can_cancel_the_fit():
    heard = []

    def progress(share):
        heard.append(share)
        if share > 0.6:
            raise Cancelled

    with pytest.raises(Cancelled):
        miner.mine(sessions_of(jumbles(1_000)), Blend(), MapShards(progress=progress))
    assert np.diff(heard).min() > -1e-9 and heard[-1] < 0.65
