from dataclasses import replace

import numpy as np
import pytest

from tests.jobs.inline import run_queued
from tests.store.shop import log, put, train
from whyrec.interactions import Labels
from whyrec.jobs import queue
from whyrec.store import models, versions
from whyrec.workflows.erasures import erase_now
from whyrec.workflows.trainings import TrainRequest


def orders(first, last):
    """One order a second, of four items from one of 30 shelves."""
    rows = []
    for order in range(first, last):
        random = np.random.default_rng(order)
        shelf = random.integers(30)
        rows += [(f"order {order}", f"{shelf}.{place}", order + 1) for place in random.permutation(10)[:4]]
    return rows


def with_items(rows, items):
    return [(order, item, time) for (order, _, time), item in zip(rows, items, strict=True)]


def shuffled(rows):
    return with_items(rows, np.random.default_rng(0).permutation([item for _, item, _ in rows]).tolist())


USUAL = orders(0, 1_000)
BROKEN = {
    "under half the 4,000": USUAL[:40],
    "items, under half the 300": with_items(USUAL, [item[-1] + item[0] for _, item, _ in USUAL]),
    "sessions, under half the 1,000": [(f"day {time // 10}", item, time) for _, item, time in USUAL],
    "as if a column had been shuffled": shuffled(USUAL),
    "One item is in": USUAL + [(order, "postage", time) for order, _, time in USUAL[::4]],
    "ends before the newest quarter": USUAL[:2_400],
    "knows the item in only 0%": with_items(USUAL, [f"{item}.0" for _, item, _ in USUAL]),
    "the new rows do not fit": USUAL + shuffled(orders(1_000, 1_600)),
}
ORDINARY = {
    "grown": orders(0, 1_600),
    "rolled on": orders(500, 1_300),
    "all new": with_items(orders(1_000, 2_000), [f"new {item}" for _, item, _ in orders(1_000, 2_000)]),
}


@pytest.fixture
def shop(sqlite_store):
    put(sqlite_store, log(USUAL, "time"))
    train(sqlite_store)
    return sqlite_store


@pytest.mark.parametrize("reason", BROKEN)
def test_a_broken_export_is_held_back(shop, reason):
    put(shop, log(BROKEN[reason], "time"), "replace")
    held = train(shop, method=None)
    assert reason in held.held_back
    assert (held.status, versions.get(shop, "default").number) == ("ready", 1)


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_export_goes_live(shop, name):
    put(shop, log(ORDINARY[name], "time"), "replace")
    version = train(shop, method=None)
    assert (version.active, version.notes) == (True, [])


def test_a_job_is_held_back_unless_it_is_forced(store):
    usual = replace(log(USUAL), time=None)
    put(store, usual)
    train(store)
    put(store, replace(usual, item=Labels.encode([item for _, item, _ in shuffled(USUAL)])), "replace")
    for force in (False, True):
        queue.submit(store, "train", TrainRequest(method="ar", settings={"min_antecedent_support": 2}, force=force))
    held, forced = (job.result for job in run_queued(store))
    assert (held["active"], forced["active"], forced["held_back"]) == (False, True, None)
    assert "shuffled" in held["held_back"] and held["held_back"] in " ".join(forced["notes"])


def test_an_erasure_is_never_held_up(shop):
    put(shop, log(USUAL[:400], "time"), "replace")
    assert erase_now(shop, "order 0").retrained == {"default": 2}
    assert [version.status for version in versions.listed(shop, "default")] == ["ready", "retired"]
    assert "under half" in versions.get(shop, "default").notes[0]


def test_the_command_says_why_and_exits_with_3(store, whyrec, tmp_path, monkeypatch):
    def command(rows, *words, code=0):
        path = tmp_path / "orders.csv"
        path.write_text("session,item\n" + "".join(f"{order},i{item}\n" for order, item, _ in rows))
        return whyrec("train", path, "--method", "ar", *words, code=code)

    if store.config.database_url:
        monkeypatch.setenv("WHYREC_DATABASE_URL", store.config.database_url.get_secret_value())
    command(USUAL)
    refusal = command(USUAL[:200], "--exclude-item", "i0.0", code=3).err
    assert "under half the 4,000" in refusal and "--force" in refusal
    model = models.get(store, "default")
    assert (model.active_version, model.dataset, model.excluded_items) == (1, "default", [])
    assert "Version 3 of model default is active" in command(USUAL[:200], "--force").out
    for _ in range(2):
        assert "paused" in whyrec("models", "rollback", "--to", 1).out
    assert "paused" in whyrec("models").out
    assert whyrec("models", "auto-retrain", "on", "--json").json["auto_retrain"] == "on"
    assert "not 3" in whyrec("models", "activate", 2, "--replacing", 3, code=2).err
