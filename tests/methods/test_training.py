from dataclasses import replace

import numpy as np
import pytest

from tests.logs import log_of
from whyrec.errors import InputError
from whyrec.interactions import Labels
from whyrec.methods.registry import METHODS, Recipe
from whyrec.methods.training import most_recommended, train
from whyrec.miners.shards import MapShards
from whyrec.model.model import Model
from whyrec.rfer import rules
from whyrec.rfer.retrieval import Filters, Histories, recommend

HOUR = 3_600_000_000
FIGURE_1 = [
    ["Titanic", "Matrix"],
    ["Inception", "Matrix", "Avatar"],
    ["Titanic", "Avatar"],
    ["Inception", "Titanic", "Matrix"],
]


def trained_on(log, method="ibcf", threads=2, **settings):
    return train(method, Recipe(method=method, settings=settings).resolve(), log, MapShards(threads))


def timed(sessions, times):
    return replace(log_of(sessions), order="time", time=np.array(times, np.int64))


def listed(trained, history, n=10, **options):
    lists = recommend(trained.index, Histories.of(trained.index, [history]), trained.settings, n, **options)
    length = lists.lengths[0]
    return [
        (trained.index.vocabulary[item], float(score))
        for item, score in zip(lists.items[0, :length], lists.scores[0, :length], strict=True)
    ]


def pairs(trained):
    vocabulary, facts = trained.index.vocabulary, rules.describe(trained.index, np.arange(len(trained.index)))
    return {
        vocabulary[one] + vocabulary[other] for (one,), other in zip(facts.antecedents, facts.consequents, strict=True)
    }


def shop(count=300):
    """Baskets from one of four shelves of eight items, whose first items sell best."""
    draw = np.random.default_rng(0)
    appeal = 1 / np.arange(1, 9)
    return [
        [f"{shelf}-{item}" for item in draw.choice(8, draw.integers(2, 6), replace=False, p=appeal / appeal.sum())]
        for shelf in draw.integers(0, 4, count)
    ]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("method", ["ar", "sr", "ibcf", "mob", "lin", "rudin"])
def test_the_matrix_wins_in_figure_1(method, threads):
    settings = {"min_support": 1} if method == "rudin" else {}
    trained = trained_on(log_of(FIGURE_1), method, threads, **settings)
    assert listed(trained, ["Inception", "Titanic"])[0][0] == "Matrix"


def test_unnormalised_cosines_add_up_as_in_figure_1():
    assert listed(trained_on(log_of(FIGURE_1), normalize=False), ["Inception", "Titanic"]) == [
        ("Matrix", pytest.approx(1.4832, abs=1e-4)),
        ("Avatar", pytest.approx(0.9082, abs=1e-4)),
    ]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_explains_its_lists_with_true_counts(method):
    sessions = shop()
    trained = trained_on(log_of(sessions), method)
    history = ["1-2", "unknown", "0-1", "0-0"]
    found = listed(trained, history)
    assert len(found) >= 5
    for rank, (item, score) in enumerate(found, 1):
        why = Model(trained.index, trained.settings).explain(item, history)
        assert (why.status, why.rank, np.float32(why.score)) == ("recommended", rank, score)
        assert sum(reason.contribution for reason in why.because) == pytest.approx(score, rel=1e-5)
        for reason in why.because:
            holding = [session for session in sessions if set(reason.antecedent) <= set(session)]
            if METHODS[method].counts_later_items:
                holding = [session[session.index(reason.antecedent[0]) :] for session in holding]
            assert reason.antecedent_support == len(holding)
            assert reason.support == sum(item in session for session in holding)


def test_a_list_stays_full_when_its_top_items_are_excluded():
    trained = trained_on(log_of([list("abcdefghijklmnopqrstu"[: length + 1]) for length in range(1, 21)]))
    allowed = ~np.isin(trained.index.vocabulary, list("bcd"))
    assert [item for item, _ in listed(trained, "a", 5, filters=Filters(allowed))] == list("efghi")


@pytest.mark.parametrize("step", [1_000_000, 1_000])
def test_time_and_not_the_file_orders_a_session(step):
    start = 1_700_000_000_000_000
    assert pairs(trained_on(timed(["ba", "ba"], [start + step, start] * 2), "sr")) == {"ab"}


def test_a_window_keeps_the_end_of_the_log():
    log = timed(["ab", "ab", "cd", "cd"], np.repeat([0, 1, 2, 50], 2) * HOUR)
    assert pairs(trained_on(log, window="48h")) == {"cd", "dc"}


def test_max_session_length_keeps_the_last_items():
    assert pairs(trained_on(log_of(["abc", "abc"]), max_session_length=2)) == {"bc", "cb"}


def test_a_postage_line_shows_among_the_most_recommended_until_it_is_excluded():
    log = log_of([[*session, "POST"] for session in shop()])
    assert most_recommended(trained_on(log))[0][0] == "POST"
    assert "POST" not in trained_on(log, exclude_items=["POST"]).index.vocabulary


def test_unordered_data_uses_the_whole_basket():
    trained = trained_on(log_of(["ab", "ab", "cd", "cd"], order="none"), "ar")
    assert [item for item, _ in listed(trained, "ac")] == ["b", "d"]


def test_the_fill_favours_recent_items():
    sessions = ["ab"] * 12 + ["cd"] * 8
    index = trained_on(timed(sessions, np.arange(40) * HOUR)).index
    assert {index.vocabulary[code] for code in index.fill[:2]} == {"c", "d"}
    assert trained_on(log_of(sessions)).index.fill.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("sessions", "method", "settings", "message"),
    [
        (["ab", "ab"], "rudin", {"min_support": 3}, "No rule passes min_support = 3.* on 4 interactions in 2 sessions"),
        (["ab", "cd"], "ibcf", {}, "No rule passes min_antecedent_support = 2"),
        (["a", "b"], "ibcf", {}, "no session has two items"),
        (["ab", "ab"], "ibcf", {"exclude_items": ["a"]}, "left by exclude_items"),
        (["ab", "ab"], "ibcf", {"exclude_items": ["a", "b"]}, "exclude_items leaves 0 of 4"),
        (["ab", "ab"], "ibcf", {"window": "1d"}, "window needs times"),
        (["ab"], "ibfc", {}, "no method 'ibfc'. Did you mean ibcf"),
        (["ab"], "ibcf", {"min_support": 2}, "no ibcf setting 'min_support'"),
        (["ab"], "rudin", {"min_support": 0.01}, "a count of sessions"),
    ],
)
def test_a_refusal_names_its_cause(sessions, method, settings, message):
    with pytest.raises(InputError, match=message):
        trained_on(log_of(sessions), method, **settings)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("buyers", "is_shared"), [(["ann", "ann"], False), (["ann", "bob"], True), ([None] * 2, True)])
def test_what_one_person_alone_bought_leads_nowhere_however_often_they_did(method, buyers, is_shared):
    orders = ["rab"] * 12 + ["ab", "ba"] * 10
    users = buyers * 6 + [f"user{number}" for number in range(20)]
    log = replace(
        log_of(orders), user=Labels.encode([u for u, order in zip(users, orders, strict=True) for _ in order])
    )
    trained = trained_on(log, method)
    facts, rare = rules.describe(trained.index, np.arange(len(trained.index))), log.item.ids.to_pylist().index("r")
    # Under blend the item can return to its own buyer, by a rule that shows no counts.
    is_private = (facts.consequents == rare) & (facts.supports == 0) & (facts.antecedent_supports == 0)
    assert (facts.antecedents[~is_private] == rare).any() == is_shared
