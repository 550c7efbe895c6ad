from collections import Counter, defaultdict
from dataclasses import replace

import pytest

from tests import logs as plain_logs
from tests.evaluation.logs import HOUR, log_of, parts, rows, split_of
from tests.evaluation.ratings.twin import mean_highs
from whyrec.errors import InputError
from whyrec.interactions import Labels


def sessions(rows):
    found = defaultdict(list)
    for user, item, *_ in sorted(rows, key=lambda row: row[2]):
        found[user].append(item)
    return found


def test_paper_tests_a_fifth_of_the_users_on_the_last_fifth_of_their_items():
    whole = sessions(rows())
    training, histories, hidden = parts(split_of(log_of(rows()[::-1])).folds[0])
    assert len(hidden) == 24
    assert sorted(training) == sorted((user, item) for user in whole.keys() - hidden for item in whole[user])
    for user, items in hidden.items():
        assert histories[user] + items == whole[user]
        assert len(items) == max(1, len(whole[user]) // 5)


def test_paper_drops_repeats_then_rare_items_then_short_sessions_once_each():
    # The repeats do not save z, and without z the last session is short. Dropping it leaves y with four sessions.
    log = plain_logs.log_of(["abcde"] * 10 + ["abcdey"] * 4 + ["abcyzzzzz"])
    once, repeated = split_of(log).log, split_of(log, repeat_minimums=True).log
    assert (len(once.session.ids), once.item.ids.to_pylist()) == (14, list("abcdey"))
    assert (len(repeated.session.ids), repeated.item.ids.to_pylist()) == (14, list("abcde"))


def test_the_seed_decides_the_split(log):
    digests = [split_of(log, seed=seed).summary().digest for seed in (0, 0, 1)]
    assert digests[0] == digests[1] != digests[2]


def test_a_random_part_of_an_unordered_basket_is_hidden():
    _, histories, hidden = parts(split_of(plain_logs.log_of(["abcde"] * 500, order="none")).folds[0])
    assert all(sorted(histories[user] + hidden[user]) == list("abcde") for user in hidden)
    assert min(Counter(items[0] for items in hidden.values()).get(item, 0) for item in "abcde") >= 10


def test_time_trains_on_the_past_and_hides_what_follows_within_the_horizon():
    split = split_of(log_of(rows()), "time", cuts=3, horizon="6h")
    times = sorted(time for _, _, time, _ in rows())
    assert len(split.folds) == 3
    for number, fold in enumerate(split.folds):
        cut = fold.cut // 10**6
        assert times.index(cut) / len(times) == pytest.approx(0.8 + number / 15, abs=0.002)
        past = sessions(row for row in rows() if row[2] < cut)
        coming = sessions(row for row in rows() if cut <= row[2] < cut + 6 * HOUR)
        expected = {
            user: (past[user], items) if user in past else (items[:1], items[1:]) for user, items in coming.items()
        }
        training, histories, hidden = parts(fold)
        assert sorted(training) == sorted((user, item) for user in past for item in past[user])
        assert {user: (histories[user], hidden[user]) for user in hidden} == {
            user: both for user, both in expected.items() if both[1]
        }


def test_time_reports_the_hidden_items_that_training_never_saw():
    cut = split_of(log_of(rows()), "time", cuts=1).folds[0].cut // 10**6
    renamed = [(user, item if time < cut else f"new {item}", time, rating) for user, item, time, rating in rows()]
    assert split_of(log_of(renamed), "time", cuts=1).summary().unseen_share == 1


def test_folds_hide_each_rating_once_and_share_each_user_evenly(log):
    everything, seen = sorted(row[:2] for row in rows()), []
    for fold in split_of(log, "ratings").folds:
        training, _, hidden = parts(fold)
        tested = [(user, item) for user, items in hidden.items() for item in items]
        assert sorted(training + tested) == everything
        assert all(abs(len(hidden[user]) - len(items) / 5) < 1 for user, items in sessions(rows()).items())
        seen += tested
    assert sorted(seen) == everything


def test_one_fold_hides_a_share_of_a_sample_of_the_users(log):
    (fold,) = split_of(log, "ratings", folds=1, test_share=0.5, sample_users=30).folds
    _, _, hidden = parts(fold)
    assert len(hidden) == 30 and all(len(items) == len(sessions(rows())[user]) // 2 for user, items in hidden.items())


def test_ratings_go_by_user_and_the_last_one_counts():
    rerated = [("u0", rows()[0][1], rows()[0][2] + 1, 0.5), *rows(), ("u0", "unrated", 0, float("nan"))]
    log = log_of(rerated)
    kept = split_of(replace(log, session=Labels.encode(map(str, range(len(log)))), user=log.session), "ratings")
    assert (len(kept.log), len(kept.log.session.ids)) == (len(rows()), 120)
    assert (kept.settings.lowest_rating, kept.settings.highest_rating) == (0.5, 5)


@pytest.mark.parametrize("protocol", ["paper", "ratings"])
def test_the_fuzzy_filter_judges_the_first_users_of_the_file(log, protocol):
    first = [{item: rating for user, item, _, rating in rows() if user == f"u{number}"} for number in range(60)]
    highs, _, _ = mean_highs(first, top=5, penalty=1, average=False)
    expected = {f"u{number}" for number, high in enumerate(highs) if high >= 0.2}
    no_minimum = {"min_item_interactions": 1} if protocol == "paper" else {}
    split = split_of(log, protocol, filter_users=60, filter_relativity="sum", filter_threshold=0.2, **no_minimum)
    assert set(split.log.session.ids.to_pylist()) == expected
    assert (split.filter.before.users, split.filter.after.users) == (60, len(expected))
    assert split.filter.after.ratings_per_user > split.filter.before.ratings_per_user


@pytest.mark.parametrize(
    ("change", "protocol", "settings", "reason"),
    [
        (lambda log: replace(log, time=None, order="file"), "time", {}, "needs times, and the data has none"),
        (lambda log: replace(log, time=log.time * 0), "time", {}, "needs times that differ"),
        (lambda log: log, "time", {"horizon": "1s", "cuts": 1}, "too few users.*within the horizon"),
        (lambda log: replace(log, rating=None), "ratings", {}, "needs users' ratings"),
        (lambda log: replace(log, rating=log.rating * 0 + 1), "ratings", {}, "Every rating is 1"),
        (lambda log: log, "ratings", {"highest_rating": 4}, "from 1 to 5, outside the scale 1 to 4"),
        (lambda log: log, "ratings", {"min_user_ratings": 13}, "min_user_ratings = 13 leave 0 of 120"),
        (lambda log: replace(log, rating=None), "paper", {"filter_users": 50}, "fuzzy filter needs users' ratings"),
        (lambda log: log, "paper", {"filter_users": 50, "filter_threshold": 1}, "filter_threshold = 1 keeps 0 of 50"),
        (lambda log: log.take(log.session.codes < 4), "paper", {}, "too few users.*has 4, and 10 are needed"),
        (lambda log: log, "paper", {"min_item_interactions": 500}, "min_item_interactions = 500 .* leave 0 of 120"),
        (lambda log: log, "paper", {"test_share": 0.01}, "leaves 1 to test"),
    ],
)
def test_a_protocol_that_the_data_cannot_support_is_refused_with_the_reason(log, change, protocol, settings, reason):
    with pytest.raises(InputError, match=reason):
        split_of(change(log), protocol, **settings)
