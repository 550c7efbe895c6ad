import io
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from whyrec.errors import Cancelled, Conflict, Gone, NotFound, TooLarge
from whyrec.jobs.queue import Upload
from whyrec.store import jobs, uploads, workers
from whyrec.store.records import now


def queued(store, kind="train", key=None, **request):
    with store.write() as connection:
        return jobs.add(store, connection, job_id=jobs.new_id(), kind=kind, request=request, idempotency_key=key)


def stored_parts(store):
    return store.fetch("SELECT count(*) FROM uploads")[0][0]


def test_a_key_gives_the_first_job_again_and_refuses_another_request(store):
    first = queued(store, key="night", model="a")
    assert queued(store, key="night", model="a").id == first.id
    with pytest.raises(Conflict, match=first.id):
        queued(store, key="night", model="b")
    assert [job.id for job in jobs.recent(store)] == [first.id]


def claimed(store, worker):
    workers.beat(store, worker)
    job = jobs.claim(store, worker)
    return job and job.id


def test_jobs_wait_for_the_imports_ahead_of_them(store):
    ids = [queued(store, kind).id for kind in ("train", "import", "evaluate", "import", "erase")]
    assert [claimed(store, worker) for worker in "abc"] == [ids[0], ids[1], None]
    jobs.cancel(store, ids[1])
    assert [claimed(store, worker) for worker in "bcd"] == [ids[2], ids[3], None]


def test_the_trainings_of_one_model_run_in_turn_also_after_a_restart(store):
    older, newer, other = queued(store), queued(store, model="default"), queued(store, model="news")
    assert [claimed(store, worker) for worker in "abc"] == [older.id, other.id, None]
    workers.forget(store, "a")
    assert [claimed(store, worker) for worker in "cd"] == [older.id, None]
    jobs.succeed(store, older.id, "c", {})
    assert claimed(store, "d") == newer.id


def test_workers_that_ask_at_once_get_a_job_each(store):
    ids = [queued(store, "evaluate").id for _ in range(6)]
    with ThreadPoolExecutor(8) as pool:
        got = list(pool.map(lambda worker: claimed(store, worker), "abcdefgh"))
    assert sorted(filter(None, got)) == ids


def test_a_worker_that_lost_its_job_can_no_longer_change_it(store):
    job = queued(store)
    jobs.claim(store, "first")
    assert jobs.claim(store, "second").attempts == 2
    assert not jobs.report(store, job.id, "first", "mining", 0.5)
    jobs.fail(store, job.id, "first", "late")
    assert jobs.report(store, job.id, "second", "mining", 0.25)
    held = jobs.get(store, job.id)
    assert (held.status, held.stage, held.progress) == ("running", "mining", 0.25)


def test_a_job_handed_back_at_shutdown_keeps_its_attempts(store):
    job = queued(store)
    jobs.claim(store, "worker")
    jobs.hand_back(store, job.id, "worker")
    assert jobs.get(store, job.id).status == "queued"
    assert jobs.claim(store, "other").attempts == 1


def test_a_cancelled_job_neither_starts_nor_publishes(store):
    job = queued(store)
    assert jobs.cancel(store, job.id).status == jobs.cancel(store, job.id).status == "cancelled"
    assert jobs.claim(store, "worker") is None
    with pytest.raises(Cancelled), store.write() as connection:
        jobs.seal(connection, job.id)


def test_published_work_and_erasures_cannot_be_cancelled(store):
    job = queued(store)
    jobs.claim(store, "worker")
    with store.write() as connection:
        jobs.seal(connection, job.id)
    with pytest.raises(Conflict, match="too late"):
        jobs.cancel(store, job.id)
    with pytest.raises(Conflict, match="erasure"):
        jobs.cancel(store, queued(store, "erase").id)


def test_only_jobs_that_finished_long_ago_are_pruned(store):
    waiting, done = queued(store), queued(store)
    jobs.cancel(store, done.id)
    jobs.prune(store, now() - timedelta(days=1))
    assert jobs.counts(store) == {("train", "queued"): 1, ("train", "cancelled"): 1}
    jobs.prune(store, now() + timedelta(days=1))
    assert jobs.unfinished_ids(store) == [waiting.id]
    with pytest.raises(NotFound):
        jobs.get(store, done.id)


@pytest.mark.parametrize("size", [0, 3, 8, 9])
def test_an_upload_comes_back_whole(store, monkeypatch, size):
    monkeypatch.setattr(uploads, "_PART_BYTES", 4)
    content, copy = bytes(range(size)), io.BytesIO()
    uploads.fetch(store, "job", "file", uploads.stage(store, "job", "file", io.BytesIO(content)), copy)
    assert copy.getvalue() == content


def test_an_upload_past_the_limit_is_refused(sqlite_store, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_BYTES", 5)
    with pytest.raises(TooLarge, match="5 bytes"):
        uploads.stage(sqlite_store, "job", "file", io.BytesIO(b"123456"))


def test_the_sweep_spares_the_files_of_waiting_jobs(store):
    job = queued(store, "import")
    uploads.stage(store, job.id, "file", io.BytesIO(b"wanted"))
    digest = uploads.stage(store, "broken off", "file", io.BytesIO(b"unwanted"))
    uploads.sweep(store, now() + timedelta(hours=1))
    assert stored_parts(store) == 1
    with pytest.raises(Gone):
        uploads.fetch(store, "broken off", "file", digest, io.BytesIO())


@pytest.mark.parametrize(
    ("given", "saved"),
    [("orders.csv.gz", "orders.csv.gz"), ("../../a b.csv", "a_b.csv"), (r"C:\x\y.csv", "y.csv"), ("..", "upload")],
)
def test_an_upload_is_saved_under_a_plain_name(given, saved):
    assert Upload(given, io.BytesIO()).file_name == saved
