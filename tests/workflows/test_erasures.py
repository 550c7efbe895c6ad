import subprocess
from dataclasses import replace
from datetime import timedelta
from io import BytesIO

import pytest
from sqlalchemy import select, text, update

from tests.serving.votes import votes_by_item
from tests.store.shop import BASKETS, baskets, count, execute, history, put, rows_of, train
from whyrec.config import Config
from whyrec.errors import Cancelled, Gone, NotFound
from whyrec.interactions import Labels
from whyrec.jobs import queue
from whyrec.jobs.upkeep import run_upkeep
from whyrec.store import (
    bundles,
    catalogs,
    chunk_bytes,
    columns,
    erasures,
    events,
    interactions,
    jobs,
    receipt_ids,
    receipts,
    tables,
    versions,
)
from whyrec.store.database import Store
from whyrec.store.events import Event
from whyrec.store.receipts import Receipt
from whyrec.store.records import now
from whyrec.workflows.erasures import EraseRequest, erase_now, request_erasure, run_erasure
from whyrec.workflows.imports import ImportRequest
from whyrec.workflows.trainings import TrainRequest, run_training

USER = "zoe-4711@example.org"


@pytest.fixture
def shop(store):
    """The user has four imported rows, and alone has taken Z."""
    put(store, baskets(BASKETS | {USER: "AZ"}))
    put(store, baskets({USER: "BZ"}), "append")
    train(store)
    return store


def statuses(store, model="default"):
    return [version.status for version in reversed(versions.listed(store, model))]


def places_that_hold(text, store, redis=None):
    """Every cell of every table, the chunks unpacked, every byte of every file in the home, and all of Redis."""
    found = {}
    with store.read() as connection:
        for table in tables.metadata.sorted_tables:
            cells = [cell for row in connection.execute(select(table)) for cell in row]
            found[table.name] = b" ".join(cell if isinstance(cell, bytes) else str(cell).encode() for cell in cells)
    for (bundle,) in store.fetch("SELECT id FROM bundles"):
        found["chunks"] += b"".join(array.tobytes() for array in bundles.read(store, bundle).values())
    found |= {path.suffix: b"" for path in store.config.home.rglob("*")}
    for path in store.config.home.rglob("*"):
        # Closing a descriptor of SQLite's files would drop this process's locks on them, so another process reads.
        found[path.suffix] += subprocess.check_output(["cat", path]) if path.is_file() else b""
    if redis:
        found["redis"] = b" ".join(key + redis.get(key) for key in redis.scan_iter())
    return {place for place, content in found.items() if text in content}


def test_afterwards_the_id_is_in_no_table_chunk_file_or_redis_key(shop, request):
    redis = request.getfixturevalue("redis_server").client if shop.redis.configured else None
    put(shop, baskets({USER: "A", "ann": "B"}), dataset="replaced")
    put(shop, baskets({"ann": "B"}), "replace", "replaced")
    put(shop, replace(baskets({"order": "AB"}), user=Labels.encode([USER, None])), dataset="orders")
    # Enough rows to split index pages, which leaves stale copies of their keys.
    events.add(shop, "default", [Event("C", USER if n % 3 else f"user {n}", id=str(n)) for n in range(3000)])
    receipts.add(shop, [Receipt(receipt_ids.new_id(), "default", 1, USER, USER.encode())])
    trial = queue.submit_import(shop, ImportRequest(), queue.Upload("log.csv", BytesIO(USER.encode())), dry_run=True)
    jobs.claim(shop, "worker")
    jobs.succeed(shop, trial.id, "worker", {})
    assert history(shop, USER) == "ABZC"
    assert places_that_hold(USER.encode(), shop, redis) >= {"chunks", "events", "receipts", "uploads", ".arrays"}
    assert not redis or redis.dbsize() == 1

    packed_id = chunk_bytes.packed(columns.encode(baskets({USER: "BZ"}))["user.text"])
    assert "chunks" in places_that_hold(packed_id, shop)

    job = request_erasure(shop, USER)
    result = run_erasure(shop, EraseRequest(**job.request))

    assert places_that_hold(packed_id, shop) == set()
    assert places_that_hold(USER.encode(), shop, redis) == set()
    assert not redis or redis.dbsize() == 0
    assert (result.removed, result.interactions, result.receipts) == ({"default": 2004, "orders": 1}, 2005, 1)
    assert len(interactions.load(shop, "default").interactions) == len(baskets()) + 1000
    assert rows_of(interactions.load(shop, "orders").interactions) == [(None, "B")]


