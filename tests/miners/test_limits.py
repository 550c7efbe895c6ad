"""max_rules, and stopping."""

import re
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.miners import twin
from tests.miners.test_against_twin import LOGS, MINERS, check, drawn_settings, skewed_log
from tests.miners.test_cases import mined
from whyrec.miners import itemsets, lattice, lin, min_support
from whyrec.miners.errors import Cancelled, InputError
from whyrec.miners.shards import MapShards, stop_flag


@pytest.mark.parametrize("method", ["mob", "rudin"])
@given(log=LOGS, max_rules=st.integers(9, 300), data=st.data())
def test_min_support_rises_to_the_lowest_that_fits(method, log, max_rules, data):
    asked = used = data.draw(drawn_settings(method)).model_copy(update={"max_rules": max_rules})
    while len(expected := getattr(twin, method)(log, used)) > max_rules:
        used = used.model_copy(update={"min_support": used.min_support + 1})
    catalog = MINERS[method][0].mine(twin.sessions_of(log), asked, MapShards(2))
    assert twin.rules_of(catalog) == expected
    assert catalog.adjusted_settings == ({} if used == asked else {"min_support": used.min_support})


@pytest.fixture(scope="module")
def dense():
    return twin.sessions_of(skewed_log(0, 600, 1200, 120))


@pytest.mark.parametrize("gamma", [0.001, 0.6])
@pytest.mark.parametrize("seed", range(3))
def test_the_sample_does_not_decide_the_catalog(dense, gamma, seed, monkeypatch):
    monkeypatch.setattr(min_support, "_SEED", seed)
    catalog = mined("rudin", dense, max_rules=100_000, min_confidence=gamma, max_size=4)
    used = catalog.adjusted_settings["min_support"]
    assert len(catalog) <= 100_000 < len(mined("rudin", dense, min_support=used - 1, min_confidence=gamma, max_size=4))


def test_a_users_min_support_is_refused_naming_one_that_fits(dense):
    """At a support of 1 this log has some 10^10 rules."""
    with pytest.raises(InputError, match="min_support = 1 is too low for max_rules = 500,000") as refusal:
        mined("rudin", dense, min_support=1, max_size=5, max_rules=500_000)
    fits = int(re.search(r"min_support = (\d+) fits", str(refusal.value))[1])
    catalog = mined("rudin", dense, min_support=fits, max_size=5, max_rules=500_000)
    assert 250_000 < len(catalog) <= 500_000
    assert not catalog.adjusted_settings


def test_a_runaway_that_the_sample_missed_is_stopped(dense, monkeypatch):
    expected = mined("rudin", dense, max_size=5, max_rules=200_000).adjusted_settings
    monkeypatch.setattr(min_support._Sample, "count", lambda *_: 0)
    monkeypatch.setattr(itemsets, "_LEAST_ITEMSET_LIMIT", 1)
    assert mined("rudin", dense, max_size=5, max_rules=200_000).adjusted_settings == expected


def test_a_shard_that_outgrows_its_first_room_gets_more(monkeypatch):
    monkeypatch.setattr(lattice, "_FIRST_ROOM", 2)
    check("rudin", skewed_log(0, 100, 14, 9), MINERS["rudin"][1](min_support=2, max_size=5))


def test_lin_counts_the_pairs_that_its_table_has_no_room_for(monkeypatch):
    monkeypatch.setattr(lin, "_MOST_PAIRS", 20)
    check("lin", skewed_log(0, 300, 60, 8), lin.LinSettings(min_confidence=0.3))


@pytest.mark.parametrize(("method", "setting"), [("ar", "k"), ("sr", "k"), ("ibcf", "k"), ("lin", "k_max")])
def test_too_many_rules_an_item_are_refused_naming_a_number_that_fits(dense, method, setting):
    with pytest.raises(InputError, match="more than max_rules = 10,000") as refusal:
        mined(method, dense, max_rules=10_000)
    fits = int(re.search(rf"{setting} = (\d+) fits", str(refusal.value))[1])
    values = {setting: fits} | ({"k_min": fits} if method == "lin" else {})
    assert 5_000 < len(mined(method, dense, max_rules=10_000, **values)) <= 10_000


def test_lin_names_k_min_too_when_that_is_above_what_fits(dense):
    with pytest.raises(InputError, match=r"k_min = k_max = \d+ fits"):
        mined("lin", dense, k_min=200, max_rules=10_000)


def test_default_rules_count_towards_max_rules(dense):
    with pytest.raises(InputError, match="default rules alone"):
        mined("rudin", dense, max_rules=100)


def test_results_come_in_shard_order_whichever_ends_first():
    second_is_done = threading.Event()
    results = MapShards(2)(
        lambda _, n: n if n or second_is_done.wait(60) else None, None, [0, 1], lambda _: second_is_done.set()
    )
    assert results == [0, 1]


def test_cancelling_stops_a_heavy_kernel():
    """Nearly all subsets of 2,000 items tie, so one consequent would take hours."""
    items = [str(item) for item in range(2000)]
    sessions = twin.sessions_of([items, *(items[:left] + items[left + 1 :] for left in range(0, 2000, 400))])
    settings = lin.LinSettings(max_size=5, min_confidence=1, k_min=100_000, k_max=100_000, min_antecedent_support=6)
    mined("lin", twin.sessions_of(["abc", "abc"]))
    before, reports = set(threading.enumerate()), []

    def progress(share):
        reports.append(share)
        if reports.count(0.3) == 4:
            raise Cancelled

    with pytest.raises(Cancelled):
        lin.mine(sessions, settings, MapShards(2, progress=progress))
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()


def test_cancelling_reaches_work_within_a_shard():
    began, stopped = threading.Event(), threading.Event()

    def inner(*_):
        began.set()
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and not stop_flag.get()[0]:
            time.sleep(0.01)
        if stop_flag.get()[0]:
            stopped.set()

    def progress(_):
        if began.is_set():
            raise Cancelled

    with pytest.raises(Cancelled):
        MapShards(1, progress=progress)(lambda *_: MapShards(1)(inner, None, [0]), None, [0])
    assert stopped.wait(60)
