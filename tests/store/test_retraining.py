from datetime import timedelta

import pytest
from sqlalchemy import update

from tests.jobs.inline import run_queued
from tests.store.shop import baskets, execute, put, train
from whyrec.jobs import queue
from whyrec.store import events, jobs, models, retraining, tables, versions
from whyrec.store.events import Event
from whyrec.store.records import now
from whyrec.workflows.trainings import TrainRequest


@pytest.fixture
def shop(store):
    put(store, baskets())
    train(store)
    return store


@pytest.fixture
def queued_after(shop, monkeypatch):
    """How many jobs wait once two workers have looked, so many hours from now."""

    def look(hours):
        monkeypatch.setattr(retraining, "now", lambda: now() + timedelta(hours=hours))
        for _ in range(2):
            retraining.queue_due(shop)
        return len(jobs.unfinished_ids(shop))

    return look


def crowd(store, people=10):
    events.add(store, "default", [Event(item, f"user {number}") for number in range(people) for item in "AB"])


def test_it_comes_an_hour_after_a_training_at_the_soonest_and_at_most_daily(shop, queued_after):
    crowd(shop)
    assert [queued_after(0.9), queued_after(1.1)] == [0, 1]
    [job] = run_queued(shop)
    assert (job.result["origin"], job.result["active"], job.result["interactions"]) == ("automatic", True, 39)
    assert queued_after(26) == 0  # nothing has changed
    crowd(shop)
    assert [queued_after(25), queued_after(25.2)] == [0, 1]


def test_one_person_cannot_set_it_off(shop, queued_after):
    execute(shop, update(tables.versions).values(interactions=1_000))
    events.add(shop, "default", [Event(f"item {number}", "ann", f"visit {number}") for number in range(500)])
    assert queued_after(2) == 0
    crowd(shop, 14)
    assert queued_after(2) == 0
    assert "needs 50 new interactions" in (waiting := retraining.status(shop, "default").waiting)
    assert "has 48 from 15" in waiting
    crowd(shop, 15)
    assert queued_after(2) == 1


def test_impressions_do_not_set_it_off(shop, queued_after):
    events.add(shop, "default", [Event("A", f"user {number}", type="impression") for number in range(50)])
    assert queued_after(2) == 0


def test_it_leaves_alone_a_model_with_a_schedule_or_an_imported_version(shop, queued_after):
    crowd(shop)
    queue.set_schedule(shop, "nightly", "@daily", "train", TrainRequest())
    assert queued_after(2) == 0
    queue.set_schedule(shop, "nightly", "@daily", "train", TrainRequest(model="other"))
    execute(shop, update(tables.versions).values(origin="import"))
    assert queued_after(2) == 0
    execute(shop, update(tables.versions).values(origin="request"))
    assert queued_after(2) == 1


def test_a_rollback_pauses_it_and_a_training_by_hand_resumes_it_unless_it_is_off(shop, queued_after):
    train(shop)
    crowd(shop)
    versions.roll_back(shop, "default")
    assert (models.get(shop, "default").auto_retrain, queued_after(2)) == ("paused", 0)
    train(shop)
    assert models.get(shop, "default").auto_retrain == "on"
    retraining.turn(shop, "default", on=False)
    train(shop)
    versions.activate(shop, "default", 1)
    assert (models.get(shop, "default").auto_retrain, queued_after(2)) == ("off", 0)
    retraining.turn(shop, "default", on=True)
    assert queued_after(2) == 1


def test_one_that_was_queued_before_a_rollback_does_not_undo_it(shop, queued_after):
    train(shop)
    crowd(shop)
    assert queued_after(2) == 1
    versions.roll_back(shop, "default")
    assert "paused" in run_queued(shop)[0].result["held_back"]
    assert versions.get(shop, "default").number == 1


def test_it_is_checked_like_any_retraining(shop, queued_after):
    put(shop, baskets({f"regular {number}": "ABC" for number in range(50)}), "append")
    train(shop)
    put(shop, baskets(), "replace")
    crowd(shop)
    assert queued_after(2) == 1
    assert "under half" in run_queued(shop)[0].result["held_back"]
