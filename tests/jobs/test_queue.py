import io
from datetime import timedelta

import pytest

from whyrec.errors import Cancelled, Conflict, Gone, NotFound, TooLarge
from whyrec.jobs.queue import Upload
from whyrec.store import jobs, uploads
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


def test_jobs_wait_for_the_imports_ahead_of_them(store):
    ids = [queued(store, kind).id for kind in ("train", "import", "train", "import", "erase")]
    assert jobs.runnable_ids(store) == ids[:2]
    jobs.cancel(store, ids[1])
    assert jobs.runnable_ids(store) == [ids[0], ids[2], ids[3]]


def test_a_worker_that_lost_its_job_can_no_longer_change_it(store):
    job = queued(store)
    jobs.start(store, job.id, "first")
    assert jobs.start(store, job.id, "second").attempts == 2
    assert not jobs.report(store, job.id, "first", "mining", 0.5)
    jobs.fail(store, job.id, "first", "late")
    assert jobs.report(store, job.id, "second", "mining", 0.25)
    held = jobs.get(store, job.id)
    assert (held.status, held.stage, held.progress) == ("running", "mining", 0.25)


def test_a_job_handed_back_at_shutdown_keeps_its_attempts(store):
    job = queued(store)
    jobs.start(store, job.id, "worker")
    jobs.hand_back(store, job.id, "worker")
    assert jobs.get(store, job.id).status == "queued"
    assert jobs.start(store, job.id, "other").attempts == 1


def test_a_cancelled_job_neither_starts_nor_publishes(store):
    job = queued(store)
    assert jobs.cancel(store, job.id).status == jobs.cancel(store, job.id).status == "cancelled"
    assert jobs.start(store, job.id, "worker") is None
    with pytest.raises(Cancelled), store.write() as connection:
        jobs.seal(connection, job.id)


def test_published_work_and_erasures_cannot_be_cancelled(store):
    job = queued(store)
    jobs.start(store, job.id, "worker")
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
