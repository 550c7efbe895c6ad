from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.miners import twin
from whyrec.miners import ar, ibcf, lattice, lin, mob, rudin, shards, sr
from whyrec.miners.shards import MapShards

COMMON = {
    "min_confidence": st.sampled_from([0, 0.001, 0.25, 0.3, 0.5, 0.7, 1]),
    "min_antecedent_support": st.integers(1, 3),
}
K, SIZE, SUPPORT = st.integers(1, 6), st.integers(2, 5), st.integers(1, 4)
MINERS = {
    "ar": (ar, ar.ArSettings, {"k": K}),
    "sr": (sr, sr.SrSettings, {"k": K, "max_gap": st.none() | st.integers(1, 3)}),
    "ibcf": (ibcf, ibcf.IbcfSettings, {"k": K, "normalize": st.booleans()}),
    "mob": (
        mob,
        mob.MobSettings,
        {"max_size": SIZE, "min_support": SUPPORT, "beta": st.sampled_from([0, 0.3, 0.5, 1])},
    ),
    "lin": (lin, lin.LinSettings, {"max_size": SIZE, "k_min": st.integers(1, 12), "k_max": st.integers(12, 16)}),
    "rudin": (rudin, rudin.RudinSettings, {"max_size": SIZE, "min_support": SUPPORT, "damping": st.floats(0, 5)}),
}
BASKETS = st.lists(st.sampled_from("abcdefghi"), unique=True, max_size=8)
LOGS = st.lists(BASKETS, max_size=25) | st.lists(st.tuples(BASKETS, st.integers(0, 5)), max_size=25).map(
    lambda rows: twin.Log([items for items, _ in rows], [person for _, person in rows])
)


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    """Small logs are split as large ones are."""
    monkeypatch.setattr(shards, "_SET_UP_STEPS", 10)
    monkeypatch.setattr(shards, "_USUAL_SHARDS", 5)
    monkeypatch.setattr("whyrec.miners.inverted._LEAST_BLOCK", 10)
    monkeypatch.setattr("whyrec.miners.assembly._BYTES_WORTH_THREADS", 1_000)


def drawn_settings(name):
    _, settings, own = MINERS[name]
    return st.builds(settings, **COMMON, **own)


def skewed_log(seed, sessions, items, longest):
    random = np.random.default_rng(seed)
    weights = 1 / (np.arange(items) + 2.0)
    ids = random.permutation(items).astype(str)
    lengths = random.integers(1, longest + 1, sessions)
    return [random.choice(ids, length, replace=False, p=weights / weights.sum()).tolist() for length in lengths]


def columns(catalog):
    return [value.tobytes() if isinstance(value, np.ndarray) else value for value in vars(catalog).values()]


def check(name, log, settings):
    miner, sessions = MINERS[name][0], twin.sessions_of(log)
    catalog = miner.mine(sessions, settings, MapShards(1))
    assert twin.rules_of(catalog) == getattr(twin, name)(log, settings)
    assert catalog.item_supports.tolist() == [sum(item in items for items in log) for item in sessions.vocabulary]
    # Itemsets are searched in sessions or in bit vectors, whichever is cheaper: force each.
    for words_per_step in 0, 10**6:
        with patch.object(lattice, "_WORDS_PER_STEP", words_per_step):
            assert columns(miner.mine(sessions, settings, MapShards(3))) == columns(catalog)


@pytest.mark.parametrize("name", MINERS)
@given(log=LOGS, data=st.data())
def test_small_logs_give_the_defined_rules_on_any_number_of_threads(name, log, data):
    check(name, log, data.draw(drawn_settings(name)))


@pytest.mark.parametrize("name", MINERS)
@pytest.mark.parametrize(
    ("shape", "gamma", "support", "size"),
    [
        pytest.param((600, 400, 6), 0, 1, 5, id="sparse"),
        pytest.param((2500, 1500, 5), 0.25, 2, 4, id="sparser"),
        pytest.param((3000, 300, 5), 0.001, 2, 3, id="many sessions"),
        pytest.param((300, 14, 9), 0.6, 3, 5, id="dense"),
        pytest.param((40, 400, 35), 0.3, 1, 3, id="long sessions"),
    ],
)
def test_larger_logs_give_the_defined_rules(name, shape, gamma, support, size):
    settings = MINERS[name][1]
    values = {"min_confidence": gamma, "min_support": support, "max_size": size, "k": 30, "k_max": 25, "beta": 0.05}
    check(name, skewed_log(size, *shape), settings(**{k: v for k, v in values.items() if k in settings.model_fields}))


@pytest.mark.parametrize("name", MINERS)
@pytest.mark.parametrize(("least", "size"), [(2, 3), (3, 5)])
def test_returning_customers_count_once_towards_an_antecedents_minimum(name, least, size):
    baskets, settings = skewed_log(least, 300, 60, 6), MINERS[name][1]
    # Most baskets come again from the same person, in no order.
    rows = np.random.default_rng(0).integers(300, size=700).tolist()
    log = twin.Log([baskets[row] for row in rows], [row % 40 for row in rows])
    values = {"min_antecedent_support": least, "min_support": 2, "max_size": size, "beta": 0.2, "k_min": 150}
    chosen = settings(**{k: v for k, v in values.items() if k in settings.model_fields})
    check(name, log, chosen)


@pytest.mark.parametrize("name", [name for name in MINERS if name != "lin"])
@given(log=LOGS, data=st.data())
def test_restricting_equals_mining_again(name, log, data):
    miner, sessions, strict = MINERS[name][0], twin.sessions_of(log), data.draw(drawn_settings(name))
    loose = miner.mine(sessions, strict.model_copy(update={"min_confidence": 0}), MapShards(1))
    assert twin.rules_of(miner.restrict(loose, sessions, strict)) == getattr(twin, name)(log, strict)