def test_messages_of_imports_that_quote_the_id_are_withheld(store):
    user = "4711471147114711"
    quoting = [f"The session '{user}' has too many rows.", f"Ids such as {user}.0 lost their point."]
    others = [f"The session '{user}9' has too many rows.", "The column time is empty."]
    for error in (quoting[0], others[0], None):
        job = queue.submit_import(store, ImportRequest(), queue.Upload("log.csv", BytesIO(b"a,b")))
        jobs.claim(store, "worker")
        if error:
            jobs.fail(store, job.id, "worker", error)
        else:
            jobs.succeed(store, job.id, "worker", {"users": 2, "notes": [quoting[1], others[1]]})
    erase_now(store, user)
    withheld = "The message named a user who has since been erased."
    assert {error for (error,) in store.fetch("SELECT error FROM jobs")} == {withheld, others[0], None}
    assert jobs.get(store, job.id).result == {"users": 2, "notes": [withheld, others[1]]}


def test_the_user_is_hidden_before_the_job_runs(shop):
    answer = Receipt(receipt_ids.new_id(), "default", 1, USER, b"")
    receipts.add(shop, [answer])
    request_erasure(shop, USER)
    assert (history(shop, USER), history(shop, "ann")) == ("", "ABC")
    assert rows_of(interactions.load(shop, "default").interactions) == rows_of(baskets())
    with pytest.raises(NotFound):
        receipts.get(shop, answer.id)


def test_the_model_is_retrained_as_it_was_and_the_versions_mined_with_the_user_are_retired(shop):
    put(shop, baskets(), dataset="news")
    train(shop, model="news", dataset="news")
    train(shop, settings={"history": 2}, exclude_items=["E"])
    result = erase_now(shop, USER)
    assert (result.retrained, statuses(shop), statuses(shop, "news")) == (
        {"default": 3},
        ["retired", "retired", "ready"],
        ["ready"],
    )
    active = versions.get(shop, "default")
    assert (active.method, active.strategy.history, catalogs.load(shop, active).vocabulary) == ("ar", 2, list("ABCD"))
    with pytest.raises(Gone, match="retired after an erasure"):
        versions.activate(shop, "default", 2)
    assert [erasures.since(shop, name, active.created_at - timedelta(hours=1)) for name in ("default", "news")] == [
        1,
        0,
    ]


def test_erasing_a_stranger_changes_no_model(shop):
    result = erase_now(shop, "nobody")
    assert (result.interactions, result.retrained, statuses(shop)) == (0, {}, ["ready"])


def test_a_version_whose_imports_were_replaced_is_taken_to_hold_the_user(shop):
    put(shop, baskets(), "replace")
    assert erase_now(shop, USER).retrained == {"default": 2}


def test_an_erasure_can_keep_to_one_dataset(shop):
    put(shop, baskets({USER: "A"}), dataset="news")
    assert erase_now(shop, USER, "news").removed == {"news": 1}
    assert (history(shop, USER, "news"), history(shop, USER), statuses(shop)) == ("", "ABZ", ["ready"])


@pytest.mark.parametrize("named", ["default", "next"])
def test_no_rollback_brings_back_a_user_who_was_erased_from_one_of_a_model_s_datasets(shop, named):
    put(shop, baskets(BASKETS | {USER: "AY"}), dataset="next")
    train(shop, dataset="next")
    events.add(shop, "next", [Event("C", USER)])
    versions.roll_back(shop, "default")
    result = erase_now(shop, USER, named)
    assert (result.removed, result.retrained) == ({"default": 5, "next": 3}, {"default": 3})
    assert statuses(shop) == ["retired", "retired", "ready"]
    assert places_that_hold(USER.encode(), shop) == set()


def test_another_model_s_dataset_loses_only_the_events_that_were_copied_to_it(shop):
    train(shop, model="other", dataset="default")
    events.add(shop, "default", [Event("D", USER)])
    put(shop, baskets(), dataset="next")
    train(shop, dataset="next")
    events.add(shop, "next", [Event("C", USER)])
    versions.roll_back(shop, "default")
    assert history(shop, USER) == "ABZDC"
    assert erase_now(shop, USER, "next").removed == {"default": 1, "next": 1}
    assert history(shop, USER) == "ABZD"


