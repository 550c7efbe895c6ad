import re
from datetime import timedelta
from html import unescape

from sqlalchemy import update

from tests.api.shop import Shop, eventually
from tests.jobs.inline import run_queued
from whyrec.items import ItemDetails
from whyrec.jobs import queue
from whyrec.store import items, placements, retraining, tables, versions
from whyrec.store.records import now
from whyrec.workflows.trainings import TrainRequest


def test_a_new_installation_is_told_each_next_step(stranger, sqlite_store, tmp_path):
    assert "Start with a file" in stranger.sign_in().read("/dashboard")
    shop = Shop(sqlite_store, tmp_path).load()
    assert "Next, train a model" in stranger.read("/dashboard")
    shop.train()
    home = stranger.read("/dashboard")
    assert "default v1" in home and "Nothing needs attention" in home and "Add a placement" in home
    stranger.submit("/dashboard/placements", template="cart", model="default")
    assert "Make a key" in stranger.read("/dashboard")


def test_each_concern_about_a_model_is_named_until_it_is_dealt_with(admin, shop, monkeypatch):
    monkeypatch.setattr("whyrec.dashboard.attention.now", lambda: now() + timedelta(days=45))
    shop.train()
    versions.roll_back(shop.store, "default")
    items.merge(shop.store, "default", [ItemDetails("hub", "Postage")])
    with shop.store.change() as connection:
        connection.execute(update(tables.versions).filter_by(number=2).values(held_back="It has few rules."))
    admin.app.state.replica.activate("default", 1)
    everything = [*admin.app.state.replica.model().index.vocabulary]
    queue.submit(shop.store, "train", TrainRequest(exclude_items=everything))
    assert "no worker is running" in admin.read("/dashboard")
    assert [job.status for job in run_queued(shop.store)] == ["failed"]

    home = admin.read("/dashboard")
    for concern in ("training of default failed", "2 of default was held back", "paused", "45 days ago", ": Postage."):
        assert concern in home
    [address] = re.findall(r'href="([^"]*)">Leave them out', admin.get("/dashboard").text)
    assert ">hub</textarea>" in admin.get(unescape(address)).text

    monkeypatch.setattr("whyrec.dashboard.attention.now", now)
    shop.train(exclude_items=["hub"], activate=False)
    admin.app.state.replica.activate("default", 3)
    retraining.turn(shop.store, "default", on=True)
    assert "Nothing needs attention" in admin.read("/dashboard")


def test_a_failing_loop_an_uneven_split_and_unknown_items_need_attention(admin, shop):
    chore = admin.app.state.follower.repeat("Counting sheep", lambda: 1 / 0, 0)
    eventually(lambda: chore.failure)
    placements.put(shop.store, "cart", {}, [{"name": "a", "share": 0.5}, {"name": "b", "share": 0.5}])
    admin.app.state.replica.refresh()
    asked = [{"placement": "cart", "user": f"p{number}", "items": ["new"]} for number in range(120)]
    bearer = {"Authorization": f"Bearer {admin.cookies['whyrec']}"}
    admin.post("/recommend/batch", json={"requests": asked}, headers=bearer).raise_for_status()
    assert "unevenly" not in admin.read("/dashboard")
    with shop.store.write() as connection:
        connection.execute(update(tables.participants).values(arm="a"))

    home = admin.read("/dashboard")
    assert "failing: counting sheep" in home and "splits people unevenly" in home and "does not know 100%" in home
