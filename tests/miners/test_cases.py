"""Worked examples, and faults that users of other miners have reported."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from tests.logs import log_of
from tests.miners import twin
from tests.miners.test_against_twin import MINERS, check, skewed_log
from whyrec.interactions import Interactions, Labels
from whyrec.methods.registry import METHODS, Recipe
from whyrec.miners.errors import InputError
from whyrec.miners.shards import MapShards

INCEPTION, TITANIC, MATRIX, AVATAR = "Inception", "Titanic", "The Matrix", "Avatar"
FIGURE_1 = [[TITANIC, MATRIX], [INCEPTION, MATRIX, AVATAR], [TITANIC, AVATAR], [INCEPTION, TITANIC, MATRIX]]


def mined(method, sessions, threads=2, **settings):
    return METHODS[method].miner.mine(sessions, Recipe(method=method, settings=settings).resolve(), MapShards(threads))


def rules(method, log, **settings):
    return twin.rules_of(mined(method, log_of(log).sessions(), **settings))


def open_settings(method):
    return {"min_antecedent_support": 1} | ({"min_support": 1} if method in ("mob", "rudin") else {})


@pytest.mark.parametrize("method", MINERS)
def test_figure_1_gives_the_defined_rules_and_the_matrix_is_the_best(method):
    check(method, FIGURE_1, MINERS[method][1](**open_settings(method)))
    found = rules(method, FIGURE_1, **open_settings(method))
    scores = {
        y: [s for (x, to), (*_, s) in found.items() if to == y and x and {*x} <= {INCEPTION, TITANIC}]
        for y in (MATRIX, AVATAR)
    }
    assert max(scores[MATRIX]) > max(scores[AVATAR])


def test_figure_1_has_the_papers_cosines():
    found = rules("ibcf", FIGURE_1, normalize=False)
    sums = [found[(INCEPTION,), y][2] + found[(TITANIC,), y][2] for y in (MATRIX, AVATAR)]
    assert sums == pytest.approx([1.4832, 0.9082], abs=1e-4)


def test_mob_counts_antecedents_that_are_not_frequent():
    found = rules("mob", 2 * ["abc"] + 8 * ["b"] + 8 * ["c"], beta=0.5)
    assert sorted("".join(x) + ">" + y for x, y in found) == ["a>b", "a>c", "ab>c", "ac>b", "b>a", "bc>a", "c>a"]
    assert found[("b", "c"), "a"] == (2, 2, 1)


@pytest.mark.parametrize("method", MINERS)
def test_a_repeated_item_counts_once(method):
    assert rules(method, ["aab", "aba"], **open_settings(method))[("a",), "b"][:2] == (2, 2)


def test_an_itemset_exactly_at_beta_is_kept():
    assert 0.28 * 25 > 7
    log = 7 * ["ab"] + 18 * ["a"] + 30 * ["b"]
    assert (("a",), "b") in rules("mob", log, beta=0.28)
    assert not rules("mob", log, beta=0.2800001)


@pytest.mark.parametrize("method", MINERS)
@pytest.mark.parametrize(("both", "gamma"), [(7, 0.28), (14, 0.56), (15, 0.6)])
def test_a_rule_exactly_at_min_confidence_is_kept(method, both, gamma):
    log = both * ["ab"] + (25 - both) * ["a", "b"]
    assert (("a",), "b") in rules(method, log, min_confidence=gamma, **open_settings(method))
    assert (("a",), "b") not in rules(method, log, min_confidence=gamma + 1e-6, **open_settings(method))


@pytest.mark.parametrize("value", [0, 0.01, "0.5", -3])
def test_a_support_must_be_a_count(value):
    with pytest.raises(InputError, match=r"min_support: .*count of sessions"):
        Recipe(method="rudin", settings={"min_support": value}).resolve()


def test_a_support_too_large_for_a_float_is_refused():
    with pytest.raises(InputError, match="min_support"):
        Recipe(method="rudin", settings={"min_support": 10**400}).resolve()


@pytest.mark.parametrize("method", MINERS)
@pytest.mark.parametrize("log", [[], [""], ["a", "b"], ["ab", "cd"], 2 * ["ab", "bc", "ac"], 2 * ["abc", "abd", "acd"]])
def test_a_level_without_candidates_ends_the_search(method, log):
    settings = MINERS[method][1]
    check(
        method,
        log,
        settings(**{k: v for k, v in {"max_size": 5, "min_support": 2}.items() if k in settings.model_fields}),
    )


@pytest.mark.parametrize("step", [1_000_000, 1_000])
def test_sr_follows_time_and_not_the_file(step):
    times = 1_700_000_000_000_000 + step * np.array([1, 0, 1, 0])
    log = Interactions(Labels.encode(["1", "1", "2", "2"]), Labels.encode(["B", "A"] * 2), "time", time=times)
    assert twin.rules_of(mined("sr", log.sessions())) == {(("A",), "B"): (2, 2, 1)}


def test_sr_is_refused_on_unordered_data():
    with pytest.raises(InputError, match=r"unordered.*--order"):
        mined("sr", log_of(["ab", "ab"], order="none").sessions())


def test_equal_scores_go_by_support_and_then_id():
    # The cosine of a with each of b, c and z is 1 / sqrt(8).
    log = ["abz", "acz", "a", "a", "b", "c"] + 6 * ["z"]
    assert [y for x, y in rules("ibcf", log, k=1) if x == ("a",)] == ["z"]
    assert sorted(y for x, y in rules("ibcf", log, k=2) if x == ("a",)) == ["b", "z"]


@pytest.mark.parametrize("method", MINERS)
def test_a_session_of_5000_items_takes_little_memory(method):
    """Its pairs alone would take 500 MB as rules. The kernels' own arrays are traced too."""
    sessions = twin.sessions_of([*skewed_log(0, 1500, 5000, 12), [str(item) for item in range(5000)]])
    mined(method, twin.sessions_of(FIGURE_1))
    tracemalloc.start()
    try:
        catalog = mined(method, sessions)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(catalog) > 5000
    assert peak < 200 * 2**20


def test_settings_load_without_numba():
    script = f"import sys; from whyrec.miners import {', '.join(MINERS)}; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
