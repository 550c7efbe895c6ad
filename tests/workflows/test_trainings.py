import pytest

from tests.jobs.inline import run_queued
from tests.store.shop import BASKETS, baskets, count, put, train
from whyrec.errors import Cancelled, InputError
from whyrec.jobs import queue
from whyrec.store import catalogs, events, jobs, models, tables, versions
from whyrec.store.events import Event
from whyrec.workflows.erasures import erase_now
from whyrec.workflows.trainings import TrainRequest, run_training


@pytest.fixture
def shop(store):
    put(store, baskets())
    return store


def test_live_events_join_the_next_training(shop):
    first = train(shop)
    events.add(shop, "default", [Event("new", "ann"), Event("new", "bob")])
    second = train(shop)
    assert (first.interactions, second.interactions, second.data_revision.last_event) == (19, 21, 2)
    assert "new" in catalogs.load(shop, second).vocabulary


def test_a_job_that_runs_twice_publishes_once(shop):
    first, second = (run_training(shop, TrainRequest(method="ar"), job_id="job") for _ in range(2))
    assert first == second
    assert count(shop, tables.versions) == 1


def test_two_workers_on_one_job_publish_once(shop):
    request, rivals = TrainRequest(method="ar"), []

    def overtake(stage, share):
        if stage == "storing the catalog" and not rivals:
            rivals.append(run_training(shop, request, job_id="job"))

    assert run_training(shop, request, overtake, "job") == rivals[0]
    assert (count(shop, tables.versions), count(shop, tables.bundles)) == (1, 2)


def test_a_job_cancelled_at_the_last_moment_leaves_nothing(shop):
    request = TrainRequest(method="ar")
    job = queue.submit(shop, "train", request)
    with pytest.raises(Cancelled):
        run_training(
            shop, request, lambda stage, share: stage == "storing the catalog" and jobs.cancel(shop, job.id), job.id
        )
    assert (count(shop, tables.versions), count(shop, tables.bundles)) == (0, 1)


def test_a_schedule_distrusts_data_that_has_halved_even_with_another_recipe(shop):
    train(shop)
    put(shop, baskets({user: BASKETS[user] for user in ("ann", "bob", "di")}), "replace")
    request = TrainRequest(method="sr")
    held = run_training(shop, request, origin="schedule")
    assert (held.number, held.active, held.status) == (2, False, "ready")
    assert "9 interactions, under half the 19" in held.held_back
    assert run_training(shop, request).active


def test_a_training_does_not_go_live_over_one_that_was_asked_for_later(shop):
    train(shop)
    queue.submit(shop, "train", TrainRequest(method="sr", force=True))
    newer = train(shop, method="ibcf")
    [job] = run_queued(shop)
    assert (job.status, job.result["active"], versions.get(shop, "default").number) == (
        "succeeded",
        False,
        newer.number,
    )
    assert "asked for after" in job.result["held_back"]


def test_a_training_that_another_overtakes_is_kept_but_not_activated(shop):
    rivals = []

    def overtake(stage, share):
        if stage == "storing the catalog" and not rivals:
            rivals.append(train(shop, method="sr"))

    slow = run_training(shop, TrainRequest(method="ar"), overtake)
    assert (slow.number, slow.active, versions.get(shop, "default").method) == (2, False, "sr")


def test_an_erasure_s_retraining_does_not_overtake_a_waiting_training(shop):
    train(shop)
    queue.submit(shop, "train", TrainRequest(method="sr"))
    assert erase_now(shop, "ann").retrained == {"default": 2}
    assert run_queued(shop)[0].result["active"]


def test_exclusions_become_the_model_s_only_with_the_version(shop):
    train(shop)
    train(shop, exclude_items=["A"], activate=False)
    assert (models.get(shop, "default").excluded_items, train(shop).items) == ([], 5)
    versions.activate(shop, "default", 2)
    assert (models.get(shop, "default").excluded_items, train(shop).items) == (["A"], 4)


def test_settings_that_leave_no_rule_fail_and_the_active_version_stays(shop):
    train(shop)
    with pytest.raises(InputError, match="min_antecedent_support = 50"):
        train(shop, settings={"min_antecedent_support": 50})
    assert [version.active for version in versions.listed(shop, "default")] == [True]


def test_retraining_keeps_the_recipe_until_a_method_is_named(sqlite_store):
    put(sqlite_store, baskets())
    train(sqlite_store, settings={"min_antecedent_support": 3})
    kept = train(sqlite_store, method=None, settings={"history": 4})
    assert (kept.method, kept.settings["min_antecedent_support"], kept.settings["history"]) == ("ar", 3, 4)
    assert train(sqlite_store).settings["min_antecedent_support"] == 2