def test_a_model_that_cannot_be_retrained_serves_on_until_it_can(store):
    put(store, baskets({USER: "AB", "ann": "A"}))
    train(store)
    assert "no session has two items" in erase_now(store, USER).not_retrained["default"]
    assert statuses(store) == ["ready"]
    put(store, baskets(), "append")
    train(store)
    assert statuses(store) == ["retired", "ready"]


@pytest.mark.parametrize("stop", ["storing the catalog", "clearing freed space", ("rewriting imports", 0.5)])
def test_an_erasure_that_broke_off_is_finished_by_the_next_attempt(shop, stop):
    def breaking(stage, share):
        if stop in (stage, (stage, share)):
            raise Cancelled

    request = EraseRequest(**request_erasure(shop, USER).request)
    with pytest.raises(Cancelled):
        run_erasure(shop, request, breaking)
    assert run_erasure(shop, request).interactions == 4
    assert statuses(shop) == ["retired", "ready"]


def test_upkeep_queues_an_erasure_again_only_when_its_job_has_failed(shop):
    job = request_erasure(shop, USER)
    run_upkeep(shop)
    assert jobs.unfinished_ids(shop) == [job.id]
    jobs.claim(shop, "worker")
    jobs.fail(shop, job.id, "worker", "It died.")
    run_upkeep(shop)
    [again] = jobs.unfinished_ids(shop)
    assert jobs.get(shop, again).request == {"erasure": job.id}


def test_a_training_that_an_erasure_overtakes_starts_over_without_the_user(shop):
    pending = [USER]

    def erase_meanwhile(stage, share):
        if stage == "storing the catalog" and pending:
            erase_now(shop, pending.pop())

    version = run_training(shop, TrainRequest(), erase_meanwhile)
    assert "Z" not in catalogs.load(shop, version).vocabulary


def test_an_import_that_lands_during_the_erasure_is_cleared_too(shop):
    pending = [baskets({USER: "Q", "ann": "Q"})]

    def import_meanwhile(stage, share):
        if pending:
            put(shop, pending.pop(), "append")

    assert erase_now(shop, USER, progress=import_meanwhile).interactions == 5


def test_a_receipt_still_on_its_way_is_dropped_and_later_the_user_may_return(shop):
    late = Receipt(receipt_ids.new_id(), "default", 1, USER, b"")
    erase_now(shop, USER)
    receipts.add(shop, [late])
    assert count(shop, tables.receipts) == 0
    execute(shop, update(tables.erasures).values(finished_at=now() - timedelta(minutes=2)))
    run_upkeep(shop)
    assert shop.fetch("SELECT user_id FROM erasures") == [(None,)]
    events.add(shop, "default", [Event("D", USER)])
    assert history(shop, USER) == "D"


def test_the_planners_statistics_forget_an_id_when_its_table_is_left_empty(postgres_url, home):
    quoting = "SELECT tablename FROM pg_stats WHERE schemaname = 'public' AND strpos(most_common_vals::text, ?) > 0"
    with Store.open(Config(home=home, database_url=postgres_url)) as store:
        events.add(store, "default", [Event("A", USER)] * 3)
        receipts.add(store, [Receipt(receipt_ids.new_id(), "default", 1, USER, b"") for _ in range(3)])
        execute(store, text("ANALYZE"))
        assert sorted(store.fetch(quoting, (USER,))) == [("events",), ("receipts",)]
        erase_now(store, USER)
        assert store.fetch(quoting, (USER,)) == []
        assert events.add(store, "default", [Event("A", "ann")]) == 1


def test_a_session_is_hidden_before_the_job_runs(shop):
    events.add(shop, "default", [Event("D", "ann", "visit"), Event("E", "ann", "other")])
    answer = Receipt(receipt_ids.new_id(), "default", 1, None, b"", "visit")
    receipts.add(shop, [answer])
    request_erasure(shop, "visit", subject="session")
    assert history(shop, "ann") == "ABCE"
    assert ("ann", "D") not in rows_of(interactions.load(shop, "default").interactions)
    assert votes_by_item(shop) == {"E": 1}
    with pytest.raises(NotFound):
        receipts.get(shop, answer.id)
